"""Dequantised and unpacked tensors are consumed a block at a time, with no copy."""

import ml_dtypes
import numpy as np
import pytest

import castir as ct

EXPRESSIONS = {
    "matvec": lambda w, x: w @ x,
    "vecmat": lambda w, x: x[:5] @ w,
    "total": lambda w, x: w.sum(),
    "highest": lambda w, x: w.max(axis=1),
    "place": lambda w, x: w.argmax(axis=1),
    "elementwise": lambda w, x: np.maximum(w * x, 1) + x,
}


@pytest.mark.parametrize("name", EXPRESSIONS)
@pytest.mark.parametrize("blocks", [1, 130])
def test_mx(name, blocks):
    random, expression = np.random.default_rng(0), EXPRESSIONS[name]
    w, x = (random.integers(-4, 5, n).astype("f4") for n in ((5, 32 * blocks), 32 * blocks))
    weights = ct.quantize(w, "mxfp4")
    f = ct.jit(lambda weights, x: expression(ct.dequantize(weights), x))
    np.testing.assert_array_equal(f(weights, x), expression(w, x))
    if name == "matvec":
        loops = f.compile(weights, x).stages["loops"]
        assert loops.count("memref.alloc(") == 1
        assert "castir.lane" not in loops


def test_packed_integers():
    w = np.random.default_rng(0).integers(-8, 8, (3, 50)).astype(ml_dtypes.int4)
    f = ct.jit(lambda packed: ct.unpack(packed).astype(np.int32).sum(axis=1))
    np.testing.assert_array_equal(f(ct.pack(w)), w.astype(np.int32).sum(axis=1))
