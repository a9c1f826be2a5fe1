"""`to_attr(value, dtype)` rounds as NumPy does, and refuses what does not fit."""

import traceback

import ml_dtypes
import numpy as np
import pytest
from mlir import ir

import castir as ct
from castir.dtypes import SCALARS

pytestmark = [pytest.mark.usefixtures("context"), pytest.mark.filterwarnings("error")]


@pytest.fixture(scope="module")
def context():
    with ct.Context([]) as entered:
        yield entered


@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (True, None, "true"),
        (-3, None, "-3 : i64"),
        (2**63, None, "9223372036854775808 : ui64"),
        (0.5, None, "5.000000e-01 : f64"),
        (2, "float32", "2.000000e+00 : f32"),
        (2.0, "int8", "2 : i8"),
        (2 + 0j, "int8", "2 : i8"),
        (2**100, "float64", "1.2676506002282294E+30 : f64"),
        (1e-60, "float32", "0.000000e+00 : f32"),
        (6.9, "float4_e2m1fn", "6.000000e+00 : f4E2M1FN"),
        (1, "complex32", "dense<(1.000000e+00,0.000000e+00)> : tensor<complex<f16>>"),
        ([2**64 - 1, 1], None, "dense<[18446744073709551615, 1]> : tensor<2xui64>"),
        ([2**62 + 1, 2.0], "int64", "dense<[4611686018427387905, 2]> : tensor<2xi64>"),
        ([], "int8", "dense<> : tensor<0xi8>"),
        (np.array(5), None, "dense<5> : tensor<i64>"),
        (
            np.array([1, 2], ">i4"),
            "bfloat16",
            "dense<[1.000000e+00, 2.000000e+00]> : tensor<2xbf16>",
        ),
    ],
)
def test_examples(value, dtype, text):
    assert str(ct.to_attr(value, dtype)) == text


def test_signless_and_given_types():
    assert str(ct.to_attr(np.uint8(200), signless=True)) == "-56 : i8"
    assert str(ct.to_attr(5, ir.IndexType.get(), signless=True)) == "5 : index"
    assert str(ct.to_attr([5, 6], ir.Type.parse("si8"))) == "dense<[5, 6]> : tensor<2xsi8>"
    vectors = ct.to_attr([[200, 1]], "uint8x2", signless=True)
    assert ct.from_attr(vectors, "uint8").tolist() == [[200, 1]]
    with pytest.raises(TypeError, match="got an MLIR DenseIntElementsAttr"):
        ct.to_attr(ct.to_attr([1]))
    with pytest.raises(ValueError, match="another context"):
        ct.to_attr(5, ir.IndexType.get(), context=ct.Context([]))


@pytest.mark.parametrize("d", [d for d in SCALARS if d.is_integer])
def test_integer_bounds(d):
    info = ml_dtypes.iinfo(d.numpy)
    for value in (int(info.min), int(info.max)):
        assert int(ct.from_attr(ct.to_attr(value, d))) == value
        assert int(ct.from_attr(ct.to_attr([value, 0], d))[0]) == value
    for value in (int(info.min) - 1, int(info.max) + 1, float(int(info.max) + 1), 0.5, np.nan):
        for form in (value, [0, value]):
            with pytest.raises(OverflowError, match=f"does not fit {d}"):
                ct.to_attr(form, d)


@pytest.mark.parametrize("d", [d for d in SCALARS if d.is_floating_point and d.bits <= 32])
def test_floats_round_as_numpy_does_until_they_overflow(d):
    info = ml_dtypes.finfo(d.numpy)
    largest, step = float(info.max), 2.0 ** (info.maxexp - 1 - info.nmant)
    values = np.geomspace(float(info.smallest_subnormal), largest + 0.49 * step, 500)
    assert ct.from_attr(ct.to_attr(values, d)).tobytes() == values.astype(d).tobytes()
    # Numbers take a path of their own. Beside a tie, rounding twice goes wrong.
    ties = (1 + np.array([1, 3]) * 2.0 ** -(info.nmant + 1))[:, None] + [-1e-12, 0, 1e-12]
    for value in [*ties.ravel().tolist(), *values[::25].tolist(), 3, True]:
        assert ct.from_attr(ct.to_attr(value, d)).tobytes() == np.array(value).astype(d).tobytes()
    for value in (largest + 0.51 * step, -largest - 0.51 * step, 1e300, 10**400):
        with pytest.raises(OverflowError, match=f"does not fit {d}"):
            ct.to_attr(value, d)
    for special in (np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0):
        with np.errstate(all="ignore"):
            cast = np.array(special).astype(d)
        if float(cast) == special or (np.isnan(special) and np.isnan(cast)):
            assert ct.from_attr(ct.to_attr(special, d)).tobytes() == cast.tobytes()
        else:
            with pytest.raises(OverflowError, match="the format has no"):
                ct.to_attr(special, d)


@pytest.mark.parametrize("source", SCALARS)
def test_every_dtype_converts_to_every_other(source):
    value = -1 if source == "int1" else 1
    array = np.array([value, value]).astype(source)
    for target in SCALARS:
        signed = target.is_signed or target.is_complex or getattr(target.float_format, "signed", 0)
        if (value == 1 and target != "int1") or (value == -1 and signed):
            result = ct.from_attr(ct.to_attr(array, target))
            assert result.dtype == target.numpy
            assert result.astype(np.complex128).tolist() == [value, value]
        else:
            with pytest.raises(OverflowError):
                ct.to_attr(array, target)


@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [
        (300, "int8", "300 does not fit int8, which holds -128 to 127"),
        (2, "bool", "does not fit bool"),
        (2**64, None, "does not fit uint64"),
        (10**5000, None, "an integer of 16610 bits"),
        ([2**63, -1], None, "does not fit int64"),
        (np.uint8(200), "int8", "does not fit int8"),
        (1j, "float32", "imaginary part"),
        (1e9j, "complex32", "does not fit float16"),
        ([1, 2], "int4x2", "ct.pack"),
        (np.zeros(2, ct.mxfp4.numpy), "float32", "ct.dequantize"),
        ([1, 2, 3], "float32x4", "last axis of 4"),
        ("1.5", "float32", "expected a number"),
        (None, None, "expected a number"),
        (["1"], "int8", "no dtype for"),
        ([None], "float32", "got None"),
        ([None], None, "got None"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "masked"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_refusals_end_at_the_users_line(value, dtype, message):
    with pytest.raises(ValueError, match=message) as caught:
        ct.to_attr(value, dtype)
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
