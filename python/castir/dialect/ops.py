"""The dialect's ops: the generated builders, extended to take plain Python values.

>>> import castir as ct
>>> with ct.Context():
...     x = ir.Operation.create("ub.poison", [ir.Type.parse("tensor<3x64xf32>")]).result
...     print(quantize(x, "mxfp4").type)
tensor<3x2x!castir.block<32 x f4E2M1FN, f8E8M0FNU>>
"""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from mlir import ir
from mlir._mlir_libs import _mlir

from castir.casters.handles import live_value
from castir.casters.slots import AnyValue
from castir.dialect import _ops_gen as generated
from castir.dialect.attributes import RoundingAttr
from castir.dialect.types import register_dialect
from castir.dtypes import dtype
from castir.errors import DTypeError, entry_point

_A = TypeVar("_A")
_C = TypeVar("_C", bound=type)
_P = ParamSpec("_P")


def _as_type(given: object, context: ir.Context) -> ir.Type:
    if isinstance(given, ir.Type):
        return given
    name = dtype(given).mlir_name
    if name is None:
        raise DTypeError(f"{dtype(given)} has no MLIR type")
    register_dialect(context)
    return ir.Type.parse(name, context)


def _lanes(value: Any, context: ir.Context) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64, context), operator.index(value))


def _format(value: Any, context: ir.Context) -> ir.Attribute:
    return ir.TypeAttr.get(_as_type(value, context), context)


class _Mandatory(Generic[_A]):
    """An attribute that reads as its class and is set from that or from a plain value."""

    def __init__(self, build: Callable[[Any, ir.Context], ir.Attribute], default: Any = None):
        self.build, self.default = build, default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def attribute(self, value: Any, context: ir.Context) -> ir.Attribute:
        if value is None:
            raise ValueError(f"'None' not allowed as value for the mandatory attribute {self.name}")
        return value if isinstance(value, ir.Attribute) else self.build(value, context)

    def __get__(self, op: Any, owner: type | None = None) -> _A:
        return self if op is None else op.attributes[self.name]  # type: ignore[return-value]

    @entry_point
    def __set__(self, op: Any, value: Any) -> None:
        attribute, before = self.attribute(value, op.context), op.attributes[self.name]
        # MLIR drops an attribute of the wrong kind in silence.
        if attribute.typeid != before.typeid or attribute.context is not op.context:
            raise TypeError(f"{self.name} takes a {type(before).__name__} of the op's context")
        op.attributes[self.name] = attribute

    @entry_point
    def __delete__(self, op: Any) -> None:
        if self.default is None:
            raise AttributeError(f"cannot delete the mandatory attribute {self.name}")
        self.__set__(op, self.default)


def _register(cls: _C) -> _C:
    _mlir.register_operation(generated._Dialect, replace=True)(cls)
    return cls


def _operand(given: Any) -> AnyValue:
    """Return a value, or the one result of an op, once its context has the dialect."""
    value = live_value(given)
    register_dialect(value.context)
    return value


def _with_diagnostics(build: Callable[_P, None]) -> Callable[_P, None]:
    """Put the reason why no result type follows into the error, where upstream only prints it."""

    @functools.wraps(build)
    def checked(*args: _P.args, **options: _P.kwargs) -> None:
        reasons: list[str] = []
        context: Any = _operand(args[1] if len(args) > 1 else options.get("input")).context

        def note(diagnostic: ir.Diagnostic) -> bool:
            reasons.append(diagnostic.message)
            return True

        with context.attach_diagnostic_handler(note):
            try:
                build(*args, **options)
            except (ir.MLIRError, ValueError) as error:  # type: ignore[attr-defined]
                reasons += [d.message for d in getattr(error, "error_diagnostics", ())]
                raise (ValueError(reasons[0]) if reasons else error) from None

    return entry_point(checked)


@_register
class ConvertOp(generated.ConvertOp):
    """`castir.convert`. `result` is a type; an element type or a dtype takes the input's shape."""

    rounding = _Mandatory[RoundingAttr](RoundingAttr.get, default="nearest_even")

    @entry_point
    def __init__(self, result: Any, input: Any, *, rounding: Any = None, **options: Any) -> None:
        input = _operand(input)
        result, source = _as_type(result, input.context), input.type
        if isinstance(source, ir.ShapedType) and not isinstance(result, ir.ShapedType):
            result = with_element(source, result)
        if rounding is not None:
            rounding = vars(ConvertOp)["rounding"].attribute(rounding, input.context)
            rounding = RoundingAttr(rounding)
        super().__init__(result, input, rounding=rounding, **options)


@_register
class PackOp(generated.PackOp):
    """`castir.pack`."""

    lanes = _Mandatory[ir.IntegerAttr](_lanes)

    @_with_diagnostics
    def __init__(self, input: Any, lanes: Any, **options: Any) -> None:
        super().__init__(input, vars(PackOp)["lanes"].attribute(lanes, input.context), **options)


@_register
class UnpackOp(generated.UnpackOp):
    """`castir.unpack`."""

    @_with_diagnostics
    def __init__(self, input: Any, **options: Any) -> None:
        super().__init__(input, **options)


@_register
class QuantizeOp(generated.QuantizeOp):
    """`castir.quantize`. `format` is a block type or an MX dtype, such as "mxfp4"."""

    format = _Mandatory[ir.TypeAttr](_format)

    @_with_diagnostics
    def __init__(self, input: Any, format: Any, **options: Any) -> None:
        block = vars(QuantizeOp)["format"].attribute(format, input.context)
        super().__init__(input, block, **options)


@_register
class DequantizeOp(generated.DequantizeOp):
    """`castir.dequantize`."""

    @_with_diagnostics
    def __init__(self, input: Any, **options: Any) -> None:
        super().__init__(input, **options)


def _result_of(op_class: Callable[_P, ir.OpView]) -> Callable[_P, Any]:
    def build(*args: _P.args, **options: _P.kwargs) -> Any:
        return op_class(*args, **options).result

    build.__doc__ = op_class.__doc__
    return entry_point(build)


convert = _result_of(ConvertOp)
pack = _result_of(PackOp)
unpack = _result_of(UnpackOp)
quantize = _result_of(QuantizeOp)
dequantize = _result_of(DequantizeOp)


def with_element(shaped: Any, element: ir.Type) -> ir.Type:
    """Return a vector, tensor or memref type with other elements. Any other type is its element."""
    location = ir.Location.unknown(element.context)
    match shaped:
        case ir.VectorType():
            scalable = shaped.scalable_dims
            return ir.VectorType.get(shaped.shape, element, scalable=scalable, loc=location)
        case ir.RankedTensorType():
            return ir.RankedTensorType.get(shaped.shape, element, shaped.encoding, location)
        case ir.UnrankedTensorType():
            return ir.UnrankedTensorType.get(element, location)
        case ir.MemRefType():
            space = shaped.memory_space
            return ir.MemRefType.get(shaped.shape, element, shaped.layout, space, location)
        case ir.UnrankedMemRefType():
            return ir.UnrankedMemRefType.get(element, shaped.memory_space, location)
    return element


def element_of(mlir_type: Any) -> Any:
    """Return the element type of a vector, tensor or memref type, and any other type as it is."""
    return mlir_type.element_type if isinstance(mlir_type, ir.ShapedType) else mlir_type


# The bindings import this name before each downcast of one of the dialect's types or ops, and try
# again every time that it fails.
sys.modules.setdefault("mlir.dialects.castir", sys.modules[__name__])
