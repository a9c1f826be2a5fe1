"""Fixed-point numbers as a dialect: a type, its dtype, operators, a lowering and a jit."""

from typing import Any, Generic, TypeVar

import numpy as np
from mlir import ir

import castir as ct


class Fixed(ct.Dialect, name="fixed"): ...


class Q(Fixed.Type, name="q"):
    fraction: int  # How many of its 32 bits follow the point.

    def verify(self) -> None:
        if not 0 <= self.fraction < 32:
            raise ValueError(f"32 bits have no room for a fraction of {self.fraction}")


T = TypeVar("T", bound=Q)


class Binary(Fixed.Operation, Generic[T], traits=[ct.Pure]):
    lhs: ct.Operand[T]
    rhs: ct.Operand[T]
    result: ct.Result[T] = ct.result()


class Add(Binary[Q], name="add"): ...


class Mul(Binary[Q], name="mul"): ...


@ct.register_value_caster(Q)
class Number(ct.Value):
    def __add__(self, other: "Number") -> Any:
        return Add(self, other).result

    def __mul__(self, other: "Number") -> Any:
        return Mul(self, other).result


@Fixed.lowering
@ct.register_pass("lower-fixed")
@ct.TypeConversion
def lower(type: ir.Type) -> ct.DType | None:
    return ct.int32 if isinstance(type, Q) else None


@lower.pattern(Add)
def add(op: Add, lhs: ct.i32, rhs: ct.i32) -> Any:
    return lhs + rhs


@lower.pattern(Mul)
def multiply(op: Mul, lhs: ct.i32, rhs: ct.i32) -> Any:
    return ct.i32(ct.i64(lhs) * rhs >> op.result.type.fraction)


class Q16(Number):
    dtype = ct.register_dtype([("q16", "i4")], lambda: Q.get(16), name="q16")


@ct.jit
def square_plus(x: ct.MemRef[Q16, int], y: ct.MemRef[Q16, int]) -> None:
    for i in range(x.shape[0]):
        y[i] = x[i] * x[i] + y[i]


if __name__ == "__main__":
    x, y = ((np.array(v) * 2**16).astype("i4").view(Q16.dtype.numpy) for v in ([1.5, -3], [1, 0.5]))
    square_plus(x, y)
    print(y["q16"] / 2**16)
