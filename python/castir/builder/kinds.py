"""The kinds of scalar. kinds.pyi tells type checkers which operators each has."""

from castir.builder.values import Scalar


class Boolean(Scalar):
    """A truth value."""

    __slots__ = ()


class Integer(Scalar):
    """An integer. The IR is signless; the class carries the sign."""

    __slots__ = ()


class Float(Scalar):
    """A floating-point number."""

    __slots__ = ()


class Complex(Scalar):
    """A complex number."""

    __slots__ = ()
