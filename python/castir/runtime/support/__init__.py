"""The machine code that all compiled functions share. It is generated once, from this package.

It checks arguments, makes results and keeps track of memory and faults, as a `Plan` directs. So a
function's own stub only moves values between memory and registers, and is quick to compile.
"""

import ctypes
import functools

from castir._native import engine
from castir.runtime import cache, linker
from castir.runtime.support.layout import NUMPY_API


def _compile() -> bytes:
    from castir.runtime.support.call import write_support

    module = engine.LlvmModule(1)
    module.add_text(write_support())
    module.run_passes(
        "function(sroa,early-cse,instsimplify,simplifycfg,instcombine<no-verify-fixpoint>)"
    )
    return module.emit(False)


def _numpy_api() -> dict[str, int]:
    from numpy._core._multiarray_umath import _ARRAY_API  # type: ignore[import-not-found]

    table = ctypes.cast(linker.capsule_pointer(_ARRAY_API, None), ctypes.POINTER(ctypes.c_size_t))
    return {name: table[index] for name, index in NUMPY_API.items()}


_loaded: list[engine.LoadedCode] = []


def _load() -> engine.LoadedCode:
    if not _loaded:
        key = cache.key("support")
        object_file = cache.read(key)
        if object_file is None:
            cache.write(key, object_file := _compile())
        code = linker.load(object_file, _numpy_api().get)
        if ctypes.CFUNCTYPE(ctypes.c_int)(code.address("castir_initialize"))():
            raise OSError("castir cannot create thread-local storage")
        # A result's destructor is in this code, and may run as late as the interpreter's own end.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
        _loaded.append(code)
    return _loaded[0]  # The first one, if two threads came at once.


@functools.cache
def address(name: str) -> int:
    """Return the address of a support function, or 0 if there is none of that name."""
    return _load().address(name)
