"""castir's exception classes, and the means to end a traceback at the user's line."""

import functools
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any, ParamSpec, TypeVar

__all__ = ["BuildError", "CompileError", "DTypeError"]

_P = ParamSpec("_P")
_R = TypeVar("_R")
_E = TypeVar("_E", bound=BaseException)

_PACKAGE = os.path.dirname(__file__) + os.sep
_LIBRARIES = sys.stdlib_module_names | {"castir", "ml_dtypes", "mlir", "numpy", "scipy", "torch"}
_checked: list[Any] = [(), None]


class DTypeError(TypeError, ValueError):
    """Something names no dtype, or a dtype has no form in the system asked for.

    NumPy raises TypeError for an unknown name and most other libraries ValueError, so it is both.
    """


class BuildError(TypeError, ValueError, RuntimeError):
    """A program cannot become IR: a value out of its scope, a missing return, and the like."""


class CompileError(RuntimeError):
    """A module does not parse, verify, lower or link."""


def is_internal(code: CodeType) -> bool:
    """Tell whether `code` is castir's own, as opposed to the user's."""
    return code.co_filename.startswith(_PACKAGE)


def user_frame() -> FrameType:
    """Return the innermost frame that is not castir's own."""
    frame = sys._getframe()
    while frame.f_back and is_internal(frame.f_code):
        frame = frame.f_back
    return frame


def is_library(module: object) -> bool:
    """Tell whether a module's name is of castir, or of a library that castir or a kernel calls."""
    return str(module).partition(".")[0] in _LIBRARIES


def traceback_at(file: str, line: int, function: str) -> TracebackType:
    """Return a traceback of one entry, at a line that is not running."""
    code = compile("frame()", file, "eval").replace(co_name=function, co_firstlineno=line)
    return TracebackType(None, eval(code, {"frame": sys._getframe}), -1, line)


def at_user_line(error: _E) -> _E:
    """Drop the libraries' frames from the traceback of `error`, unless CASTIR_TRACEBACK is set.

    Follow it with a bare `raise`, which adds no frame of its own.
    """
    if os.environ.get("CASTIR_TRACEBACK"):
        return error
    entries = []
    entry = error.__traceback__
    while entry is not None:
        frame = entry.tb_frame
        if not is_internal(frame.f_code) and not is_library(frame.f_globals.get("__name__")):
            entries.append(entry)
        entry = entry.tb_next
    kept = None
    for entry in reversed(entries):
        kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return error.with_traceback(kept)


def check_arguments(classes: tuple[type, ...], check: Callable[[Any], object]) -> None:
    """Have each entry point call `check` on its arguments that are instances of `classes`."""
    _checked[:] = classes, check


def entry_point(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a function that users call: tracebacks of its errors end at their line."""

    first = int(getattr(function, "__name__", None) == "__init__")  # `self` is not ready to check.

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            for argument in (*args[first:], *kwargs.values()) if kwargs else args[first:]:
                if isinstance(argument, _checked[0]):
                    _checked[1](argument)
            return function(*args, **kwargs)
        except Exception as error:
            at_user_line(error)
            raise

    return call
