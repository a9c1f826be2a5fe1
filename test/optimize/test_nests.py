"""Each order of loops that the layout of an argument can select gives NumPy's result."""

import itertools

import numpy as np
import pytest

import castir as ct

EXPRESSIONS = {
    "elementwise": lambda x, y: x * 2 + y,
    "costly": lambda x, y: np.tanh(x * 100) + y,
    "first axis": lambda x, y: (x * y).sum(axis=0),
    "last axis": lambda x, y: x.argmax(axis=2),
    "two axes": lambda x, y: x.min(axis=(0, 2)),
    "centred": lambda x, y: x - x.max(axis=2, keepdims=True),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_transposed_arguments(name):
    expression, shape = EXPRESSIONS[name], np.array([7, 131, 41])
    f, random = ct.jit(opt_level=1)(expression), np.random.default_rng(0)
    arrays = [
        random.integers(-9, 9, shape[list(order)]).astype("f4").transpose(np.argsort(order))[::step]
        for order in itertools.permutations(range(3))
        for step in (1, -1)
    ]
    for x, y in itertools.product(arrays[1:], repeat=2):
        np.testing.assert_array_equal(f(x, y), expression(x, y))


def test_a_strided_line():
    x = np.arange(2000, dtype=np.float32)[::-3]
    np.testing.assert_allclose(ct.jit(lambda x: np.log(x))(x), np.log(x), rtol=1e-6)


def test_any_and_all():
    f = ct.jit(lambda x: (x.any(axis=1), (~x).all(axis=1), x[:, 1:].any()))
    x = np.zeros((4, 20_000), bool)
    assert not f(x)[2]
    x[1, 0] = x[2, 9000] = x[3, -1] = True
    some, every, total = f(x)
    assert (list(some), list(every), total) == ([0, 1, 1, 1], [1, 0, 0, 0], True)


def test_many_axes():
    def expression(x, y):
        return (x * y + 1).sum(axis=1), x + y, y.max(axis=(1, 2, 3, 4, 5))

    x = np.random.default_rng(0).integers(-9, 9, (2, 3, 4, 4, 3, 2))
    for actual, expected in zip(ct.jit(expression)(x, x.T), expression(x, x.T), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_a_store_that_folds_to_a_copy_may_overlap():
    @ct.jit
    def reverse(x):
        x[:] = x[::-1] * 1

    x = np.arange(100)
    reverse(x)
    assert list(x) == list(range(99, -1, -1))
