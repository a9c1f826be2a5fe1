import gc
import inspect
import threading
import weakref
from typing import Literal

import ml_dtypes
import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith, func, math, scf

import castir as ct
from castir.dtypes import SCALARS
from castir.testing import filecheck


@pytest.fixture
def arguments():
    """Open a function with parameters of the given types, and drop it after the test."""
    opened = []

    def start(*types):
        builder = ct.Builder().__enter__()
        opened.extend([builder, builder.function("f", *types)])
        return opened[-1].__enter__()

    yield start
    for manager in reversed(opened):
        manager.__exit__(Exception, None, None)


def test_plain_ir():
    with ct.Builder() as b, b.function("f", ct.f32, ct.bf16, ct.u8, ct.i8) as (x, h, u, s):
        ct.ret(math.absf(x * h) + 1, u // 3, u < s, s >> 1, ~u)
    filecheck(
        b.module,
        """
        CHECK: @f(%[[X:.*]]: f32, %[[H:.*]]: bf16, %[[U:.*]]: i8 {castir.dtype = "uint8"}, %[[S:.*]]: i8)
        CHECK-SAME: -> (f32, i8 {castir.dtype = "uint8"}, i1, i8, i8 {castir.dtype = "uint8"})
        CHECK-NEXT: %[[WIDE:.*]] = arith.extf %[[H]] : bf16 to f32
        CHECK-NEXT: arith.mulf %[[X]], %[[WIDE]]
        CHECK-NEXT: math.absf
        CHECK-NEXT: arith.constant 1.0
        CHECK-NEXT: arith.addf
        CHECK: arith.divui %[[U]]
        CHECK-NEXT: arith.extui %[[U]] : i8 to i16
        CHECK-NEXT: arith.extsi %[[S]] : i8 to i16
        CHECK-NEXT: arith.cmpi slt
        CHECK: arith.shrsi
        CHECK: arith.xori
        """,  # noqa: E501
    )


@pytest.mark.parametrize("d", SCALARS)
def test_each_dtype_has_a_class(d, arguments):
    (cls,) = {c for c in map(ct.__getattr__, dir(ct)) if _is_class_of(c, d)} - {ct.index}
    assert type(cls(0)) is d.numpy.type
    (value,) = arguments(d)
    assert type(value) is type(cls(0)) is cls
    assert value.dtype is d
    assert value.type == ct.to_mlir(d, signless=True)


def _is_class_of(candidate, d):
    return isinstance(candidate, type) and vars(candidate).get("dtype") is d


def test_every_op_has_the_users_line_and_column():
    with ct.Builder() as b, b.function("f", ct.f32, ct.i8) as (x, n):
        line = inspect.currentframe().f_lineno + 1
        y = x + math.absf(x) * n
        with ir.Location.file("own.toy", 7, 3):
            z = y - 1
        ct.ret(np.exp(z))
    block = b.module.body.operations[0].regions[0].blocks[0]
    found = [(op.name, op.location.start_line, op.location.start_col) for op in block]
    assert found == [
        ("math.absf", line, 17),
        ("arith.sitofp", line, 17),
        ("arith.mulf", line, 17),
        ("arith.addf", line, 13),
        ("arith.constant", 7, 3),
        ("arith.subf", 7, 3),
        ("math.exp", line + 3, 16),
        ("func.return", line + 3, 9),
    ]
    assert block.operations[0].location.filename == __file__


def test_equality(arguments):
    x, n = arguments(ct.f32, ct.i8)
    y = x + x
    assert type(x == x) is type(x != y) is ct.boolean
    again = y.owner.operands[0]
    assert (again == x) is True
    assert (again != x) is False
    assert {x: "x", y: "y"}[again] == "x"
    assert type(n.view(ct.u8) == n) is ct.boolean
    assert (n.arg_number, y.result_number, y.owner.name) == (1, 0, "arith.addf")
    assert not hasattr(y, "arg_number")


def test_unknown_sign(arguments, raises_at):
    u, wide = arguments(ct.u8, ct.i16)
    unknown = arith.addi(u, u)
    assert ((unknown * 200 + u) & unknown).type == u.type
    assert type(unknown == 3) is ct.boolean
    for use in (
        lambda: unknown // 2,
        lambda: unknown < u,
        lambda: unknown == 200,
        lambda: unknown + wide,
        lambda: unknown.astype(ct.f32),
        lambda: unknown.dtype,
        lambda: ct.ret(unknown),
    ):
        with pytest.raises(ct.BuildError, match=r"sign is unknown.*\.view\(ct.int8\)"):
            use()
    assert (unknown.view(ct.uint8) // 2).owner.name == "arith.divui"


def test_the_sign_survives_printing():
    with ct.Builder() as b, b.function("half", ct.u8) as (x,):
        ct.ret(x // 2)
    assert repr(ct.compile(str(b.module)).half(200)) == "np.uint8(100)"


def test_mistakes_raise_at_their_line(arguments, raises_at):
    x, n, z = arguments(ct.f32, ct.i8, ct.c64)
    with raises_at("if x", TypeError, "truth of an IR value"):
        if x > 0:
            pass
    with raises_at("range(n)", TypeError, "fori_loop"):
        range(n)
    with raises_at("x << x", TypeError, "left_shift to float32 and float32"):
        x << x
    with raises_at("n + 300", OverflowError, "300 is out of bounds for int8"):
        n + 300
    with raises_at("x + 'a'".replace("'", '"'), TypeError, "unsupported operand"):
        x + "a"
    with raises_at("z.astype", TypeError, "imaginary part would be lost"):
        z.astype(ct.f32)
    with raises_at("x.view", TypeError, "sizes differ"):
        x.view(ct.i8)
    with raises_at("np.spacing", TypeError, "does not support spacing"):
        np.spacing(x)
    with raises_at("ct.i4", OverflowError, "out of bounds for int4"):
        ct.i4(8)


def test_values_stay_in_their_function_region_and_context(raises_at):
    leaked = []
    with ct.Builder() as b:
        with b.function("first", ct.f32) as (x,):
            ct.fori_loop(0, 3, lambda i: leaked.append(x * 2))
            with raises_at("leaked[0]", ct.BuildError, "outside the function or region"):
                x + leaked[0]
            with ir.InsertionPoint(scf.IfOp(x > 0).then_block):
                inner = x * 3 + x
                scf.YieldOp([])
            with raises_at("inner + 1", ct.BuildError, "outside the function or region"):
                inner + 1
            with ct.Builder(ct.Context()) as other, other.function("f", ct.f32) as (y,):
                with raises_at("y + x", ct.BuildError, "another context"):
                    y + x
                with raises_at("other.function", ct.BuildError, "another context"):
                    other.function("g", ir.NoneType.get(b.context))
        with b.function("second", ct.f32) as (y,), raises_at("y * x", ct.BuildError, "outside"):
            y * x
    with raises_at("x + 1", ct.BuildError, "no place to put this op"):
        x + 1


def test_erased_and_optimised_values_raise(run_python):
    run_python("""
        import gc
        import pytest
        from mlir import ir, passmanager
        from mlir.dialects import math
        import castir as ct

        with ct.Builder() as b, b.function("f", ct.f32) as (x,):
            for value in (x + x, math.absf(x)):
                value.owner.erase()
                x * x  # Likely to get the freed address.
                with pytest.raises(ct.BuildError, match="erased"):
                    value + 1
            dead = [x * k for k in range(50)]
            ct.ret(x)
        passmanager.PassManager.parse("any(cse)", b.context).run(b.module.operation)
        end = b.module.body.operations[0].regions[0].blocks[0].operations[0]
        with b.context, ir.InsertionPoint(end):
            with pytest.raises(ct.BuildError, match="gone"):
                x + dead[40]
            kept = x + x
        del b, end, dead
        gc.collect()
        assert "f32" in str(x)  # The value has kept its module alive.
    """)


def test_an_op_outlives_its_module(run_python):
    run_python("""
        import gc, weakref
        import castir as ct

        def build():
            with ct.Builder() as b, b.function("f", ct.f32) as (x,):
                ct.ret(x + x)
            return b.module

        ops = [build().body.operations[0] for _ in range(20)]
        gc.collect()
        assert all("arith.addf" in str(op) for op in ops)
        context = weakref.ref(ops[0].context)
        del ops
        gc.collect()
        assert context() is None
    """)


def test_a_module_needs_no_collector_to_be_freed():
    gc.disable()
    try:
        context = weakref.ref(ct.func(lambda x: x + 1 if x > 0 else x).build(1.0).context)
        assert context() is None
    finally:
        gc.enable()


def test_function_mistakes(raises_at):
    with ct.Builder() as b:
        with (
            pytest.raises(ct.BuildError, match="ends without"),
            b.function("f", results=ct.f32),
        ):
            pass
        with b.function("f", ct.f32, results=[ct.i8]) as (x,):
            with raises_at("ct.ret(x, x)", TypeError, "has 1 results, not 2"):
                ct.ret(x, x)
            with raises_at("ct.cond", ct.BuildError, "not in a loop or a branch"):
                ct.cond(x > 0, lambda: ct.ret(x))
            ct.ret(x)
            with raises_at("x + x", ct.BuildError, "follows ct.ret"):
                x + x
        with raises_at("b.function", ct.BuildError, "named 'f' already"):
            b.function("f")
    with raises_at("ct.ret", ct.BuildError, "needs a function"):
        ct.ret()
    assert list(b.functions) == ["f"]


def test_an_invalid_module_raises_with_the_line():
    with pytest.raises(ct.BuildError, match=r"test_builder\.py.*arith\.addf"):  # noqa: SIM117
        with ct.Builder() as b, b.function("f", ct.f32, ct.f64) as (x, y):
            arith.addf(x, y)


def test_calls_declarations_and_odd_names():
    name = 'a "quoted"\nnamé'
    with ct.Builder() as b:
        root = b.declare("sqrt", ct.f64, results=ct.f64)
        with b.function(name, ir.F64Type.get(), private=True) as (x,):
            func.return_([root(x)])
        with b.function("outer", "int32") as (n,):
            ct.ret(b.call(name, n), root(4))
    assert ct.compile(str(b.module)).outer(9) == (3, 2)


def test_array_constants_come_back_bit_for_bit(assert_same):
    arrays = [
        np.array([[1.5, -0.0, np.nan]], ml_dtypes.bfloat16),
        np.array([0, 255], np.uint8),
        np.array([0x21, 0xF7], np.uint8).view(ct.float4_e2m1fnx2.numpy),
    ]
    with ct.Builder() as b, b.function("f"):
        ct.ret(*arrays[1:], ct.constant(arrays[0], resource="weights"), 0.0, -0.0, True)
    assert "dense_resource<weights>" in str(b.module)
    assert_same(ct.compile(b.module).f(), (*arrays[1:], arrays[0], 0.0, -0.0, True))


def test_a_context_without_dialects():
    with ct.Builder(ct.Context([])) as b, b.function("f", ct.f32) as (x,):
        ct.ret(ct.cond(x > 0, lambda: ct.exp(x), lambda: x))
    assert "math.exp" in str(b.module)


def test_shaped_annotations():
    assert ct.dtype(ct.Vector[ct.f32, Literal[4]]) == "float32x4"
    assert repr(ct.MemRef[ct.u8, int, Literal[3]]) == "MemRef[u8, int, 3]"
    for bad in ((ct.f32, -1), (ct.f32, "n"), (ct.f32, 1.5)):
        with pytest.raises(TypeError, match="a dim is"):
            ct.MemRef[bad]


def test_nesting_has_a_limit(arguments):
    arguments(ct.f32)
    scope = ir.InsertionPoint.current
    with pytest.raises(ct.BuildError, match="more than 200 levels"):
        for _ in range(20_000):
            scope = scope.nested()


def test_threads_build_apart():
    texts = {}

    def build(cls):
        with ct.Builder() as b, b.function("f", cls) as (x,):
            for _ in range(2000):
                x = arith.addi(x // 3, x).view(cls)
            ct.ret(x)
        texts[cls] = str(b.module)

    threads = [threading.Thread(target=build, args=(cls,)) for cls in (ct.u8, ct.i32)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    gc.collect()
    assert texts[ct.u8].count("divui") == texts[ct.i32].count("floordivsi") == 2000
