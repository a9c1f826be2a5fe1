import enum
import io
import math
from typing import Generic, Literal, TypeVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlir import ir

import castir as ct


class Kinds(ct.Dialect, name="kinds"): ...


class Order(enum.Enum):
    ROWS = 0
    COLUMNS = 1


class Quantity(Kinds.Type, name="quantity"):
    element: ir.FloatType
    unit: str = "m"

    def verify(self):
        if not self.unit:
            raise ValueError("a quantity needs a unit")


class Layout(Kinds.Attribute, name="layout"):
    order: Order
    tile: tuple[int, ...] = ()


class Everything(Kinds.Type, name="everything"):
    whole: int
    real: float
    flag: bool
    text: str
    pair: tuple[int, str]
    either: int | float | None
    side: Literal["left", "right"] = "left"
    inner: Quantity | None = None
    layout: Layout | None = None


class Token(Kinds.Type, name="token"): ...


T = TypeVar("T", bound=ir.Type)


class Pair(Kinds.Type, Generic[T], name="pair"):
    first: T
    second: T


def through_bytecode(found):
    module = ir.Module.create()
    module.operation.attributes["test.type"] = ir.TypeAttr.get(found)
    data = io.BytesIO()
    module.operation.write_bytecode(data)
    return ir.Module.parse(data.getvalue()).operation.attributes["test.type"].value


def test_fields_defaults_and_printing(context):
    f32 = ir.F32Type.get()
    metres = Quantity.get(f32)
    assert (metres.element, metres.unit) == (f32, "m")
    assert repr(metres) == 'Quantity(!kinds.quantity<f32, "m">)'
    assert metres == Quantity.get(unit="m", element=ct.f32) == ir.Type.parse("!kinds.quantity<f32>")
    assert metres != Quantity.get(f32, "s")
    assert {metres: 1}[Quantity.get(ct.float32)] == 1
    assert str(Token.get()) == "!kinds.token"
    assert str(Layout.get(Order.ROWS, [4, np.int8(8)])) == '#kinds.layout<"ROWS", [4, 8]>'
    with pytest.raises(AttributeError, match="unit cannot be set"):
        metres.unit = "s"


def test_flags_and_dtypes(context):
    access = enum.Flag("Access", "READ WRITE")

    class Buffer(Kinds.Type, name="buffer"):
        allows: access
        holds: ct.DType

    for allows, text in [(access(0), ""), (access.READ | access.WRITE, "READ|WRITE")]:
        parsed = ir.Type.parse(f'!kinds.buffer<"{text}", "uint8">')
        assert parsed == Buffer.get(allows, np.uint8)
        assert parsed.allows == allows and parsed.holds is ct.uint8


def test_match(context):
    match ir.Type.parse('!kinds.quantity<bf16, "s">'):
        case Quantity(ir.BF16Type(), unit):
            assert unit == "s"
        case _:
            pytest.fail("no match")


integers = st.integers(-(2**63), 2**63 - 1)


@given(
    st.tuples(
        integers,
        st.floats(allow_nan=False),
        st.booleans(),
        st.text() | st.sampled_from(['a>"b', "->", "\\", "\0\n"]),
        st.tuples(integers, st.text(max_size=3)),
        st.none() | integers | st.floats(allow_nan=False),
    )
)
def test_values_survive_text_and_bytecode(values):
    with ct.Context(load_on_create_dialects=[]):
        made = Everything.get(*values, inner=Quantity.get(ct.f16), layout=Layout.get("COLUMNS"))
        for found in (made, ir.Type.parse(str(made)), through_bytecode(made)):
            assert found == made
            read = tuple(getattr(found, name) for name in Everything.__match_args__[:6])
            assert repr(read) == repr(values)
            assert found.layout.order is Order.COLUMNS


def test_one_type_for_each_value_however_it_is_written(context):
    written = ir.Type.parse('!kinds.everything<1 : i8, 2, true, "", [3 : index, ""], unit>')
    assert written == Everything.get(1, 2.0, True, "", (3, ""), None)
    assert math.isnan(through_bytecode(Everything.get(1, math.nan, True, "", (3, ""), None)).real)


def test_class_comes_back_from_every_api(context):
    name = '!kinds.quantity<f32, "m">'
    module = ir.Module.parse(
        f"func.func @f(%a: {name}, %b: memref<2x{name}>, %c: tensor<?x{name}>, %d: tuple<{name}>)"
        ' attributes {l = [#kinds.layout<"ROWS">]} { return }'
    )
    function = module.body.operations[0]
    a, b, c, d = (argument.type for argument in function.arguments)
    found = [a, b.element_type, c.element_type, d.get_type(0), function.type.inputs[0]]
    assert {type(t) for t in found} == {Quantity}
    assert type(function.attributes["l"][0]) is Layout
    assert isinstance(a, Kinds.Type)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "missing a required argument: 'element'"),
        ((ct.i32,), "the field 'element' must be FloatType"),
        ((ct.f32, 3), "the field 'unit' must be str, but is 3"),
        ((ct.f32, ""), "a quantity needs a unit"),
    ],
)
def test_get_refuses(context, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        Quantity.get(*arguments)
    assert {str(entry.path) for entry in caught.traceback} == {__file__}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("!kinds.quantity", "takes the parameters <element, unit>, but has 0"),
        ('!kinds.quantity<f32, "m", 1>', "but has 3"),
        ('!kinds.quantity<i32, "m">', "'element' must be FloatType, but is i32"),
        ('!kinds.quantity<f32, "">', "a quantity needs a unit"),
        ('!kinds.quantity<f32, "\\FF">', "not UTF-8"),
        ("!kinds.pair<f32, f64>", "'second' must have the type of"),
        ('!kinds.everything<1 : i128, 2, true, "", [3, ""], unit>', "wider than 64 bits"),
        (f'!kinds.everything<{2**64 - 1} : ui64, 2, true, "", [3, ""], unit>', "does not fit"),
        ('tensor<1xf32, #kinds.layout<"UP">>', "one of 'ROWS', 'COLUMNS'"),
    ],
)
def test_parser_refuses(context, text, message):
    with pytest.raises(ir.MLIRError, match=message):
        ir.Type.parse(text)


def test_refuses_other_contexts_big_ints_and_bad_casts(context):
    with pytest.raises(ValueError, match="another context"):
        Quantity.get(ir.F32Type.get(ir.Context(load_on_create_dialects=[])))
    with pytest.raises(ValueError, match="64 bits"):
        Layout.get(Order.ROWS, [2**63])
    with pytest.raises(ValueError, match=r"cannot cast !kinds\.token to Quantity"):
        Quantity(Token.get())
    assert Quantity(ir.Type(Quantity.get(ct.f32))).unit == "m"


def test_casters_refine_the_class(context):
    @ct.register_type_caster(Quantity, when=lambda t: t.unit == "s")
    class Duration(Quantity): ...

    try:
        assert type(Quantity.get(ct.f32, "s")) is Duration
        assert type(Quantity.get(ct.f32, "m")) is Quantity
    finally:
        ct.unregister_caster(Duration)


def test_register_dtype(context):
    numpy = np.dtype([("seconds", "f4")])
    ct.register_dtype(numpy, lambda: Quantity.get(ct.f32, "s"))
    assert ct.to_mlir(numpy).unit == "s"
    assert ct.dtype(Quantity.get(ct.f32, "s")).numpy == numpy
    assert str(ct.type_of(np.zeros(3, numpy))) == 'tensor<3x!kinds.quantity<f32, "s">>'


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("bad", {"x": dict}, "the field 'x' of Bad: dict cannot be stored"),
        ("bad", {"context": int}, "the name is taken"),
        ("not valid", {}, "cannot name the class Bad"),
    ],
)
def test_bad_definitions(name, fields, message):
    with pytest.raises((TypeError, ValueError), match=message):
        type(Kinds.Type)("Bad", (Kinds.Type,), {"__annotations__": fields}, name=name)
