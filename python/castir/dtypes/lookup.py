"""`ct.dtype`: from any system's description of an element type to the DType."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from castir.dtypes.core import (
    BY_NAME,
    BY_NUMPY,
    BY_NUMPY_CLASS,
    BY_SCALAR_TYPE,
    MX_FORMATS,
    SCALARS,
    DType,
    notice_ml_dtypes,
)
from castir.errors import DTypeError, at_user_line

Resolver = Callable[[object], DType | None]

_resolvers: list[Resolver] = []

_BY_TORCH: dict[object, DType] = {}

BY_MLIR_NAME = (
    {str(d.mlir_name): d for d in SCALARS}
    | {f"si{d.bits}": d for d in SCALARS if d.is_signed}
    | {"index": BY_NAME["int64"]}
)
"""The scalar dtype that each MLIR type reads as."""

# Other spellings seen so far. They are apart from BY_NAME, which holds each dtype once.
_aliases: dict[str, DType] = {}

_LANES = re.compile(r"(.+?)_?x([0-9]{1,9})")


def dtype(description: object, /) -> DType:
    """Return the DType that `description` names.

    It may be a name, a NumPy or torch dtype, a NumPy, ml_dtypes or Python scalar type, an MLIR
    type, or anything that has such a `.dtype` (`ct.f32`, a value, an array). Byte order is no
    part of a DType.

    >>> dtype("bfloat16"), dtype(np.uint8), dtype(float), dtype("f32x4")
    (ct.dtype('bfloat16'), ct.dtype('uint8'), ct.dtype('float64'), ct.dtype('float32x4'))
    """
    cls = type(description)
    if cls is DType:
        return description  # type: ignore[return-value]
    if cls is str:
        found = BY_NAME.get(description)  # type: ignore[call-overload]
    elif cls is type:
        found = BY_SCALAR_TYPE.get(description)
    else:
        found = BY_NUMPY_CLASS.get(cls)
    if found is not None:
        return found  # type: ignore[no-any-return]
    try:
        return _resolve(description)
    except Exception as error:
        at_user_line(error)
        raise


def add_resolver(resolver: Resolver) -> None:
    """Let `dtype` ask `resolver` about objects that it does not know; None means "not mine"."""
    _resolvers.append(resolver)


def _resolve(description: object) -> DType:
    found = _from_dtype_object(description)
    if found is not None:
        return found
    if isinstance(description, str):
        return _from_text(str.__str__(description))
    if isinstance(description, type) and issubclass(description, np.generic):
        try:
            return _from_numpy(np.dtype(description))
        except TypeError:
            raise DTypeError(f"castir has no dtype for {description!r}") from None
    found = _from_dtype_object(getattr(description, "dtype", None))
    if found is not None:
        return found
    for resolver in _resolvers:
        found = resolver(description)
        if found is not None:
            return found
    raise DTypeError(
        f"cannot read {description!r:.80} as a dtype; pass a name such as 'float32', "
        "a NumPy or torch dtype, or an MLIR type"
    )


def _from_dtype_object(candidate: object) -> DType | None:
    if isinstance(candidate, DType):
        return candidate
    cls = type(candidate)
    if cls.__name__ == "dtype" and cls.__module__ == "torch":
        if candidate not in _BY_TORCH:
            _BY_TORCH[candidate] = _from_text(str(candidate).removeprefix("torch."))
        return _BY_TORCH[candidate]
    if isinstance(candidate, np.dtype):
        return _from_numpy(candidate)
    return None


def find_numpy(numpy: np.dtype[Any]) -> DType | None:
    """Return the DType of a NumPy dtype in either byte order, or None."""
    notice_ml_dtypes()
    found = BY_NUMPY_CLASS.get(type(numpy)) or BY_NUMPY.get(numpy)
    if found is not None:
        return found
    if numpy.subdtype is not None:
        element, shape = BY_NUMPY_CLASS.get(type(numpy.base)), numpy.shape
        if element is not None and element.bits >= 8 and len(shape) == 1 and shape[0] > 1:
            return element.with_lanes(shape[0])
    elif numpy.names is not None and len(numpy.names) == 1:
        # Packed lanes that this process has not named yet, as from np.load.
        name, _, lanes = numpy.names[0].rpartition("x")
        if name in BY_NAME and BY_NAME[name].bits < 8 and lanes.isdecimal():
            BY_NAME[name].with_lanes(int(lanes))
    return BY_NUMPY.get(numpy if numpy.isnative else numpy.newbyteorder("="))


def _from_numpy(numpy: np.dtype[Any]) -> DType:
    found = find_numpy(numpy)
    if found is None:
        raise DTypeError(
            f"castir has no dtype for NumPy's {numpy!r}; convert the data with astype, "
            "or give the dtype an MLIR type with ct.register_dtype"
        )
    return found


def _from_text(text: str) -> DType:
    found = BY_NAME.get(text) or _aliases.get(text)
    if found is None:
        found = find_name(text)
        if found is None:
            raise DTypeError(_unknown_name(text))
        if found.kind != "V":
            _aliases[text] = found
    return found


def find_name(text: str) -> DType | None:
    """Return the DType that castir, NumPy or MLIR calls `text`, or None."""
    found = _find_whole_name(text)
    if found is None and (match := _LANES.fullmatch(text)):
        element = _find_whole_name(match[1])
        if element is not None and element.lanes == 1:
            return element.with_lanes(int(match[2]))
    return found


def _find_whole_name(text: str) -> DType | None:
    if text in BY_NAME:
        return BY_NAME[text]
    to_mlir = BY_MLIR_NAME.get(text)
    try:
        # Only a single code: NumPy's parser evaluates the shapes in longer descriptions.
        to_numpy = find_numpy(np.dtype(text)) if re.fullmatch(r"[<>=|]?[\w?]+", text) else None
    except (TypeError, ValueError, SyntaxError):
        to_numpy = None
    if to_mlir is not None and to_numpy is not None and to_mlir is not to_numpy:
        raise DTypeError(
            f"{text!r} is ambiguous: it is {to_numpy} to NumPy and {to_mlir} to MLIR; "
            f"write '{to_numpy}' or '{to_mlir}'"
        )
    if text == "u8":
        raise DTypeError(
            "'u8' is ambiguous: it is uint64 to NumPy, while ct.u8 is uint8; "
            "write 'uint64' or 'uint8'"
        )
    return to_mlir or to_numpy


def _unknown_name(text: str) -> str:
    import difflib

    spellings = {name.lower(): d for name, d in BY_MLIR_NAME.items()}
    spellings |= {d.name: d for d in SCALARS + MX_FORMATS}
    match = _LANES.fullmatch(text)
    has_lanes = match and not match[1].endswith("comple")  # The x of "complex" marks none.
    stem, lanes = (match[1], f"x{match[2]}") if match and has_lanes else (text, "")
    stem = re.sub("^fp", "float", stem.strip().lower().rpartition(".")[2][:80])
    nearest = difflib.get_close_matches(stem, spellings, n=1, cutoff=0.5)
    if nearest:
        return f"unknown dtype {text!r:.80}; did you mean '{spellings[nearest[0]]}{lanes}'?"
    return f"unknown dtype {text!r:.80}; use a name such as 'float32', 'bfloat16' or 'int8'"
