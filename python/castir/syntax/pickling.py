"""Pickles decorated functions: by name where they can be imported, and else by value."""

import functools
import pkgutil
import sys
import threading
from typing import Any


class _State(threading.local):
    is_nested = False


_state = _State()


class Picklable:
    """A wrapper of the function `__wrapped__`."""

    __slots__ = ()
    __wrapped__: Any

    def __reduce__(self) -> Any:
        module, name = self.__wrapped__.__module__, self.__wrapped__.__qualname__
        found: Any = None if module == "__main__" else sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            return pkgutil.resolve_name, (f"{module}:{name}",)
        if _state.is_nested:  # The state comes after the object, so a function may refer to itself.
            return type(self).__new__, (type(self),), self.__getstate__()
        import cloudpickle

        _state.is_nested = True
        try:
            return _load, (cloudpickle.dumps(self),)  # type: ignore[no-untyped-call]
        finally:
            _state.is_nested = False


# A worker gets the same function with each task, and should compile it once.
@functools.lru_cache(maxsize=64)
def _load(data: bytes) -> Any:
    import pickle

    return pickle.loads(data)
