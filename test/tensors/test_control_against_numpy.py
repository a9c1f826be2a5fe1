"""Generated loops and branches whose Tensors change size, compared with NumPy."""

import os

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import castir as ct

EXAMPLES = int(os.environ.get("CASTIR_EXAMPLES", 15))
EXPRESSIONS = {
    "same": lambda x, y: x,
    "scaled": lambda x, y: x * 3 + y.sum(),
    "joined": lambda x, y: np.concatenate([x, y[:3]]),
    "shortened": lambda x, y: x[1:],
    "stepped": lambda x, y: x[::-2],
    "counted": lambda x, y: ct.arange(y.size),
    "filled": lambda x, y: ct.full(2, y.size),
    "table": lambda x, y: ct.constant([5, 6, 7]),
}

VARIABLE = st.integers(0, 2)
LET = st.tuples(st.sampled_from(list(EXPRESSIONS)), VARIABLE, VARIABLE, VARIABLE)
CONTROL = st.sampled_from(["for", "while", "if"])
INNER = st.lists(LET, min_size=1, max_size=3)
OUTER = st.lists(LET | st.tuples(CONTROL, INNER), min_size=1, max_size=3)
PROGRAMS = st.lists(st.tuples(CONTROL, OUTER), min_size=1, max_size=3)


def run(statements, tensors, count):
    """Run statements on values or on NumPy's arrays, and return the Tensors."""
    tensors = list(tensors)
    for kind, *parts in statements:

        def block(before, body=parts[0]):
            return run(body, before, count)

        if kind == "for":
            tensors = ct.fori_loop(0, count, lambda _, before: block(before), tensors)
        elif kind == "while":
            _, tensors = ct.while_loop(
                lambda state: state[0] < count,
                lambda state: (state[0] + 1, block(state[1])),
                (0, tensors),
            )
        elif kind == "if":
            tensors = ct.cond((tensors[0].size + count) % 2 == 0, block, list, tensors)
        else:
            target, first, second = parts
            tensors[target] = EXPRESSIONS[kind](tensors[first], tensors[second])
    return tensors


@settings(max_examples=EXAMPLES)
@given(PROGRAMS)
def test_programs(statements):
    def f(x, count):
        return tuple(run(statements, (ct.Tensor(x), ct.arange(4), ct.zeros(0, int)), count))

    compiled = ct.jit(opt_level=1)(f)
    for count in range(4):
        x = np.arange(10, 15)
        for ours, theirs in zip(compiled(x, count), f(x, count), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        assert x.tolist() == [10, 11, 12, 13, 14]
