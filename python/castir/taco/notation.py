"""Index notation as users write it: `A[i, j] * x[j] + z[i]`."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from castir.dtypes import dtype
from castir.errors import DTypeError, entry_point

if TYPE_CHECKING:
    from castir.taco.tensors import Tensor

Number: TypeAlias = complex | np.generic
ExpressionLike: TypeAlias = "Expression | Tensor | Number"

_MAX_VARIABLES = 10_000
_numbers = itertools.count()


def _binary(op: str) -> tuple[Callable[["Expression", ExpressionLike], "Expression"], ...]:
    def forward(self: "Expression", other: ExpressionLike) -> "Expression":
        return Expression(op, (self, other if isinstance(other, Expression) else _operand(other)))

    def reflected(self: "Expression", other: ExpressionLike) -> "Expression":
        if op == "add" and type(other) is int and not other:  # Python's `sum` starts with it.
            return self
        return Expression(op, (_operand(other), self))

    return forward, reflected


class Expression:
    """A right side. Nothing is read or computed until it is assigned."""

    __slots__ = ("args", "indices", "op", "source")
    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the operator to us.

    def __init__(
        self,
        op: str,
        args: tuple["Expression", ...] = (),
        indices: tuple["IndexVar", ...] = (),
        source: Any = None,
    ) -> None:
        self.op, self.args, self.indices = op, args, indices
        self.source = source  # The tensor of an access, or the number of a constant.

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")

    def __neg__(self) -> "Expression":
        return Expression("negative", (self,))

    def __pos__(self) -> "Expression":
        return self

    def __abs__(self) -> "Expression":
        return Expression("absolute", (self,))

    def __floor__(self) -> "Expression":
        return Expression("floor", (self,))

    def __ceil__(self) -> "Expression":
        return Expression("ceil", (self,))

    @entry_point
    def __bool__(self) -> NoReturn:
        raise TypeError("an index expression has no value until it is assigned to a tensor")

    def __repr__(self) -> str:
        if self.op == "number":
            return repr(self.source)
        inside = ", ".join(map(repr, self.indices + self.args))
        return f"{self.source.name}[{inside or 0}]" if self.op == "load" else f"{self.op}({inside})"


class IndexVar(Expression):
    """An index. Used as a number, it stands for its coordinate.

    Without a `name`, messages call it what the variable that holds it is called.
    """

    __slots__ = ("is_named", "name")

    def __init__(self, name: str | None = None) -> None:
        super().__init__("coordinate")
        self.name, self.is_named = name or f"i{next(_numbers)}", bool(name)

    def __repr__(self) -> str:
        return self.name


class Access(Expression):
    """A tensor with an index for each axis: `A[i, j]`."""

    __slots__ = ()


@entry_point
def get_index_vars(n: int) -> list[IndexVar]:
    """Return `n` new indices."""
    if not isinstance(n, int | np.integer) or not 0 <= n <= _MAX_VARIABLES:
        raise ValueError(f"expected a number of indices up to {_MAX_VARIABLES}, got {n!r:.80}")
    return [IndexVar() for _ in range(n)]


def as_expression(candidate: Any) -> Expression:
    """Return an expression, a number or a scalar tensor as an expression."""
    if isinstance(candidate, Expression):
        return candidate
    if isinstance(candidate, np.ndarray) and not candidate.ndim:
        candidate = candidate[()]
    if isinstance(candidate, np.generic):
        if candidate.dtype.kind not in "OSUMm" and dtype(candidate).is_scalar:
            return Expression("number", source=candidate)
    elif isinstance(candidate, int | float | complex):
        kind: Any = next(
            kind for kind in (bool, int, float, complex) if isinstance(candidate, kind)
        )
        return Expression("number", source=kind(candidate))
    elif getattr(candidate, "order", None) == 0:
        return as_expression(candidate[0])
    raise DTypeError(
        f"expected a number or an indexed tensor such as A[i, j], got a {type(candidate).__name__}"
    )


_operand = entry_point(as_expression)


def floor(expression: ExpressionLike) -> Expression:
    """Round down."""
    return _operand(expression).__floor__()


def ceil(expression: ExpressionLike) -> Expression:
    """Round up."""
    return _operand(expression).__ceil__()


def absolute(expression: ExpressionLike) -> Expression:
    """Take the magnitude, as `abs` does."""
    return abs(_operand(expression))


@entry_point
def sum_over(index: IndexVar, expression: ExpressionLike) -> Expression:
    """Sum all of `expression` over `index`, rather than its smallest part that uses the index."""
    if not isinstance(index, IndexVar):
        raise TypeError(f"expected the index to sum over, got {index!r:.80}")
    return Expression("sum", (_operand(expression),), (index,))
