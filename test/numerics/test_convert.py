"""castir.convert against ml_dtypes, and its rounding modes against gfloat."""

import functools
from fractions import Fraction

import gfloat
import numpy as np
import pytest
from gfloat import formats

import castir as ct
from castir.dtypes import SCALARS
from castir.dtypes.core import has_numpy
from castir.passes.numerics import lower_numerics

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [d for d in SCALARS if has_numpy(d) and "long" not in d]


def every_pattern(d):
    return np.arange(1 << d.bits).astype(f"u{d.itemsize}").view(d.numpy)


@functools.cache
def samples(d):
    """Every bit pattern if there are few, or else each tie of a narrower float and its sides."""
    if d.is_bool:
        return np.array([False, True])
    if d.bits <= 16:
        return every_pattern(d)
    if d.is_complex:
        return np.random.default_rng(0).choice(samples(d.component), 20_000).view(d.numpy)
    if d.is_integer:
        heads = np.array([*range(1, 600), 2049, 2051, 2**24 + 1, 2**24 + 3, 2**53 + 1], np.uint64)
        ties = (heads[:, None] << np.arange(64, dtype=np.uint64)).ravel()
        near = np.concatenate([ties, ties + 1, ties - 1])
        return np.concatenate([near, -near]).astype(d.numpy)
    ties = []
    for narrow, step in ((ct.bfloat16, 1), (ct.float16, 7)):
        grid = every_pattern(narrow).astype(d.numpy)
        ties += [grid[::step], (grid[:-1] / 2 + grid[1:] / 2)[::13]]
    ties = np.concatenate(ties)
    return np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])


def assert_same(got, expected, inputs):
    if ct.dtype(got.dtype).kind in "fc":
        a, b = (x.astype(np.complex128).view(np.float64) for x in (got, expected))
        wrong = (a.view(np.uint64) != b.view(np.uint64)) & ~(np.isnan(a) & np.isnan(b))
        wrong = wrong.reshape(-1, 2).any(axis=1)
    else:
        wrong = got != expected
    assert not wrong.any(), (got.dtype, inputs[wrong][:4], got[wrong][:4], expected[wrong][:4])


def converters(pairs, **options):
    text = "".join(
        f"""
        func.func @{s}_{t}(%a: memref<?x{s.mlir_name}>, %b: memref<?x{t.mlir_name}>) {{
          linalg.map ins(%a: memref<?x{s.mlir_name}>) outs(%b: memref<?x{t.mlir_name}>)
            (%x: {s.mlir_name}, %old: {t.mlir_name}) {{
              %y = castir.convert %x : {s.mlir_name} to {t.mlir_name}
              linalg.yield %y : {t.mlir_name}
            }}
          return
        }}"""
        for s, t in pairs
    )
    return ct.compile(text, opt_level=0, **options)


def check_pair(library, source, target):
    x = samples(source)
    if (
        source.kind in "fc"
        and target.is_integer
        and 2 not in (x.dtype.isbuiltin, target.numpy.isbuiltin)
    ):
        # C leaves the rest undefined, and NumPy follows the CPU.
        whole, info = np.trunc(x.real.astype(np.float64)), np.iinfo(target.numpy)
        x = x[(whole >= info.min) & (whole < info.max + 1)]
    got = np.empty(x.shape, target.numpy)
    library[f"{source}_{target}"](x, got)
    assert_same(got, x.astype(target.numpy), x)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", DTYPES)
def test_every_pair_equals_ml_dtypes(source):
    library = converters((source, target) for target in DTYPES)
    for target in DTYPES:
        check_pair(library, source, target)


def test_f16_needs_no_instructions_of_its_own():
    pairs = [(ct.float16, ct.float32), (ct.float32, ct.float16), (ct.int16, ct.float16)]
    in_software = functools.partial(lower_numerics, native_f16=False)
    library = converters(pairs, pipeline={"numerics": [in_software]})
    assert "half" not in library.llvm_ir
    for pair in pairs:
        check_pair(library, *pair)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("float32", "uint8", [255, 44, 0, 0, 0]),
        ("float64", "int16", [-1, 300, 0, 0, 0]),
        ("float32", "int32", [-1, 300, -(2**31), -(2**31), -(2**31)]),
        ("float64", "int64", [-1, 300, -(2**63), -(2**63), -(2**63)]),
        ("float32", "uint32", [2**32 - 1, 300, 0, 2**31, 2**31]),
        ("float32", "uint64", [2**64 - 1, 300, 0, 2**63, 2**63]),
        ("bfloat16", "uint8", [0, 0, 0, 0, 0]),
        ("float32", "int4", [-1, 0, 0, 0, 0]),
    ],
)
def test_out_of_range_integers_are_as_documented(source, target, expected):
    x = np.array([-1, 300, np.inf, -1e30, np.nan]).astype(ct.dtype(source).numpy)
    assert ct.astype(x, target).tolist() == expected


FORMATS = {
    "float8_e4m3fn": formats.format_info_ocp_e4m3,
    "float8_e5m2": formats.format_info_ocp_e5m2,
    "float6_e3m2fn": formats.format_info_ocp_e3m2,
    "float4_e2m1fn": formats.format_info_ocp_e2m1,
    "bfloat16": formats.format_info_bfloat16,
    "float16": formats.format_info_binary16,
    "float32": formats.format_info_binary32,
}
MODES = {
    "nearest_even": gfloat.RoundMode.TiesToEven,
    "toward_zero": gfloat.RoundMode.TowardZero,
    "stochastic": gfloat.RoundMode.Stochastic,
}


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("rounding", MODES)
@pytest.mark.parametrize("target", FORMATS)
def test_rounding_modes_equal_gfloat(target, rounding, saturate):
    rng = np.random.default_rng(1)
    source = ct.float64 if target in ("float32", "float8_e5m2") else ct.float32
    x = np.concatenate([samples(source)[::7], [np.inf, -np.inf]]).astype(source)
    x[::2] *= rng.uniform(0.5, 2, x[::2].shape)
    x = x if ct.dtype(target).float_format.has_nan else x[~np.isnan(x)]
    width = {"float4_e2m1fn": 8, "bfloat16": 16}.get(target, 32)
    bits = rng.integers(1 << width, size=x.shape) if rounding == "stochastic" else None
    random_bits = None if bits is None else bits.astype(f"uint{width}")
    got = ct.astype(x, target, rounding=rounding, saturate=saturate, random_bits=random_bits)
    clamps = saturate or not ct.dtype(target).float_format.has_nan
    wide = x.astype(np.float64)
    expected = gfloat.round_ndarray(FORMATS[target], wide, MODES[rounding], clamps, bits, width)
    assert_same(got, expected, x)


@pytest.mark.parametrize(
    "target", ["float8_e4m3fnuz", "float8_e5m3fnu", "float8_e8m0fnu", "float8_e3m4"]
)
def test_toward_zero_and_saturation_on_formats_that_gfloat_lacks(target):
    d = ct.dtype(target)
    grid = np.unique(every_pattern(d).astype(np.float64))
    grid = grid[np.isfinite(grid) & (grid >= 0)]
    x = np.abs(samples(ct.float32))
    x = x[~np.isnan(x)]
    below = grid[np.maximum(np.searchsorted(grid, x, side="right") - 1, 0)]
    assert_same(ct.astype(x, d, rounding="toward_zero", saturate=True), below, x)
    ends = ct.astype(np.float32([np.inf, -np.inf, np.nan]), d, saturate=True).astype(np.float64)
    lowest = -grid[-1] if d.float_format.signed else grid[0]
    np.testing.assert_equal(ends, [grid[-1], lowest, np.nan])


@pytest.mark.parametrize("source", [ct.int64, ct.uint64])
@pytest.mark.parametrize("target", [ct.bfloat16, ct.float32, ct.float64])
def test_wide_integers_round_toward_zero(source, target):
    x = samples(source)[::37]

    def truncated(n):
        drop = max(abs(n).bit_length() - target.float_format.mantissa_bits - 1, 0)
        return float(int(Fraction(n, 1 << drop)) << drop)

    expected = np.array([*map(truncated, x.tolist())])
    assert_same(ct.astype(x, target, rounding="toward_zero"), expected, x)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float32", "int8"),
        ("float64", "uint64"),
        ("float32", "int32"),
        ("bfloat16", "uint4"),
        ("int64", "uint8"),
        ("uint64", "int64"),
        ("int8", "uint32"),
        ("int4", "int1"),
    ],
)
def test_saturation_clamps_integers(source, target):
    x, d = samples(ct.dtype(source))[::11], ct.dtype(target)
    low = -(1 << d.value_bits - 1) if d.is_signed else 0
    high = low + (1 << d.value_bits) - 1
    expected = [int(min(max(n, low), high)) if n == n else 0 for n in x.tolist()]
    assert ct.astype(x, d, saturate=True).tolist() == expected


@pytest.mark.skipif(not has_numpy(ct.longdouble), reason="np.longdouble is not 80 bits wide")
def test_long_doubles_are_rounded_once():
    @ct.jit
    def add(x: ct.f64, y: ct.f64):
        total = x.astype(ct.longdouble) + y
        return ct.astype(total, ct.bfloat16), ct.astype(total, ct.float64, rounding="toward_zero")

    tie = 1 + 2**-8
    assert add(tie, 2.0**-60) == (1 + 2**-7, tie)
    assert add(-tie, 2.0**-60) == (-1, -np.nextafter(tie, 0))
    assert ct.astype(ct.astype([1.5], "float4_e2m1fn"), "longdouble") == 1.5
