"""Which memory a memref lies in, and which memory an op may write."""

from mlir import ir

from castir._native.queries import defining_op, has_no_effect, operands, ops_in
from castir.casters.slots import AnyValue
from castir.passes.plain.reading import READERS, attribute, is_memref, made_by

_VIEWS = (
    *("memref.cast", "memref.collapse_shape", "memref.expand_shape", "memref.reinterpret_cast"),
    *("memref.subview", "memref.transpose", "memref.view"),
)
_READERS = READERS | {"bufferization.to_tensor"}
# Their ops write nothing but the memrefs that they are given.
_PLAIN = ("affine.", "bufferization.", "cf.", "linalg.", "memref.", "tensor.", "vector.")
_CONTROL = ("scf.", "func.return")

Origin = AnyValue | None  # None stands for any memory at all.


def origin_of(memref: AnyValue) -> AnyValue:
    """Return the memref that this one is a view of, or else itself."""
    while view := made_by(memref, *_VIEWS):
        memref = operands(view)[0]
    return memref


def _is_allocated(origin: Origin) -> bool:
    return origin is not None and made_by(origin, "memref.alloc", "memref.alloca") is not None


def _is_from_outside(origin: AnyValue) -> bool:
    if defining_op(origin) is not None:
        return made_by(origin, "memref.get_global") is not None
    block = ir.BlockArgument(origin).owner
    return bool(block.owner.operation.name == "func.func" and block == block.region.blocks[0])


def may_overlap(first: Origin, second: Origin) -> bool:
    """Tell whether two origins may share memory. A caller may pass one array twice."""
    if first is None or second is None or first == second:
        return True
    fresh = [_is_allocated(origin) for origin in (first, second)]
    return not all(fresh) and not (any(fresh) and _is_from_outside(second if fresh[0] else first))


def holders_in(block: ir.Block, op: ir.Operation) -> list[ir.Operation]:
    """Return `op` and the ops around it, out to the one in `block` if its function has one."""
    chain = [op]
    while chain[-1].block != block and (parent := chain[-1].parent) and parent.name != "func.func":
        chain.append(parent)
    return chain


class Writes:
    """The origins that each op of a module may write, with those of the ops in it."""

    def __init__(self, module: ir.Operation) -> None:
        self._symbols = ir.SymbolTable(module)
        self._known: dict[ir.Operation, frozenset[Origin]] = {}

    def __getitem__(self, op: ir.Operation) -> frozenset[Origin]:
        if op not in self._known:
            self._known[op] = frozenset([None])  # What a recursive call sees.
            self._known[op] = frozenset(self._find(op))
        return self._known[op]

    def _find(self, op: ir.Operation) -> set[Origin]:
        name = op.name
        if name in _READERS or (name != "func.func" and has_no_effect(op)):
            return set()
        if name == "func.call":
            callee = attribute(op, "callee").value
            if callee not in self._symbols or not len(self._symbols[callee].regions[0].blocks):
                return {None}
            is_quiet = all(map(_is_allocated, self[self._symbols[callee].operation]))
            return set() if is_quiet else {None}
        inner = (x for region in op.regions for block in region for x in ops_in(block))
        written = set[Origin]().union(*map(self.__getitem__, inner))
        if name.startswith(_PLAIN):
            targets = operands(op)[name == "memref.copy" :]
            written |= {origin_of(x) for x in targets if is_memref(x)}
        elif name != "func.func" and not name.startswith(_CONTROL):
            written.add(None)
        return written
