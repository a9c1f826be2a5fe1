"""A mistake is an exception at the user's line: while building if it can be, else at the call."""

import re

import numpy as np
import pytest

import castir as ct

T, M, V = ct.Tensor, ct.MemRef, ct.Vector
A, B = T[ct.f32, 2, 3], T[ct.f32, 4, int]


def store(x, y):
    x[...] = y


def add_in_place(x, y):
    x += y


def add_to_a_copy(x, y):
    add_in_place(x.copy(), y)


def first(x, *_):
    return x


def generic(maps, function=first):
    return lambda x, y: ct.generic(function, x, y, maps)


WHILE_BUILDING = [
    (lambda x, y: x + y, [A, B], ValueError, "shapes (2, 3) and (4, ?)"),
    (lambda x, y: x @ y, [A, B], ValueError, "shapes (2, 3) and (4, ?): 3 columns meet 4 rows"),
    (lambda x, y: x @ y, [T[ct.f32, 2, 1, 1], T[ct.f32, 3, 1, 1]], ValueError, "batches"),
    (lambda x: x @ 2, [A], ValueError, "multiply by a scalar with *"),
    (lambda x, y: np.concatenate([x, y], 1), [A, B], ValueError, "shapes (2, 3) and (4, ?)"),
    (lambda x: np.stack([x, x[0]]), [A], ValueError, "shapes (2, 3) and (3,)"),
    (lambda x: x.reshape(4, 2), [A], ValueError, "shape (2, 3) into (4, 2)"),
    (lambda x: x.reshape(4, -1), [M[ct.f32, 2, 3]], ValueError, "shape (2, 3) into (4, -1)"),
    (lambda x: x.reshape(0, -1), [B], ValueError, "shape (4, ?) into (0, -1)"),
    (lambda x: x.reshape(-1, -1), [A], ValueError, "one unknown dimension"),
    (lambda x: x.reshape(6, order="F"), [A], TypeError, "order='F'"),
    (lambda x: x.transpose(0, 0), [A], ValueError, "repeated axis"),
    (lambda x: x.squeeze(), [B], ValueError, "give the axis"),
    (lambda x: np.broadcast_to(x, (3,)), [A], ValueError, "shape (2, 3) to (3,)"),
    (lambda x: x.sum(axis=2), [A], np.exceptions.AxisError, "axis 2 is out of bounds"),
    (lambda x: x.sum(where=x > 0), [A], TypeError, "out= or where="),
    (lambda x: x[:0].max(axis=0), [A], ValueError, "zero-size array"),
    (lambda x: x[:0].argmin(), [A], ValueError, "argmin of an empty sequence"),
    (lambda x: x.max(), [T[ct.c64, 2]], ct.DTypeError, "maximum on complex64"),
    (lambda x: x.sum(), [T["mxfp4", 2]], ct.DTypeError, "ct.dequantize"),
    (lambda x: x + 300, [T[ct.u8, 0]], OverflowError, "300"),
    (lambda x: x[2], [A], IndexError, "index 2 is out of bounds for axis 0 with size 2"),
    (lambda x: x[0, 0, 0], [A], IndexError, "too many indices"),
    (lambda x: x[x > 0], [A], TypeError, "use np.where"),
    (lambda x: x[[0], None], [A], TypeError, "one array among slices"),
    (lambda x: x.__setitem__([0], 1), [M[ct.f32, 2]], TypeError, "one number under a mask"),
    (lambda x: x.__setitem__([True], 1), [M[ct.f32, 2]], IndexError, "mask of shape (1,)"),
    (lambda x: x[True], [A], TypeError, "bool"),
    (lambda x: np.sort(x), [A], TypeError, "numpy.sort"),
    (lambda x: store(x, 1), [A], TypeError, "ct.MemRef(t)"),
    (store, [M[ct.f32, 2, 3], B], ValueError, "shape (4, ?) to (2, 3)"),
    (store, [M[ct.f32, 2], T[ct.c64, 2]], TypeError, "imaginary part"),
    (add_in_place, [M[ct.i32, 2, 3], A], TypeError, "float64 result of add in place"),
    (add_in_place, [M[ct.f32, 3], T[ct.f32, 1, 3]], ValueError, "shape (1, 3) to (3,)"),
    (add_to_a_copy, [T[ct.i8, 2, 3], A], TypeError, "float32 result of add in place"),
    (add_to_a_copy, [T[ct.f32, 1, 3], A], ValueError, "(2, 3) in place in one of (1, 3)"),
    (lambda: ct.zeros(-1), [], ValueError, "negative dimensions"),
    (lambda: ct.ones((2**40, 2**40)), [], ValueError, "array is too big"),
    (lambda x: ct.arange(x), [ct.f32], TypeError, "must be an integer"),
    (generic(lambda i, j: [(i, j), (i, j)]), [A, B], ValueError, "(2, 3) and (4, ?)"),
    (generic(lambda i, j: [(i * j, j), (i, j)]), [A, A], TypeError, "must be affine"),
    (generic(lambda i, j: [(i, j + 1), (i, j)]), [A, A], ValueError, "to be greater than or"),
    (generic(lambda i, j: [(i, j), (i, j // 2)]), [A, A], ValueError, "every output"),
    (generic(lambda i, j, k: [(i, j), (i, j)]), [A, A], ValueError, "loop 2 has no length"),
    (generic(lambda i, j: [(i, j)]), [A, A], ValueError, "1 index maps for 2 operands"),
    (generic(lambda: [(), ()], lambda x, y: (x, y)), [T[ct.f32]] * 2, TypeError, "2 values"),
    (lambda x, y: x + y, [V[ct.f32, 4], V[ct.f32, 2]], ValueError, "shapes (4,) and (2,)"),
    (lambda v: v[4], [V[ct.f32, 4]], IndexError, "out of bounds"),
    (lambda v: store(v, 1), [V[ct.f32, 4]], TypeError, "ct.Vector.insert"),
    (lambda v: v * 1j, [V[ct.f32, 4]], ct.DTypeError, "cannot hold complex"),
    (lambda x: V(x), [B], TypeError, "fixed and positive"),
    (lambda x: V.broadcast(x, 1 << 20), [ct.f32], ValueError, "use a Tensor"),
    (lambda x: V.load(x, 1, 4), [M[ct.f32, 4]], IndexError, "4 lanes from index 1"),
    (lambda x: V.load(x, 0, 2, mask=[True]), [M[ct.f32, 4]], TypeError, "must be 2 bools"),
    (lambda v, x: v.store(x, (0, 0)), [V[ct.f32, 2], A], TypeError, "stored in a MemRef"),
    (lambda v: v.fma(v, v), [V[ct.i32, 4]], ct.DTypeError, "x * y + z"),
]


@pytest.mark.parametrize(("function", "types", "error", "message"), WHILE_BUILDING)
def test_while_building(build, function, types, error, message):
    with pytest.raises(error, match=re.escape(message)) as caught:
        build(function, *types)
    assert caught.traceback[-1].path.name in (
        "test_errors.py",
        "_array_utils_impl.py",
        "numeric.py",
    )


# Each is wrong for arrays of the shapes (2, 3) and (4, 5), and the number 7.
AT_THE_CALL = [
    (lambda x, y, n: x + y, ValueError),
    (lambda x, y, n: (x * 2 + np.ones(5)).sum(), ValueError),
    (lambda x, y, n: x @ y, ValueError),
    (lambda x, y, n: x[:, :, None] @ y[:, None], ValueError),
    (lambda x, y, n: np.concatenate([x, y]), ValueError),
    (lambda x, y, n: x.reshape(n), ValueError),
    (lambda x, y, n: (x + 1).reshape(-1, 4), ValueError),
    (lambda x, y, n: x.reshape(-1, n - 7), ValueError),
    (lambda x, y, n: x.reshape(n + 4, (2**64 + 6) // 11), ValueError),  # Wraps round to 6.
    (lambda x, y, n: x[n:].max(), ValueError),
    (lambda x, y, n: x[:, n:].argmax(axis=1), ValueError),
    (lambda x, y, n: x * x[n : n + 1], ValueError),
    (lambda x, y, n: x.squeeze(0), ValueError),
    (lambda x, y, n: ct.zeros(-n), ValueError),
    (lambda x, y, n: store(x, y), ValueError),
    (lambda x, y, n: store(x, y[0]), ValueError),
    (lambda x, y, n: add_in_place(x, y), ValueError),
    (lambda x, y, n: (x + 1)[n, 0], IndexError),
    (lambda x, y, n: (x + 1)[n], IndexError),
    (lambda x, y, n: x[:0][:, n], IndexError),
    (lambda x, y, n: x[[0, 1], [1, -4]], IndexError),
    (lambda x, y, n: x.__setitem__(y > 0, 0), IndexError),
    (lambda x, y, n: np.take(x, ct.arange(n)), IndexError),
]


def test_at_the_call():
    matrix = M[ct.f64, int, int]
    with ct.Builder() as b:
        for number, (function, _) in enumerate(AT_THE_CALL):
            with b.function(f"f{number}", matrix, matrix, int) as values:
                result = function(*values)
                ct.ret(() if result is None else result)
    library = ct.compile(b.module, opt_level=1)
    for number, (function, error) in enumerate(AT_THE_CALL):
        x, y = np.ones((2, 3)), np.ones((4, 5))
        with pytest.raises(error):
            function(x, y, 7)
        with pytest.raises(error, match=r"test_errors\.py"):
            library[f"f{number}"](x, y, 7)
        assert (x == 1).all()


def test_a_dynamic_size_of_one_raises_rather_than_reads_past_its_end(build):
    add = ct.compile(build(lambda x, y: x + y, T[ct.f64, int], T[ct.f64, int])).f
    for sizes in [(1, 3), (3, 1)]:
        with pytest.raises(ValueError, match="differ in size"):
            add(*map(np.ones, sizes))


def test_an_error_in_a_body_leaves_the_function_valid(build):
    def f(x):
        with pytest.raises(ct.DTypeError):
            x << 1
        return x + 1

    assert "execute_region" not in str(build(f, A))


def test_a_tensor_cannot_leave_its_loop(build):
    def f(x):
        leaked = []
        ct.fori_loop(0, 2, lambda i: leaked.append(x + 1))
        return leaked[0].sum()

    with pytest.raises(ct.BuildError, match="outside the function or region"):
        build(f, B)
