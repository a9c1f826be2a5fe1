"""Generated mixtures of reads and stores on overlapping arrays, compared with NumPy."""

import os

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import castir as ct

EXAMPLES = int(os.environ.get("CASTIR_EXAMPLES", 15))
SIDE = 9
VIEWS = {
    "itself": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1],
    "mirrored": lambda x: x[:, ::-1],
    "reshaped": lambda x: x[None].squeeze(0),
}
EXPRESSIONS = {
    "held": lambda x, y: ct.Tensor(x),
    "folded": lambda x, y: x * 1,
    "sum": lambda x, y: x + y,
    "row": lambda x, y: x - y[2],
    "centred": lambda x, y: x - y.max(axis=1, keepdims=True),
    "product": lambda x, y: x @ y,
    "element": lambda x, y: x + y[1, 2],
    "rolled": lambda x, y: np.concatenate([x[1:], y[:1]]),
}

# Variables 0 and 1 are the arguments, and 2 and 3 are Tensors.
VIEW = st.sampled_from(list(VIEWS))
OPERAND = st.tuples(st.integers(0, 3), VIEW)
SIMPLE = st.one_of(
    st.tuples(
        st.just("let"), st.integers(2, 3), st.sampled_from(list(EXPRESSIONS)), OPERAND, OPERAND
    ),
    st.tuples(st.sampled_from(["store", "add", "poke"]), st.integers(0, 1), VIEW, OPERAND),
)
BLOCK = st.lists(SIMPLE, min_size=1, max_size=3)
PROGRAMS = st.lists(
    SIMPLE | st.tuples(st.sampled_from(["loop", "once", "branch"]), BLOCK), min_size=3, max_size=7
)


def run(statements, memory, tensors, count):
    """Run statements on values or on NumPy's arrays, and return the Tensors."""
    tensors = list(tensors)

    def read(variable, view):
        return VIEWS[view]([*memory, *tensors][variable])

    for kind, *parts in statements:
        if kind == "let":
            variable, name, first, second = parts
            tensors[variable - 2] = EXPRESSIONS[name](read(*first), read(*second))
        elif kind in ("store", "add", "poke"):
            target, source = read(*parts[:2]), read(*parts[2])
            if kind == "store":
                target[...] = source
            elif kind == "add":
                target += source
            else:
                target[1, 2] = source[3, 4] + 1
        else:

            def block(before, body=parts[0]):
                return run(body, memory, before, count)

            if kind == "branch":
                tensors = ct.cond(memory[0][0, 0] % 2 == 0, block, list, tensors)
            else:
                turns = count if kind == "loop" else 1
                tensors = ct.fori_loop(0, turns, lambda _, before: block(before), tensors)
    return tensors


@settings(max_examples=EXAMPLES)
@given(PROGRAMS, st.sampled_from([0, 1, SIDE, SIDE * SIDE]))
def test_programs(statements, distance):
    def f(x, y, count):
        return tuple(run(statements, (x, y), (x * 2, ct.Tensor(y)), count))

    outcomes = []
    for function in (f, ct.jit(opt_level=1)(f)):
        memory = np.random.default_rng(0).integers(-9, 9, 2 * SIDE * SIDE, np.int32)
        x, y = (memory[at : at + SIDE * SIDE].reshape(SIDE, SIDE) for at in (0, distance))
        outcomes.append([*function(x, y, 2), memory])
    np.testing.assert_equal(*outcomes)
