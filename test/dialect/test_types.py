import io
import random

import numpy as np
import pytest
from mlir import ir

import castir as ct

TYPES = {
    "!castir.packed<2 x f4E2M1FN>": ct.PackedType,
    "!castir.block<32 x f4E2M1FN, f8E8M0FNU>": ct.BlockType,
    "!castir.f8E5M3FNU": ct.Float8E5M3FNUType,
}


@pytest.mark.parametrize(("text", "cls"), list(TYPES.items()))
@pytest.mark.parametrize("make_context", [ct.Context, ir.Context])
def test_every_api_returns_the_class(text, cls, make_context):
    with make_context(), ir.Location.unknown():
        ct.register_dialect()
        module = ir.Module.parse(f"func.func @f(%x: {text}) -> {text} {{ return %x : {text} }}")
        function = module.body.operations[0]
        signature = function.attributes["function_type"].value
        found = [
            ir.Type.parse(text),
            function.regions[0].blocks[0].arguments[0].type,
            ir.Type.parse(f"tensor<2x{text}>").element_type,
            ir.Type.parse(f"memref<?x{text}>").element_type,
            *signature.inputs,
            *signature.results,
            ir.Attribute.parse(text).value,
            ir.Attribute.parse(f'"typed" : {text}').type,
        ]
        for each in found:
            assert type(each) is cls
            assert each.typeid == cls.static_typeid
            assert repr(each) == f"{cls.__name__}({text})"


def test_parameters_and_match(context):
    f4, scale = ir.Float4E2M1FNType.get(), ir.Float8E8M0FNUType.get()
    match ct.PackedType.get(2, f4), ct.BlockType.get(np.int64(32), f4, scale):
        case ct.PackedType(2, ir.Float4E2M1FNType()), ct.BlockType(size, element, scale_type=own):
            assert (size, element, own) == (32, f4, scale)
        case _:
            pytest.fail("no match")
    assert ct.Float8E5M3FNUType.get() == ir.Type.parse("!castir.f8E5M3FNU")
    assert np.dtype(ct.PackedType.get(2, f4)) == ct.float4_e2m1fnx2.numpy


@pytest.mark.parametrize("cls", list(TYPES.values()))
def test_bad_casts(context, cls, raises_at):
    with raises_at("cls(", ValueError, f"Cannot cast type to {cls.__name__}"):
        cls(ir.F32Type.get())
    with raises_at("cls(", TypeError, "expects an MLIR type"):
        cls(42)


def test_bad_parameters(context):
    i4 = ir.IntegerType.get_signless(4)
    for lanes, message in ((3, "whole bytes"), (-2, "1 to 65535"), (2**70, "64 bits")):
        with pytest.raises(ValueError, match=message):
            ct.PackedType.get(lanes, i4)
    with pytest.raises(TypeError, match=r"expected an ir\.Type"):
        ct.PackedType.get(2, "int4")
    with pytest.raises(ValueError, match="another context"):
        ct.BlockType.get(32, i4, ir.Float8E8M0FNUType.get(ir.Context()))


def test_get_loads_the_dialect_into_a_plain_context():
    assert str(ct.Float8E5M3FNUType.get(ir.Context())) == "!castir.f8E5M3FNU"
    with pytest.raises(ValueError, match="no MLIR context"):
        ct.Float8E5M3FNUType.get()


def test_bytecode_round_trip(context):
    module = ir.Module.parse(f"func.func private @f({', '.join(TYPES)})")
    stream = io.BytesIO()
    module.operation.write_bytecode(stream)
    with ct.Context():
        assert str(ir.Module.parse(stream.getvalue())) == str(module)


def test_mangled_syntax_parses_or_raises(context):
    rng = random.Random(0)
    pieces = [*"<>x, ?-0", "2", "32", "99999999999999999999", "i4", "i0", "f32", "index", *TYPES]
    parsed = 0
    for _ in range(3000):
        text = list(rng.choice(list(TYPES)))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(8, len(text) + 1)
            text[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        try:
            found = ir.Type.parse("".join(text))
        except ir.MLIRError:
            continue
        assert ir.Type.parse(str(found)) == found
        parsed += 1
    assert parsed > 10
