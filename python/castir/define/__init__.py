"""Dialects that are defined in Python."""

from castir.define.dialect import Dialect
from castir.define.fields import (
    Operand,
    OptionalResult,
    Region,
    Result,
    Unit,
    VariadicResult,
    attribute,
    operand,
    region,
    result,
)
from castir.define.traits import IsolatedFromAbove, NoTerminator, Pure, RecursivelyPure, Terminator

__all__ = [
    "Dialect",
    "IsolatedFromAbove",
    "NoTerminator",
    "Operand",
    "OptionalResult",
    "Pure",
    "RecursivelyPure",
    "Region",
    "Result",
    "Terminator",
    "Unit",
    "VariadicResult",
    "attribute",
    "operand",
    "region",
    "result",
]
