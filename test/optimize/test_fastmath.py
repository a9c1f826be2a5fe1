"""`fastmath` reorders sums, and leaves NaN, infinity and conversions as they are."""

import ml_dtypes
import numpy as np
import pytest

import castir as ct


def total(x):
    result = np.float32(0)
    for i in range(x.shape[0]):
        result += x[i].astype(np.float32)
    return result


def test_only_fastmath_reorders():
    x = np.ones(1000, np.float32)
    x[0] = 2**24
    assert ct.jit(total)(x) == 2**24
    assert ct.jit(fastmath=True)(total)(x) > 2**24


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_special_values_survive(dtype):
    f, x = ct.jit(fastmath=True)(total), np.ones(500, dtype)
    assert f(x) == 500
    x[100] = np.inf
    assert f(x) == np.inf
    x[300] = -np.inf
    assert np.isnan(f(x))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_rounding_stays_exact(dtype):
    def round_trip(x):
        return (x + np.float32(1e-3)).astype(dtype).astype(np.float32) * np.float32(3)

    random = np.random.default_rng(0)
    x = (random.standard_normal(5000) * 10.0 ** random.integers(-5, 3, 5000)).astype(np.float32)
    np.testing.assert_array_equal(ct.jit(fastmath=True)(round_trip)(x), round_trip(x))
