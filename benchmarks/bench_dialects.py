"""Dialects defined in Python, beside xDSL: building, rewriting, parsing, and starting the tool."""

import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import harness
from harness import Comparison, Seconds

BUILT, REWRITTEN, PARSED = 10_000, 100_000, 10_000
Work = Callable[[], object]


def program(size: int, distinct: bool) -> str:
    """Return a chain of `size` ops. With `distinct`, each has an attribute of its own."""
    metres = '!units.quantity<f32, "m">'
    lines = [f"func.func @f(%v0: {metres}) -> {metres} {{"]
    for index in range(size):
        if distinct:
            op = f'"units.scale"(%v{index}) {{factor = {index} : i64}} : ({metres})'
        else:
            op = f'"units.add"(%v{index}, %v0) : ({metres}, {metres})'
        lines.append(f"  %v{index + 1} = {op} -> {metres}")
    return "\n".join([*lines, f"  func.return %v{size} : {metres}", "}"])


def timed(work: Callable[..., object], *arguments: Any) -> Seconds:
    start = time.perf_counter()
    work(*arguments)
    return Seconds(time.perf_counter() - start)


def with_castir(task: str, distinct: bool = False) -> Work:
    from mlir import ir

    import castir as ct

    class Units(ct.Dialect, name="units"): ...

    class Quantity(Units.Type, name="quantity"):
        element: ir.FloatType
        unit: str

    Q = TypeVar("Q", bound=Quantity)

    class Binary(Units.Operation, traits=[ct.Pure]):
        lhs: ct.Operand[Q]
        rhs: ct.Operand[Q]
        result: ct.Result[Q] = ct.result()

    class Add(Binary, name="add"): ...

    class Sum(Binary, name="sum"): ...

    class Scale(Units.Operation, name="scale", traits=[ct.Pure]):
        value: ct.Operand[Q]
        factor: int
        result: ct.Result[Q] = ct.result()

    @ct.pattern
    def rename(op: Add) -> Sum:
        return Sum(op.rhs, op.lhs)

    def chain(first: Any, size: int) -> None:
        value = first
        for index in range(size):
            value = Scale(value, index).result if distinct else Add(value, first).result
        ct.ret(value)

    def build(size: int) -> tuple[Seconds, ir.Module]:
        metres = Quantity.get(ct.f32, "m", context=ct.Context(load_on_create_dialects=["func"]))
        with metres.context, ct.Builder() as builder, builder.function("f", metres) as (first,):
            seconds = timed(chain, first, size)
        return seconds, builder.module

    def parse(text: str) -> None:
        # A new context, so that it has verified nothing yet.
        ir.Module.parse(text, ct.Context(load_on_create_dialects=[]))

    if task == "build":
        return lambda: build(BUILT)[0]
    if task == "rewrite":
        return lambda: timed(ct.run_passes, build(REWRITTEN)[1], rename)
    return partial(parse, program(PARSED, distinct))


def with_xdsl(task: str, distinct: bool = False) -> Work:
    from xdsl import irdl, pattern_rewriter
    from xdsl.context import Context
    from xdsl.dialects import builtin, func
    from xdsl.ir import Block, Dialect, ParametrizedAttribute, Region, TypeAttribute
    from xdsl.parser import Parser
    from xdsl.traits import Pure

    @irdl.irdl_attr_definition
    class Quantity(ParametrizedAttribute, TypeAttribute):
        name = "units.quantity"
        element: builtin.AnyFloat
        unit: builtin.StringAttr

    class Binary(irdl.IRDLOperation):
        Q: ClassVar = irdl.VarConstraint("Q", irdl.base(Quantity))
        lhs = irdl.operand_def(Q)
        rhs = irdl.operand_def(Q)
        result = irdl.result_def(Q)
        traits = irdl.traits_def(Pure())

        def __init__(self, lhs: Any, rhs: Any) -> None:
            super().__init__(operands=[lhs, rhs], result_types=[lhs.type])

    @irdl.irdl_op_definition
    class Add(Binary):
        name = "units.add"

    @irdl.irdl_op_definition
    class Sum(Binary):
        name = "units.sum"

    @irdl.irdl_op_definition
    class Scale(irdl.IRDLOperation):
        name = "units.scale"
        Q: ClassVar = irdl.VarConstraint("Q", irdl.base(Quantity))
        value = irdl.operand_def(Q)
        factor = irdl.attr_def(builtin.IntegerAttr)
        result = irdl.result_def(Q)
        traits = irdl.traits_def(Pure())

        def __init__(self, value: Any, factor: int) -> None:
            attributes = {"factor": builtin.IntegerAttr(factor, builtin.i64)}
            super().__init__(operands=[value], result_types=[value.type], attributes=attributes)

    class Rename(pattern_rewriter.RewritePattern):
        @pattern_rewriter.op_type_rewrite_pattern
        def match_and_rewrite(self, op: Add, rewriter: pattern_rewriter.PatternRewriter) -> None:
            rewriter.replace(op, Sum(op.rhs, op.lhs))

    def chain(block: Block, size: int) -> None:
        value: Any = block.args[0]
        first = value
        for index in range(size):
            block.add_op(op := Scale(value, index) if distinct else Add(value, first))
            value = op.result
        block.add_op(func.ReturnOp(value))

    def build(size: int) -> tuple[Seconds, builtin.ModuleOp]:
        metres = Quantity(builtin.f32, builtin.StringAttr("m"))
        block = Block(arg_types=[metres])
        seconds = timed(chain, block, size)
        return seconds, builtin.ModuleOp([func.FuncOp("f", ([metres], [metres]), Region(block))])

    def parse(text: str) -> None:
        context = Context()
        for dialect in (builtin.Builtin, func.Func, Dialect("units", [Add, Scale], [Quantity])):
            context.load_dialect(dialect)
        Parser(context, text).parse_module().verify()

    if task == "build":
        return lambda: build(BUILT)[0]
    if task == "rewrite":
        walker = pattern_rewriter.PatternRewriteWalker(Rename())
        return lambda: timed(walker.rewrite_module, build(REWRITTEN)[1])
    return partial(parse, program(PARSED, distinct))


def start(tool: str) -> Work:
    command = [Path(sysconfig.get_path("scripts"), tool)]
    text = b"func.func @f(%a: i32) -> i32 { %b = arith.addi %a, %a : i32  func.return %b : i32 }"
    return partial(subprocess.run, command, input=text, stdout=subprocess.DEVNULL, check=True)


def comparisons() -> Iterator[Comparison]:
    for name, task, distinct, target, per, rounds in [
        ("Build an op of a Python dialect", "build", False, 4, BUILT, 7),
        ("Build an op with a new attribute", "build", True, 4, BUILT, 7),
        ("Apply a pattern to one of 100,000 ops", "rewrite", False, 2, REWRITTEN, 2),
        ("Parse and verify an op", "parse", False, 5, PARSED, 3),
        ("Parse and verify an op with a new attribute", "parse", True, 5, PARSED, 3),
    ]:
        ours, peer = (partial(side, task, distinct) for side in (with_castir, with_xdsl))
        yield Comparison(name, ours, "xDSL", peer, target, per, rounds)
    ours, peer = partial(start, "castir-opt"), partial(start, "xdsl-opt")
    yield Comparison("castir-opt on a small file", ours, "xdsl-opt", peer, 1)


if __name__ == "__main__":
    harness.main(comparisons)
