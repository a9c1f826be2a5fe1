"""Functions on whole tensors: `einsum` and `matmul` are written in index notation."""

import collections
import functools
import operator
import re
import string
from typing import Any

import numpy.typing as npt

from castir.dtypes import result_type
from castir.errors import entry_point
from castir.taco.formats import FormatLike, compressed, dense
from castir.taco.notation import IndexVar
from castir.taco.tensors import Path, Tensor

_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


@entry_point
def as_tensor(operand: Any) -> Tensor:
    """Return a tensor as it is, and a SciPy matrix or an array as a tensor."""
    if isinstance(operand, Tensor):
        return operand
    if not hasattr(operand, "tocsr"):
        return Tensor.from_array(operand)
    return Tensor.from_sp_csc(operand) if operand.format == "csc" else Tensor.from_sp_csr(operand)


def _labels(subscripts: str, unnamed: int) -> list[str]:
    """Name each axis. Those of an ellipsis are numbered from the right, as they broadcast."""
    if not _SUBSCRIPTS.fullmatch(subscripts):
        raise ValueError(f"subscripts are letters and at most one ellipsis, not {subscripts!r}")
    before, dots, after = subscripts.partition("...")
    return [*before, *(f"...{axis}" for axis in range(-unnamed, 0) if dots), *after]


@entry_point
def einsum(
    expr: str,
    *operands: Any,
    out_format: FormatLike | None = None,
    dtype: npt.DTypeLike | None = None,
) -> Tensor:
    """Return `np.einsum(expr, *operands)` as a tensor. Axes of size 1 do not broadcast.

    By default, an axis of the result is compressed if it is not the first and all the operands
    that have it are sparse, or one that has it and an earlier axis is.

    >>> einsum("ij->j", [[1, 2], [3, 4]]).to_array()
    array([4, 6])
    """
    tensors = [as_tensor(operand) for operand in operands]
    inputs, arrow, output = expr.replace(" ", "").partition("->")
    if len(parts := inputs.split(",")) != len(tensors):
        raise ValueError(f"{expr!r} has {len(parts)} operands, but got {len(tensors)}")
    unnamed = [
        t.order - len(part.replace("...", "")) for t, part in zip(tensors, parts, strict=True)
    ]
    labels = [_labels(part, count) for part, count in zip(parts, unnamed, strict=True)]
    sizes: dict[str, int] = {}
    for tensor, part, own in zip(tensors, parts, labels, strict=True):
        if len(own) != tensor.order:
            raise ValueError(f"{part!r} does not fit an operand with {tensor.order} axes")
        sizes = dict(zip(own, tensor.shape, strict=True)) | sizes
    if not arrow:
        counts = collections.Counter(inputs)
        output = "..." + "".join(sorted(x for x in string.ascii_letters if counts[x] == 1))
    kept = _labels(output, max(unnamed))
    if unknown := set(kept) - set(sizes):
        raise ValueError(f"the output subscript {min(unknown)!r} is in no operand")
    if out_format is None:
        out_format = [
            compressed if _is_sparse(label, kept[:axis], tensors, labels) else dense
            for axis, label in enumerate(kept)
        ]
    element = result_type(*(t.dtype for t in tensors)) if dtype is None else dtype
    result = Tensor([sizes[label] for label in kept], out_format, element)
    indices = {label: IndexVar(label) for label in sizes}
    accesses = (
        t[tuple(map(indices.__getitem__, own))] for t, own in zip(tensors, labels, strict=True)
    )
    result[tuple(map(indices.__getitem__, kept))] = functools.reduce(operator.mul, accesses)
    return result


def _is_sparse(
    label: str, earlier: list[str], tensors: list[Tensor], labels: list[list[str]]
) -> bool:
    holders = [(t, own) for t, own in zip(tensors, labels, strict=True) if label in own]
    sparse = [own for tensor, own in holders if not tensor.is_dense()]
    is_sampled = any(other in own for own in sparse for other in earlier)
    return is_sampled or (bool(earlier) and len(sparse) == len(holders))


@entry_point
def matmul(
    t1: Any, t2: Any, out_format: FormatLike | None = None, dtype: npt.DTypeLike | None = None
) -> Tensor:
    """Return `t1 @ t2` as a tensor, for vectors, matrices and stacks of matrices."""
    left, right = as_tensor(t1), as_tensor(t2)
    if not left.order or not right.order:
        raise ValueError("matmul needs operands with at least one axis; multiply by a scalar")
    rows, columns = "i" * (left.order > 1), "j" * (right.order > 1)
    expr = f"...{rows}k,...k{columns}->...{rows}{columns}"
    return einsum(expr, left, right, out_format=out_format, dtype=dtype)


@entry_point
def write(filename: Path, tensor: Tensor) -> None:
    """Write a .mtx or .tns file, gzipped if the name ends in .gz. It appears only if whole."""
    as_tensor(tensor).to_file(filename)
