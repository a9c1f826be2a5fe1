"""Rewrites the composite ops for which upstream has no pass."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlir import ir

from castir._native.queries import find_ops, op_names
from castir._native.rewrite import generalize
from castir.casters.slots import AnyValue
from castir.passes.failures import PassError
from castir.passes.manager import register_pass
from castir.passes.plain.arrays import dynamic_sizes, shape_of
from castir.passes.plain.control import nest
from castir.passes.plain.emitting import before, create, emit, integer_type, replace
from castir.passes.plain.reading import Size

_ANY = "!transform.any_op"


def _lower(name: str, step: str, *made: str) -> str:
    handle, *results = (f'!transform.op<"{op}">' for op in (name, *made))
    return f"""
    %{step} = transform.structured.match ops{{["{name}"]}} in %root : ({_ANY}) -> {handle}
    transform.structured.{step} %{step} : ({handle}) -> ({", ".join(results)})"""


_SCRIPTS = {
    "linalg.pack": _lower(
        "linalg.pack", "lower_pack", "tensor.pad", "tensor.expand_shape", "linalg.transpose"
    ),
    "linalg.unpack": _lower(
        "linalg.unpack",
        "lower_unpack",
        *("tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"),
    ),
    "vector.scan": f"""
    transform.apply_patterns to %root {{ transform.apply_patterns.vector.lower_scan }} : {_ANY}""",
}


def _generate(kind: Any, sizes: list[Size], element: Callable[..., AnyValue]) -> AnyValue:
    op = create("tensor.generate", [kind], dynamic_sizes(kind.shape, sizes), regions=1)
    body = op.regions[0].blocks.append(*[ir.IndexType.get()] * kind.rank)
    with ir.InsertionPoint(body):
        create("tensor.yield", (), [element(*body.arguments)])
    return op.result


def _extract(tensor: AnyValue, indices: Sequence[Size]) -> AnyValue:
    return emit("tensor.extract", ir.ShapedType(tensor.type).element_type, tensor, *indices)


def _resign(x: AnyValue, kind: ir.Type) -> AnyValue:
    same = str(x.type) == str(kind)
    return x if same else emit("builtin.unrealized_conversion_cast", kind, x)


def _signless(kind: ir.Type) -> ir.Type:
    return integer_type(kind.width) if isinstance(kind, ir.IntegerType) else kind


def _bitcast(op: ir.Operation) -> AnyValue:
    source, kind = op.operands[0], ir.ShapedType(op.result.type)
    if not (kind.has_rank and ir.ShapedType(source.type).has_rank):
        raise PassError("tensor.bitcast needs ranked tensors", at=op)

    def element(*indices: AnyValue) -> AnyValue:
        x = _extract(source, indices)
        bits = emit("arith.bitcast", _signless(kind.element_type), _resign(x, _signless(x.type)))
        return _resign(bits, kind.element_type)

    return _generate(kind, shape_of(source), element)


def _addressed(
    op: ir.Operation, whole: AnyValue, indices: AnyValue, position: Sequence[Size]
) -> list[Size]:
    """Return the place in `whole` of the element at `position` among the slices of an op."""
    axes = list(ir.DenseI64ArrayAttr(op.attributes[f"{op.name.removeprefix('tensor.')}_dims"]))
    batch, rank = indices.type.rank - 1, whole.type.rank
    inner: list[Size] = list(position[batch:])
    is_reduced = len(inner) < rank
    for number, axis in enumerate(axes):
        index = _extract(indices, [*position[:batch], number])
        if not isinstance(index.type, ir.IndexType):
            index = emit("arith.index_cast", ir.IndexType.get(), index)
        inner[axis : axis + (not is_reduced)] = [index]
    return inner


def _gather(op: ir.Operation) -> AnyValue:
    source, indices = op.operands
    kind, axes = (
        ir.ShapedType(op.result.type),
        list(ir.DenseI64ArrayAttr(op.attributes["gather_dims"])),
    )
    sizes = shape_of(indices)[:-1]
    keeps_axes = kind.rank == len(sizes) + ir.ShapedType(source.type).rank
    for axis, size in enumerate(shape_of(source)):
        sizes += [1] * keeps_axes if axis in axes else [size]
    return _generate(kind, sizes, lambda *at: _extract(source, _addressed(op, source, indices, at)))


def _scatter(op: ir.Operation) -> AnyValue:
    source, target, indices = op.operands

    def insert(position: Mapping[int, Size], tensor: AnyValue) -> list[AnyValue]:
        at = list(position.values())
        place = _addressed(op, target, indices, at)
        return [emit("tensor.insert", tensor.type, _extract(source, at), tensor, *place)]

    return nest({axis: (0, n) for axis, n in enumerate(shape_of(source))}, insert, [target])[0]


_REWRITES = {"tensor.bitcast": _bitcast, "tensor.gather": _gather, "tensor.scatter": _scatter}


@register_pass("castir-decompose")
def decompose(module: ir.Operation) -> None:
    """Rewrite with simpler ops those that nothing else lowers, such as softmax, pack and gather."""
    names = op_names(module)
    for op in find_ops(module, ["linalg.softmax", *_REWRITES]):
        if op.name in _REWRITES:
            with before(op):
                replace(op, [_REWRITES[op.name](op)])
        elif len(op.results):
            generalize(op)
    steps = "".join(script for name, script in _SCRIPTS.items() if name in names)
    if not steps:
        return
    from mlir.dialects.transform.interpreter import apply_named_sequence

    script = ir.Module.parse(f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @main(%root: {_ANY}) {{ {steps}
        transform.yield
      }}
    }}""")
    try:
        apply_named_sequence(module, script.body.operations[0], script)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise PassError(f"cannot decompose {', '.join(names & _SCRIPTS.keys())}: {error}") from None
