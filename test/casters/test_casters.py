import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith, irdl

import castir as ct
from castir.dtypes import SCALARS


@pytest.fixture
def register():
    """Register casters, and remove what is left of them after the test."""
    made = []

    def add(decorator, caster):
        made.append(decorator(caster))
        return caster

    yield add
    for caster in made:
        try:
            ct.unregister_caster(caster)
        except ValueError:
            continue


def subclass(base):
    return type("Mine", (base,), {})


def parse(text):
    return type(ir.Type.parse(text))


@pytest.mark.parametrize("d", SCALARS)
def test_element_types_are_dtypes_only_in_castirs_context(d):
    text = f"tensor<2x{d.mlir_name}>"
    with ir.Context():
        ct.register_dialect()
        upstream = type(ir.Type.parse(text).element_type)
        assert d.mlir_name.startswith("!") or upstream.__module__.startswith("mlir")
    with ct.Context():
        element = ir.Type.parse(text).element_type
        assert isinstance(element, upstream)
        assert np.zeros(2, element).dtype == d.numpy


def test_values_stay_upstreams_in_a_plain_context():
    with ct.Context():
        assert type(arith.constant(ir.F32Type.get(), 1.0)) is ct.f32
        assert np.dtype(ir.Type.parse("bf16")) == ml_dtypes.bfloat16
    with ir.Context(), ir.Location.unknown():
        assert type(arith.constant(ir.F32Type.get(), 1.0)) is ir.OpResult


def test_importing_takes_no_slot(run_python):
    run_python("""
        from mlir import ir
        import castir as ct
        ct.Builder
        ir.register_value_caster(ir.F32Type.static_typeid)(lambda value: value)
    """)


def test_the_first_value_loads_the_builder(run_python):
    run_python("""
        import sys
        import castir as ct
        from mlir import ir
        with ct.Context():
            module = ir.Module.parse("%0 = arith.constant 1.0 : f32")
            assert "castir.builder" not in sys.modules
            assert type(module.body.operations[0].result) is ct.f32
    """)


def test_the_newest_predicate_wins(context, register):
    anything, matrix, square = (subclass(ir.RankedTensorType) for _ in range(3))
    key = ir.RankedTensorType
    register(ct.register_type_caster(key, when=lambda t: t.rank == 2), matrix)
    register(ct.register_type_caster(key.static_typeid, when=lambda t: t.shape == [2, 2]), square)
    assert parse("tensor<4xf32>") is ir.RankedTensorType
    register(ct.register_type_caster(ir.Type.parse("tensor<f32>")), anything)
    assert [parse(f"tensor<{s}xf32>") for s in ("4", "2x3", "2x2")] == [anything, matrix, square]
    ct.unregister_caster(square)
    assert parse("tensor<2x2xf32>") is matrix
    with pytest.raises(ValueError, match="not a registered caster"):
        ct.unregister_caster(square)


def test_a_second_caster_needs_replace(context, register):
    first, second = subclass(ir.F32Type), subclass(ir.F32Type)
    register(ct.register_type_caster(ir.F32Type), first)
    with pytest.raises(RuntimeError, match="already registered"):
        ct.register_type_caster(ir.F32Type)(second)
    register(ct.register_type_caster(ir.F32Type, replace=True), second)
    assert parse("f32") is second
    ct.unregister_caster(second)
    assert np.dtype(ir.Type.parse("f32")) == np.float32


def test_the_dialects_classes_count_as_registered(context, register):
    mine = subclass(ct.PackedType)
    with pytest.raises(RuntimeError, match="already registered"):
        ct.register_type_caster(ct.PackedType)(mine)
    register(ct.register_type_caster(ct.PackedType, replace=True), mine)
    assert parse("!castir.packed<2 x i4>") is mine
    ct.unregister_caster(mine)
    assert parse("!castir.packed<2 x i4>") is ct.PackedType


def test_a_caster_confined_to_a_context_goes_with_it():
    mine, home = subclass(ir.TupleType), ct.Context()
    ct.register_type_caster(ir.TupleType, context=home)(mine)
    assert type(ir.Type.parse("tuple<>", home)) is mine
    assert type(ir.Type.parse("tuple<>", ct.Context())) is ir.TupleType
    del home
    gc.collect()
    with pytest.raises(ValueError, match="not a registered caster"):
        ct.unregister_caster(mine)


def test_value_casters(context, register):
    wide, real = subclass(ir.Value), subclass(ct.f64)
    register(ct.register_value_caster(ir.IntegerType, when=lambda t: t.width == 64), wide)
    register(ct.register_value_caster(ir.FloatType, when=lambda t: t.width == 64), real)
    assert type(arith.constant(ir.IntegerType.get_signless(64), 1)) is wide
    assert isinstance(arith.constant(ir.IntegerType.get_signless(8), 1), ct.Integer)
    assert type(arith.constant(ir.F64Type.get(), 1.0)) is real


def test_a_failing_type_caster_raises(context, register):
    register(ct.register_type_caster(ir.NoneType), lambda _: 1 / 0)
    register(ct.register_type_caster(ir.TupleType), lambda _: "text")
    with pytest.raises(ZeroDivisionError):
        parse("none")
    with pytest.raises(TypeError, match=r"not an ir\.Type"):
        parse("tuple<>")


@pytest.mark.parametrize("action", ["default", "error"])
def test_a_failing_value_caster_is_reported_and_kills_nothing(run_python, action):
    done = run_python(f"""
        import warnings
        from mlir import ir
        import castir as ct
        warnings.simplefilter("{action}")
        ct.register_value_caster(ir.F32Type)(lambda value: 1 / 0)
        with ct.Context():
            module = ir.Module.parse("%0 = arith.constant 1.0 : f32")
            print(type(module.body.operations[0].results[0]).__name__)
    """)
    assert done.stdout == "OpResult\n"
    assert "ZeroDivisionError" in done.stderr


def test_a_run_time_typeid_never_outlives_its_context():
    fired = []
    for round_ in range(200):
        with ct.Context(["irdl"]):
            name = f"d{round_}"
            irdl.load_dialects(ir.Module.parse(f"irdl.dialect @{name} {{ irdl.type @t {{}} }}"))
            made = ir.Type.parse(f"!{name}.t")
            if round_ % 2:
                ct.register_type_caster(made.typeid)(lambda t, n=name: fired.append(n) or t)
            ir.Type.parse(f"!{name}.t")
        del made
        gc.collect(0)
    assert fired == [f"d{round_}" for round_ in range(1, 200, 2)]


@pytest.mark.parametrize("key", [int, "f32", ir.Attribute])
def test_bad_keys(key, raises_at):
    with raises_at("register_type_caster", TypeError, "type class, a type or a TypeID"):
        ct.register_type_caster(key)


def test_a_context_may_stay_entered(run_python):
    run_python("""
        import castir as ct
        ct.Context().__enter__()
        ct.Builder().__enter__().function("f", ct.f32).__enter__()
    """)


def test_a_context_has_a_location_and_is_freed():
    def use():
        with ct.Context() as context:
            assert ir.Location.current == ir.Location.unknown()
            with ir.Location.file("a", 1, 1) as own, context:
                assert ir.Location.current == own
            with ct.Builder() as b, b.function("f", ct.f32, ct.MemRef[ct.u8, int]) as (x, y):
                total = ct.fori_loop(0, y.shape[0], lambda i, t: t + x * y[i], 0.0)
                ct.ret(total + arith.negf(x))
        return weakref.ref(context)

    alive = use()
    gc.collect()
    assert alive() is None
