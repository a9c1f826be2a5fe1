"""castir's exception classes, and the means to end a traceback at the user's line."""

import functools
import os
from collections.abc import Callable
from types import CodeType, TracebackType
from typing import Any, ParamSpec, TypeVar

__all__ = ["BuildError", "CompileError", "DTypeError"]

_P = ParamSpec("_P")
_R = TypeVar("_R")
_E = TypeVar("_E", bound=BaseException)

_PACKAGE = os.path.dirname(__file__) + os.sep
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


def at_user_line(error: _E) -> _E:
    """Drop castir's frames from the traceback of `error`, unless CASTIR_TRACEBACK is set.

    Follow it with a bare `raise`, which adds no frame of its own.
    """
    if os.environ.get("CASTIR_TRACEBACK"):
        return error
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if not is_internal(entry.tb_frame.f_code):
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
