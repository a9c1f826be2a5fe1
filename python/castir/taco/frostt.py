"""FROSTT files: a line an entry, with coordinates from 1 and then the value.

An extended file starts with a line `rank nnz` and a line of sizes. A complex value is two numbers.
"""

import itertools
import math
import re
from decimal import Decimal, InvalidOperation
from typing import BinaryIO, NamedTuple

import numpy as np

from castir.dtypes import DType
from castir.errors import DTypeError
from castir.taco.lines import LINE, fault, quote, read_lines
from castir.taco.precision import Array
from castir.taco.sorting import Entries, sort_entries
from castir.taco.storage import AXIS_LIMIT, Shape, Storage

_BANNER = b"; extended FROSTT format"
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_WRITTEN_ENTRIES = 2**16


class _Header(NamedTuple):
    rank: int
    width: int  # The numbers on each line.
    start: int = 0
    entries: int | None = None
    shape: Shape | None = None


def _integer(word: bytes) -> int:
    """Read a whole number exactly, also where it is written as `2.0` or `1e3`."""
    if word.isdigit() and len(word) < 30:
        return int(word)
    try:
        number = Decimal(word.replace(b"_", b"?").decode("ascii"))
    except (InvalidOperation, UnicodeError):
        raise ValueError(f"{quote(word)} is not a number") from None
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError(f"{quote(word)} is no integer")
    if number and number.adjusted() > 30:
        raise ValueError(f"{quote(word)} is out of range")
    return int(number)


def _real(word: bytes) -> float:
    try:
        number = float(word.replace(b"_", b"?"))
    except ValueError:
        raise ValueError(f"{quote(word)} is not a number") from None
    if math.isinf(number) and not word.lstrip(b"+-").isalpha():
        raise OverflowError
    return number


def _header(content: memoryview, order: int | None, dtype: DType) -> _Header:
    """Tell an extended file from a plain one, by the lengths of its first lines."""
    lines = list(itertools.islice(LINE.finditer(content), 3))
    if not lines:
        raise ValueError("the file holds no entries and no header")
    words = [line[1].split() for line in lines]
    widths = [len(own) for own in words]
    is_announced = _BANNER[2:] in bytes(content[: lines[0].start()])
    first = words[0][0]
    rank = int(first) if widths[0] == 2 and first.isdigit() and len(first) < 9 else -1
    is_extended = rank == 0 or widths[1:2] == [rank]
    if rank == 2 and is_extended and not is_announced:  # Or it is a plain vector.
        if len(lines) == 2 and order is None:
            raise ValueError(
                "this is a plain vector or an extended matrix; give a format with its levels"
            )
        is_extended = widths[2] != 2 if len(lines) > 2 else order == 2
    if not is_extended:
        if widths[0] == 2 and (is_announced or order not in (None, 1)) and not dtype.is_complex:
            raise fault(lines[0], "expected `rank nnz`, and then a line with that many sizes")
        if widths[0] < 2:
            raise fault(lines[0], f"expected coordinates and a value, got {quote(words[0][0])}")
        is_complex = dtype.is_complex and order == widths[0] - 2
        return _Header(widths[0] - 1 - is_complex, widths[0])
    last = lines[rank > 0]
    try:
        count, *shape = map(_integer, [words[0][1], *(words[1] if rank else [])])
    except ValueError as error:
        raise fault(last, f"in the header, {error}") from None
    if not all(0 <= size < AXIS_LIMIT for size in (count, *shape)):
        raise fault(last, "a size in the header is out of range")
    if 2 * count * (rank + 1) > len(content):
        raise ValueError(f"the header claims {count} entries, in a file of {len(content)} bytes")
    is_complex = widths[1 + (rank > 0) :][:1] == [rank + 2]
    if is_complex and not dtype.is_complex:
        raise DTypeError(f"its values are two numbers each: cannot read complex data as {dtype}")
    end = _LINE_END.search(content, last.end())
    return _Header(rank, rank + 1 + is_complex, end.end() if end else 0, count, tuple(shape))


def parse(content: memoryview, order: int | None, dtype: DType) -> tuple[Shape, Entries]:
    """Return the shape and the entries of a file."""
    header = _header(content, order, dtype)
    rank, limits = header.rank, header.shape or (AXIS_LIMIT - 1,) * header.rank
    number = np.dtype({"i": np.int64, "u": np.uint64}.get(dtype.kind, np.float64))
    read = _integer if dtype.kind in "iu" else _real
    places, parts, left = read_lines(content, header.start, limits, header.width - rank, number)
    for entry, line in left:
        words = line[1].split()
        try:
            if len(words) != header.width:
                raise ValueError(f"expected {header.width} numbers, got {len(words)}")
            for axis, limit in enumerate(limits):
                if not 1 <= (coordinate := _integer(words[axis])) <= limit:
                    raise ValueError(f"the coordinate {coordinate} is not from 1 to {limit}")
                places[axis, entry] = coordinate - 1
            parts[entry] = [read(word) for word in words[rank:]]
        except OverflowError:
            raise fault(line, f"{quote(words[-1])} is out of range for {dtype}") from None
        except ValueError as error:
            raise fault(line, str(error)) from None
    if header.entries not in (None, len(parts)):
        raise ValueError(
            f"the header claims {header.entries} entries, but the file has {len(parts)}"
        )
    values = parts.view(np.complex128) if parts.shape[1] == 2 else parts
    shape = header.shape or tuple(int(column.max()) + 1 for column in places)
    return shape, (list(places), values[:, 0])


def _spell(numbers: Array) -> list[str]:
    """Write real numbers so that they read back exactly, in their own dtype or a wider one."""
    if numbers.dtype == np.bool_:
        numbers = numbers.view(np.uint8)
    return [repr(number).removesuffix(".0") for number in numbers.tolist()]


def write(file: BinaryIO, storage: Storage) -> None:
    """Write the extended form, in row-major order."""
    columns, values = sort_entries(storage.shape, *storage.entries())
    sizes = " ".join(map(str, storage.shape))
    file.write(_BANNER + f"\n{len(columns)} {len(values)}\n{sizes}\n".encode())
    if storage.dtype.is_complex and storage.dtype.bits < 64:
        values = values.astype(np.complex64)
    parts = [values.real, values.imag] if storage.dtype.is_complex else [values]
    line = " ".join(["{}"] * (len(columns) + len(parts))) + "\n"
    for start in range(0, len(values), _WRITTEN_ENTRIES):
        span = slice(start, start + _WRITTEN_ENTRIES)
        fields = [
            *((column[span] + 1).tolist() for column in columns),
            *(_spell(part[span]) for part in parts),
        ]
        file.write("".join(map(line.format, *fields)).encode())
