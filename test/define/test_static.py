"""To mypy and pyright, each line marked `# wrong`, and no other, is an error."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
from typing import Generic, TypeVar, assert_type

from mlir import ir

import castir as ct

class Units(ct.Dialect, name="units"): ...

class Quantity(Units.Type, name="quantity"):
    element: ir.FloatType
    unit: str

Q = TypeVar("Q", bound=Quantity)

class Add(Units.Operation, Generic[Q], name="add", traits=[ct.Pure]):
    lhs: ct.Operand[Q]
    rhs: ct.Operand[Q]
    result: ct.Result[Q] = ct.result()

class Call(Units.Operation, name="call"):
    outputs: ct.VariadicResult[Quantity]
    status: ct.Result[ir.IntegerType]
    inputs: ct.VariadicOperand[Quantity]
    callee: str
    eager: ct.Unit = False
    body: ct.Region = ct.region()

    def verify_invariants(self) -> None:
        if self.inputs[0].type.unit == self.callee:
            raise ValueError("no callee")

@ct.pattern
def swap(op: Add[Quantity]) -> ct.Operand[Quantity]:
    return Add(op.rhs, op.lhs).result

def build(a: ct.Operand[Quantity], x: ct.f32, i1: ir.IntegerType, m: ir.Module) -> None:
    metres = Quantity.get(ir.F32Type.get(), "m")
    assert_type(metres.unit, str)
    total = Add(a, a, loc=ir.Location.unknown()).result
    assert_type(Add[Quantity](a, a).result.type, Quantity)
    call = Call([metres], i1, [a, total, x, m.body.arguments[0]], "f", eager=True)
    assert_type(call.outputs[0].type, Quantity)
    assert_type(call.body, ir.Region)
    untyped = Add(x, x).result
    print(untyped + untyped)
    call.callee = "g"
    assert_type(ct.run_passes(m, swap, "cse"), ir.Module)

    Add(a)  # wrong
    Add(a, a, rsh=a)  # wrong
    Add(a, 1)  # wrong
    Call([metres], metres, [a], "f")  # wrong
    Call([metres], i1, [a], callee=3)  # wrong
    call.callee = 3  # wrong
    print(call.caller)  # wrong
    print(metres.units)  # wrong
"""
PROJECT = Path(__file__).parents[2]
COMMANDS = {
    "mypy": ["--follow-imports=silent"],
    "pyright": ["--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", COMMANDS)
def test_checkers_see_constructors_and_fields(checker, tmp_path):
    pytest.importorskip(checker)
    path = tmp_path / "program.py"
    path.write_text(PROGRAM)
    command = [sys.executable, "-m", checker, *COMMANDS[checker], path]
    report = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT).stdout
    found = {int(line) for line in re.findall(r"program\.py:(\d+):.*error", report)}
    marked = {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert found == marked, report
