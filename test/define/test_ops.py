import enum
import inspect
import io
from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

import numpy as np
import pytest
from mlir import ir

import castir as ct
from castir.testing import filecheck


class Toy(ct.Dialect, name="toy"): ...


class Quantity(Toy.Type, name="quantity"):
    element: ir.FloatType
    unit: str


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


Q = TypeVar("Q", bound=Quantity)
T = TypeVar("T", bound=ir.Type)


class Source(Toy.Operation, name="source"):
    result: ct.Result[ir.Type]


class Add(Toy.Operation, Generic[Q], name="add", traits=[ct.Pure]):
    lhs: ct.Operand[Q]
    rhs: ct.Operand[Q]
    result: ct.Result[Q] = ct.result()


class Multiply(Toy.Operation, name="multiply", traits=[ct.Pure]):
    lhs: ct.Operand[Quantity]
    rhs: ct.Operand[Quantity]
    result: ct.Result[Quantity] = ct.result()

    @staticmethod
    def infer_result(lhs, rhs):
        return Quantity.get(lhs.element, f"{lhs.unit}*{rhs.unit}")

    def verify(self):
        if self.lhs.type.element != self.rhs.type.element:
            raise ValueError(f"cannot mix elements in {self}")


class Cast(Toy.Operation, name="cast"):
    value: ct.Operand
    to: T
    result: ct.Result[T] = ct.result()


class Constant(Toy.Operation, name="constant"):
    value: Annotated[ir.Attribute, T]
    result: ct.Result[T] = ct.result()


class Count(Toy.Operation, name="count"):
    values: ct.Operand[ct.MemRef[ct.f32, int]]
    result: ct.Result[ct.u8] = ct.result()


class Gather(Toy.Operation, name="gather"):
    first: ct.Operand[T]
    rest: Sequence[ct.Operand[T]]
    outputs: Sequence[ct.Result[ir.Type]]
    mask: ct.Operand[ct.boolean] | None = None
    status: ct.OptionalResult[ir.IntegerType] = None


class Options(Toy.Operation, name="options"):
    size: int
    label: str | None = None
    mode: Mode = Mode.FAST
    tiles: list[int] = ct.attribute(default_factory=list)
    dense: ir.DenseI64ArrayAttr | None = None
    callee: ir.FlatSymbolRefAttr | None = None
    eager: ct.Unit = False


class Yield(Toy.Operation, name="yield", traits=[ct.Pure, ct.Terminator]):
    values: Sequence[ct.Operand] = ()


class Block(Toy.Operation, name="block", traits=[ct.RecursivelyPure]):
    body: ct.Region


class Island(Toy.Operation, name="island", traits=[ct.IsolatedFromAbove, ct.NoTerminator]):
    body: ct.Region


@pytest.fixture
def module(context):
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        yield module


def quantity(unit="m", element=ct.f32):
    return Source(Quantity.get(element, unit)).result


def names(block):
    return [op.operation.name for op in block]


def test_an_op_is_a_view_that_comes_back_as_its_class(module):
    a, b = quantity(), quantity()
    op, line = Add(a, b), inspect.currentframe().f_lineno
    assert isinstance(op, ir.OpView) and isinstance(op, Toy.Operation)
    assert (op.lhs, op.rhs, op.result.type.unit) == (a, b, "m")
    assert (op.location.filename, op.location.start_line) == (__file__, line)
    assert type(op.result.owner.opview) is Add
    data = io.BytesIO()
    module.operation.write_bytecode(data)
    for copy in (module, ir.Module.parse(str(module)), ir.Module.parse(data.getvalue())):
        assert [type(op) for op in copy.body] == [Source, Source, Add]
    match op:
        case Add(lhs, rhs=rhs):
            assert (lhs, rhs) == (a, b)
        case _:
            pytest.fail("no match")


def test_inference(module):
    assert Multiply(quantity("m"), quantity("s")).result.type.unit == "m*s"
    assert [str(Cast(quantity(), to).result.type) for to in (ct.f16, ct.i8)] == ["f16", "i8"]
    assert str(Constant(np.float32(2)).result.type) == "f32"
    assert str(Constant(3).result.type) == "i64"
    assert Count(Source(ct.MemRef[ct.f32, 4])).result.dtype == ct.uint8
    assert module.operation.verify()


def test_optional_and_variadic_values(module):
    a, b, mask = quantity(), quantity(), Source(ct.boolean).result
    full = Gather(a, [b, a], [ct.f32, ct.f64], mask, ct.i8)
    bare = Gather(a, [], [])
    assert full.rest == [b, a] and full.mask is not None
    assert [str(value.type) for value in (*full.outputs, full.status)] == ["f32", "f64", "i8"]
    assert module.operation.verify()
    assert (bare.rest, bare.outputs, bare.mask, bare.status) == ([], [], None, None)
    filecheck(full, "CHECK: operandSegmentSizes = array<i32: 1, 2, 1>")


def test_attributes_get_set_and_delete(module):
    op = Options(4, dense=[1, 2], callee="f")
    assert (op.size, op.label, op.mode, op.tiles, op.eager) == (4, None, Mode.FAST, [], False)
    assert (list(op.dense), op.callee.value) == ([1, 2], "f")
    op.size, op.label, op.mode, op.tiles, op.eager = 5, 'é"\n', Mode.EXACT, (8, 8), True
    copy = ir.Module.parse(str(module))
    read = copy.body.operations[0]
    assert (read.size, read.label, read.mode) == (5, 'é"\n', Mode.EXACT)
    assert (read.tiles, read.eager) == ([8, 8], True)
    del op.label, op.mode, op.eager, op.tiles
    op.dense = op.callee = None
    assert (op.label, op.mode, op.eager, op.tiles) == (None, Mode.FAST, False, [])
    assert str(op) == '"toy.options"() {size = 5 : i64} : () -> ()'
    with pytest.raises(ValueError, match=r"'toy\.options' op requires attribute 'size'"):
        del op.size
    with pytest.raises(TypeError, match=r"attribute 'size' must be int, but is 1\.5"):
        op.size = 1.5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda a, s, x: Add(a, s),
            "'toy.add' op operand 'rhs' must have the type of operand 'lhs'",
        ),
        (lambda a, s, x: Add(x, x), "'toy.add' op operand 'lhs' must be Quantity, but is f32"),
        (lambda a, s, x: Add(a, 1), "operand 'rhs' takes a value, not int"),
        (lambda a, s, x: Add(a), "missing 1 required positional argument: 'rhs'"),
        (lambda a, s, x: Add(a, a, result=s.type), "result 'result' must have the type of"),
        (lambda a, s, x: Gather(a, [a, s], []), "operand 'rest' #1 must have the type of"),
        (lambda a, s, x: Gather(a, a, []), "operand 'rest' takes a sequence"),
        (lambda a, s, x: Gather(a, [], [], x), "operand 'mask' must be boolean"),
        (lambda a, s, x: Count(x), r"operand 'values' must be MemRef\[f32, int\]"),
        (lambda a, s, x: Source(a), "result 'result' takes a type"),
        (lambda a, s, x: Options(None), "attribute 'size' must be int"),
        (lambda a, s, x: Options(1, mode="SLOW"), "one of 'FAST', 'EXACT'"),
        (lambda a, s, x: Options(1, dense=["a"]), "must be DenseI64ArrayAttr"),
        (lambda a, s, x: Toy.Operation(), "abstract"),
    ],
)
def test_constructors_refuse_at_the_users_line(module, build, message):
    values = quantity("m"), quantity("s"), Source(ct.f32).result
    with pytest.raises(TypeError, match=message) as caught:
        build(*values)
    assert len(module.body.operations) == 3
    assert {str(entry.path) for entry in caught.traceback} == {__file__}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"toy.add"(%m) : (!m) -> !m', r"expects the operands \(lhs, rhs\), but has 1"),
        ('"toy.add"(%m, %m) : (!m, !m) -> !s', "result 'result' must have the type of"),
        ('"toy.multiply"(%m, %m) : (!m, !m) -> !m', r"result 'result' must be .*m\*m"),
        ('"toy.multiply"(%m, %s) : (!m, !s) -> !toy.quantity<f32, "m*s">', "cannot mix elements"),
        ('"toy.gather"(%m) : (!m) -> ()', "requires attribute 'operandSegmentSizes'"),
        ('"toy.gather"(%m) {operandSegmentSizes = array<i32: 1, -1, 1>} : (!m) -> ()', "divided"),
        ('"toy.options"() : () -> ()', "requires attribute 'size'"),
        ('"toy.options"() {size = 1, eager = 1} : () -> ()', "'eager' must be UnitAttr"),
        ('"toy.options"() <{size = 1}> : () -> ()', "write its attributes in"),
        ('"toy.block"() : () -> ()', "expected 1 regions"),
        ('"toy.block"() ({ "toy.source"() : () -> f32 }) : () -> ()', "no terminator"),
        ('"toy.yield"() : () -> () "toy.yield"() : () -> ()', "must be the last operation"),
        ('"toy.island"() ({ "toy.yield"(%m) : (!m) -> () }) : () -> ()', "defined outside"),
        ('"toy.unknown"() : () -> ()', "unregistered operation"),
        ("toy.add %m, %m", "only the generic form"),
    ],
)
def test_the_verifier_refuses(context, line, message):
    with pytest.raises(ir.MLIRError, match=message):
        ir.Module.parse(f"""
            !m = !toy.quantity<f32, "m">
            !s = !toy.quantity<f64, "s">
            %m = "toy.source"() : () -> !m
            %s = "toy.source"() : () -> !s
            {line}""")


def test_op_verify_is_mlirs_and_runs_the_users(module):
    assert Multiply(quantity(), quantity()).verify() is True
    with pytest.raises(ir.MLIRError, match=r"'toy\.multiply' op cannot mix elements"):
        Multiply(quantity(), quantity(element=ct.f64), ip=False).verify()


@pytest.mark.parametrize("name", ["cse", "canonicalize"])
def test_mlirs_passes_remove_only_dead_pure_ops(module, name):
    a = quantity()
    Add(a, a)
    for inner in (lambda: Add(a, a), quantity):
        with ir.InsertionPoint(Block().body.blocks.append()):
            Yield([inner()])
    assert names(ct.run_passes(module, name).body) == ["toy.source", "toy.block"]


def test_cse_merges_and_licm_hoists_pure_ops(context):
    with ct.Builder() as builder, builder.function("f", Quantity.get(ct.f32, "m")) as (a,):

        def body(index, carried):
            Cast(Add(a, a), ct.f32), Cast(Add(a, a), ct.f32)
            return carried

        ct.fori_loop(0, 9, body, ct.f32(0))
    filecheck(ct.run_passes(builder.module, "cse,loop-invariant-code-motion"))
    # CHECK: toy.add
    # CHECK-NOT: toy.add
    # CHECK: scf.for
    # CHECK-NEXT: toy.cast
    # CHECK-NEXT: toy.cast


def test_abstract_bases_share_fields_traits_and_methods(module):
    class Binary(Toy.Operation, Generic[T], traits=[ct.Pure]):
        lhs: "ct.Operand[T]"
        rhs: "ct.Operand[T]"
        result: "ct.Result[T]" = ct.result()

        def __str__(self):
            return "binary " + super().__str__()

        def verify(self):
            return not ir.Value.__eq__(self.lhs, self.rhs)

    class Subtract(Binary[Quantity], name="subtract"): ...

    class Doubled(Binary[Q], Generic[Q], name="doubled"):
        def __init__(self, value):
            super().__init__(value, value)

    op = Subtract(quantity(), quantity())
    assert isinstance(op, Binary) and issubclass(Subtract, Binary) and op.verify()
    assert str(op).startswith("binary %")
    with pytest.raises(TypeError, match="must be Quantity"):
        Subtract(Source(ct.f32), Source(ct.f32))
    with pytest.raises(ir.MLIRError, match=r"refused by .*Binary\.verify"):
        Doubled(quantity()).verify()


def test_without_an_insertion_point_only_an_op_that_uses_nothing_is_detached(context):
    a = quantity()
    assert not a.owner.operation.attached
    with pytest.raises(ct.BuildError, match="no place to put this op"):
        Add(a, a)
    assert Add(a, a, ip=False).lhs == a


def test_subscripts_fix_the_fields_of_a_type(module):
    class Time(Toy.Operation, name="time"):
        distance: ct.Operand[Quantity[ir.FloatType, "m"] | Quantity[ct.f64]]  # noqa: F821
        result: ct.Result[Quantity[ct.f32, "s"]] = ct.result()  # noqa: F821

    for distance in (quantity("m", ct.f16), quantity("ft", ct.f64)):
        assert Time(distance).result.type == Quantity.get(ct.f32, "s")
    with pytest.raises(TypeError, match=r"must be Quantity\[FloatType, 'm'\] or Quantity\[f64\]"):
        Time(quantity("ft"))


def test_explicit_location_and_insertion_point(module):
    a = quantity()
    last = Add(a, a)
    first = Add(a, a, loc=ir.Location.name("here"), ip=ir.InsertionPoint(last))
    assert module.body.operations[1] == first and first.location.name_str == "here"
    with pytest.raises(ct.BuildError, match="operand 'lhs'"):
        Add(last.result, a, ip=ir.InsertionPoint(first))


def test_bad_definitions():
    with pytest.raises(TypeError, match="result 'out' of Vague cannot be inferred"):

        class Vague(Toy.Operation, name="vague"):
            out: ct.Result[ir.FloatType] = ct.result()

    with pytest.raises(TypeError, match="'Pure' is not a trait"):

        class Strange(Toy.Operation, name="strange", traits=["Pure"]): ...

    with pytest.raises(TypeError, match="the field 'x' of Untyped"):

        class Untyped(Toy.Operation, name="untyped"):
            x: ct.Operand[int]


def test_stale_and_foreign_handles_raise(run_python):
    run_python("""
        import castir as ct, pytest
        from mlir import ir
        class D(ct.Dialect, name="d"): ...
        class Make(D.Operation, name="make", traits=[ct.Pure]):
            size: int
            out: ct.Result[ct.f32] = ct.result()
        class Use(D.Operation, name="use"):
            value: ct.Operand

        def run_cse(module): ct.run_passes(module, "cse")
        def erase(module):
            for op in list(module.body): op.erase()
        for remove in (run_cse, erase):
            with ct.Context():
                module = ir.Module.create()
                with ir.InsertionPoint(module.body):
                    ops = [Make(size) for size in range(3000)]
                    values = [op.out for op in ops]
                    remove(module)
                    for op, value in list(zip(ops, values))[::50]:
                        for use in (lambda: op.size, lambda: op.out, lambda: Use(op),
                                    lambda: Use(value), lambda: Use(value, ip=False),
                                    lambda: ct.run_passes(op, "cse")):
                            pytest.raises(ct.BuildError, use)
        with ct.Context():
            orphan = ir.Module.parse('"d.make"() {size = 1} : () -> f32').body.operations[0]
            pytest.raises(ct.BuildError, lambda: orphan.size)
            foreign = Make(1)
        with ct.Context(), ir.InsertionPoint((module := ir.Module.create()).body):
            pytest.raises(ct.BuildError, lambda: Use(foreign.out)).match("another context")
    """)
