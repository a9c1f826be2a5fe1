"""Which dtypes a tensor may have, which one an expression is computed in, and exact casts."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from castir.builder.rules import Operand, numpy_loop, promote
from castir.dtypes import DType, dtype
from castir.dtypes.core import integer_range
from castir.errors import DTypeError
from castir.taco.terms import Term

Array: TypeAlias = npt.NDArray[Any]

_KINDS = "buifc"  # A `same_kind` cast stays where it is here, or moves to the right.


def element_dtype(description: object) -> DType:
    """Return the dtype that `description` names, if a tensor can hold it."""
    found = dtype(description)
    if not found.is_scalar:
        raise DTypeError(f"a tensor holds single numbers, and {found} is a storage format")
    if found.name in ("longdouble", "clongdouble"):
        raise DTypeError(f"compiled code takes no {found} arrays; use float64 or complex128")
    if found.float_format and not found.float_format.has_zero:
        raise DTypeError(f"a tensor's entries start as zero, and {found} has no zero")
    return found


def accumulator(stored: DType) -> DType:
    """Return the dtype in which values of `stored` are added up."""
    if stored.is_floating_point and stored.bits < 32:
        return dtype("float32")
    return dtype("complex64") if stored.is_complex and stored.bits < 64 else stored


def real_dtype(compute: DType) -> DType:
    """Return the dtype of the real operands of an expression that is computed in `compute`."""
    return compute.component or compute


def is_complex(term: Term, operands: Sequence[Operand] | Mapping[int, Operand]) -> bool:
    """Tell whether the value of `term` is complex."""
    if term.op == "load":
        found = operands[term.slot]
        return found.is_complex if isinstance(found, DType) else found is complex
    inside = any([is_complex(arg, operands) for arg in term.args])  # noqa: C419 (checks them all)
    if inside and term.op in ("floor", "ceil"):
        raise DTypeError(f"cannot take the {term.op} of a complex number")
    return inside and term.op not in ("absolute", "pattern")


def compute_dtype(term: Term, operands: Sequence[Operand], left: DType) -> DType:
    """Return the dtype to compute `term` in, or raise if its value cannot be stored in `left`."""
    ops = {node.op for node in term.nodes()}
    kinds = [*operands, *([int] if "coordinate" in ops else [])]
    if not any(isinstance(kind, DType) for kind in kinds):
        kinds.append(left)
    promoted = promote(kinds)
    if "divide" in ops and promoted.kind in "biu":
        promoted = dtype(numpy_loop(np.divide, (promoted, promoted)).outputs[0])
    if promoted.is_bool and ops & {"subtract", "negative"}:
        raise DTypeError("cannot subtract or negate bool, as in NumPy; use an integer dtype")
    result = promoted if is_complex(term, operands) else real_dtype(promoted)
    if _KINDS.index(result.kind) > _KINDS.index(left.kind):
        raise DTypeError(
            f"cannot store {result} in a tensor of {left}: the cast is not 'same_kind'; "
            f"give the left side dtype=pt.{result}"
        )
    return accumulator(promoted)


def cast(values: Array, target: DType) -> Array:
    """Convert as `astype` does, without a copy if the dtype is right."""
    if values.dtype == target.numpy:
        return values
    with np.errstate(all="ignore"):
        if not np.can_cast(values.dtype, target.numpy, "unsafe"):  # Two of ml_dtypes' types.
            values = values.astype(np.complex128 if target.is_complex else np.float64)
        return values.astype(target.numpy)


def convert(numbers: npt.ArrayLike, target: DType) -> Array:
    """Return `numbers` as an array of `target`. They may be rounded, but not otherwise changed."""
    values = np.asarray(numbers)
    if values.dtype == target.numpy or not values.size:
        return cast(values.real if not target.is_complex else values, target)
    if target.kind in "iu" and not isinstance(numbers, np.ndarray):
        # NumPy would make floats of a list with both small and very large integers.
        exact = np.asarray(numbers, object)
        if all(isinstance(number, int | np.integer) for number in exact.flat):
            _require_range(exact, target)
            return exact.astype(np.int64 if target.is_signed else np.uint64).astype(target.numpy)
    if values.dtype == object and all(isinstance(number, int | float) for number in values.flat):
        values = values.astype(np.float64)
    if values.dtype.kind in "OSUMm":
        raise ValueError(f"expected numbers, got {numbers!r:.80}")
    source = dtype(values.dtype)
    if source.is_complex and not target.is_complex:
        raise DTypeError(f"cannot store complex data as {target}; use a complex dtype")
    values = cast(values, accumulator(source))
    if target.kind in "iu":
        if (
            source.is_floating_point
            and (odd := ~np.isfinite(values) | (values != np.trunc(values))).any()
        ):
            raise ValueError(f"{values[odd].flat[0]} is no integer, so {target} cannot hold it")
        _require_range(values, target)
    result = cast(values, target)
    if target.kind in "fc" and (lost := np.isfinite(values) & ~np.isfinite(result)).any():
        raise ValueError(f"{values[lost].flat[0]} is out of range for {target}")
    return result


def _require_range(values: Array, target: DType) -> None:
    for extreme in (int(values.min()), int(values.max())):
        if extreme not in integer_range(target):
            raise ValueError(f"{extreme} is out of range for {target}")
