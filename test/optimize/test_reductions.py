"""Sums are accurate, extremes propagate NaN, and argmax finds the first."""

import itertools
import math

import numpy as np
import pytest

import castir as ct


def reduction(op, element):
    return ct.compile(f"""
    func.func @f(%x: tensor<?x{element}>, %start: tensor<{element}>) -> tensor<{element}> {{
      %r = linalg.reduce {{arith.{op}}} ins(%x : tensor<?x{element}>)
        outs(%start : tensor<{element}>) dimensions = [0]
      return %r : tensor<{element}>
    }}""").f


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_long_sums(element, dtype):
    f, zero, eps = reduction("addf", element), np.zeros((), dtype), float(np.finfo(dtype).eps)
    assert f(np.full(2**24, 0.1, dtype), zero) == pytest.approx(dtype(0.1) * 2**24, rel=32 * eps)
    x = np.random.default_rng(0).random(2**20 + 77, dtype)
    assert f(x, zero) == pytest.approx(math.fsum(x), rel=2 * eps)
    x[5000] = np.inf
    assert f(x, zero) == np.inf
    x[-1] = -np.inf
    assert np.isnan(f(x, zero))
    assert np.signbit(f(np.full(3000, -0.0, dtype), np.array(-0.0, dtype)))
    assert f(x[:0], zero + np.ones((), dtype)) == 1


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
@pytest.mark.parametrize(("op", "oracle"), [("maximumf", np.max), ("minimumf", np.min)])
def test_extremes(op, oracle, element, dtype):
    f, random = reduction(op, element), np.random.default_rng(0)
    edges = np.array([0, 1e-40, 1, 7, np.inf, np.nan], dtype)
    least_nan = (edges[-2:-1].view(f"i{edges.itemsize}") + 1).view(dtype)
    edges = np.concatenate([edges, least_nan, -edges, -least_nan])
    for usual, rare in itertools.product(edges, repeat=2):
        x = np.full(200, usual)
        x[random.integers(200)] = rare
        np.testing.assert_array_equal(f(x, np.array(usual)), oracle(x))


SEARCH = """
func.func @f(%x: tensor<?x?x{t}>, %best: tensor<?x{t}>, %at: tensor<?xi64>) -> tensor<?xi64> {{
  %r:2 = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                       affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}}
      ins(%x : tensor<?x?x{t}>) outs(%best, %at : tensor<?x{t}>, tensor<?xi64>) {{
  ^bb0(%v: {t}, %b: {t}, %a: i64):
    {better}
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %value = arith.select %better, %v, %b : {t}
    %place = arith.select %better, %here, %a : i64
    linalg.yield %value, %place : {t}, i64
  }} -> (tensor<?x{t}>, tensor<?xi64>)
  return %r#1 : tensor<?xi64>
}}"""
FLOAT = """%beyond = arith.cmpf {}, %v, %b : f32
    %open = arith.cmpf ord, %b, %b : f32
    %better = arith.andi %beyond, %open : i1"""


@pytest.mark.parametrize(
    ("t", "dtype", "better", "start", "oracle"),
    [
        ("f32", np.float32, FLOAT.format("ugt"), -np.inf, np.argmax),
        ("f32", np.float32, FLOAT.format("ult"), np.inf, np.argmin),
        ("i8", np.int8, "%better = arith.cmpi sgt, %v, %b : i8", -128, np.argmax),
    ],
)
def test_search(t, dtype, better, start, oracle):
    library, random = ct.compile(SEARCH.format(t=t, better=better)), np.random.default_rng(0)
    assert "arith.minsi" in library.stages["loops"]  # It was recognised.
    for length in (1, 50, 1024, 3001):
        x = random.integers(-120, 120, (40, length)).astype(dtype)
        x[0] = start
        if dtype == np.float32:
            x[1] = random.choice([0.0, -0.0], length)
            x[2:20][random.random((18, length)) < 1 / length] = np.nan
        actual = library.f(x, np.full(40, start, dtype), np.zeros(40, np.int64))
        np.testing.assert_array_equal(actual, oracle(x, 1))
