"""The functions of MLIR's runner library that `vector.print` and an unranked copy need."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from castir.runtime.descriptors import UnrankedDescriptor, ranked_descriptor


def _printer(form: str, *parameters: type) -> Any:
    return ctypes.CFUNCTYPE(None, *parameters)(lambda *values: _write(form.format(*values)))


def _write(text: str) -> None:
    sys.stdout.write(text)


def _bytes_of(memref: int, size: int) -> Any:
    unranked = UnrankedDescriptor.from_address(memref)
    fields = ranked_descriptor(unranked.rank).from_address(unranked.descriptor)
    first: Any = (ctypes.c_char * size).from_address((fields.aligned or 0) + fields.offset * size)
    strides = [stride * size for stride in fields.strides]
    return np.lib.stride_tricks.as_strided(np.frombuffer(first, f"V{size}"), fields.shape, strides)


def _copy(size: int, source: int, target: int) -> None:
    _bytes_of(target, size)[...] = _bytes_of(source, size)


_MAKERS: dict[str, Callable[[], Any]] = {
    "memrefCopy": lambda: ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 3)(_copy),
    "printString": lambda: ctypes.CFUNCTYPE(None, ctypes.c_char_p)(
        lambda text: _write(text.decode(errors="replace"))
    ),
    "printOpen": lambda: _printer("( "),
    "printClose": lambda: _printer(" )"),
    "printComma": lambda: _printer(", "),
    "printNewline": lambda: _printer("\n"),
    "printI64": lambda: _printer("{}", ctypes.c_int64),
    "printU64": lambda: _printer("{}", ctypes.c_uint64),
    "printF32": lambda: _printer("{:g}", ctypes.c_float),
    "printF64": lambda: _printer("{:g}", ctypes.c_double),
}
_made: list[Any] = []


@functools.cache
def runner_symbol(name: str) -> int | None:
    """Return the address of the function `name`, if it is one of these."""
    if name not in _MAKERS:
        return None
    _made.append(function := _MAKERS[name]())
    return ctypes.cast(function, ctypes.c_void_p).value
