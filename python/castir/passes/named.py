"""Python passes by name, and their options."""

import enum
import functools
import importlib
import inspect
import pkgutil
import re
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from castir._native import tooling
from castir.errors import entry_point
from castir.passes.pipeline_text import split, unquote

PythonPass: TypeAlias = Callable[..., object]
_F = TypeVar("_F", bound=PythonPass)

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_passes: dict[str, PythonPass] = {}


@entry_point
def register_pass(name: str) -> Callable[[_F], _F]:
    """Return a decorator that names a pass, for pipeline strings and `castir-opt`.

    A pass is a function of an `ir.Operation`. Its other parameters are its options:
    `max_size: int = 4` is set by `name{max-size=8}`. A later pass of the same name replaces it.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f'register_pass takes a name such as "my-pass", not {name!r}')
    if tooling.is_pass(name):
        raise ValueError(f"{name!r} is the name of one of MLIR's own passes")

    def register(function: _F) -> _F:
        if not callable(function):
            raise TypeError(f"a pass is a function of an operation, not {function!r}")
        _passes[name] = function
        return function

    return register


@functools.cache
def _import_own_passes() -> None:
    package = importlib.import_module("castir.passes")
    for module in pkgutil.walk_packages(package.__path__, "castir.passes."):
        importlib.import_module(module.name)


def find_pass(name: str) -> PythonPass | None:
    """Return the Python pass called `name`, if there is one."""
    if name not in _passes and name.startswith("castir-"):
        _import_own_passes()
    return _passes.get(name)


def python_passes() -> dict[str, PythonPass]:
    """Return every named Python pass."""
    _import_own_passes()
    return dict(_passes)


def spelling(function: PythonPass) -> str | None:
    """Return how a pipeline string says `function`, or None if it cannot."""
    options: dict[str, Any] = {}
    if isinstance(function, functools.partial) and function not in _passes.values():
        options, function = function.keywords, function.func
    name = next((name for name, known in _passes.items() if known is function), None)
    if name is None or not options:
        return name
    written = (f"{key.replace('_', '-')}={_write(value)}" for key, value in options.items())
    return f"{name}{{{' '.join(written)}}}"


def _write(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_write, value))
    text = value.name if isinstance(value, enum.Enum) else str(value)
    return text if re.fullmatch(r"[\w.+-]+", text) else f"{{{text}}}"


def with_options(name: str, function: PythonPass, text: str) -> PythonPass:
    """Bind the options in `text`, such as `size=4 fast`, to the pass `function`."""
    parameters = {p.name: p for p in list(inspect.signature(function).parameters.values())[1:]}
    options = {}
    for item in split(text, " \t\r\n"):
        key, has_value, value = item.partition("=")
        if (parameter := parameters.get(key.replace("-", "_"))) is None:
            known = ", ".join(p.replace("_", "-") for p in parameters) or "none"
            raise ValueError(f"the pass {name} has no option {key!r}; its options: {known}")
        kind = parameter.annotation
        if isinstance(kind, str):
            kind = typing.get_type_hints(function)[parameter.name]
        elif kind is parameter.empty:
            kind = str if parameter.default in (None, parameter.empty) else type(parameter.default)
        try:
            options[parameter.name] = _read(value if has_value or kind is not bool else "1", kind)
        except (KeyError, TypeError, ValueError):
            wanted = inspect.formatannotation(kind)
            raise ValueError(f"the option {key} of {name} takes {wanted}, not {value!r}") from None
    for key, parameter in parameters.items():
        is_named = parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        if is_named and parameter.default is parameter.empty and key not in options:
            raise ValueError(f"the pass {name} needs the option {key.replace('_', '-')}")
    return functools.partial(function, **options) if options else function


def _read(text: str, kind: Any) -> object:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _read(text, next(a for a in arguments if a is not types.NoneType))
    if origin in (list, tuple, Sequence):
        items = [_read(item, (*arguments, str)[0]) for item in split(unquote(text), ",")]
        return items if origin is list else tuple(items)
    text = unquote(text)
    if origin is typing.Literal:
        return {str(choice): choice for choice in arguments}[text]
    if kind is bool:
        return _BOOLEANS[text.lower()]
    return kind[text] if issubclass(kind, enum.Enum) else kind(text)
