"""Every row of the table, against the libraries that it describes."""

import csv
import ctypes

import ml_dtypes
import numpy as np
import pytest

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS, Specials

FLOATS = [d for d in SCALARS if d.is_floating_point]


def test_rows_match_the_shared_table(shared_data):
    with open(shared_data / "dtypes.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == list(SCALARS)
    for row, d in zip(rows, SCALARS, strict=True):
        number = {key: int(text) if text.isdigit() else None for key, text in row.items()}
        assert d.itemsize == number["numpy_itemsize"]
        assert d.value_bits == number["value_bits"]
        assert d.mlir_name == row["mlir_type"]
        assert d.type_code == number["dlpack_code"]
        assert (d.dlpack and d.dlpack[1]) == number["dlpack_bits"]
        assert d.abi_type == (row["iree_abi_type"] or None)
        assert d.hal_type == number["iree_hal_value"]


@pytest.mark.parametrize("d", SCALARS)
def test_scalar_agrees_with_numpy(d):
    assert getattr(ct, d) is d
    assert np.zeros(3, d).dtype == d.numpy
    assert d.itemsize == d.numpy.itemsize
    for description in (d.numpy, d.numpy.type, d.numpy.newbyteorder(">"), np.zeros(1, d)[0]):
        assert ct.dtype(description) is d
    assert d.is_scalar and d.element is d and d.lanes == 1
    kinds = [d.is_bool, d.is_integer, d.is_floating_point, d.is_complex]
    assert kinds == [d == "bool", "int" in d, "float" in d or d == "longdouble", d.kind == "c"]
    assert sum(kinds) == 1
    if d.is_integer:
        info = ml_dtypes.iinfo(d.numpy)
        assert (d.value_bits, d.is_signed) == (info.bits, info.min < 0)
    else:
        assert not d.is_signed
    if d.is_complex:
        parts = np.array([1 + 2j]).astype(d).view(d.component)
        assert parts.tolist() == [1, 2]


@pytest.mark.parametrize("d", FLOATS)
def test_float_format_agrees_with_finfo(d):
    info, form = ml_dtypes.finfo(d.numpy), d.float_format
    assert (form.exponent_bits, form.mantissa_bits) == (info.nexp, info.nmant)
    assert info.minexp == form.has_zero - form.bias
    assert form.signed == (info.min < 0)


def decode(pattern, form):
    magnitude_bits = form.exponent_bits + form.mantissa_bits
    negative, magnitude = divmod(pattern, 2**magnitude_bits)
    exponent, mantissa = divmod(magnitude, 2**form.mantissa_bits)
    sign = -1.0 if negative else 1.0
    if form.specials is Specials.IEEE and exponent == 2**form.exponent_bits - 1:
        return np.nan if mantissa else sign * np.inf
    if form.specials is Specials.NAN_ALL_ONES and magnitude == 2**magnitude_bits - 1:
        return np.nan
    if form.specials is Specials.NAN_NEGATIVE_ZERO and negative and not magnitude:
        return np.nan
    fraction = mantissa / 2**form.mantissa_bits
    if exponent == 0 and form.has_zero:
        return sign * fraction * 2.0 ** (1 - form.bias)
    return sign * (1 + fraction) * 2.0 ** (exponent - form.bias)


@pytest.mark.parametrize("d", [d for d in FLOATS if d.bits <= 16])
def test_float_format_describes_every_bit_pattern(d):
    form, patterns = d.float_format, range(2**d.bits)
    assert form.signed + form.exponent_bits + form.mantissa_bits == d.bits
    with np.errstate(invalid="ignore"):
        expected = np.array(patterns, f"u{d.itemsize}").view(d).astype(np.float64)
    np.testing.assert_equal(np.array([decode(p, form) for p in patterns]), expected)
    assert (form.has_nan, form.has_infinity) == (np.isnan(expected).any(), np.isinf(expected).any())


# tvm-ffi has no names for DLPack's IEEE complex types.
@pytest.mark.parametrize("d", [d for d in SCALARS if d.dlpack and d.type_code.name != "COMPLEX"])
@pytest.mark.parametrize("lanes", [1, 2, 3, 16])
def test_dlpack_agrees_with_tvm_ffi(d, lanes):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    ours = d.with_lanes(lanes)
    theirs = tvm_ffi.dtype.from_dlpack_data_type(ours.dlpack)
    assert ct.dtype(theirs) is ours
    assert ours == str(theirs)
    assert (ours.bits, ours.lanes, ours.itemsize) == (theirs.bits, theirs.lanes, theirs.itemsize)
    assert tvm_ffi._dtype.DataTypeCode[ours.type_code.name] == ours.type_code
    assert ct.DType.from_dlpack(ours.dlpack) is ours


@pytest.mark.parametrize("d", [ct.complex64, ct.complex128, ct.bool, ct.float16])
def test_dlpack_agrees_with_numpys_export(d):
    capsule = np.zeros(2, d).__dlpack__()
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # DLTensor holds a pointer, a device and the rank ahead of its dtype.
    code, bits, lanes, _ = ctypes.string_at(get(capsule, b"dltensor") + 20, 4)
    assert d.dlpack == (code, bits, lanes)


def test_hal_and_abi_agree_with_iree():
    runtime = pytest.importorskip("iree.runtime")
    from iree.runtime.dtypes import DTYPE_TO_ABI_TYPE, map_dtype_to_hal_element_type

    for d in SCALARS:
        if d.hal_type is not None:
            assert ct.DType.from_hal(d.hal_type) is d
            name = runtime.HalElementType(d.hal_type).name.replace("_", "").lower()
            assert name.removeprefix("s").replace("bool8", "bool") == d.replace("_", "")
    for name in ("bool", "int8", "uint16", "int64", "float16", "float64", "complex64"):
        assert ct.DType.from_hal(map_dtype_to_hal_element_type(np.dtype(name))) == name
    assert ct.DType.from_hal(runtime.HalElementType.INT_32) is ct.int32
    for numpy, abi_type in DTYPE_TO_ABI_TYPE.items():
        d = ct.dtype(numpy)
        assert d.abi_type == abi_type
        assert ct.DType.from_abi(abi_type) == d.removeprefix("u")


def test_torch_dtypes():
    torch = pytest.importorskip("torch")
    shared = [d for d in SCALARS if hasattr(torch, d)]
    assert len(shared) > 20
    for d in shared:
        assert ct.dtype(getattr(torch, d)) is d
        assert getattr(torch, d).itemsize == d.itemsize
    assert ct.dtype(torch.float4_e2m1fn_x2) is ct.float4_e2m1fnx2 is ct.float4_e2m1fn_x2
    assert ct.dtype(torch.long) is ct.int64
    with pytest.raises(ct.DTypeError, match="qint8"):
        ct.dtype(torch.qint8)


def test_mx_formats():
    # OCP MX v1.0, table 1: one scale byte and 32 elements of 4, 6 or 8 bits.
    assert [d.itemsize for d in MX_FORMATS] == [17, 25, 25, 33, 33, 33]
    assert ct.mxfp4.numpy == np.dtype([("scale", "u1"), ("mxfp4", "u1", 16)])
    for d in MX_FORMATS:
        assert ct.dtype(d.numpy) is d is getattr(ct, d)
        assert (d.scale, d.block_size, d.dlpack) == (ct.float8_e8m0fnu, 32, None)
        assert d.is_block and not d.is_scalar and d.numpy.itemsize == d.itemsize
