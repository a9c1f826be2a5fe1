"""The annotations of an op's operands and results. markers.pyi is what type checkers see."""

import types

from mlir import ir

Operand = ir.Value


class _Marker:
    # Unlike Generic's, this one does not take a dtype, which is a str, for a forward reference.
    __class_getitem__ = classmethod(types.GenericAlias)


class OptionalOperand(_Marker):
    """`Operand[T] | None`, in a form that type checkers can follow."""


class VariadicOperand(_Marker):
    """`Sequence[Operand[T]]`, in a form that type checkers can follow."""


class Result(_Marker):
    """A result of an op."""


class OptionalResult(_Marker):
    """`Result[T] | None`, in a form that type checkers can follow."""


class VariadicResult(_Marker):
    """`Sequence[Result[T]]`, in a form that type checkers can follow."""
