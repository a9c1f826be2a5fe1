"""Keeps the definitions of dialects, and loads them into contexts."""

import os
import re
import sys
import types
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from castir._native import extensible as native
from castir.casters.context import Context, live_contexts, on_create
from castir.errors import BuildError
from castir.passes.failures import defining_files
from castir.passes.registry import lowerings

_bindings: Any = vars(ir)["_globals"]


@dataclass(eq=False)
class Definition:
    """One run of a dialect's class statement, with the classes that have been added to it."""

    name: str
    # By `_full_name`. Each class has `_register(context)`.
    members: dict[str, Any] = field(default_factory=dict)


_newest: dict[str, Definition] = {}


def loaded(context: ir.Context) -> dict[str, Any]:
    """Return the dialects' definitions and their members' classes in `context`, by name."""
    return vars(context).setdefault("_castir_definitions", {})  # type: ignore[no-any-return]


def check_name(name: object, what: str, pattern: str = r"[A-Za-z_][\w$.]*") -> str:
    """Return `name` if MLIR can parse it as the name of `what`."""
    if not isinstance(name, str) or not re.fullmatch(pattern, name, re.ASCII):
        raise ValueError(f"{name!r} cannot name {what}: use ASCII letters, digits and underscores")
    return name


def define_dialect(name: object, module: str) -> Definition:
    """Start a dialect, in place of any of that name, and load it wherever the name is free."""
    name = check_name(name, "a dialect", r"[A-Za-z_][\w$]*")
    if name not in _newest:
        probe = ir.Context(load_on_create_dialects=[])  # type: ignore[call-arg]
        if name == "castir" or native.is_dialect_known(probe, name):
            raise ValueError(f"{name!r} is the name of a built-in dialect")
        _claim_module(name)
    definition = _newest[name] = Definition(name)
    lowerings.pop(name, None)
    if path := getattr(sys.modules.get(module), "__file__", None):
        defining_files[name] = os.path.abspath(path)
    for context in list(live_contexts):
        if not native.is_dialect_known(context, name):
            load(definition, context)
    return definition


def _claim_module(name: str) -> None:
    """Stop the bindings from trying to import `mlir.dialects.<name>` at every downcast."""
    path = f"mlir.dialects.{name}"
    if path not in sys.modules:
        sys.modules[path] = types.ModuleType(path)
        try:
            _bindings._check_dialect_module_loaded(name)
        finally:
            del sys.modules[path]


def add_member(definition: Definition, cls: Any) -> None:
    """Add a class to a dialect, in place of any of that name."""
    definition.members[cls._full_name] = cls
    for context in list(live_contexts):
        if loaded(context).get(definition.name) is definition:
            _load_member(cls, context)


def load(definition: Definition, context: ir.Context) -> None:
    """Load whatever `context` lacks of a dialect."""
    name = definition.name
    if loaded(context).get(name) is not definition:
        if native.is_dialect_known(context, name):
            raise BuildError(f"this context has another dialect called {name!r}; make a new one")
        native.add_dialect(context, name)
        loaded(context)[name] = definition
    for cls in list(definition.members.values()):
        _load_member(cls, context)


def _load_member(cls: Any, context: ir.Context) -> None:
    # MLIR cannot take a definition back, so a context keeps the first of each name.
    if cls._full_name not in loaded(context):
        cls._register(context)
        loaded(context)[cls._full_name] = cls


def require(cls: Any, context: ir.Context) -> None:
    """Raise unless `cls`, or the class that it extends, defines its name in `context`."""
    known = loaded(context).get(cls._full_name)
    if known is cls._named:
        return
    if cls._dialect.name not in loaded(context):
        raise BuildError(
            f"the dialect {cls._dialect.name!r} is not loaded in this context; use a ct.Context, "
            "or call the dialect's load()"
        )
    if _newest[cls._dialect.name].members.get(cls._full_name) is cls._named:
        advice = "and this context keeps the earlier definition; make a new ct.Context"
    else:
        advice = "and this class is the earlier definition; use the new class"
    raise BuildError(f"{cls._full_name} has been defined again, {advice}")


def _load_all(context: Context) -> None:
    for definition in list(_newest.values()):
        load(definition, context)


on_create.append(_load_all)
