"""How time grows: one job of ten times the size, beside ten jobs of the usual size."""

import linecache
import subprocess
import sys
from functools import partial
from pathlib import Path

import harness
import numpy as np
from bench_calls import NO_CACHE
from harness import Comparison

OPT = Path(sys.executable).with_name("castir-opt")


def _define(lines):
    import castir as ct

    source, scope = "\n".join(lines) + "\n", {"ct": ct}
    name = f"<generated {len(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope)
    return ct.jit(scope["f"])


def _module(functions):
    import castir as ct

    with ct.Builder() as b:
        for number in range(functions):
            with b.function(f"f{number}", ct.MemRef[ct.f32, int], ct.f32) as (x, k):
                ct.ret(x[0] * k + number)
    return b.module


def _jitted(*parts):
    return lambda: _define([line for part in parts for line in part])(np.ones(4), 1.0)


def statements(line, size):
    return _jitted(
        ["def f(x, a):"], [f"    {line.format(k)}" for k in range(size)], ["    return a"]
    )


def nested_branches(size):
    branches = [f"{' ' * (k + 1)}if x[{k % 4}] > {k}:" for k in range(size)]
    return _jitted(["def f(x, a):"], branches, [f"{' ' * (size + 1)}a += 1", " return a"])


def callees(size):
    functions = [f"@ct.func\ndef g{k}(x, a): return a * x[0] + {k}" for k in range(size)]
    calls = [f"    a = g{k}(x, a)" for k in range(size)]
    return _jitted(functions, ["def f(x, a):"], calls, ["    return a"])


def rank(size):
    x = np.ones((2,) * size)
    return lambda: _define(["def f(x, y): return (x * y + 1).sum(axis=1)"]).compile(x, x.T)


def public_functions(size):
    import castir as ct

    return lambda: ct.compile(_module(size))


def optimiser_tool(size):
    text = str(_module(size)).encode()
    command = [OPT, "--canonicalize", "--castir-lower-storage"]
    return partial(subprocess.run, command, input=text, stdout=subprocess.DEVNULL, check=True)


def notebook_text(size):
    module = _module(size)
    return lambda: module._repr_html_()


def ten_times(side, size):
    work = side(size)
    return lambda: [work() for _ in range(10)] and None


def comparisons():
    for label, side, size in (
        ("ct.jit of {:,} statements", partial(statements, "a = a * x[1] + {}"), 200),
        ("ct.jit of {:,} branches", partial(statements, "if a > {}: a *= x[0]"), 50),
        ("ct.jit of {:,} early returns", partial(statements, "if a == {}: return x[0]"), 50),
        ("ct.jit of {:,} loops", partial(statements, "for v in x: a += v * {}"), 20),
        ("ct.jit of {:,} array expressions", partial(statements, "x = x * a + {}; a = x[0]"), 10),
        ("ct.jit of branches {:,} deep", nested_branches, 9),
        ("ct.jit that calls {:,} functions", callees, 200),
        ("ct.jit on arrays of rank {:,}", rank, 2),
        ("build and compile {:,} public functions", public_functions, 200),
        ("castir-opt on {:,} functions", optimiser_tool, 2000),
        ("a notebook's view of {:,} functions", notebook_text, 200),
    ):
        ours, peer = partial(side, 10 * size), partial(ten_times, side, size)
        name = label.format(10 * size)
        yield Comparison(
            name, ours, f"castir, 10 of {size:,}", peer, rounds=1, environment=NO_CACHE
        )


if __name__ == "__main__":
    harness.main(comparisons)
