"""Random loop nests make the same writes and faults with hoisted checks as in plain Python."""

import random

import numpy as np
import pytest

import castir as ct

MARGIN = 64
ARGUMENTS = [0, 1, 2, 3, 5, 8, 11, 12, 13, -1, -4, 2**62, 2**63 - 1, -(2**63), 2**63 - 3]
OPERATORS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "minsi": min,
    "maxsi": max,
    "xori": lambda a, b: a ^ b,
    "remsi": lambda a, b: b and abs(a) % abs(b) * (-1 if a < 0 else 1),
}
BY_CONSTANT = {
    "floordivsi": lambda a, b: a // b,
    "ceildivsi": lambda a, b: -(-a // b),
    "remui": lambda a, b: a % 2**64 % b,
    "divui": lambda a, b: a % 2**64 // b,
    "divsi": lambda a, b: abs(a) // b * (-1 if a < 0 else 1),
    "andi": lambda a, b: a & b,
    "shli": lambda a, b: a << b,
    "shrsi": lambda a, b: a >> b,
}
COMPARISONS = {
    "slt": lambda a, b: a < b,
    "sge": lambda a, b: a >= b,
    "ne": lambda a, b: a != b,
    "eq": lambda a, b: a == b,
    "ule": lambda a, b: a % 2**64 <= b % 2**64,
    "ugt": lambda a, b: a % 2**64 > b % 2**64,
}


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


class Program:
    """Writes MLIR, and beside each piece a Python function of the variables that means the same."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        self.run = self.loop(["%a", "%b", "%n"], 2)

    def define(self, text, function):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}", function

    def constant(self, low, high):
        number = self.random.randint(low, high)
        return self.define(f"arith.constant {number} : index", lambda _: number)

    def number(self, names, depth):
        pick = self.random.random()
        if depth == 0 or pick < 0.3:
            name = self.random.choice(names + names[2:] + names[3:])
            return (name, lambda env: env[name]) if pick < 0.75 else self.constant(-1, 3)
        left, f = self.number(names, depth - 1)
        if pick < 0.4:
            (test, p), (right, g) = self.condition(names, 0), self.number(names, depth - 1)
            text = f"arith.select {test}, {left}, {right} : index"
            return self.define(text, lambda env: f(env) if p(env) else g(env))
        table = BY_CONSTANT if pick < 0.55 else OPERATORS
        right, g = self.constant(1, 4) if pick < 0.55 else self.number(names, depth - 1)
        name = self.random.choice(list(table))
        text = f"arith.{name} {left}, {right} : index"
        return self.define(text, lambda env: wrap(table[name](f(env), g(env))))

    def condition(self, names, depth):
        if depth and self.random.random() < 0.4:
            (left, f), (right, g) = self.condition(names, 0), self.condition(names, 0)
            name, join = self.random.choice([("andi", all), ("ori", any)])
            return self.define(f"arith.{name} {left}, {right} : i1", lambda e: join([f(e), g(e)]))
        (left, f), (right, g) = self.number(names, 1), self.number(names, 1)
        name = self.random.choice(list(COMPARISONS))
        text = f"arith.cmpi {name}, {left}, {right} : index"
        return self.define(text, lambda env: COMPARISONS[name](f(env), g(env)))

    def loop(self, names, depth):
        (start, f), (stop, g) = self.number(names, 1), self.number(names, 1)
        if self.random.random() < 0.5:
            start, f = self.constant(0, 1)
        (step, h), index = self.constant(1, 3), f"%i{len(self.lines)}"
        self.lines.append(f"scf.for {index} = {start} to {stop} step {step} {{")
        parts = [self.statement([*names, index], depth) for _ in range(self.random.randint(1, 2))]
        self.lines.append("}")

        def run(env):
            if g(env) - f(env) > 40 or g(env) > 2**63 - 4:
                raise TimeoutError
            for i in range(f(env), g(env), h(env)):
                for part in parts:
                    part({**env, index: i})

        return run

    def statement(self, names, depth):
        pick = self.random.random()
        if depth and pick < 0.25:
            return self.loop(names, depth - 1)
        if depth and pick < 0.5:
            test, p = self.condition(names, 1)
            self.lines.append(f"scf.if {test} {{")
            then = self.statement(names, depth - 1)
            self.lines.append("} else {")
            otherwise = self.statement(names, 0) if pick < 0.33 else lambda _: None
            self.lines.append("}")
            return lambda env: (then if p(env) else otherwise)(env)
        index, f = self.number(names, 2)
        self.lines.append(f"memref.atomic_rmw addi %one, %x[{index}] : (i32, memref<?xi32>) -> i32")

        def run(env):
            if not 0 <= f(env) < env["%n"]:
                raise IndexError
            env["x"][f(env)] += 1

        return run

    def text(self, name):
        head = f"""func.func @{name}(%x: memref<?xi32>, %a: index, %b: index) {{
          %zero = arith.constant 0 : index
          %one = arith.constant 1 : i32
          %n = memref.dim %x, %zero : memref<?xi32>"""
        return "\n".join([head, *self.lines, "return }"])


def faults(function, *arguments):
    try:
        function(*arguments)
    except IndexError:
        return True
    return False


@pytest.mark.parametrize("batch", range(3))
def test_random_nests(batch):
    programs = [Program(50 * batch + number) for number in range(50)]
    text = "\n".join(program.text(f"f{n}") for n, program in enumerate(programs))
    library, outcomes = ct.compile(text, opt_level=1), set()
    for number, program in enumerate(programs):
        for _ in range(60):
            a, b = program.random.choices(ARGUMENTS, k=2)
            n = program.random.choice([0, 1, 5, 12, 12, 40])
            expected, actual = np.zeros((2, n + 2 * MARGIN), np.int32)
            env = {"%a": a, "%b": b, "%n": n, "x": expected[MARGIN : MARGIN + n]}
            try:
                should_fault = faults(program.run, env)
            except TimeoutError:
                continue
            did_fault = faults(library[f"f{number}"], actual[MARGIN : MARGIN + n], a, b)
            assert (did_fault, list(actual)) == (should_fault, list(expected)), (number, a, b, n)
            outcomes.add((did_fault, actual.any()))
    assert len(outcomes) == 4


def test_a_factor_that_is_always_zero_proves_nothing():
    @ct.jit
    def first(x):
        for i in range(4):
            for j in range(4):
                x[(i // 4) * (j // 4)] = 1

    with pytest.raises(IndexError):
        first(np.zeros(8)[4:4])
