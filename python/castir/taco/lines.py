"""The lines of numbers that FROSTT and Matrix Market files are made of."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from castir.taco.precision import Array
from castir.taco.scanner import scan

Line: TypeAlias = re.Match[bytes]

LINE = re.compile(rb"(?<![^\r\n])[ \t]*+([^ \t\r\n#;%][^\r\n#;%]*)")
"""A line that has text, which is group 1, up to any comment."""

_SCANNED_BYTES = 200_000  # A shorter file is read before the scanner would have compiled.


def read_lines(
    content: memoryview, start: int, limits: Sequence[int], width: int, dtype: np.dtype[Any]
) -> tuple[Array, Array, Iterable[tuple[int, Line]]]:
    """Read the plain lines from `start` on, with coordinates up to `limits` and `width` values.

    Return the coordinates from 0 (a row an axis), the values (a row an entry), and the entries
    that are left for the caller to read, with their lines.
    """
    if len(content) >= _SCANNED_BYTES:
        places, parts, left = scan(content, start, limits, width, dtype)
        return places, parts, ((at, next(LINE.finditer(content, offset))) for at, offset in left)
    lines = list(LINE.finditer(content, start))
    count = len(lines)
    return (
        np.empty((len(limits), count), np.int64),
        np.empty((count, width), dtype),
        enumerate(lines),
    )


def fault(line: Line, problem: str) -> ValueError:
    """Return an error that gives the number of `line`."""
    before = bytes(line.string[: line.start()])
    number = before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n") + 1
    return ValueError(f"line {number}: {problem}")


def quote(text: bytes) -> str:
    """Show the start of a file's text in a message."""
    return repr(text[:60].decode(errors="replace"))
