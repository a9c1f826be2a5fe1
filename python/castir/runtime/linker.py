"""Loads object code, and finds the symbols that it needs."""

import ctypes
import functools
from collections.abc import Callable, Iterable

from castir._native import engine
from castir.errors import CompileError

# The second has the routines that LLVM calls for 128-bit integers, powi and half floats.
_SYSTEM_LIBRARIES = (None, "libm.so.6", "libgcc_s.so.1")

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class MissingSymbols(CompileError):
    """Code refers to symbols that nothing defines."""

    names: list[str]


def find_symbol(name: str, libraries: Iterable[ctypes.CDLL]) -> int | None:
    """Return the address of `name` in the first library that has it."""
    for library in libraries:
        try:
            return ctypes.addressof(ctypes.c_char.in_dll(library, name))
        except ValueError:
            continue
    return None


@functools.cache
def _system_libraries() -> list[ctypes.CDLL]:
    libraries = []
    for name in _SYSTEM_LIBRARIES:
        try:
            libraries.append(ctypes.CDLL(name))
        except OSError:  # macOS has them all in the one library that every process loads.
            continue
    return libraries


def system_symbol(name: str) -> int | None:
    """Return the address of `name` in this process or in the C libraries."""
    return find_symbol(name, _system_libraries())


def load(object_file: bytes, *resolvers: Callable[[str], int | None]) -> engine.LoadedCode:
    """Load an object file. Its symbols come from the first resolver to know them, or the system."""
    symbols = {
        name: next(filter(None, (resolve(name) for resolve in (*resolvers, system_symbol))), 0)
        for name in engine.undefined_symbols(object_file)
    }
    if missing := [name for name, address in symbols.items() if not address]:
        error = MissingSymbols(f"undefined symbols: {', '.join(missing)}")
        error.names = missing
        raise error
    code = engine.LoadedCode()
    code.load(object_file, symbols)
    return code
