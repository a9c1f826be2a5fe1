import copy
import pickle
import traceback

import ml_dtypes  # noqa: F401 (gives NumPy the names)
import numpy as np
import pytest

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS


@pytest.mark.parametrize(
    ("description", "name"),
    [
        (bool, "bool"),
        (int, "int64"),
        (float, "float64"),
        (complex, "complex128"),
        (np.longlong, "int64"),
        (np.dtype("Q"), "uint64"),
        (np.str_("int4"), "int4"),
        ("<i8", "int64"),
        (">f4", "float32"),
        ("double", "float64"),
        ("bf16", "bfloat16"),
        ("i16", "int16"),
        ("si8", "int8"),
        ("index", "int64"),
        ("complex<f32>", "complex64"),
        ("f8E4M3FN", "float8_e4m3fn"),
        ("f32x4", "float32x4"),
        ("float32x1", "float32"),
        ("complex64x2", "complex64x2"),
        (np.dtype((">f4", 4)), "float32x4"),
        (type("Holder", (), {"dtype": ct.uint8}), "uint8"),
    ],
)
def test_descriptions(description, name):
    assert ct.dtype(description) is ct.dtype(name) is ct.DType(description)
    assert ct.dtype(description) == name


@pytest.mark.parametrize(
    ("text", "numpy", "other"),
    [
        ("i1", "int8", "bool"),
        ("i2", "int16", "int2"),
        ("i4", "int32", "int4"),
        ("i8", "int64", "int8"),
        ("i8x4", "int64", "int8"),
        ("u8", "uint64", "uint8"),
        ("f16", "longdouble", "float16"),
    ],
)
def test_ambiguous_names_are_refused(text, numpy, other):
    with pytest.raises(ct.DTypeError, match=rf"ambiguous.*\b{numpy}\b.*\b{other}\b"):
        ct.dtype(text)


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("flaot32", "float32"),
        ("fp16", "float16"),
        ("BFloat16", "bfloat16"),
        ("torch.bfloat16", "bfloat16"),
        ("fp8_e4m3fn", "float8_e4m3fn"),
        ("mxpf4", "mxfp4"),
        ("flaot32x4", "float32x4"),
        ("complex65", "complex64"),
        ("compelx64x2", "complex64x2"),
        ("complex46x2", "complex64x2"),
    ],
)
def test_unknown_name_suggests_the_nearest(text, nearest):
    with pytest.raises(ct.DTypeError, match=f"did you mean '{nearest}'") as caught:
        ct.dtype(text)
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "description",
    [
        *(None, 3, [], b"f4", "", "U3", "O", "f4,f4", "x" * 100_000, object, np.floating, np.str_),
        *("float32x0", "float32x65536", "float32x2x2", "mxfp4x2", "tf32", "f128"),
        np.dtype([("int4x2", "i1")]),
        np.dtype([("int4x0", "u1")]),
        np.dtype(("int4", 2)),
        np.dtype(("f4", (2, 2))),
    ],
    ids=lambda description: repr(description)[:20],
)
def test_what_is_no_dtype(description):
    with pytest.raises(ct.DTypeError) as caught:
        ct.dtype(description)
    assert len(str(caught.value)) < 250


@pytest.mark.parametrize(
    ("lookup", "key"),
    [
        (ct.DType.from_dlpack, (2, 24, 1)),
        (ct.DType.from_dlpack, (2, 16, 0)),
        (ct.DType.from_dlpack, (2, 16)),
        (ct.DType.from_abi, "u8"),
        (ct.DType.from_abi, None),
        (ct.DType.from_hal, 0),
    ],
)
def test_unknown_codes(lookup, key):
    with pytest.raises(ct.DTypeError):
        lookup(key)


@pytest.mark.parametrize("element", SCALARS)
def test_lanes(element):
    for lanes in (2, 3, 4, 8):
        d = element.with_lanes(lanes)
        assert d is ct.dtype(f"{element}x{lanes}") is ct.dtype(d.numpy)
        assert d.with_lanes(1) is d.element is element
        assert d.itemsize == d.numpy.itemsize == np.ceil(element.bits * lanes / 8)
        assert d.is_packed == (element.bits < 8 and element.bits * lanes == 8 * d.itemsize)
        assert (d.kind, d.is_scalar, d.hal_type) == (element.kind, False, None)


def test_interned_and_immutable():
    for d in (*SCALARS, *MX_FORMATS, ct.dtype("int2x12")):
        assert copy.deepcopy(d) is d
        assert eval(repr(d)) is d
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            assert pickle.loads(pickle.dumps(d, protocol)) is d
    assert {"float32": 1}[ct.float32] == 1
    with pytest.raises(AttributeError, match="immutable"):
        ct.float32.bits = 3


def test_saved_dtypes_load_in_a_new_process_without_mlir(run_python, tmp_path):
    np.save(tmp_path / "packed.npy", np.zeros(3, ct.dtype("float6_e2m3fnx4").numpy))
    (tmp_path / "lanes").write_bytes(pickle.dumps(ct.dtype("bfloat16x6")))
    source = """
        import pickle, sys
        import numpy as np
        import castir as ct
        print(ct.dtype(np.load("packed.npy").dtype), pickle.load(open("lanes", "rb")).lanes)
        print(ct.result_type(ct.int8, ct.uint8), "mlir" in sys.modules)
    """
    assert run_python(source, cwd=tmp_path).stdout == "float6_e2m3fnx4 6\nint16 False\n"


def test_other_versions_of_ml_dtypes(run_python):
    source = """
        import ml_dtypes, numpy as np
        del ml_dtypes.int1, ml_dtypes.complex32, ml_dtypes.float8_e5m3fnu
        ml_dtypes.float3_new = type("float3_new", (np.generic,), {})
        ml_dtypes.__all__.append("float3_new")
        import castir as ct
        with ct.Context():
            print(ct.int1.bits, ct.to_mlir("complex32"), ct.to_attr(np.int8(1)))
            for use in (lambda: ct.int1.numpy, lambda: ct.to_attr(0, "int1"),
                        lambda: ct.dtype(ml_dtypes.float3_new)):
                try:
                    use()
                except ct.DTypeError as error:
                    print(error)
    """
    works, missing, in_constant, new = run_python(source).stdout.splitlines()
    assert works == "1 complex<f16> 1 : i8"
    assert "upgrade ml_dtypes" in missing and missing == in_constant
    assert "no dtype for" in new


def test_numpys_own_dtypes_do_not_import_ml_dtypes(run_python):
    source = """
        import sys, castir as ct
        with ct.Context():
            ct.from_attr(ct.to_attr([ct.result_type("int8", 1.0).bits], "float32"))
            print(ct.to_attr(1.5), ct.to_mlir(ct.bfloat16), "ml_dtypes" in sys.modules)
    """
    assert run_python(source).stdout == "1.500000e+00 : f64 bf16 False\n"


@pytest.mark.parametrize(
    "first_use",
    [
        "np.zeros(3, ct.bfloat16).dtype",
        "np.ones(3).astype(ct.dtype('bf16')).dtype",
        "ct.bfloat16.numpy",
        "ct.dtype('bfloat16x2').numpy.base",
        "ct.dtype(__import__('ml_dtypes').bfloat16)",
        "ct.result_type('bfloat16', 1)",
        "ct.from_attr(ct.to_attr(1, 'bfloat16', context=ct.Context([]))).dtype",
    ],
)
def test_ml_dtypes_is_imported_on_first_use(run_python, first_use):
    source = f"import numpy as np, castir as ct; print({first_use}, type(ct.int4) is ct.DType)"
    assert run_python(source).stdout == "bfloat16 True\n"
