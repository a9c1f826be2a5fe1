"""Dialects that are defined in Python."""

from castir.define.dialect import Dialect
from castir.define.fields import Region, Unit, attribute, operand, region, result
from castir.define.markers import (
    Operand,
    OptionalOperand,
    OptionalResult,
    Result,
    VariadicOperand,
    VariadicResult,
)
from castir.define.traits import IsolatedFromAbove, NoTerminator, Pure, RecursivelyPure, Terminator

__all__ = [
    "Dialect",
    "IsolatedFromAbove",
    "NoTerminator",
    "Operand",
    "OptionalOperand",
    "OptionalResult",
    "Pure",
    "RecursivelyPure",
    "Region",
    "Result",
    "Terminator",
    "Unit",
    "VariadicOperand",
    "VariadicResult",
    "attribute",
    "operand",
    "region",
    "result",
]
