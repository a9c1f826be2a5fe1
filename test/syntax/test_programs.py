"""Generated programs: a ct.jit function gives what the undecorated one gives."""

import contextlib
import itertools
import linecache
import textwrap

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import castir as ct

DTYPES = [np.bool_, np.int8, np.uint8, np.int32, np.int64, np.uint64, ml_dtypes.int4]
DTYPES += [np.float16, np.float32, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
INTEGERS = [0, 1, -1, 2, 7, -8, 127, -128, 255, 2**31, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 3.0, 448.0, 1e-40, 1e30, np.inf, -np.inf, np.nan]
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!="]


def define(source):
    name = f"<program {hash(source)}>"
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    scope = {"np": np}
    exec(compile(source, name, "exec"), scope)
    print(source)  # pytest shows it if the test fails.
    return scope["f"]


@st.composite
def arrays(draw):
    dtype = draw(st.sampled_from(DTYPES))
    pool = FLOATS if ct.dtype(dtype).is_floating_point else INTEGERS
    with np.errstate(all="ignore"):
        return np.array(draw(st.permutations(pool))).astype(dtype)


expressions = st.recursive(
    st.sampled_from(["a", "b", "a", "b", "3", "2.5", "True"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), st.sampled_from("ab"))
        | st.builds("({} {} {})".format, st.sampled_from("ab"), st.sampled_from(OPERATORS), inner)
        | st.builds("{}({} + a)".format, st.sampled_from(["-", "~", "abs", "np.floor"]), inner)
        | st.builds("np.maximum({}, {})".format, inner, st.sampled_from("ab"))
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.lists(expressions, min_size=6, max_size=6), arrays(), arrays())
def test_expressions(assert_same, batch, x, y):
    kept = []
    with np.errstate(all="ignore"):
        for expression in batch:
            try:
                eval(expression, {"np": np, "a": x[0], "b": y[0]})
                kept.append(expression)
            except ZeroDivisionError:
                continue
            except TypeError:  # NumPy has no loop, and so castir must have none.
                refused = define(f"def f(a, b):\n    return {expression}\n")
                np.testing.assert_raises(TypeError, ct.func(refused).build, x[0], y[0])
        function = define(f"def f(a, b):\n    return a, b, {', '.join(kept)}\n")
        jitted = ct.jit(function, opt_level=1)
        for a in x:
            for b in y:
                with contextlib.suppress(ZeroDivisionError):  # int4's scalars; its arrays give 0.
                    assert_same(jitted(a, b), function(a, b))


values = st.sampled_from(["a", "b", "c", "i", "x[i % 4]", "1", "3"])
tests = st.recursive(
    st.builds(
        "{} % 3 {} {}".format, st.sampled_from("abc"), st.sampled_from(["<", "==", ">"]), values
    ),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("(not {})".format)
    ),
    max_leaves=2,
)


@st.composite
def blocks(draw, depth, in_loop):
    def nested(loop=in_loop):
        return textwrap.indent(draw(blocks(depth - 1, loop)), "    ")

    lines = []
    for _ in range(draw(st.integers(1, 3))):
        kinds = ["assign", "store", "jump"] + ["if", "if", "for", "while", "unrolled"] * bool(depth)
        kind = draw(st.sampled_from(kinds))
        target, value, test = draw(st.sampled_from("abc")), draw(values), draw(tests)
        if kind == "assign":
            lines.append(f"{target} = (a * 3 + {value} if {test} else b - {value}) % 101")
        elif kind == "store":
            lines.append(f"x[{target} % 4] += {value}")
        elif kind == "jump":
            jump = draw(st.sampled_from(["return a, c, i"] + ["break", "continue"] * in_loop))
            lines.append(f"if {test}:\n    {target} += 1\n    {jump}")
        elif kind == "if":
            lines.append(f"if {test}:\n{nested()}")
        elif kind == "while":
            count = f"n{depth}"
            lines.append(
                f"{count} = 0\nwhile {count} < 3 and {test}:\n    {count} += 1\n{nested(True)}"
            )
        else:
            over = f"range({target} % 4, {draw(st.sampled_from(['3', '-1, -1']))})"
            lines.append(f"for i in {over if kind == 'for' else (1, 2)}:\n{nested(True)}")
        if kind not in ("assign", "store", "jump") and draw(st.booleans()):
            lines.append(f"else:\n{nested()}")
    return "\n".join(lines)


@settings(max_examples=60)
@given(blocks(3, False))
def test_control_flow(agrees, body):
    source = f"def f(x, a, b, c):\n    i = 0\n{textwrap.indent(body, '    ')}\n    return b, c, i\n"
    jitted = ct.jit(define(source), opt_level=0)
    for a, b, c in np.random.default_rng(0).integers(-9, 9, (20, 3)):
        agrees(jitted, np.arange(4), a, b, c)


def test_a_long_run_of_jumps(agrees):
    jumps = itertools.cycle(["return a", "break", "continue"])
    steps = (f"a += {k}\nif x[0] == {k}: {next(jumps)}\n" for k in range(200))
    lines = textwrap.indent("".join(steps), " " * 8)
    jitted = ct.jit(define(f"def f(x, a):\n    for i in range(2):\n{lines}    return -a\n"))
    for k in (0, 1, 7, 8, 9, 50, 199, 200):
        agrees(jitted, np.array([k]), np.int32(1))


def test_deep_nesting_twice(agrees):
    source = "".join(f"{' ' * depth}if x[0] > {depth}:\n" for depth in range(1, 60))
    for _ in range(2):
        jitted = ct.jit(define(f"def f(x):\n{source}{' ' * 60}x[0] = 0\n"), opt_level=0)
        agrees(jitted, np.array([99]))


def test_nested_retracing_has_a_limit():
    def nest(x, depth):
        return ct.fori_loop(0, 2, lambda i, total: total + nest(x, depth - 1), 0.0) if depth else x

    refused = pytest.raises(ct.BuildError, match="more than 10 nested loops")
    with ct.Builder() as b, b.function("f", ct.f32) as (x,), refused:
        nest(x, 30)
