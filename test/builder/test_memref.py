from typing import Literal

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import castir as ct

bounds = st.none() | st.integers(-6, 6)
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, 3, -1, -2]))
keys = st.lists(slices | st.integers(-2, 1) | st.none(), max_size=3).map(tuple)


@settings(max_examples=12)
@given(st.lists(keys, min_size=8, max_size=8), st.booleans())
def test_views_are_numpys(assert_same, batch, is_static):
    x = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    shaped = ct.MemRef[(ct.i16, *(x.shape if is_static else [int] * 3))]
    with ct.Builder() as b, b.function("f", shaped) as (array,):
        ct.ret(*(array[key] for key in batch), *(array.T[..., 1:][key[:2]] for key in batch))
    want = [*(x[key] for key in batch), *(x.T[..., 1:][key[:2]] for key in batch)]
    got = ct.compile(b.module, opt_level=0).f(x)
    assert_same(got, want)
    assert all(np.shares_memory(view, x) for view in got if view.ndim and view.size)


def test_slices_with_values_as_bounds(agrees):
    @ct.jit
    def cut(x, start, stop, step):
        return x[start:stop:step], x[start:stop:-2], x[start:], x[:stop]

    for start in range(-7, 8, 2):
        for stop in range(-7, 8):
            agrees(cut, np.arange(5.0), start, stop, 2)
    with pytest.raises(ValueError, match="must be positive"):
        cut(np.arange(5.0), 0, 3, -1)


def test_stores_cast_as_astype_does(agrees):
    @ct.jit
    def store(small, half, x):
        for i in range(len(x)):
            half[i] = x[i]
        small[0], small[-1] = x[0], True
        half[-1] = 0.1

    agrees(
        store, np.zeros(2, np.int8), np.zeros(4, ml_dtypes.bfloat16), np.array([-3.7, 1e-3, 257])
    )


def test_whole_array_stores(agrees):
    @ct.jit
    def shuffle(x, row):
        x[1:] = x[:-1]
        x[0] = 7
        x[:, ::-1] = x
        x[1:] += x[:-1]
        x *= row
        y = x.copy()
        y[...] = row
        x.T[0].fill(-1)
        return y

    agrees(shuffle, np.arange(12.0).reshape(3, 4), np.arange(4, dtype=np.float32))
    with pytest.raises(ValueError):
        shuffle(np.zeros((3, 4)), np.zeros(3, np.float32))


def test_functions_that_change_nothing_still_copy(agrees):
    @ct.jit
    def f(x):
        copies = np.clip(x, None, None), x.astype(x.dtype), +x
        x[0] = 9
        return copies

    agrees(f, np.arange(3))


def test_allocation(agrees):
    @ct.jit
    def make(x, n):
        own = ct.alloc((n, 2), ct.u8)
        own[:] = 200
        return own, np.zeros(n), np.ones_like(x), np.full((2, n), 3), np.zeros_like(x, np.int8)

    agrees(make, np.zeros((2, 3), np.float16), 3)
    with pytest.raises(ValueError, match="negative"):
        make(np.zeros((2, 3), np.float16), -1)


def test_mistakes(raises_at):
    with (
        ct.Builder() as b,
        b.function("f", ct.MemRef[ct.i8, Literal[4]], ct.c64, ct.f32) as (x, z, f),
    ):
        with raises_at("x[0] = z", TypeError, "cannot store complex64 in a MemRef of int8"):
            x[0] = z
        with raises_at("x[0] = 128", OverflowError, "out of bounds for int8"):
            x[0] = 128
        with raises_at("x[-5]", IndexError, "out of bounds for axis 0 with size 4"):
            x[-5]
        with raises_at("x[0, 0]", IndexError, "too many indices"):
            x[0, 0]
        with raises_at("x[f]", TypeError, "must be an integer, not float32"):
            x[f]
        with raises_at("x[f > 0]", TypeError, "must be an integer, not bool"):
            x[f > 0]
        with raises_at("x += f", TypeError, "in place"):
            x += f


def test_an_index_out_of_range_raises_at_its_line(raises_at):
    @ct.jit
    def pick(x, i):
        return x[i] + x[-3]

    for array, i in ((np.zeros(4), 4), (np.zeros(4), -1), (np.zeros(2), 0)):
        with raises_at("x[i] + x[-3]", IndexError):
            pick(array, i)
