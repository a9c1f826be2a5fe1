"""Matrix Market files, through `scipy.io`."""

import io
import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from castir.dtypes import DType
from castir.errors import DTypeError
from castir.taco.lines import LINE, fault, quote, read_lines
from castir.taco.sharing import scipy_module
from castir.taco.sorting import Entries, sort_entries
from castir.taco.storage import Shape, Storage

_VECTOR = re.compile(rb"\s*\S+\s+vector", re.IGNORECASE)
_INTEGER = rb"[+-]?\d+(?:\.0*)?"
_REAL = rb"(?i:[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan))"
# The values on each line, by the header's field.
_VALUES = {
    "pattern": [],
    "integer": [_INTEGER],
    "unsigned-integer": [_INTEGER],
    "complex": [_REAL] * 2,
}


def parse(text: memoryview, order: int | None, dtype: DType) -> tuple[Shape, Entries]:
    """Return the shape and the entries of a file. One column or row may be read as a vector."""
    scipy_io, content = scipy_module("io"), bytes(text)
    if b"\r" in content and b"\n" not in content:
        raise ValueError("its lines end in a bare CR, which SciPy cannot read; use LF or CRLF")
    if b"\0" in content:
        raise ValueError("this is not text: it holds a NUL byte")
    content = content if content.endswith(b"\n") else content + b"\n"
    rows, columns, claimed, layout, field, symmetry = scipy_io.mminfo(io.BytesIO(content))
    if _VECTOR.match(content):
        raise ValueError("SciPy cannot read a Matrix Market vector; write it as one column")
    if field == "complex" and not dtype.is_complex:
        raise DTypeError(f"cannot read complex data as {dtype}; use a complex dtype")
    if symmetry != "general" and rows != columns:
        raise ValueError(f"a {symmetry} matrix must be square, not {rows} by {columns}")
    if layout == "array" and symmetry != "general":
        claimed = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    elif layout == "array":
        claimed = rows * columns
    # Only then may SciPy allocate what the header claims.
    count = _count_entries(content, [] if layout == "array" else [rows, columns], field)
    if count != claimed:
        raise ValueError(f"the header claims {claimed} entries, but the file has {count}")
    if not rows or not columns:
        if claimed:
            raise ValueError(f"a matrix of {rows} by {columns} cannot have {claimed} entries")
        places, values = [np.empty(0, np.int64)] * 2, np.empty(0)
    elif layout == "array":
        matrix = scipy_io.mmread(io.BytesIO(content))
        places = list(np.nonzero(matrix))
        values = matrix[*places]
    else:
        matrix = scipy_io.mmread(io.BytesIO(content), spmatrix=False)
        places, values = list(matrix.coords), matrix.data
    if np.isinf(values).any() and not re.search(rb"(?im)^[^%\n]*inf", content):
        raise ValueError(f"a value is out of range for {dtype}")
    if order == 1 and 1 in (rows, columns):
        return (rows * columns,), ([places[rows == 1]], values)
    return (rows, columns), (places, values)


def _count_entries(content: bytes, limits: Sequence[int], field: str) -> int:
    """Check each line. SciPy would read only the start of the likes of `1,5`, `1D3` and `2 3`."""
    values = _VALUES.get(field, [_REAL])
    pattern = re.compile(rb"\s+".join([rb"\d+"] * len(limits) + values) + rb"\s*")
    start = next(LINE.finditer(content)).end()  # The line of sizes.
    start = content.index(b"\n", start) + 1
    number = np.dtype(np.int64 if _INTEGER in values else np.float64)
    _, parts, odd = read_lines(memoryview(content), start, limits, len(values), number)
    for _, line in odd:
        if not pattern.fullmatch(line[1]):
            wanted = f"{len(limits)} indices and {len(values)} {field} values"
            raise fault(line, f"expected {wanted}, got {quote(line[1].strip())}")
    return len(parts)


def write(file: BinaryIO, storage: Storage) -> None:
    """Write a matrix, or a vector as one column."""
    if len(storage.shape) not in (1, 2):
        raise ValueError(f"Matrix Market holds matrices, not {len(storage.shape)} axes; use .tns")
    wide = {"c": np.complex128, "f": np.float64, "u": np.uint64}.get(storage.dtype.kind, np.int64)
    shape = (*storage.shape, 1)[:2]
    columns, values = sort_entries(storage.shape, *storage.entries())
    places = (*columns, np.zeros(len(values), np.int64))[:2]
    matrix = scipy_module("sparse").coo_array((values.astype(wide), places), shape=shape)
    # The caller's file then sees a plain write, whose errors reach us.
    text = io.BytesIO()
    scipy_module("io").mmwrite(text, matrix, symmetry="general")
    file.write(text.getbuffer())
