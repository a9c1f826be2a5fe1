"""A compiled reader for plain lines of coordinates and values.

It refuses nothing: a line that is odd in any way, or whose value it cannot be sure to round right,
is left for the module that defines the file's format.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from castir.builder import boolean, f64, i64, index, u64
from castir.builder.scope import current_scope
from castir.builder.values import typed
from castir.runtime.jit import jit
from castir.runtime.threads import run_parallel, thread_count
from castir.syntax import func
from castir.taco.precision import Array
from castir.taco.storage import index_dtype

_LF, _CR, _TAB, _SPACE, _ZERO, _MINUS, _PLUS, _POINT, _E = b"\n\r\t 0-+.e"
_COMMENTS = tuple(b"#;%")
_LINE_END = re.compile(rb"[\r\n]")
_MAX_DIGITS = 19  # They fit 64 bits.
_MAX_EXPONENT = 280  # Within this, 19 digits neither overflow nor become subnormal.


@functools.cache
def _powers_of_ten() -> tuple[Array, Array]:
    """Return each power's leading 64 bits, and the power of two that scales them."""
    leads, scales = [], []
    for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1):
        shifted = (10 ** max(exponent, 0) << 1024) // 10 ** max(-exponent, 0)
        excess = shifted.bit_length() - 64
        leads.append(shifted >> excess)
        scales.append(excess - 1024)
    return np.array(leads, np.uint64), np.array(scales)


def _op(name: str, results: int, *operands: Any) -> Any:
    made = current_scope().emit(name, [operands[0].type] * results, operands)
    return typed(made.results[-1], u64.dtype)


@func
def _to_float(digits: u64, exponent: index, leads: Any, scales: Any) -> tuple[f64, boolean]:
    """Return `digits * 10**exponent`, and whether that is surely the nearest float."""
    if digits == 0:
        return f64(0), boolean(True)
    if abs(exponent) > _MAX_EXPONENT:
        return f64(0), boolean(False)
    zeros = _op("math.ctlz", 1, digits)
    high = _op("arith.mului_extended", 2, digits << zeros, leads[exponent + _MAX_EXPONENT])
    # The exact product is from `high` to below `high + 2`, in units of 2**64. Only a tie between
    # two floats in that range leaves the rounding open.
    dropped = 10 + (high >> 63)
    half = u64(1) << (dropped - 1)
    is_sure = half - (high & (2 * half - 1)) > 1
    significand = (((high >> (dropped - 1)) + 1) >> 1).astype(i64)
    scale = scales[exponent + _MAX_EXPONENT] + 64 + dropped.astype(i64) - zeros.astype(i64)
    # The significand's leading bit, and any carry from rounding, add to the exponent's field.
    return (((scale + 1074) << 52) + significand).view(f64.dtype), is_sure


@func
def _digits(text: Any, at: index, number: u64) -> tuple[index, u64]:
    """Append the digits at `at` to `number`, and return where they end."""
    while text[at] - _ZERO < 10:
        number = number * 10 + (text[at] - _ZERO)
        at += 1
    return at, number


@func
def _skip_blanks(text: Any, at: index) -> index:
    while (text[at] == _SPACE) | (text[at] == _TAB):
        at += 1
    return at


@func
def _is_line_end(byte: Any) -> Any:
    return (byte == _LF) | (byte == _CR)


@func
def _sign(text: Any, at: index) -> tuple[index, boolean]:
    is_negative = text[at] == _MINUS
    return at + (is_negative | (text[at] == _PLUS)).astype(index), is_negative


@func
def _decimal(text: Any, start: index) -> tuple[index, u64, index, boolean]:
    """Read a number without a sign: its end, digits and exponent, and whether it is ordinary."""
    at, digits = _digits(text, start, u64(0))
    count, exponent = at - start, index(0)
    if text[at] == _POINT:
        point = at + 1
        at, digits = _digits(text, point, digits)
        count, exponent = count + at - point, point - at
    is_ordinary = boolean(count > 0)
    while count > _MAX_DIGITS and (text[start] == _ZERO) | (text[start] == _POINT):
        count -= (text[start] == _ZERO).astype(index)
        start += 1
    if text[at] | 0x20 == _E:
        first, is_negative = _sign(text, at + 1)
        at, power = _digits(text, first, u64(0))
        is_ordinary &= 0 < at - first < 5
        exponent += -power.astype(index) if is_negative else power.astype(index)
    return at, digits, exponent, is_ordinary & (count <= _MAX_DIGITS)


@jit(boundscheck=False)
def _count_lines(text: Any, start: index, stop: index) -> index:
    """Count the lines that are not empty. One starts at `start`, and one ends at `stop - 1`."""
    count = index(0)
    for at in range(start + 1, stop):
        count += (_is_line_end(text[at]) & ~_is_line_end(text[at - 1])).astype(index)
    return count


@jit(boundscheck=False)
def _scan(
    text: Any,
    at: index,
    stop: index,
    entry: index,
    limits: Any,
    places: Any,
    parts: Any,
    skipped: Any,
    leads: Any,
    scales: Any,
) -> tuple[index, index]:
    """Read lines into the entries from `entry` on. Return the next entry, and how many it skipped.

    Every inner loop stops at a line end, and there is one at `stop - 1`.
    """
    count = index(0)
    while at < stop:
        line = at
        at = _skip_blanks(text, at)
        is_entry = ~_is_line_end(text[at])
        for comment in _COMMENTS:
            is_entry &= text[at] != comment
        if is_entry:
            is_read = boolean(True)
            for axis in range(places.shape[0]):
                end, number = _digits(text, at, u64(0))
                is_read &= (end - at < _MAX_DIGITS) & (number - 1 < limits[axis])
                places[axis, entry] = number - 1
                at = _skip_blanks(text, end)
                is_read &= at > end
            for part in range(parts.shape[1]):
                at, is_negative = _sign(text, at)
                if parts.dtype.is_floating_point:
                    end, number, exponent, is_ordinary = _decimal(text, at)
                    value, is_sure = _to_float(number, exponent, leads, scales)
                else:
                    end, number = _digits(text, at, u64(0))
                    value = number.astype(parts.dtype)
                    is_ordinary = 0 < end - at < _MAX_DIGITS
                    is_sure = parts.dtype.is_signed | ~is_negative
                parts[entry, part] = -value if is_negative else value
                at = _skip_blanks(text, end)
                is_read &= is_ordinary & is_sure & ((at > end) | _is_line_end(text[at]))
            if not (is_read & _is_line_end(text[at])):
                skipped[count, 0], skipped[count, 1] = entry, line
                count += 1
            entry += 1
        while not _is_line_end(text[at]):
            at += 1
        at += 1
    return entry, count


def scan(
    content: memoryview, start: int, limits: Sequence[int], width: int, dtype: np.dtype[Any]
) -> tuple[Array, Array, Iterator[list[int]]]:
    """Do the work of `read_lines`. A line that is left is given by its entry and its offset."""
    text = np.frombuffer(content if content[-1] in b"\r\n" else bytes(content) + b"\n", np.uint8)
    tasks = 4 * thread_count()
    ends = (
        _LINE_END.search(content, start + (len(content) - start) * n // tasks)
        for n in range(1, tasks)
    )
    spans = list(itertools.pairwise([start, *(end.end() for end in ends if end), len(text)]))
    counts = [int(count) for count in run_parallel(_count_lines, [(text, *span) for span in spans])]
    *firsts, room = itertools.accumulate(counts, initial=0)
    places: Array = np.empty((len(limits), room), index_dtype(*limits))
    parts = np.empty((room, width), dtype)
    lists = [np.empty((count, 2), np.int64) for count in counts]
    shared = (np.array(limits, np.uint64), places, parts)
    calls = [
        (text, *span, first, *shared, skipped, *_powers_of_ten())
        for span, first, skipped in zip(spans, firsts, lists, strict=True)
    ]
    end = 0
    for task, (stop, count) in enumerate(run_parallel(_scan, calls)):
        first, lists[task] = firsts[task], lists[task][:count]
        if first != end:  # Comments and blank lines have left a gap.
            places[:, end : end + stop - first] = places[:, first:stop]
            parts[end : end + stop - first] = parts[first:stop]
            lists[task][:, 0] -= first - end
        end += stop - first
    return places[:, :end], parts[:end], (row.tolist() for skipped in lists for row in skipped)
