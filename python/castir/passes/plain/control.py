"""Loops, branches and run-time errors."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from mlir import ir

from castir._native.queries import find_ops
from castir.casters.slots import AnyValue
from castir.passes.plain.arithmetic import Condition, add, binary, minimum, multiply, subtract
from castir.passes.plain.emitting import create, integer_type, materialize
from castir.passes.plain.reading import Size, arguments, results

_MAX_NESTING = 3  # LLVM's time grows much faster than the depth of a nest of loops.


def require(condition: Condition, error: type[Exception], message: str) -> None:
    """Make the compiled code raise `error` unless `condition` holds."""
    if condition is not True:
        holds = materialize(condition, integer_type(1))
        op = create("cf.assert", (), [holds], msg=ir.StringAttr.get(message))
        op.attributes["castir.error"] = ir.StringAttr.get(error.__name__)


def loop(
    start: Size,
    stop: Size,
    step: int,
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Insert an `scf.for` whose body is `each(index, *carried)`, and return what it carries."""
    types = [value.type for value in carried]
    op = create("scf.for", types, [start, stop, step, *carried], regions=1)
    block = op.regions[0].blocks.append(ir.IndexType.get(), *types)
    with ir.InsertionPoint(block):
        create("scf.yield", (), each(*arguments(block)) or ())
    return results(op)


def branch(
    condition: Condition,
    then: Callable[[], Sequence[AnyValue] | None],
    otherwise: Callable[[], Sequence[AnyValue] | None],
    types: Sequence[ir.Type] = (),
) -> list[AnyValue]:
    """Insert an `scf.if` that gives values of `types`, or just one side if that is known."""
    if isinstance(condition, bool):
        return list((then if condition else otherwise)() or ())
    op = create("scf.if", types, [condition], regions=2)
    for region, side in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            create("scf.yield", (), side() or ())
    return results(op)


def blocks(
    extent: Size,
    length: int,
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Run `each(start, stop, *carried)` on pieces of `range(extent)` of at most `length`."""
    if isinstance(extent, int) and extent <= length:
        return list(each(0, extent, *carried) or ())

    def piece(start: AnyValue, *values: AnyValue) -> Sequence[AnyValue] | None:
        stop = add(start, length)
        is_even = isinstance(extent, int) and extent % length == 0
        return each(start, stop if is_even else minimum(stop, extent), *values)

    return loop(0, extent, length, piece, carried)


def nest(
    ranges: Mapping[int, tuple[Size, Size]],
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue] = (),
) -> list[AnyValue]:
    """Insert a loop for each of `ranges` round `each(indices, *carried)`, with the same keys."""
    keys = list(ranges)
    if len(keys) > _MAX_NESTING:
        return _flat_nest(ranges, each, carried)

    def level(indices: dict[int, Size], *values: AnyValue) -> Sequence[AnyValue] | None:
        if len(indices) == len(keys):
            return each(indices, *values)
        key = keys[len(indices)]
        return loop(*ranges[key], 1, lambda i, *inner: level({**indices, key: i}, *inner), values)

    return list(level({}, *carried) or ())


def _flat_nest(
    ranges: Mapping[int, tuple[Size, Size]],
    each: Callable[..., Sequence[AnyValue] | None],
    carried: Sequence[AnyValue],
) -> list[AnyValue]:
    """Do as `nest` does, with one loop in the place of all but the last few."""
    split = len(ranges) - _MAX_NESTING + 1
    outer, inner = list(ranges.items())[:split], dict(list(ranges.items())[split:])
    counts = {key: subtract(stop, start) for key, (start, stop) in outer}

    def step(flat: AnyValue, *values: AnyValue) -> list[AnyValue]:
        indices: dict[int, Size] = {}
        for key, (start, _) in reversed(outer):
            indices = {key: add(start, binary("arith.remui", flat, counts[key])), **indices}
            flat = binary("arith.divui", flat, counts[key])
        return nest(inner, lambda at, *state: each({**indices, **at}, *state), values)

    return loop(0, functools.reduce(multiply, counts.values()), 1, step, carried)


@contextmanager
def without_unrolling() -> Iterator[None]:
    """Have LLVM unroll none of the loops inserted meanwhile, unless it knows their counts."""
    op = create("scf.execute_region", regions=1)
    with ir.InsertionPoint(op.regions[0].blocks.append()):
        yield
        create("scf.yield")
    note = ir.Attribute.parse("#llvm.loop_annotation<unroll = <runtimeDisable = true>>")
    for inner in find_ops(op, ["scf.for"]):
        inner.attributes["loop_annotation"] = note
