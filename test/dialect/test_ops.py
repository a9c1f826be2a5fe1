"""The dialect's ops and attribute from Python."""

import pytest
from mlir import ir

import castir as ct
from castir import dialect

MXFP4 = "!castir.block<32 x f4E2M1FN, f8E8M0FNU>"


@pytest.fixture
def value(context):
    """A function that makes a value of a type, inside a module."""
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        yield lambda text: ir.Operation.create("ub.poison", [ir.Type.parse(text)]).result


@pytest.mark.parametrize("mode", ct.Rounding)
def test_the_rounding_attribute(context, mode):
    parsed = ir.Attribute.parse(f"#castir.rounding<{mode}>")
    assert type(parsed) is ct.RoundingAttr
    assert parsed == ct.RoundingAttr.get(str(mode)) and parsed.value is mode


def test_a_wrong_rounding_attribute_is_refused(context):
    with pytest.raises(ValueError, match="use one of nearest_even, toward_zero, stochastic"):
        ct.RoundingAttr.get("up")
    with pytest.raises(ValueError, match="Cannot cast"):
        ct.RoundingAttr(ir.UnitAttr.get())


def test_convert_reads_sets_and_deletes_its_attributes(value):
    op = ct.ConvertOp("float8_e5m2", value("tensor<?xf32>"))
    assert str(op.result.type) == "tensor<?xf8E5M2>"
    assert (op.rounding.value, op.saturate, op.random_bits) == ("nearest_even", False, None)
    op.rounding, op.saturate = "toward_zero", True
    assert "toward_zero saturate" in str(op) and op.verify()
    with pytest.raises(ValueError, match="mandatory"):
        op.rounding = None
    with pytest.raises(TypeError, match="takes a RoundingAttr"):
        op.rounding = ir.UnitAttr.get()
    del op.rounding, op.saturate
    assert (op.rounding.value, op.saturate) == ("nearest_even", False)


def test_the_optional_operand(value):
    bits = value("i16")
    op = ct.ConvertOp(ct.bfloat16, value("f32"), rounding="stochastic", random_bits=bits)
    assert op.verify() and ir.Value(op.random_bits) == ir.Value(bits)
    assert type(op.operation.opview) is ct.ConvertOp


def test_mandatory_attributes(value):
    op = ct.QuantizeOp(value("vector<32xf32>"), "mxfp4")
    assert type(op.format.value) is type(op.result.type) is ct.BlockType
    op.format = ct.mxint8
    assert ct.dtype(op.format.value) is ct.mxint8
    packing = ct.PackOp(value("vector<2xi4>"), lanes=2)
    packing.lanes = 4
    assert packing.lanes.value == 4
    with pytest.raises(ValueError, match="mandatory"):
        packing.lanes = None
    with pytest.raises(AttributeError, match="mandatory"):
        del op.format


INFERRED = [
    (ct.PackOp, "tensor<?x8xui4>", {"lanes": "4"}, "tensor<?x2x!castir.packed<4 x ui4>>"),
    (ct.PackOp, "vector<4xf6E2M3FN>", {"lanes": "4"}, "!castir.packed<4 x f6E2M3FN>"),
    (ct.UnpackOp, "tensor<*x!castir.packed<2 x i4>>", {}, "tensor<*xi4>"),
    (ct.UnpackOp, "!castir.packed<2 x i4>", {}, "vector<2xi4>"),
    (ct.QuantizeOp, "tensor<3x?xbf16>", {"format": MXFP4}, f"tensor<3x?x{MXFP4}>"),
    (ct.QuantizeOp, "tensor<*xf32>", {"format": MXFP4}, f"tensor<*x{MXFP4}>"),
    (ct.DequantizeOp, f"tensor<3x2x{MXFP4}>", {}, "tensor<3x64xf32>"),
    (ct.DequantizeOp, f"tensor<{MXFP4}>", {}, "tensor<32xf32>"),
]


@pytest.mark.parametrize(("op_class", "source", "attributes", "result"), INFERRED)
def test_result_types_are_inferred(value, op_class, source, attributes, result):
    x, expected = value(source), ir.Type.parse(result)
    attributes = {name: ir.Attribute.parse(text) for name, text in attributes.items()}
    op = op_class(x, **attributes)
    assert op.verify() and op.result.type == expected

    given = {"operands": [x], "attributes": ir.DictAttr.get(attributes)}
    assert ir.InferTypeOpInterface(op_class).inferReturnTypes(**given) == [expected]
    if isinstance(expected, ir.ShapedType):
        (parts,) = ir.InferShapedTypeOpInterface(op).inferReturnTypeComponents(**given)
        assert parts.element_type == expected.element_type
        assert parts.shape == (expected.shape if expected.has_rank else None)


@pytest.mark.parametrize("op_class", [ct.PackOp, ct.UnpackOp, ct.QuantizeOp, ct.DequantizeOp])
def test_inference_without_operands_or_attributes_raises(value, op_class):
    for operands in ([], [value("f32")]):
        with pytest.raises(ValueError):
            ir.InferTypeOpInterface(op_class).inferReturnTypes(operands=operands)


def test_an_error_says_why_no_type_follows(value, capfd):
    with pytest.raises(ValueError, match="last axis that is a multiple of 32"):
        dialect.quantize(value("tensor<40xf32>"), "mxfp4")
    assert not capfd.readouterr().err


def test_the_builders_work_in_a_plain_context():
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse("%0 = ub.poison : tensor<4xf32>")
        with ir.InsertionPoint(module.body):
            dialect.unpack(dialect.pack(dialect.convert("int4", module.body.operations[0]), 2))
        assert module.operation.verify() and "castir.unpack" in str(module)
