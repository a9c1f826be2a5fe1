"""Each operation against NumPy, on MemRefs and on static and dynamic Tensors."""

import numpy as np
import pytest

import castir as ct
from castir.dtypes import SCALARS


def test_elementwise_operators_broadcast(agrees, form, numbers):
    table = numbers(4, dtype="int16")

    def f(x, row, column, scale):
        quotient, rest = divmod(row, column)
        return (
            x * scale + row - column,
            np.where(x > row, x, -1),
            (x == column) | (row < 0),
            table - x,
            -(abs(x) ** 2),
            x.astype(np.int8) << 1,
            (x + 0).view(np.uint32),
            np.clip(x, -1, column),
            row + 100,
            row * 0.5,
            quotient,
            rest,
            (x + 1j * row).imag,
        )

    column = numbers(3, 1, dtype="uint8", low=0)
    agrees(f, numbers(2, 3, 4), numbers(4, dtype="int8"), column, 1.5, form=form)


def test_reductions(agrees, form, numbers):
    def f(x):
        return (
            x.sum(),
            x.sum(axis=(2, 0)),
            x.sum(axis=()),
            np.sum(x, 1, keepdims=True),
            x.sum(-1, np.int8),
            x.prod(axis=0),
            x.max(keepdims=True),
            x.max(axis=1, initial=3),
            np.min(x, axis=(1, 2)),
            x.mean(axis=-1),
            x.var(axis=0),
            x.std(axis=(1, 2), ddof=1, keepdims=True),
            x.argmax(),
            x.argmax(keepdims=True),
            x.argmin(axis=1, keepdims=True),
            (x > 3).any(axis=0),
            x.all(axis=2),
            np.count_nonzero(x, axis=1),
            np.add.reduce(x),
            np.bitwise_and.reduce(x.astype(np.uint8), axis=2),
            np.bitwise_xor.reduce(x.astype(np.int8), axis=None),
        )

    agrees(f, numbers(2, 3, 4), form=form, rtol=1e-6)


@pytest.mark.parametrize("d", SCALARS, ids=str)
def test_every_dtype(agrees, numbers, d):
    # At most two ones in a row or column, so that no format rounds a sum.
    x = np.array([[1, 0, 1, 0], [0, 0, 1, 0]]).astype(d.numpy)
    if d == "float8_e8m0fnu":
        x = np.full((2, 4), 2.0).astype(d.numpy)

    # Long doubles cannot be passed, so they are made inside.
    outside = {"longdouble": ct.float64, "clongdouble": ct.complex128}.get(d)

    def g(x):
        results = f(x.astype(d))
        return tuple(r.astype(outside) if r.dtype == d else r for r in results)

    def f(x):
        results = x.sum(axis=1), x.prod(axis=0), x.mean(axis=0), x.any(axis=0), x.all(), x @ x.T
        results += np.dot(x, x[0]), np.concatenate([x[::-1], x]).T.reshape(2, -1), ct.ones(2, d)
        return results if d.is_complex else (*results, x.max(axis=0), x.min(), x.argmax(axis=1))

    agrees(*((g, x.astype(outside)) if outside else (f, x)), opt_level=0)


def test_extremes_with_nans_and_infinities(agrees):
    nan, inf = np.nan, np.inf
    x = np.array([[1, nan, 3, nan], [-inf] * 4, [inf] * 4, [2, 5, 5, 2], [nan, inf, -inf, 0]])

    def f(x):
        return x.max(1), x.min(1), x.argmax(1), x.argmin(1), x.argmax(0), x.argmin(), x.all(1)

    for name in ("float64", "bfloat16"):
        agrees(f, x.astype(ct.dtype(name).numpy))


def test_integer_extremes_know_their_sign(agrees):
    def f(x, y):
        return x.max(), x.min(), x.argmax(), x.sum(), x.mean(), y.max(), y.argmin(), y.sum()

    agrees(f, np.array([1, 255, 128], np.uint8), np.array([-(2**63), -(2**63)]))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e5m2"])
def test_small_floats_accumulate_in_float32(name):
    x = np.ones((4096, 2), ct.dtype(name).numpy)
    total, mean, product = ct.jit(lambda x: (x.sum(axis=0), x.mean(), x.T @ x))(x)
    assert total.dtype == x.dtype
    assert (total == 4096).all() and mean == 1 and (product == 4096).all()


def test_products(agrees, form, numbers):
    weights = numbers(4, 2, dtype="float64")

    def f(v, m, b):
        return (
            v @ v,
            m @ v,
            v @ m.T,
            m @ m.T,
            b @ b.mT,
            b @ m.T,
            m @ b.mT,
            b @ v,
            v @ b.mT,
            b[:, None] @ b.mT,
            m @ weights,
            weights.T @ v,
            (m > 0) @ (m.T > 2),
            m.astype(np.int8) * 30 @ v.astype(np.int8),
            np.dot(b, b.mT),
            np.dot(b, v),
            m.dot(2),
            np.outer(v, m),
        )

    agrees(f, numbers(4), numbers(3, 4), numbers(2, 5, 4), form=form)


def test_reshapes(agrees, form, numbers):
    def f(x):
        y = x + 0
        a, b, c = x.shape
        return (
            x.reshape(-1),
            x.reshape(4, 6),
            x[1].reshape(2, -1),
            x.T.reshape(6, 4),
            x[:, :, ::2].ravel(),
            x[0, 0, ::-1].reshape(2, 2),
            y.reshape(a * b, c),
            y.reshape(c, a, b),
            y.reshape((a, -1, 2)),
            y.reshape(1, a, b, 1, c),
            y[:1, :1, :1].reshape(()),
            y.flatten(),
            np.reshape(y, (-1, 8)),
            y.transpose(1, 2, 0),
            y.swapaxes(0, 1),
            np.moveaxis(y, 0, -1),
            np.expand_dims(y, (0, 2)),
            y[:, :1].squeeze(1),
            np.flip(y, (0, 2)),
            np.broadcast_to(y, (2, a, b, c)),
            np.broadcast_to(y[:, None, 0], (a, 5, c)),
        )

    agrees(f, numbers(2, 3, 4), form=form)


def test_indexing(agrees, form, numbers):
    def f(x, picks, i):
        t = ct.Tensor(x)
        return (
            t[1, -1],
            t[i, i],
            t[i],
            t[:, -2],
            t[1:, :-1:2],
            t[::-1, 4:0:-2],
            t[i:, : i + 1],
            t[::-2, i],
            t[None, :, None, 1:3],
            t[..., None],
            t[1, 2, None],
            t[1, 2, ...],
            t[9:],
            t[2:1, ::-1],
            t[picks],
            t[1:, picks],
            t[[2, 0]],
            x[picks[0], ::2],
            x[ct.arange(2)[:, None], picks],
            x[-1, picks],
            x[:0][::-1, None, i],
            np.take(x, picks),
            x.take(i, axis=1),
        )

    agrees(f, numbers(3, 5), np.array([[2, -1], [0, -3]], np.int8), 1, form=form)


def test_joining_and_creation(agrees, form, numbers):
    def f(x, y, n):
        return (
            np.concatenate([x, y]),
            np.concatenate((x.T, y.T, np.ones((3, 1), np.int8)), axis=-1),
            np.concatenate([x, y], axis=None),
            np.stack([x[0], y[1]], axis=1),
            np.hstack([x[0], x[0, 0]]),
            np.vstack([x, y[0]]),
            ct.Tensor([[x[0, 0], x[0, 1]], [x[1, 0], y[0, 0]]]),
            ct.zeros((n, 2)),
            ct.ones(x.shape, ct.u8),
            ct.full(n, x[0, 0]),
            ct.full((n, 3), y[0], ct.f16),
            ct.full((), 7),
            ct.arange(5),
            ct.arange(n),
            ct.arange(9, n, -2, dtype=ct.f32),
            ct.arange(n, 0),
            ct.arange(0, 1, 0.1),
            np.zeros_like(x + 1),
            np.full_like(y + 1, 3),
        )

    agrees(f, numbers(2, 3), numbers(4, 3, dtype="int16"), 3, form=form)


def test_empty_arrays(agrees, form):
    def f(x):
        return (
            x + 1,
            x.sum(),
            x.sum(axis=0),
            x.prod(axis=0),
            x.mean(axis=0),
            x.max(axis=1),
            x.argmax(axis=1),
            x.any(),
            x.all(axis=0),
            x.T @ x,
            x @ x.T,
            (x + 1).reshape(3, 0, 5),
            (x + 1).reshape(-1),
            (x + 1)[::-1, 1:],
            np.concatenate([x, np.ones((1, 3))]),
        )

    agrees(f, np.zeros((0, 3), np.float32), form=form)


def test_arrays_without_dimensions(agrees, form, numbers):
    def f(x, v):
        t = ct.Tensor(x)
        return (
            x + 1,
            x * v,
            x.astype(np.int8),
            x.sum(),
            x.max(axis=0),
            x.mean(),
            x.argmax(),
            t[()],
            t[None],
            t.reshape(1, 1),
            t.T,
            np.stack([x, x]),
        )

    agrees(f, np.array(3, np.float32), numbers(2), form=form)


def test_loops_and_branches_carry_tensors(agrees, numbers):
    def f(x, steps):
        total, grown = ct.zeros(x.shape[1], ct.f32), ct.zeros(0, ct.f32)
        first, second = x[0] * 1, x[1] * 1
        for i in range(steps):
            total = total + x[i] if x[i].sum() > 0 else total * 2
            grown = np.concatenate([grown, x[i, :i]])
            first, second = second, first + second
        while total.max() < 100:
            total = abs(total) * 2 + 1
        for _ in range(2):
            x = x * 2
        return total, grown, first, x

    agrees(f, numbers(4, 3), 4)


def test_a_size_of_one_broadcasts_in_a_jit_function(agrees, numbers):
    def f(x, y):
        return x + y

    compiled = ct.jit(f)
    for shape in [(3, 4), (1, 4), (3, 1), (3, 4)]:
        x, y = numbers(3, 4), numbers(*shape, seed=1)
        np.testing.assert_array_equal(compiled(x, y), x + y)


def test_generic(agrees, form, numbers):
    def f(image, kernel):
        rows, columns = (n - k + 1 for n, k in zip(image.shape, kernel.shape))  # noqa: B905
        blurred = ct.generic(
            lambda pixel, weight, total: total + pixel * weight,
            [image, kernel],
            ct.zeros((rows, columns), ct.f32),
            lambda i, j, p, q: [(i + p, j + q), (p, q), (i, j)],
        )
        low, high = ct.generic(
            lambda x, low, high: (ct.minimum(low, x), ct.maximum(high, x)),
            image,
            [ct.full((), 99.0), ct.full((), -99)],
            lambda i, j: [(i, j), (), ()],
        )
        doubled = ct.generic(
            lambda x, _: x, image, ct.zeros(7), lambda i: [(3 - i // 2, 2 * (i % 3)), i]
        )
        return blurred, low, high, doubled

    agrees(f, numbers(4, 5), numbers(2, 3), form=form)


@pytest.mark.parametrize("kind", [ct.MemRef, ct.Tensor])
@pytest.mark.parametrize("step", [1, 2])
def test_slices_that_keep_one_unit_axis_and_drop_another(agrees, kind, step):
    """A rank-reducing memref.subview takes the wrong axis for these, or aborts."""

    def f(x: kind[ct.f64, 3, 2, int, 2]):
        parts = x[1:2, ::-1, -1, 0], x[1:2, :, :, 1], x[-1, 0:1, :, ::2], x[None, 1:2, :, 0, :1]
        return tuple(part + 1 for part in parts)

    agrees(f, np.arange(36.0 * step)[::step].reshape(3, 2, 3, 2))


@pytest.mark.parametrize("is_first", [False, True])
def test_branches_may_give_tensors_of_different_sizes(agrees, numbers, is_first):
    def f(x, y, is_first):
        short, long = x + 1, y + 1
        return short if is_first else long

    agrees(f, numbers(2), numbers(5), is_first)
