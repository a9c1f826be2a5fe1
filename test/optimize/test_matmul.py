"""Blocked matrix products are exact on whole numbers, for every processor's blocking."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import castir as ct
from castir.passes.optimize.host import PROCESSORS
from castir.passes.stages import lower_loops

SIZES = [
    (1, 1, 1),
    (1, 70, 9),
    (9, 1, 1100),
    (13, 33, 5),
    (25, 530, 300),
    (7, 3, 513),
    (6, 6, 6),
    (17, 16, 64),
    (2, 9, 1),
    (8, 13, 33),
    (0, 4, 4),
    (4, 0, 4),
    (4, 4, 0),
]


@pytest.mark.parametrize("target", PROCESSORS)
@pytest.mark.parametrize(("t", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_sizes(target, t, dtype):
    kind = f"memref<?x?x{t}>"
    library = ct.compile(
        f"""func.func @f(%a: {kind}, %b: {kind}, %c: {kind}) {{
          linalg.matmul ins(%a, %b : {kind}, {kind}) outs(%c : {kind})
          return
        }}""",
        passes={"loops": [partial(lower_loops, target=target)]},
    )
    assert "vector.fma" in library.stages["loops"]
    random = np.random.default_rng(0)
    for m, n, k in SIZES:
        a, b, c = (random.integers(-3, 4, x).astype(dtype) for x in ((m, k), (k, n), (m, n)))
        expected = c + a @ b
        library.f(a, b, c)
        np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize(
    "spec", ["mk,nk->mn", "km,kn->nm", "bmk,bkn->bmn", "bmk,kn->bmn", "mk,k->m", "k,kn->n", "k,k->"]
)
@pytest.mark.parametrize("dynamic", ["", "bmnk"])
def test_layouts(Graph, spec, dynamic):
    graph = Graph({"b": 3, "m": 14, "n": 70, "k": 260}, dynamic, "i32")
    factors, result = spec.split("->")
    body = "%p = arith.muli %x0, %x1 : i32\n%y = arith.addi %out, %p : i32"
    product = graph.generic(list(map(graph.parameter, factors.split(","))), result, body, "0")
    arrays = graph.arrays(np.int32)
    actual = graph.call(ct.compile(graph.text("f", product)).f, arrays)
    np.testing.assert_array_equal(actual, np.einsum(spec, *arrays))


def test_small_floats_strides_and_nan():
    a_type, c_type = "memref<?x?xbf16>", "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    library = ct.compile(f"""
    func.func @f(%a: {a_type}, %b: memref<?x?xf8E4M3FN>, %c: {c_type}) {{
      linalg.matmul ins(%a, %b : {a_type}, memref<?x?xf8E4M3FN>) outs(%c : {c_type})
      return
    }}""")
    assert "vector.fma" in library.stages["loops"]
    random = np.random.default_rng(0)
    a = random.integers(-3, 4, (20, 40)).astype(ml_dtypes.bfloat16)
    b = random.integers(-3, 4, (40, 70)).astype(ml_dtypes.float8_e4m3fn)
    a[3, 4], b[5, 69] = np.inf, np.nan
    c = np.zeros((70, 20), np.float32).T
    library.f(a, b, c)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32, np.float64])
def test_batches_of_small_products(dtype):
    function = ct.jit(lambda a, b: (a + a) @ b)
    random = np.random.default_rng(0)
    for m, n, k in [*random.integers(2, 19, (30, 3)), (5, 7, 0)]:
        a, b = (random.integers(-3, 4, x).astype(dtype) for x in ((3, m, k), (3, k, n)))
        np.testing.assert_array_equal(function(a, b), (a + a) @ b, strict=True)
