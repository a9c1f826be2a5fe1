"""Fuses elementwise `linalg.generic` ops on tensors into their consumers.

Upstream's pass takes quadratic time on a chain, and repeats a producer's work wherever its result
is broadcast. This one builds each fused op once, and repeats no arithmetic.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from mlir import ir

from castir._native.queries import defining_op, find_ops, has_no_effect, operands, ops_in, users
from castir.casters.slots import AnyValue
from castir.passes.manager import register_pass
from castir.passes.optimize.lanes import COMBINERS
from castir.passes.optimize.matmul import read_product
from castir.passes.plain.arrays import empty_tensor, shape_of
from castir.passes.plain.emitting import before, replace
from castir.passes.plain.generics import Access, Generic, Loops, loop_index, make_generic
from castir.passes.plain.reading import DYNAMIC, made_by, results, static_shape

_FREE = ("arith.constant", "arith.index_cast")


def tensor_generics(module: ir.Operation) -> Iterator[list[Generic]]:
    """Yield the generic ops on tensors, in runs within which one may move past the others.

    Rewriting a run frees values that later ops read, so later runs come first.
    """
    blocks = dict.fromkeys(op.block for op in find_ops(module, ["linalg.generic"]))
    # Such a tensor reads its memref when it is used, so no use may move past a write.
    sees_writes = bool(find_ops(module, ["bufferization.to_tensor", "bufferization.to_buffer"]))
    for block in reversed(blocks):  # Inner ones first: rebuilding an op frees those in it.
        runs: list[list[Generic]] = [[]]
        for op in ops_in(block):
            if len(op.results) and (generic := Generic.read(op)):
                runs[-1].append(generic)
            elif sees_writes and not _cannot_write(op):
                runs.append([])
        yield from reversed(runs)


def _cannot_write(op: ir.Operation) -> bool:
    return op.name in ("cf.assert", "memref.load", "bufferization.to_tensor") or has_no_effect(op)


@register_pass("castir-fuse-elementwise")
def fuse_elementwise(module: ir.Operation) -> None:
    """Compute each elementwise tensor inside the one op that needs it."""
    for run in tensor_generics(module):
        for generic in run:
            _detach_outputs(generic)
    for run in tensor_generics(module):
        producers = {results(x.op)[0]: (place, x) for place, x in enumerate(run) if x.is_map}
        gone: set[Generic] = set()
        for root in reversed(run):
            if root not in gone:
                gone |= _fuse(root, _absorbed(root, producers))


def _detach_outputs(generic: Generic) -> None:
    """Give a fresh output to an op that overwrites a computed tensor: that use prevents fusion."""
    for number, (array, _) in enumerate(generic.outputs):
        if generic.overwrites(number) and made_by(array, "linalg.generic"):
            with before(generic.op):
                element = generic.outputs[number].element_type
                fresh = empty_tensor(static_shape(array), shape_of(array), element)
            generic.op.operands[len(generic.inputs) + number] = fresh


def _through(producer: Generic, wanted: Loops) -> dict[int, int | None]:
    """Return the root's loop for each loop of a producer whose result is read with `wanted`."""
    pairs = zip(producer.outputs[0].loops, wanted, strict=True)
    return {own: outer for own, outer in pairs if own is not None}


def _renamed(access: Access, loops: dict[int, int | None]) -> Access:
    return Access(access.array, tuple(None if x is None else loops[x] for x in access.loops))


def _absorbed(
    root: Generic, producers: dict[AnyValue, tuple[int, Generic]]
) -> dict[Access, Generic]:
    """Choose the reads that `root` computes for itself, each before those that it needs."""
    absorbed: dict[Access, Generic] = {}
    members = {root.op}
    reads: dict[AnyValue, dict[Loops, None]] = defaultdict(dict)
    waiting: list[tuple[int, AnyValue]] = []
    # A matrix product computes each factor once, as it packs it.
    is_product = read_product(root) is not None
    outputs = {x.array for x in root.outputs}

    def note(access: Access) -> None:
        if access.array in producers:
            if access.array not in reads:
                heapq.heappush(waiting, (-producers[access.array][0], access.array))
            reads[access.array][access.loops] = None

    for access in root.inputs:
        note(access)
    while waiting:  # Latest first, so that all of a tensor's readers have been decided.
        _, tensor = heapq.heappop(waiting)
        producer, (first, *others) = producers[tensor][1], reads[tensor]
        is_private = tensor not in outputs and members.issuperset(users(tensor))
        repeated = set(range(root.rank)) - set(first)
        is_once = not others and all(root.static_extent(loop) == 1 for loop in repeated)
        if is_product and not others and not any(len(op.regions) for op in producer.ops):
            is_once = len(repeated) == 1 or is_once
        if not (is_private and is_once) and any(op.name not in _FREE for op in producer.ops):
            continue
        if is_private:
            members.add(producer.op)
        for wanted in reads[tensor]:
            absorbed[Access(tensor, wanted)] = producer
            for access in producer.inputs:
                note(_renamed(access, _through(producer, wanted)))
    return absorbed


def _fuse(root: Generic, absorbed: dict[Access, Generic]) -> set[Generic]:
    """Replace `root` with one op that also computes `absorbed`; return the producers that died."""
    if not absorbed:
        return set()
    steps = [(read, x, _through(x, read.loops)) for read, x in reversed(absorbed.items())]
    needed = [_renamed(access, loops) for _, x, loops in steps for access in x.inputs]
    inputs = [access for access in dict.fromkeys(needed + root.inputs) if access not in absorbed]

    def each(elements: list[AnyValue]) -> list[AnyValue]:
        known = dict(zip(inputs, elements, strict=False))
        for read, producer, loops in steps:
            given = [known[_renamed(access, loops)] for access in producer.inputs]
            indices = {own: loop_index(loops[own]) for own in producer.indices.values()}
            # The body does not read its output, so any value will do for that.
            (known[read],) = producer.inline([*given, elements[-1]], indices)
        given = [known[access] for access in root.inputs] + elements[len(inputs) :]
        return root.inline(given, {loop: loop_index(loop) for loop in root.indices.values()})

    with before(root.op):
        # A loop gets its extent from an operand, so one that has lost them all is given another.
        covered = {loop for access in inputs + root.outputs for loop in access.loops}
        for loop in sorted(set(range(root.rank)) - covered):
            ruler = empty_tensor([DYNAMIC], [root.extent(loop)], ir.IntegerType.get_signless(8))
            inputs.append(Access(ruler, (loop,)))
        fused = make_generic(inputs, root.outputs, root.rank, root.reductions, each)
    replace(root.op, results(fused))
    dead = set()
    for producer in dict.fromkeys(absorbed.values()):
        if not users(results(producer.op)[0]):
            producer.op.erase()
            dead.add(producer)
    return dead


def may_expand(producer: ir.Operation, consumer: ir.Operation) -> bool:
    """Tell whether moving a reshape out from between two generic ops would let them fuse."""
    if producer.name == "tensor.collapse_shape":
        source, readers = defining_op(operands(producer)[0]), [consumer]
    else:
        source, readers = producer, users(results(consumer)[0])
    maker, reader = Generic.read(source), Generic.read(readers[0] if len(readers) == 1 else None)
    if maker is None or reader is None or not maker.is_map:
        return False
    # Other reductions, such as argmax, are fast only along one loop.
    if reader.reductions and not (len(reader.outputs) == 1 and reader.combiner(0, *COMBINERS)):
        return False
    return len(users(results(maker.op)[0])) == 1 and read_product(reader) is None
