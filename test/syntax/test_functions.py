from __future__ import annotations

import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

import ml_dtypes
import numpy as np
import pytest

import castir as ct

N = TypeVar("N")
T = TypeVar("T", bound=ct.Float)


@ct.jit
def dot(x: ct.MemRef[ct.bf16, N], y: ct.MemRef[ct.f32, N]) -> ct.f32:
    """Return the inner product."""
    total = 0.0
    for i in range(x.shape[0]):
        total += x[i] * y[i]
    return total


@ct.jit
def scale(x, factor=2, /, shift=0, *, twice=False):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            x[i, j] = x[i, j] * factor + shift
            if twice:
                x[i, j] *= 2


@ct.func
def is_even(n: int) -> bool:
    return True if n == 0 else is_odd(n - 1)


@ct.func
def is_odd(n: int) -> bool:
    return False if n == 0 else is_even(n - 1)


def test_annotations(agrees, raises_at):
    x, y = np.arange(5).astype(ml_dtypes.bfloat16), np.arange(5, dtype=np.float32)
    agrees(dot, x, y)
    assert dot.__doc__ == "Return the inner product."
    assert list(inspect.signature(dot).parameters) == ["x", "y"]
    with pytest.raises(ValueError, match="N"):
        dot(x, y[:4])
    with raises_at("dot(y, y)", TypeError, "expected the dtype bfloat16"):
        dot(y, y)
    with raises_at("dot(x)", TypeError, "missing 1 required positional argument: 'y'"):
        dot(x)
    with raises_at("dot(x, 1)", TypeError, "argument 'y': expected an array"):
        dot(x, 1)


def test_arguments_and_results_are_converted(assert_same):
    Size = Literal[2]

    @ct.jit
    def f(x: ct.u8, y: np.float32, z: ct.MemRef[ct.i8, Size]) -> tuple[ct.f16, int, ct.u8]:
        return y / 3, x, z[0]

    assert_same(f(200, 1, np.array([-1, 0], np.int8)), (np.float16(1 / 3), 200, np.uint8(255)))
    with pytest.raises(OverflowError):
        f(256, 1, np.zeros(2, np.int8))
    with pytest.raises(ValueError, match="shape"):
        f(1, 1, np.zeros(3, np.int8))


def test_defaults_and_keywords(assert_same):
    calls = [((), {}), ((0.5,), {}), ((3, 1), {}), ((), {"shift": 1, "twice": True})]
    for arguments, keywords in calls * 2:
        ours, theirs = np.ones((2, 3)), np.ones((2, 3))
        scale(ours, *arguments, **keywords)
        scale.__wrapped__(theirs, *arguments, **keywords)
        assert_same(ours, theirs)
    with pytest.raises(TypeError, match="positional arguments"):
        scale(ours, 1, 0, True)


@pytest.mark.parametrize(
    "view",
    [lambda a: a, np.transpose, lambda a: a[::2, 1:], lambda a: a[::-1, ::-1], lambda a: a[:0]],
)
def test_any_layout(view, assert_same):
    ours, theirs = np.arange(12).reshape(4, 3), np.arange(12).reshape(4, 3)
    scale(view(ours), 3, 1)
    scale.__wrapped__(view(theirs), 3, 1)
    assert_same(ours, theirs)


def test_broadcast_arrays_are_read_but_not_written():
    ones = np.broadcast_to(np.float32(1), 4)
    assert dot(np.arange(4).astype(ml_dtypes.bfloat16), ones) == 6
    with pytest.raises(ValueError, match="read-only"):
        scale(ones[None])


def test_sizes_of_one_broadcast_whatever_ran_before(agrees):
    add = ct.jit(lambda x, y: x + y)
    for shapes in [((2, 3), (2, 3)), ((2, 3), (1, 3)), ((2, 1), (1, 3)), ((2, 3), (2, 3))] * 2:
        agrees(add, *(np.arange(np.prod(shape)).reshape(shape) for shape in shapes))
    agrees(ct.jit(lambda *a: a[0] + a[1]), np.ones((2, 2)), np.ones(1))
    with pytest.raises(ValueError):
        add(np.ones((2, 3), int), np.ones((3, 3), int))


def test_each_specialisation_is_traced_once(assert_same):
    traced = []

    @ct.jit
    def f(x, k):
        traced.append(None)
        return x[0] * k

    x = np.ones(4, np.float32)
    calls = [(x, 2), (x, 2.5), (x, np.float64(2)), (x[::2], 2), (x.astype("u1"), True), (x, 1j)]
    for arguments in calls * 3:
        assert_same(f(*arguments), arguments[0][0] * arguments[1])
    assert len(traced) == len(calls)
    assert "strided" in f.compile(x[::2], 2).stages["input"]
    assert "strided" not in f.compile(x, 2).stages["input"]


def test_generics(assert_same):
    @ct.jit
    def first(x: ct.MemRef[T, int], offset: T) -> T:
        return x[0] + offset

    for dtype in (np.float16, ml_dtypes.float8_e5m2):
        assert_same(first(np.ones(2, dtype), 0.5), dtype(1.5))
    assert "memref<?xf64>" in str(first.build(np.ones(1), 1.0))
    with pytest.raises(TypeError, match="must be Float, not i64"):
        first(np.ones(2, int), 1)
    with pytest.raises(TypeError, match="float64 elsewhere, and float32 here"):
        first(np.ones(2), np.float32(1))
    with pytest.raises(TypeError, match="pass an example"):
        first.build()


def test_calls_and_recursion():
    @ct.func
    def unannotated(n):
        return n if n < 2 else unannotated(n - 1)

    assert str(is_even.build()).count("call @") == 2
    assert ct.compile(is_even.build()).is_even(7) is np.False_
    assert is_even(4) is True
    with pytest.raises(ct.BuildError, match="return annotation"):
        unannotated.build(3)


def test_one_function_per_specialisation(agrees):
    @ct.func
    def first(x):
        return {"value": x[0], "rest": (None, x[1:])}

    @ct.jit
    def f(x):
        rest = first(x)["rest"][1]
        return first(x)["value"], (first(rest)["value"], first(rest[1:])["value"])

    agrees(f, np.arange(4.0))
    assert str(f.build(np.arange(4.0))).count("func.func private") == 2


def test_several_functions_in_one_module():
    with ct.Builder() as b:
        is_odd.add_to(b)
        is_even.add_to(b)
        with b.function("both", int) as (n,):
            ct.ret(is_odd(n) | is_even(n))
    assert list(ct.compile(b.module)) == ["is_odd", "is_even", "both"]


def test_external_functions():
    @ct.func
    def report(x: ct.f64) -> ct.f64: ...

    seen = []

    @ct.jit(callbacks={"report": lambda x: seen.append(x) or -x})
    def f(x):
        for i in range(len(x)):
            x[i] = report(x[i])

    x = np.arange(3.0)
    f(x)
    assert seen == list(-x) == [0, 1, 2]


def test_static_arguments_and_tuples(agrees):
    @ct.jit
    def f(combine, dtype, axes, *arrays):
        return combine(arrays[0][axes], arrays[1][0]).astype(dtype)

    for combine, dtype in ((np.add, "int8"), (np.multiply, np.float16)):
        agrees(f, combine, dtype, (1, 0), np.eye(2) + 2, np.arange(3, 5))
    with pytest.raises(TypeError, match="got a list"):
        f(np.add, "int8", [0], np.ones(1), np.ones(1))


class Base:
    def offset(self):
        return 100


class Model(Base):
    def __init__(self, gain):
        self.__gain = gain

    def set_gain(self, gain):
        self.__gain = gain

    @ct.func
    def amplified(self, x):
        if x > 0:
            return x * self.__gain + super().offset()
        return x

    @ct.jit
    def __call__(self, x):
        return self.amplified(x)


def test_methods_follow_their_object():
    one, other = Model(2), Model(3)
    assert (one(1), other(1), one(-1)) == (102, 103, -1)
    one.set_gain(5)
    assert one(1) == 105


def test_upstream_builders_of_any_dialect():
    from mlir.dialects import index, smt

    assert ct.jit(lambda n: index.mul(n, n) + 1)(3) == 10

    @ct.jit
    def solves():
        smt.ResetOp()

    with pytest.raises(ct.CompileError, match=r"smt\.reset"):
        solves()


def test_lambdas_on_one_line():
    double, negate = ct.jit(lambda x: x * 2), ct.jit(lambda x: -x if x else 7)
    assert (double(2), negate(2), negate(0)) == (4, -2, 7)


def test_a_constant_array_is_never_written(run_python):
    run_python("""
        import numpy as np, pytest, castir as ct
        TABLE = np.arange(4.0)
        @ct.func
        def clear(x):
            x[0] = 0
        @ct.jit
        def f(i):
            clear(TABLE[i:])
        with pytest.raises(Exception, match="constant|read-only"):
            f(1)
    """)


def test_array_subclasses_with_other_arithmetic_are_refused():
    with pytest.raises(TypeError, match="MaskedArray"):
        scale(np.ma.ones((2, 2)))


def test_pickling():
    offset = 3

    @ct.jit(fastmath=True)
    def local(n: int) -> int:
        return offset if n == 0 else local(n - 1) + 1

    assert local(1) == 4
    assert pickle.loads(pickle.dumps(local))(4) == copy.deepcopy(local)(4) == 7


def test_multiprocessing_from_a_script(run_python):
    done = run_python("""
        import multiprocessing
        import castir as ct

        @ct.jit
        def square(x):
            return x * x

        if __name__ == "__main__":
            square(1)
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(square, [2, 1.5]))
    """)
    assert done.stdout == "4 2.25\n" * 2


def test_a_notebook_cell(monkeypatch):
    import linecache

    cell = "@ct.jit\ndef f(x):\n    return -x if x < 0 else x\n"
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(cell), None, cell.splitlines(True), ""))
    scope = {"ct": ct}
    exec(compile(cell, "<cell-1>", "exec"), scope)
    assert scope["f"](-3) == 3


def test_threads():
    @ct.jit
    def f(x):
        total = 0
        for i in range(10):
            total += x * i
        return total

    arguments = [kind(1) for kind in (int, float, np.int16, np.float32)] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(f, arguments))
    assert [(r, r.dtype) for r in results] == [(45, np.asarray(a).dtype) for a in arguments]
