"""exp, log, tanh and erf stay within 4 ulp of NumPy and SciPy, and keep their special values."""

import numpy as np
import pytest
import scipy.special

import castir as ct

ORACLES = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "erf": scipy.special.erf}
TYPES = {"f32": np.float32, "f64": np.float64}


def kernel(op, kind):
    return f"""func.func @{op}(%x: {kind}) -> {kind} {{
      %y = math.{op} %x : {kind}
      return %y : {kind}
    }}"""


def samples(dtype):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    bits = np.frombuffer(random.bytes(200_000 * info.bits // 8), dtype)
    edges = [0, np.inf, np.nan, 1, info.max, info.smallest_normal, info.smallest_subnormal]
    limits = np.log(np.array([info.max, info.smallest_normal, info.smallest_subnormal], dtype))
    near = [limit + random.uniform(-1, 1, 20_000) for limit in [*limits, 0, 1, 4, 6]]
    spread = [random.uniform(0, 25, 50_000), random.uniform(0, 1, 999) * info.smallest_normal]
    with np.errstate(all="ignore"):
        x = np.concatenate([edges, limits, *near, *spread]).astype(dtype)
    return np.concatenate([bits, x, -x])


def assert_close(actual, expected):
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), ~is_number)
    actual, expected = actual[is_number], expected[is_number]
    np.testing.assert_array_equal(np.signbit(actual), np.signbit(expected))
    np.testing.assert_array_equal(np.isinf(actual), np.isinf(expected))
    integer = f"i{actual.itemsize}"
    assert abs(actual.view(integer) - expected.view(integer)).max() <= 4


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("fastmath", [False, True])
def test_whole_range(name, fastmath):
    text = "\n".join(kernel(op, f"tensor<?x{name}>") for op in ORACLES)
    library, x = ct.compile(text, fastmath=fastmath), samples(TYPES[name])
    for op, oracle in ORACLES.items():
        with np.errstate(all="ignore"):
            assert_close(library[op](x), oracle(x))


def test_scalars_and_vectors_give_the_same_bits():
    x = np.array([-0.0, 0.3, 1.7, 5, 80, -100, np.inf, 1e-40], np.float32)
    scalar, vector, tensor = (
        ct.compile("\n".join(kernel(op, kind) for op in ORACLES))
        for kind in ("f32", "vector<8xf32>", "tensor<?xf32>")
    )
    for op in ORACLES:
        np.testing.assert_array_equal(vector[op](x), tensor[op](x))
        np.testing.assert_array_equal([scalar[op](item) for item in x], tensor[op](x))


OTHERS = {
    **{x: getattr(np, x) for x in ("sin", "cos", "tan", "sinh", "cosh", "cbrt", "sqrt")},
    **{x: getattr(np, x) for x in ("exp2", "expm1", "log2", "log10", "log1p")},
    **{f"a{x}": getattr(np, f"arc{x}") for x in ("sin", "cos", "tan", "sinh", "tanh")},
    "erfc": scipy.special.erfc,
}


@pytest.mark.parametrize("name", TYPES)
def test_other_functions_link(name):
    library = ct.compile("\n".join(kernel(op, f"tensor<?x{name}>") for op in OTHERS), opt_level=1)
    x = np.array([1e-9, 0.25, 0.9], TYPES[name])
    for op, oracle in OTHERS.items():
        assert_close(library[op](x), oracle(x))
