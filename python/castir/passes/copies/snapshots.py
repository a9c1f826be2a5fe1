"""Lets tensors read a memref in place.

A snapshot is `alloc_tensor() copy(to_tensor(memref))`. Without the copy, the tensor and all that is
computed from it read the memref whenever later passes choose to compute them. So wherever a store
comes between such a tensor and a use of it, that tensor is copied instead, as a rule a small one.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from mlir import ir

from castir._native.queries import defining_op, find_ops, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.copies.origins import Writes, holders_in, may_overlap, origin_of
from castir.passes.failures import PassError
from castir.passes.manager import register_pass
from castir.passes.plain.emitting import emit, replace
from castir.passes.plain.reading import arguments, body, is_tensor, made_by, operand_groups, results

_COPY = "bufferization.alloc_tensor"
_MAYBE_VIEW = "castir.maybe_view"
_YIELDS = ("scf.yield", "scf.condition")
_REARRANGES = ("linalg.broadcast", "linalg.transpose", "scf.", "tensor.")
_PICKS = ("complex.im", "complex.re", "linalg.yield")


@register_pass("castir-elide-snapshots")
def elide_snapshots(module: ir.Operation) -> None:
    """Drop the copy of a memref that is read as a tensor, unless a store could tell."""
    snapshots = [
        (op, view)
        for op in find_ops(module, [_COPY])
        for copied in operand_groups(op)[1]
        if (view := made_by(copied, "bufferization.to_tensor"))
        and "writable" not in view.attributes
    ]
    if not snapshots:
        return
    order = _Order(Writes(module))
    copied: dict[AnyValue, None] = {}
    by_origin: dict[AnyValue, list[AnyValue]] = defaultdict(list)
    for op, view in snapshots:
        origin = origin_of(operands(view)[0])
        if _MAYBE_VIEW in op.attributes:
            _refuse_visible_stores(op, origin, order)
        by_origin[origin] += results(op)
    for origin, tensors in by_origin.items():
        _protect(tensors, origin, order, copied, views=False)
    for op, view in snapshots:
        if results(op)[0] in copied:
            del copied[results(op)[0]]
        else:
            replace(op, results(view))
    for tensor in copied:
        _read_through_copy(tensor)


@register_pass("castir-copy-exposed-views")
def copy_exposed_views(module: ir.Operation) -> None:
    """Copy each tensor that is still a memref's own memory, if a store or a call could change it.

    Folding turns `x * 1` into `x`, so this comes after all folding, just before bufferization.
    """
    order = _Order(Writes(module))
    copied: dict[AnyValue, None] = {}
    for view in find_ops(module, ["bufferization.to_tensor"]):
        if "writable" not in view.attributes:
            _protect(results(view), origin_of(operands(view)[0]), order, copied, views=True)
    for tensor in copied:
        _read_through_copy(tensor)


def _block_of(value: AnyValue) -> ir.Block:
    op = defining_op(value)
    return ir.BlockArgument(value).owner if op is None else op.block


class _Order:
    """Finds the stores that run between a value and its uses."""

    def __init__(self, writes: Writes) -> None:
        self.writes = writes
        self._blocks: dict[ir.Block, tuple[dict[ir.Operation, int], list[ir.Operation]]] = {}

    def between(self, value: AnyValue, holder: ir.Operation) -> Iterator[AnyValue | None]:
        """Yield the origins that are written after `value` is made and before `holder` starts."""
        block = _block_of(value)
        if block not in self._blocks:
            ops = ops_in(block)
            places = {op: place for place, op in enumerate(ops)}
            self._blocks[block] = places, [op for op in ops if self.writes[op]]
        places, writers = self._blocks[block]
        if holder not in places or len(holder.successors):
            yield None  # Branches between blocks are not followed.
            return
        maker = defining_op(value)
        start = 0 if maker is None else places[maker] + 1
        ends = (
            bisect.bisect_left(writers, at, key=places.__getitem__)
            for at in (start, places[holder])
        )
        for writer in writers[slice(*ends)]:
            yield from self.writes[writer]


def _passed_on(holders: list[ir.Operation]) -> list[AnyValue]:
    """Return the tensors that may come to hold what the first of `holders` is given."""
    user = holders[0]
    if user.name == _COPY:
        return []
    control = (user.name in _YIELDS and user.parent) or user
    found = results(control)
    if control.name.startswith("scf."):
        found += [x for region in control.regions for block in region for x in arguments(block)]
    # A body that reads a tensor moves with its op, unlike that of a loop or a branch.
    found += [x for op in holders[1:] if not op.name.startswith("scf.") for x in results(op)]
    return [value for value in found if is_tensor(value.type)]


def _protect(
    starts: list[AnyValue],
    origin: AnyValue,
    order: _Order,
    copied: dict[AnyValue, None],
    *,
    views: bool,
) -> None:
    """Add to `copied` what must be copied so that no store to `origin` changes a result.

    With `views`, it follows only what may be that memory itself, and not what is computed from it.
    """
    waiting, seen = list(starts), set(starts)
    while waiting:
        tensor = waiting.pop()
        block = _block_of(tensor)
        uses = [holders_in(block, user) for user in users(tensor) if user.name != "tensor.dim"]
        if tensor in copied or any(_is_exposed(tensor, x[-1], origin, order, views) for x in uses):
            copied[tensor] = None
            continue
        for holders in uses:
            if not (views and any(op.name.startswith("linalg.") for op in holders)):
                following = [value for value in _passed_on(holders) if value not in seen]
                seen.update(following)
                waiting += following


def _is_exposed(
    tensor: AnyValue, user: ir.Operation, origin: AnyValue, order: _Order, is_view: bool
) -> bool:
    if is_view and user.name in ("func.return", "func.call"):
        return True
    written = list(order.between(tensor, user))
    if is_view or len(user.regions):
        written += order.writes[user]
    return any(may_overlap(origin, other) for other in written)


def _refuse_visible_stores(snapshot: ir.Operation, origin: AnyValue, order: _Order) -> None:
    waiting = results(snapshot)
    seen = set(waiting)
    while waiting:
        tensor = waiting.pop()
        for user in users(tensor):
            holders = holders_in(_block_of(tensor), user)
            written = list(order.between(tensor, holders[-1]))
            written += order.writes[holders[-1]] if len(holders) > 1 else ()
            if user.name != "tensor.dim" and any(x is not None and x == origin for x in written):
                raise PassError(
                    "NumPy may give this array as a view, which would see the store that comes "
                    "before it is read; take a .copy() first, or make the array after the store",
                    at=snapshot,
                )
            if _is_view_in_numpy(user):
                following = [value for value in _passed_on([user]) if value not in seen]
                seen.update(following)
                waiting += following


def _is_view_in_numpy(op: ir.Operation) -> bool:
    if op.name == "linalg.generic":
        return all(inner.name in _PICKS for inner in ops_in(body(op)))
    return op.name.startswith(_REARRANGES) and op.name != "tensor.concat"


def copy_of(tensor: AnyValue) -> AnyValue:
    """Insert a copy of a tensor, which no pass moves or looks through."""
    return emit(_COPY, tensor.type, tensor, operandSegmentSizes=ir.DenseI32ArrayAttr.get([0, 1, 0]))


def _read_through_copy(tensor: AnyValue) -> None:
    """Let every use of `tensor` read a copy that is made right after it."""
    maker, ops = defining_op(tensor), ops_in(_block_of(tensor))
    following = ops[0 if maker is None else ops.index(maker) + 1]
    with ir.InsertionPoint(following), tensor.location:
        copy = copy_of(tensor)
    tensor.replace_all_uses_except(copy, copy.owner.operation)
