"""Lays out the tables that direct the support code through a call."""

import struct
from collections.abc import Sequence

import numpy as np

from castir.bridge.arrays import plain_range
from castir.runtime.program import Routine
from castir.runtime.signature import Parameter
from castir.runtime.stubs import Place, is_by_value
from castir.runtime.support import layout
from castir.runtime.support.layout import DYNAMIC, SLOT_BYTES, Kind, Plan, Slot

_EXACT_IN_FLOAT64 = 2**53
_INT64_MAX = 2**63 - 1
_FLOATS = (Kind.FLOAT32, Kind.FLOAT64, Kind.SMALL_FLOAT)
# The field of a slot that admits each type, and the kinds of slot that it converts to.
_NUMBERS = {
    "int_type": (int, (Kind.INTEGER, *_FLOATS)),
    "integer_base": (np.integer, (Kind.INTEGER, *_FLOATS)),
    "float_type": (float, _FLOATS),
    "float32_type": (np.float32, _FLOATS),
    "float64_type": (np.float64, _FLOATS),
}
_FLOAT_KINDS = {"float32": Kind.FLOAT32, "float64": Kind.FLOAT64}
# C's long and long long are two NumPy dtypes of one width.
_TWINS = {
    type(np.dtype(one)): type(np.dtype(other)) for one, other in zip("lqLQ", "qlQL", strict=True)
}


def _scalar_slot(parameter: Parameter, place: Place, exact: type | None) -> Slot:
    d = parameter.element
    kind, lowest, highest = (
        _FLOAT_KINDS.get(d.name, Kind.BITS),
        -_EXACT_IN_FLOAT64,
        _EXACT_IN_FLOAT64,
    )
    if d.kind in "biu":
        kind, (lowest, highest) = Kind.INTEGER, map(int, plain_range(d))
    elif kind is Kind.BITS and d.float_format and d.float_format.has_zero:
        kind, (lowest, highest) = Kind.SMALL_FLOAT, map(int, plain_range(d))
    types = {field: type_ for field, (type_, kinds) in _NUMBERS.items() if kind in kinds}
    types["scalar_type"] = d.numpy.type
    if d.kind in "biu":
        types["bool_type"] = bool
    elif d in ("complex64", "complex128"):
        types["complex_type"] = complex
    if exact is not None:
        types = {field: type_ for field, type_ in types.items() if type_ is exact}
        # C's long long is not the scalar type of int64, though it has that dtype.
        if issubclass(exact, np.integer) and kind is not Kind.BITS:
            types["integer_base"] = exact
    if d.value_bits == 1 and d.is_signed:
        types.pop("bool_type", None)  # True does not fit.
    return Slot(
        kind,
        place.offset,
        id(d.numpy),
        d.itemsize,
        constructor=id(d.numpy.type),
        lowest=lowest,
        highest=min(highest, _INT64_MAX),
        mask=(1 << d.bits) - 1 if d.bits < 64 else -1,
        **{field: id(type_) for field, type_ in types.items()},
    )


def _array_slot(parameter: Parameter, place: Place, flags: int) -> Slot:
    d = parameter.element
    has_lanes = d.numpy.subdtype is not None
    numpy = d.numpy.base
    is_built_in = d.is_scalar or (has_lanes and d.kind != "V")
    by_value = is_by_value(parameter)
    return Slot(
        Kind.BY_VALUE if by_value else Kind[parameter.form.upper()],
        place.offset,
        id(numpy),
        numpy.itemsize if by_value else place.stride,
        rank=layout.UNRANKED if parameter.shape is None else len(parameter.shape),
        lanes=d.numpy.shape[0] if has_lanes else 0,
        lane_size=numpy.itemsize,
        misalignment=place.alignment - 1,
        flags=flags,
        start=parameter.offset,
        dtype_class=id(type(numpy)) if is_built_in else 0,
        other_dtype_class=id(_TWINS.get(type(numpy), type(numpy))),
    )


def pack_plan(plan: Plan, routine: Routine, exact: Sequence[type | None] = ()) -> bytes:
    """Return `plan` followed by the slots of `routine`. The dtypes in them must stay alive."""
    arguments, results = routine.signature
    words: list[int] = list(plan)
    dimensions: list[int] = []
    for index, parameter in enumerate(arguments + results):
        place, is_result = routine.places[index], index >= len(arguments)
        if not parameter.is_array and not is_by_value(parameter):
            slot = _scalar_slot(parameter, place, exact[index] if index < len(exact) else None)
            # NumPy has one True and one False, which are not to be made anew.
            words += (
                slot._replace(scalar_type=0) if is_result and parameter.element.is_bool else slot
            )
            continue
        if is_result:
            is_writable = index - len(arguments) not in routine.constant
        else:
            is_writable = index in routine.written
        slot = _array_slot(parameter, place, layout.WRITEABLE * is_writable)
        distance = (len(routine.places) - index) * SLOT_BYTES + 8 * len(dimensions)
        words += slot._replace(dimensions=distance)
        shape = (DYNAMIC,) if parameter.shape is None else parameter.shape
        dimensions += (x for pair in zip(shape, parameter.strides, strict=True) for x in pair)
    return struct.pack(f"{len(words) + len(dimensions)}q", *words, *dimensions)
