import gc
import weakref

import numpy as np
import pytest
from mlir import ir

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS

LANES = [d.with_lanes(8) for d in SCALARS if not d.is_complex]
POINT = np.dtype([("x", "i2"), ("y", "i2")])


@pytest.fixture(autouse=True)
def own_registrations(monkeypatch):
    """Keep the types that a test registers from the tests that follow it."""
    monkeypatch.setattr("castir.bridge.types._user_makers", {})


@pytest.mark.parametrize("kind", [ir.Context, ct.Context])
def test_every_dtype_goes_both_ways(kind):
    context = kind(load_on_create_dialects=[])
    for d in (*SCALARS, *MX_FORMATS, *LANES):
        made = ct.to_mlir(d, context=context)
        parsed = ir.Type.parse(d.mlir_name, context)
        assert made == parsed and type(made) is type(parsed)
        assert ct.dtype(made) is d


@pytest.mark.parametrize(
    ("name", "text", "signless"),
    [
        ("bool", "i1", "i1"),
        ("int1", "si1", "i1"),
        ("uint8", "ui8", "i8"),
        ("uint16x4", "vector<4xui16>", "vector<4xi16>"),
        ("uint4x2", "!castir.packed<2 x ui4>", "!castir.packed<2 x ui4>"),
        ("mxfp4", *2 * ["!castir.block<32 x f4E2M1FN, f8E8M0FNU>"]),
    ],
)
def test_spellings(context, name, text, signless):
    assert str(ct.to_mlir(name)) == text
    assert str(ct.to_mlir(name, signless=True)) == signless


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("si8", "int8"),
        ("index", "int64"),
        ("vector<4xsi32>", "int32x4"),
        ("!castir.packed<2 x si4>", "int4x2"),
        ("!castir.block<32 x si8, f8E8M0FNU>", "mxint8"),
    ],
)
def test_other_readings(context, text, name):
    assert ct.dtype(ir.Type.parse(text)) == name


@pytest.mark.parametrize(
    "text",
    [
        *("tf32", "f128", "i3", "i128", "complex<i32>", "none", "tensor<2xf32>"),
        *("vector<1xf32>", "vector<2x2xf32>", "vector<[4]xf32>", "vector<2xi4>", "vector<f32>"),
        "!castir.block<16 x f4E2M1FN, f8E4M3FN>",
    ],
)
def test_types_without_a_dtype(context, text):
    with pytest.raises(ct.DTypeError, match="has no dtype"):
        ct.dtype(ir.Type.parse(text))


def test_refusals(context):
    for name, reason in (("complex64x2", "complex"), ("int4x3", "part-filled")):
        with pytest.raises(ct.DTypeError, match=reason):
            ct.to_mlir(name)
    with pytest.raises(ct.DTypeError, match="as a dtype"):
        ct.dtype(ir.UnitAttr.get())
    with pytest.raises(TypeError, match=r"must be an ir\.Context"):
        ct.to_mlir("int8", context="here")


def test_no_context():
    with pytest.raises(ValueError, match="no MLIR context"):
        ct.to_mlir("int8")


def test_nothing_keeps_a_context_alive():
    ct.register_dtype(POINT, lambda: ir.Type.parse("i31"))
    with ct.Context([]) as context:
        for d in (ct.float32, ct.mxfp4, ct.dtype(POINT)):
            ct.from_attr(ct.to_attr(np.zeros(2, d.numpy)))
    alive = weakref.ref(context)
    del context
    gc.collect()
    assert alive() is None


def test_type_of(context):
    assert str(ct.type_of(np.zeros((2, 0), "uint8"))) == "tensor<2x0xui8>"
    assert str(ct.type_of(np.zeros((), ">f4"))) == "tensor<f32>"
    assert str(ct.type_of(np.zeros((3, 4), "f4"), "float32x4")) == "tensor<3xvector<4xf32>>"
    assert [str(ct.type_of(x)) for x in (True, 1, np.uint8(1), 1j, [1.0])] == [
        *("i1", "i64", "ui8", "complex<f64>", "tensor<1xf64>")
    ]
    assert isinstance(ct.type_of(np.zeros(2, ct.int4x2.numpy)).element_type, ct.PackedType)


@pytest.mark.parametrize(
    "make",
    [lambda: ir.Type.parse("tuple<i16, i16>"), lambda c: ir.Type.parse("tuple<i16, i16>", c)],
)
def test_registered_dtype_works_in_every_context(make):
    d = ct.register_dtype(POINT, make)
    points = np.array([(1, 2), (-3, 4)], POINT)
    for kind in (ir.Context, ct.Context):
        context = kind(load_on_create_dialects=[])
        made = ct.to_mlir(POINT, context=context)
        assert str(made) == "tuple<i16, i16>"
        assert ct.dtype(made) is d is ct.dtype(POINT.newbyteorder(">"))
    assert (d.kind, d.itemsize, d.numpy) == ("V", 4, POINT)

    ct.register_dtype(POINT, lambda: ir.IntegerType.get_signless(31))
    with ct.Context([]):
        assert str(ct.type_of(points)) == "tensor<2xi31>"
        assert ct.from_attr(ct.to_attr(points)).tolist() == points.tolist()
        with pytest.raises(ct.DTypeError, match="has no dtype"):
            ct.dtype(ir.Type.parse("tuple<i16, i16>"))
    assert ct.dtype(POINT) is d


def test_registration_cannot_override_or_misfire(context):
    for numpy in ("float32", ct.mxfp4.numpy, ("f4", 4), object, "U"):
        with pytest.raises(ct.DTypeError, match="cannot register"):
            ct.register_dtype(numpy, ir.NoneType.get)
    with pytest.raises(ct.DTypeError, match="names the built-in"):
        ct.register_dtype("V3", ir.NoneType.get, name="bf16")
    with pytest.raises(TypeError, match="function"):
        ct.register_dtype("V3", ir.F32Type.get())
    ct.register_dtype("V3", ir.F32Type.get)
    with pytest.raises(ct.DTypeError, match="type of float32"):
        ct.to_mlir(np.dtype("V3"))
    assert ct.dtype(ir.F32Type.get()) is ct.float32
    ct.register_dtype("V3", lambda: "f32")
    with pytest.raises(ct.DTypeError, match=r"must return an ir\.Type"):
        ct.to_mlir(np.dtype("V3"))


def test_registered_dtype_of_the_wrong_size_or_replaced(context):
    old = ct.register_dtype("V5", lambda: ir.IntegerType.get_signless(128), name="wide")
    with pytest.raises(ValueError, match="needs 5 bytes as wide, but has 16"):
        ct.from_attr(ir.Attribute.parse("1 : i128"))
    new = ct.register_dtype("V16", lambda: ir.IntegerType.get_signless(128), name="wide")
    assert ct.from_attr(ir.Attribute.parse("1 : i128")).tobytes() == (1).to_bytes(16, "little")
    assert ct.dtype("wide") is new is ct.result_type(new, new)
    with pytest.raises(ct.DTypeError, match="took over its name"):
        ct.to_mlir(old)


def test_a_tensor_cannot_hold_every_registered_type(context):
    ct.register_dtype(POINT, lambda: ir.Type.parse("tuple<i16, i16>"))
    with pytest.raises(ct.DTypeError, match="tensor cannot hold"):
        ct.type_of(np.zeros(2, POINT))
