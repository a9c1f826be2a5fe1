"""The table of which ops need which checks, and the names in their messages."""

from collections.abc import Callable
from typing import TypeAlias

from mlir import ir

from castir._native.queries import defining_op, operands
from castir.casters.slots import AnyValue
from castir.passes.plain.reading import made_by

Rule: TypeAlias = Callable[[ir.Operation], None]

RULES: dict[str, Rule] = {}
"""For each op's name, what inserts its checks at the current insertion point."""


def checks(*names: str) -> Callable[[Rule], Rule]:
    """Return a decorator that makes a function the rule for these ops."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def name_of(value: AnyValue, otherwise: str = "the array") -> str:
    """Return the name of an argument, for a message."""
    if view := made_by(value, "bufferization.to_tensor"):
        value = operands(view)[0]
    location = value.location
    return location.name_str if defining_op(value) is None and location.is_a_name() else otherwise


def axis_of(array: AnyValue, axis: int) -> str:
    """Name an axis in a message."""
    return f"axis {axis} of {name_of(array)}"
