"""Matrix Market files, through `scipy.io`."""

import io
import re
from typing import BinaryIO

import numpy as np

from castir.dtypes import DType
from castir.errors import DTypeError
from castir.taco.sharing import scipy_module
from castir.taco.storage import Entries, Shape, Storage, sort_entries

_HEADER = re.compile(rb"(?:[ \t\r]*(?:%[^\n]*)?\n)*[^\n]*")
_NUMERALS = b"0123456789+-.eE \t\r\n"
_ODD_WORD = re.compile(rb"(?<!\S)(?![+-]?(?:inf|infinity|nan)(?!\S))\S*[^\s0-9+\-.eE]\S*", re.I)


def parse(content: bytes, order: int | None, dtype: DType) -> tuple[Shape, Entries]:
    """Return the shape and the entries of a file. One column or row may be read as a vector."""
    scipy_io = scipy_module("io")
    if b"\r" in content and b"\n" not in content:
        raise ValueError("its lines end in a bare CR, which SciPy cannot read; use LF or CRLF")
    # SciPy reads past the end of a last line that has no line feed.
    content = content if content.endswith(b"\n") else content + b"\n"
    rows, columns, claimed, layout, field, symmetry = scipy_io.mminfo(io.BytesIO(content))
    if field == "complex" and not dtype.is_complex:
        raise DTypeError(f"cannot read complex data as {dtype}; use a complex dtype")
    if symmetry != "general" and rows != columns:
        raise ValueError(f"a {symmetry} matrix must be square, not {rows} by {columns}")
    if layout == "array":
        claimed = rows * columns if symmetry == "general" else rows * (rows - 1) // 2
    if 2 * claimed > len(content):
        raise ValueError(f"the header claims {claimed} entries, in a file of {len(content)} bytes")
    _require_numbers(content)
    if not rows or not columns:  # SciPy divides by these.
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
    if order == 1 and 1 in (rows, columns):
        return (rows * columns,), ([places[rows == 1]], values)
    return (rows, columns), (places, values)


def _require_numbers(content: bytes) -> None:
    """Refuse the likes of `1,5`, of which SciPy would read the start and skip the rest."""
    header = _HEADER.match(content)
    start = header.end() if header else 0
    is_plain = len(content.translate(None, _NUMERALS)) == len(
        content[:start].translate(None, _NUMERALS)
    )
    if not is_plain and (odd := _ODD_WORD.search(content, start)):
        line = content.count(b"\n", 0, odd.start()) + 1
        raise ValueError(f"line {line}: {odd[0][:40].decode(errors='replace')!r} is not a number")


def write(file: BinaryIO, storage: Storage) -> None:
    """Write a matrix, or a vector as one column."""
    if len(storage.shape) not in (1, 2):
        raise ValueError(f"Matrix Market holds matrices, not {len(storage.shape)} axes; use .tns")
    if storage.dtype.value_bits in (80, 160):
        raise DTypeError(f"Matrix Market would round {storage.dtype} to float64; use .tns")
    wide = {"c": np.complex128, "f": np.float64, "u": np.uint64}.get(storage.dtype.kind, np.int64)
    shape = (*storage.shape, 1)[:2]
    columns, values = sort_entries(storage.shape, *storage.entries())
    places = (*columns, np.zeros(len(values), np.int64))[:2]
    matrix = scipy_module("sparse").coo_array((values.astype(wide), places), shape=shape)
    # With a file object, SciPy loses some errors of the disk.
    text = io.BytesIO()
    scipy_module("io").mmwrite(text, matrix, symmetry="general")
    file.write(text.getbuffer())
