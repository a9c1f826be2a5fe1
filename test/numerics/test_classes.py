"""What each format counts as normal, and the folds that formats without NaN cannot survive."""

import ml_dtypes
import numpy as np
import pytest
from mlir import ir

import castir as ct


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        *[("float64", "f64"), ("float32", "f32"), ("float16", "f16"), ("bfloat16", "bf16")],
        *[("float8_e4m3fn", "f8E4M3FN"), ("float4_e2m1fn", "f4E2M1FN")],
        ("float8_e8m0fnu", "f8E8M0FNU"),
    ],
)
def test_isnormal(name, spelling):
    library = ct.compile(f"""func.func @f(%x: tensor<?x{spelling}>) -> tensor<?xi1> {{
      %y = math.isnormal %x : tensor<?x{spelling}>
      return %y : tensor<?xi1>
    }}""")
    limits = ml_dtypes.finfo(name)
    tiny = float(limits.smallest_normal)
    numbers = np.array([0, tiny / 2, tiny, -tiny, 1, float(limits.max), np.inf, np.nan])
    x = numbers.astype(name)
    exact = x.astype(np.float64)
    np.testing.assert_array_equal(library.f(x), np.isfinite(exact) & (np.abs(exact) >= tiny))


@pytest.mark.parametrize(
    ("kind", "ops"),
    [
        ("f4E2M1FN", "%a = arith.constant 0.0 : T\n%x = arith.divf %a, %a : T"),
        ("f8E8M0FNU", "%a = arith.constant 1.0 : T\n%x = arith.negf %a : T"),
        (
            "vector<2xf6E2M3FN>",
            "%a = arith.constant dense<0.0> : vector<2xf32>\n"
            "%b = arith.divf %a, %a : vector<2xf32>\n%x = arith.truncf %b : vector<2xf32> to T",
        ),
    ],
)
def test_fatal_folds_are_refused_until_lowered(kind, ops):
    with ct.Context():
        module = ir.Module.parse(f"func.func @f() -> T {{{ops}\nreturn %x : T}}".replace("T", kind))
        with pytest.raises(ct.PassError, match="run castir-lower-numerics first"):
            ct.run_passes(module, "canonicalize", reproducer=False)
        ct.run_passes(module, "castir-lower-numerics,canonicalize")
        assert "arith.divf" not in str(module)
        assert kind not in str(module)
