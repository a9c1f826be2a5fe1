"""The lowerings that take users' dialects to ones that `compile` knows."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from mlir import ir

from castir._native import tooling
from castir.casters.handles import live_operation
from castir.errors import CompileError, entry_point
from castir.passes.manager import Pass, Runner, plan, register_pass
from castir.passes.patterns import Patterns

# By the dialect's name, in the order in which they run.
lowerings: dict[str, dict[object, Pass]] = {}
_MOST_ROUNDS = 16


@entry_point
def register_lowering(dialect: str, lowering: Pass) -> None:
    """Have `compile` and `jit` run `lowering` on modules that use the dialect of that name.

    It runs after the dialect's earlier lowerings, and replaces one of the same function name (and,
    for a pattern, the same ops).
    """
    if not isinstance(dialect, str):
        raise TypeError(f"register_lowering takes the name of a dialect, not {dialect!r}")
    plan([lowering], "builtin.module")
    lowerings.setdefault(dialect, {})[_identity(lowering)] = lowering


def _identity(lowering: Pass) -> object:
    """Return what a lowering shares with the same one defined again, as in a notebook."""
    name = getattr(lowering, "__name__", "_")
    if name in ("_", "<lambda>"):
        return repr(lowering)
    return lowering.__module__, name, isinstance(lowering, Patterns) and lowering.roots


def _lowerable(op: ir.Operation) -> list[str]:
    used = tooling.dialects_in(op) if lowerings else ()
    return [name for name in lowerings if name in used]


def _merged(passes: Iterable[Pass]) -> Iterator[Pass]:
    """Join neighbouring patterns, since one may make ops that an earlier one lowers."""
    for are_patterns, group in itertools.groupby(passes, lambda item: isinstance(item, Patterns)):
        items: list[Any] = list(group)
        yield from [sum(items[1:], items[0])] if are_patterns else items


def lowerings_for(module: ir.Module | ir.Operation) -> list[Pass]:
    """Return the passes that lower the users' dialects in `module`: none, if it has none."""
    return [lower_dialects] if _lowerable(live_operation(module)) else []


@register_pass("castir-lower-dialects")
def lower_dialects(module: ir.Operation) -> None:
    """Run the registered lowering of each dialect in the module, and of those that they produce."""
    for _ in range(_MOST_ROUNDS):
        if not (names := _lowerable(module)):
            return
        module.context.load_all_available_dialects()  # Building an op of an unloaded one aborts.
        for name in names:
            Runner().run(module, plan(_merged(lowerings[name].values()), module.name))
        # What is left where nothing new appears is for the caller to refuse or to ignore.
        if len(names) == 1 and _lowerable(module) == names:
            return
    if _lowerable(module) != names:
        raise CompileError(f"the lowerings of {', '.join(names)} keep producing each other's ops")
