# Each is a descriptor: `__set__` says what the constructor takes, and `__get__` what is read.
# The bindings' own `Value[T]` will not do: its `type` is not T, and pyright finds it not generic.
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from mlir import ir

_T = TypeVar("_T", bound=ir.Type)
_T_co = TypeVar("_T_co", covariant=True)

class _TypedByCastir(Protocol[_T_co]):
    """One of castir's own values, such as a ct.f32. It leaves the TypeVar open."""

    @property
    def _literal(self) -> _T_co: ...

_Given: TypeAlias = ir.Value[_T] | _TypedByCastir[_T]  # pyright: ignore
_Operator: TypeAlias = Callable[..., Any]

class Operand(ir.Value[_T], Generic[_T]):  # pyright: ignore
    @property
    def type(self) -> _T: ...
    def __get__(self, op: object, owner: object) -> Operand[_T]: ...
    def __set__(self, op: object, value: _Given[_T]) -> None: ...
    # The value casters decide which operators and methods a value has.
    def __getattr__(self, name: str) -> Any: ...
    __add__: _Operator
    __radd__: _Operator
    __sub__: _Operator
    __rsub__: _Operator
    __mul__: _Operator
    __rmul__: _Operator
    __truediv__: _Operator
    __rtruediv__: _Operator
    __floordiv__: _Operator
    __mod__: _Operator
    __pow__: _Operator
    __matmul__: _Operator
    __and__: _Operator
    __or__: _Operator
    __xor__: _Operator
    __lshift__: _Operator
    __rshift__: _Operator
    __neg__: _Operator
    __invert__: _Operator
    __lt__: _Operator
    __le__: _Operator
    __gt__: _Operator
    __ge__: _Operator
    __getitem__: _Operator

class OptionalOperand(Generic[_T]):
    def __get__(self, op: object, owner: object) -> Operand[_T] | None: ...
    def __set__(self, op: object, value: _Given[_T] | None) -> None: ...

class VariadicOperand(Generic[_T]):
    def __get__(self, op: object, owner: object) -> Sequence[Operand[_T]]: ...
    def __set__(self, op: object, values: Sequence[_Given[_T]]) -> None: ...

class Result(Generic[_T]):
    def __get__(self, op: object, owner: object) -> Operand[_T]: ...
    def __set__(self, op: object, type: _T) -> None: ...

class OptionalResult(Generic[_T]):
    def __get__(self, op: object, owner: object) -> Operand[_T] | None: ...
    def __set__(self, op: object, type: _T | None) -> None: ...

class VariadicResult(Generic[_T]):
    def __get__(self, op: object, owner: object) -> Sequence[Operand[_T]]: ...
    def __set__(self, op: object, types: Sequence[_T]) -> None: ...
