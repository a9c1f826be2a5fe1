"""Arrays of f80 have gaps that its vectors lack, so no optimisation may load one as a vector."""

import re

import numpy as np
import pytest

import castir as ct

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="there is no f80")

EXPRESSIONS = {
    "sum": lambda x, y: x.sum(),
    "row sums": lambda x, y: x.sum(axis=1),
    "column sums": lambda x, y: x.sum(axis=0),
    "max": lambda x, y: x.max(axis=1) - x.min(),
    "argmax": lambda x, y: x.argmax(axis=1) + x.argmin(),
    "product": lambda x, y: x @ y,
    "transposed": lambda x, y: x * y.T,
}


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_long_doubles_in_memory(name, fastmath):
    expression = EXPRESSIONS[name]

    def function(x, y):
        # A concatenation keeps the long doubles in memory.
        a = np.concatenate([x[:1].astype(np.longdouble), x[1:].astype(np.longdouble)])
        return expression(a, y.astype(np.longdouble)).astype(np.float64)

    random = np.random.default_rng(0)
    x, y = (random.integers(-999, 999, shape).astype(float) for shape in ((37, 70), (70, 37)))
    compiled = ct.jit(fastmath=fastmath)(function)
    np.testing.assert_array_equal(compiled(x, y), function(x, y), strict=True)
    loops = str(compiled.compile(x, y).stages["loops"])
    assert re.search(r"memref<[^>]*xf80", loops)
    assert not re.search(r"vector<[^>]*xf80", loops)


def test_quantizing_long_doubles_in_memory():
    @ct.jit
    def twice(x):
        wide = x.astype(np.longdouble)
        return ct.dequantize(ct.quantize(np.concatenate([wide, wide]), "mxfp8_e4m3"))

    x = np.random.default_rng(0).standard_normal((3, 64))
    expected = ct.dequantize(ct.quantize(np.concatenate([x, x]), "mxfp8_e4m3"))
    np.testing.assert_array_equal(twice(x), expected, strict=True)
