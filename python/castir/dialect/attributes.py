"""The dialect's attribute, `#castir.rounding`."""

import enum
from typing import Self

from mlir import ir

from castir._native import dialect as native
from castir.casters.slots import type_slot
from castir.dialect.types import current_context
from castir.errors import entry_point


class Rounding(enum.StrEnum):
    """How a value between two floats is rounded. A plain string does as well as a member."""

    # In the order of Attributes.td.
    nearest_even = enum.auto()
    toward_zero = enum.auto()
    stochastic = enum.auto()

    @classmethod
    def _missing_(cls, value: object) -> "Rounding":
        if isinstance(value, ir.Attribute):
            return RoundingAttr(value).value
        raise ValueError(f"unknown rounding {value!r}; use one of {', '.join(cls)}")


_MODES = tuple(Rounding)


class RoundingAttr(ir.Attribute):
    """`#castir.rounding<toward_zero>`.

    >>> with ir.Context():
    ...     print(RoundingAttr.get("toward_zero"))
    #castir.rounding<toward_zero>
    """

    __slots__ = ()
    __match_args__ = ("value",)
    static_typeid = native.rounding_typeid()

    @entry_point
    def __init__(self, cast_from_attr: ir.Attribute) -> None:
        if not isinstance(cast_from_attr, ir.Attribute):
            raise TypeError(f"RoundingAttr expects an MLIR attribute, got {cast_from_attr!r}")
        if not self.isinstance(cast_from_attr):
            raise ValueError(f"Cannot cast attribute to RoundingAttr (from {cast_from_attr!r})")
        super().__init__(cast_from_attr)

    @classmethod
    def isinstance(cls, other: ir.Attribute) -> bool:
        """Tell whether `other`, of whatever Python class, is a rounding attribute."""
        return bool(other.typeid == cls.static_typeid)

    @classmethod
    @entry_point
    def get(cls, value: Rounding | str, context: ir.Context | None = None) -> Self:
        """Return the attribute for a mode, by default in the current context."""
        return cls(native.rounding_get(current_context(context), _MODES.index(Rounding(value))))

    @property
    def value(self) -> Rounding:
        """The mode."""
        return _MODES[native.rounding_value(self)]

    def __repr__(self) -> str:
        return f"RoundingAttr({self})"


# Attribute casters share the table of type casters.
type_slot(RoundingAttr.static_typeid, RoundingAttr).claimed = True
