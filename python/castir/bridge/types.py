"""Dtypes as MLIR types, and MLIR types as dtypes.

No type is cached: one keeps its context alive, and its address is reused once that is gone.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mlir import ir

from castir.casters import Context
from castir.dialect.types import current_context, register_dialect
from castir.dtypes import MX_FORMATS, SCALARS, DType, dtype
from castir.dtypes.core import make_user_dtype
from castir.dtypes.lookup import BY_MLIR_NAME, find_name, find_numpy
from castir.errors import DTypeError, at_user_line, entry_point

Maker = Callable[[ir.Context], ir.Type]

_FLOAT_CLASSES: dict[str | None, Any] = {
    "f16": ir.F16Type,
    "f32": ir.F32Type,
    "f64": ir.F64Type,
    "bf16": ir.BF16Type,
    "f8E3M4": ir.Float8E3M4Type,
    "f8E4M3": ir.Float8E4M3Type,
    "f8E4M3B11FNUZ": ir.Float8E4M3B11FNUZType,
    "f8E4M3FN": ir.Float8E4M3FNType,
    "f8E4M3FNUZ": ir.Float8E4M3FNUZType,
    "f8E5M2": ir.Float8E5M2Type,
    "f8E5M2FNUZ": ir.Float8E5M2FNUZType,
    "f8E8M0FNU": ir.Float8E8M0FNUType,
    "f6E2M3FN": ir.Float6E2M3FNType,
    "f6E3M2FN": ir.Float6E3M2FNType,
    "f4E2M1FN": ir.Float4E2M1FNType,
}
_INTEGER_MAKERS = {
    "i": ir.IntegerType.get_signless,
    "s": ir.IntegerType.get_signed,
    "u": ir.IntegerType.get_unsigned,
}
_BY_TEXT = BY_MLIR_NAME | {str(d.mlir_name): d for d in MX_FORMATS}
_LANES = re.compile(r"(vector|!castir\.packed)<([0-9]+) ?x ?(.+)>")
_BLOCK_OF_SIGNED = re.compile(r"(?<=^!castir\.block<32 x )s(?=i8,)")

_user_makers: dict[np.dtype[Any], Maker] = {}


def _parse(text: str, context: ir.Context) -> ir.Type:
    if "!castir" in text and not isinstance(context, Context):
        register_dialect(context)
    return ir.Type.parse(text, context)


def _scalar_maker(d: DType, signless: bool) -> Maker:
    name = str(d.mlir_name)
    if "f80" in name or "!castir" in name:  # The bindings have no class for these.
        return partial(_parse, name)
    if d.component is not None:
        part = _scalar_maker(d.component, signless)
        return lambda context: ir.ComplexType.get(part(context))
    if not d.is_floating_point:
        return partial(_INTEGER_MAKERS["i" if signless else name[0]], d.value_bits)
    make: Maker = _FLOAT_CLASSES[name].get
    return make


_MAKERS = {d.name: _scalar_maker(d, False) for d in SCALARS}
_SIGNLESS_MAKERS = {d.name: _scalar_maker(d, True) for d in SCALARS}


def make_type(d: DType, signless: bool, context: ir.Context) -> ir.Type:
    """Return the type of `d`, which may not be downcast."""
    makers = _SIGNLESS_MAKERS if signless else _MAKERS
    if d.is_scalar:
        return makers[d.name](context)
    if d.kind == "V":
        return _make_user_type(d, context)
    if d.mlir_name is None:
        if d.is_complex:
            raise DTypeError(f"{d} has no MLIR type: a vector cannot hold complex numbers")
        raise DTypeError(
            f"{d} has no MLIR type: its {d.bits * d.lanes} bits leave a byte part-filled"
        )
    if d.bits >= 8 and not d.is_block:
        location = ir.Location.unknown(context)
        return ir.VectorType.get([d.lanes], makers[d.element.name](context), loc=location)
    # Arith has no ops on castir's types, so their elements keep the sign.
    return _parse(d.mlir_name, context)


def to_mlir(d: object, *, signless: bool = False, context: ir.Context | None = None) -> Any:
    """Return the MLIR type of a dtype; `signless` gives integers the form that arith takes.

    >>> with ir.Context():
    ...     print(to_mlir("uint8"), to_mlir("uint8", signless=True), to_mlir("int4x2"))
    ui8 i8 !castir.packed<2 x i4>
    """
    try:
        return make_type(dtype(d), signless, current_context(context)).maybe_downcast()
    except Exception as error:
        at_user_line(error)
        raise


def resolve_dtype(candidate: object) -> DType | None:
    """Return the dtype of an MLIR type, or None if `candidate` is no type."""
    if not isinstance(candidate, ir.Type):
        return None
    found = _find_built_in(candidate) or _find_registered(candidate)
    if found is None:
        text = ir.Type.__str__(candidate)
        if text.startswith(("tensor<", "memref<", "vector<")):
            raise DTypeError(f"the MLIR type {text} has no dtype; pass its element_type")
        raise DTypeError(f"the MLIR type {text} has no dtype; ct.register_dtype can give it one")
    return found


def _find_built_in(mlir_type: ir.Type) -> DType | None:
    text = ir.Type.__str__(mlir_type)  # A caster's class may print itself otherwise.
    found = _BY_TEXT.get(text) or _BY_TEXT.get(_BLOCK_OF_SIGNED.sub("", text))
    if found is not None:
        return found
    match = _LANES.fullmatch(text)
    if match is None or match[3] not in BY_MLIR_NAME or match[2] == "1":
        return None
    element = BY_MLIR_NAME[match[3]]
    if (element.bits < 8) == (match[1] == "vector"):
        return None
    return element.with_lanes(int(match[2]))


def _find_registered(mlir_type: ir.Type) -> DType | None:
    for numpy, make in reversed(_user_makers.items()):
        try:
            made = make(mlir_type.context)
        except Exception:
            # A type that this context cannot build, its dialect not being loaded, is not the one
            # in hand. to_mlir reports the failure.
            continue
        if ir.Type.__eq__(mlir_type, made) is True:
            return find_numpy(numpy)
    return None


def _make_user_type(d: DType, context: ir.Context) -> ir.Type:
    if d.numpy not in _user_makers:
        raise DTypeError(f"{d.numpy} has no MLIR type: another dtype took over its name, {d}")
    made = _user_makers[d.numpy](context)
    if not isinstance(made, ir.Type):
        raise DTypeError(f"the make_type of {d} must return an ir.Type, not {made!r:.80}")
    if made.context is not context:
        raise DTypeError(f"the make_type of {d} returned a type of another context")
    if (built_in := _find_built_in(made)) is not None:
        raise DTypeError(f"cannot map {d} to {made}: that is the type of {built_in}")
    return made


@entry_point
def register_dtype(
    numpy_dtype: Any,
    make_type: Callable[[], ir.Type] | Callable[[ir.Context], ir.Type],
    *,
    name: str | None = None,
) -> DType:
    """Map a NumPy dtype of your own to an MLIR type, both ways and in every context.

    `make_type` runs with the context entered, and gets it as an argument if it needs one.
    Registering a dtype again replaces its type. The DType is called `name`, or `str(numpy_dtype)`.

    >>> register_dtype("M8[ns]", lambda: ir.Type.parse("tuple<i64>"))
    ct.dtype('datetime64[ns]')
    >>> with ir.Context():
    ...     dtype(ir.Type.parse("tuple<i64>")).numpy
    dtype('<M8[ns]')
    """
    numpy = np.dtype(numpy_dtype).newbyteorder("=")
    known = find_numpy(numpy)
    if known is not None and known.kind != "V":
        raise DTypeError(f"cannot register {numpy}: it is the built-in dtype {known}")
    if numpy.hasobject or numpy.subdtype is not None or numpy.itemsize == 0:
        raise DTypeError(f"cannot register {numpy}: an element must be a fixed run of plain bytes")
    if not callable(make_type):
        raise TypeError(f"make_type must be a function that returns the type, got {make_type!r}")
    if name is None:
        name = str(numpy) if known is None else known.name
    namesake = find_name(name)
    if namesake is not None and namesake.kind != "V":
        raise DTypeError(f"cannot register a dtype as {name!r}: that names the built-in {namesake}")

    if namesake is not None:
        _user_makers.pop(namesake.numpy, None)
    _user_makers.pop(numpy, None)  # The newest comes last, and wins a type that two rows give.
    _user_makers[numpy] = partial(_call_in_context, make_type, _needs_argument(make_type))
    return known if known is not None and known is namesake else make_user_dtype(name, numpy)


def _needs_argument(function: Callable[..., object]) -> bool:
    import inspect

    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # The bindings' functions have no signature, and use the entered context.
        pass
    return False


def _call_in_context(make: Callable[..., ir.Type], pass_it: bool, context: ir.Context) -> ir.Type:
    with context, ir.Location.unknown(context):
        return make(context) if pass_it else make()
