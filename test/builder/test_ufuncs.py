"""Every row of the ufunc table and every cast, on edge values, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import castir as ct
from castir.builder.ufuncs.table import RECIPES
from castir.dtypes import SCALARS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UFUNCS = sorted({getattr(np, name) for name, _ in RECIPES if hasattr(np, name)}, key=repr)
EXACT = {np.add, np.subtract, np.floor_divide, np.remainder, np.fmod, np.divmod, np.nextafter}
FLOATS = np.array(
    [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 0.1, 7.25, 100, 1e30, 1e-40, np.inf, -np.inf, np.nan]
)


def edges(d):
    if d.is_bool:
        return np.array([False, True])
    if d.is_integer:
        low, high = ml_dtypes.iinfo(d.numpy).min, ml_dtypes.iinfo(d.numpy).max
        chosen = {low, low + 1, -7, -1, 0, 1, 2, 7, 8, 31, 32, 64, high - 1, high}
        kept = sorted(v for v in chosen if low <= v <= high)
        return np.array(kept, "i8" if low else "u8").astype(d.numpy)
    if d.is_complex:
        parts = FLOATS[[0, 1, 2, 3, 5, 6, 7, 12, 14]]
        return np.array([complex(a, b) for a in parts for b in parts], d.numpy)
    return FLOATS.astype(d.numpy)


def map_all(cases):
    """Compile each `(function, inputs)` into one module, and yield its results beside NumPy's."""
    wanted = []
    with ct.Builder() as b:
        for number, (function, inputs) in enumerate(cases):
            want = function(*inputs)
            wanted.append(want if isinstance(want, tuple) else (want,))
            types = [ct.MemRef[array.dtype, int] for array in (*inputs, *wanted[-1])]
            with b.function(f"f{number}", *types) as arrays:

                def body(i, function=function, arrays=arrays, inputs=inputs):
                    count = len(inputs)
                    got = function(*(array[i] for array in arrays[:count]))
                    got = got if isinstance(got, tuple) else (got,)
                    for out, value in zip(arrays[count:], got, strict=True):
                        assert value.dtype is out.dtype, function
                        out[i] = value

                ct.fori_loop(0, arrays[0].shape[0], body)
    library = ct.compile(b.module, opt_level=1)
    for number, (function, inputs) in enumerate(cases):
        outputs = [np.empty_like(want) for want in wanted[number]]
        library[f"f{number}"](*inputs, *outputs)
        for pair in zip(outputs, wanted[number], strict=True):
            yield function, *pair


def is_equal(got, want):
    return (got == want) | ((got != got) & (want != want))


def is_close(ufunc, got, want):
    d = ct.dtype(want.dtype)
    if d.kind in "biu":
        return got == want
    got, want = (side.astype(complex if d.is_complex else float) for side in (got, want))
    ulps = 0 if ufunc in EXACT or d.bits < 16 else 4
    near = abs(got - want) <= ulps * float(ml_dtypes.finfo((d.component or d).numpy).eps) * abs(
        want
    )
    if d.is_complex:
        return near | (is_equal(got.real, want.real) & is_equal(got.imag, want.imag))
    # NumPy's own fmax and fmin break a tie of zeros one way or the other, by position.
    # And where a NaN rounds to a zero, its sign, which is no part of any promise, shows.
    either_zero = ufunc in (np.fmax, np.fmin) or not d.float_format.has_nan
    same_zero = (np.signbit(got) == np.signbit(want)) | either_zero
    return np.where(want == 0, near & same_zero, is_equal(got, want) | near)


def is_supported(ufunc, d):
    try:
        loop = ct.dtype(ufunc.resolve_dtypes((d.numpy,) * ufunc.nin + (None,) * ufunc.nout)[0])
    except TypeError:
        return False
    # complex64 ** is ill-conditioned: NumPy's own is further than 4 ulp from the truth.
    excused = (ufunc is np.nextafter and loop.bits < 16) or (ufunc is np.power and d == "complex64")
    return (ufunc.__name__, loop.kind) in RECIPES and not excused


INTEGERS = ["bool", "int8", "uint8", "int64", "uint64", "int4"]
REALS = ["float16", "float32", "float64", "bfloat16", "float8_e4m3fn", "float4_e2m1fn"]


@pytest.mark.parametrize("name", [*INTEGERS, *REALS, "complex64", "complex128"])
def test_ufuncs(name):
    d = ct.dtype(name)
    x, y = (grid.ravel() for grid in np.meshgrid(edges(d), edges(d)))
    exponents = np.where(y.astype("i8") < 0, y.dtype.type(0), y) if d.is_signed else y
    cases = [
        (ufunc, (x, exponents if ufunc is np.power else y)[: ufunc.nin])
        for ufunc in UFUNCS
        if is_supported(ufunc, d)
    ]
    assert len(cases) > 30
    for ufunc, got, want in map_all(cases):
        wrong = ~is_close(ufunc, got, want)
        assert not wrong.any(), (ufunc, x[wrong], y[wrong], got[wrong], want[wrong])


def test_promotion_of_every_pair_is_numpys():
    with ct.Builder() as b, b.function("f", *SCALARS) as values:
        for x, y in itertools.product(values, [*values, True, 1, 1.0, 1j]):
            operands = [np.ones(1, v.dtype) if isinstance(v, ct.Value) else v for v in (x, y)]
            try:
                want = ct.dtype(np.multiply(*operands).dtype)
            except (TypeError, OverflowError):
                want = None
            try:
                got = (x * y).dtype
            except (TypeError, OverflowError):
                got = None
            # NumPy lets a Python int wrap in ml_dtypes' integers, and castir raises.
            assert got is want or (x.dtype == "int1" and isinstance(y, int)), (x, y)


def test_mixed_comparisons_are_exact(assert_same):
    x, y = (grid.ravel() for grid in np.meshgrid(edges(ct.int64), edges(ct.uint64)))
    small = edges(ct.int8)
    cases = [(u, pair) for u in (np.less, np.equal, np.greater_equal) for pair in ((x, y), (y, x))]
    cases += [(f, (small,)) for f in (lambda v: v < 300, lambda v: v == -129, lambda v: v < 2**70)]
    for _, got, want in map_all(cases):
        assert_same(got, want)


def test_casts(assert_same):
    names = "bool int8 uint8 int64 uint64 int4 uint1 float16 float64 bfloat16 float8_e5m2"
    dtypes = [*map(ct.dtype, names.split()), ct.float6_e2m3fn, ct.float8_e5m3fnu, ct.complex64]
    cases = []
    for source, target in itertools.product(dtypes, dtypes):
        values = edges(source)
        if source.is_floating_point and target.is_integer:  # The rest is undefined in C.
            values = values[(values >= 0) & (values < 2 ** (target.bits - target.is_signed))]
        if np.can_cast(source.numpy, target.numpy, "unsafe") and not source.is_complex:
            cases.append((lambda v, d=target.numpy: v.astype(d), (values,)))
    views = [
        ("float32", "uint32"),
        ("int16", "bfloat16"),
        ("float4_e2m1fn", "uint8"),
        ("bool", "int8"),
    ]
    cases += [(lambda v, d=to: v.view(d), (edges(ct.dtype(of)),)) for of, to in views]
    for _, got, want in map_all(cases):
        assert_same(got, want)


def test_other_functions(assert_same):
    x, n = edges(ct.float32), edges(ct.int8)
    on_floats = [
        lambda v: np.clip(v, -1, 2.5),
        lambda v: np.where(v > 1, v, 0),
        lambda v: np.where(v, 1, 2.5),
        lambda v: np.round(v, 1),
        lambda v: np.isneginf(v),
        lambda v: np.maximum(v, 0),
        lambda v: np.maximum(0, v),
        lambda v: np.minimum(v, 0),
        lambda v: (v * 1j).imag,
    ]
    on_integers = [
        lambda v: np.clip(v, -1000, 5),
        lambda v: v**3,
        lambda v: v % -3,
        lambda v: v << 9,
    ]
    cases = [(f, (x,)) for f in on_floats] + [(f, (n,)) for f in on_integers]
    for _, got, want in map_all(cases):
        assert_same(got, want)


def test_item_is_weak(agrees):
    agrees(ct.jit(lambda x, y: (x.item() * y, x.item())), np.float32(0.1), np.float16(3))


def test_erf_against_scipy():
    special = pytest.importorskip("scipy.special")
    x = np.linspace(-4, 4, 101)
    for _, got, want in map_all([(special.erf, (x,)), (ct.erf, (x,)), (special.erfc, (x,))]):
        np.testing.assert_allclose(got, want, rtol=1e-14)
