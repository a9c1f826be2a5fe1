"""Generated programs over shapes, axes, layouts and dtypes, compared with NumPy."""

import math
import operator
import os
import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import castir as ct

EXAMPLES = int(os.environ.get("CASTIR_EXAMPLES", 25))
DTYPES = st.sampled_from(
    ["float32", "int32", "float64", "uint8", "bool", "int64", "float16", "bfloat16", "complex64"]
)
SIZES = st.sampled_from([2, 3, 1, 4, 5, 19, 0])
BINARY = [operator.add, operator.sub, operator.mul, np.maximum, operator.lt, operator.eq]
KINDS = [
    "binary",
    "reduce",
    "centre",
    "index",
    "reshape",
    "transpose",
    "matmul",
    "join",
    "store",
    "cast",
]
REDUCTIONS = ["sum", "max", "min", "any", "all", "argmax", "argmin"]


@st.composite
def laid_out(draw, shape):
    """An array of small whole numbers, with its axes in any order and with any steps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    sizes = [shape[axis] * abs(steps[axis]) for axis in order]
    numbers = np.random.default_rng(draw(st.integers(0, 9))).integers(-2, 3, sizes)
    memory = np.array(numbers).astype(ct.dtype(draw(DTYPES)).numpy)
    return memory.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]


@st.composite
def step_for(draw, x, arguments):
    """A function of an array like `x` and of the arguments, to which it may add one."""

    def new_argument(shape):
        arguments.append(draw(laid_out(shape)))
        return len(arguments) - 1

    kind = draw(st.sampled_from(KINDS if x.ndim else ["binary", "reshape", "cast"]))
    axis = draw(st.integers(-x.ndim, x.ndim - 1)) if x.ndim else None
    if kind == "binary":
        shapes = arrays.broadcastable_shapes(x.shape, max_dims=x.ndim + 1, min_side=1, max_side=19)
        function, at = draw(st.sampled_from(BINARY)), new_argument(draw(shapes))
        return lambda x, given: function(x, given[at])
    if kind == "reduce":
        name, keepdims = draw(st.sampled_from(REDUCTIONS)), draw(st.booleans())
        several = st.nothing() if name.startswith("arg") else arrays.valid_tuple_axes(x.ndim)
        axes = draw(st.just(axis) | st.none() | several)
        return lambda x, _: getattr(x, name)(axis=axes, keepdims=keepdims)
    if kind == "centre":
        name, function = draw(st.sampled_from(REDUCTIONS)), draw(st.sampled_from(BINARY))
        return lambda x, _: function(x, getattr(x, name)(axis=axis, keepdims=True))
    if kind == "index":
        key = draw(arrays.basic_indices(x.shape, allow_newaxis=True, max_dims=4))
        return lambda x, _: x[key]
    if kind == "reshape":
        divisors = [n for n in range(1, 10) if x.size % n == 0]
        shape = draw(
            st.permutations([draw(st.sampled_from(divisors)), -1, 1][: draw(st.integers(2, 3))])
        )
        return lambda x, _: np.reshape(ct.Tensor(x), shape)
    if kind == "transpose":
        order = draw(st.permutations(range(x.ndim)))
        return lambda x, _: x.transpose(order)
    if kind == "matmul":
        batch = [draw(st.sampled_from([size, 1])) for size in x.shape[:-2]]
        matrix = (*batch[draw(st.integers(0, len(batch))) :], x.shape[-1], draw(SIZES))
        at = new_argument(draw(st.sampled_from([matrix, x.shape[-1:]])))
        return lambda x, given: x @ given[at]
    if kind == "join":
        shape = list(x.shape)
        shape[axis] = draw(SIZES)
        at = new_argument(tuple(shape))
        return lambda x, given: np.concatenate([x, given[at]], axis)
    if kind == "store":
        at, key = new_argument(x.shape), slice(None, None, draw(st.sampled_from([1, -1])))

        def store(x, given):
            before = given[at] * 1
            given[at][key] = (x != 0) | (given[at] == 1)
            return before + given[at]

        return store
    d = draw(st.sampled_from([ct.float32, ct.int64, ct.bool]))
    return lambda x, _: x.real.astype(d)


def is_exact(x):
    """Tell whether every order of summing gives these numbers, even in bfloat16."""
    return x.dtype.kind in "iub" or np.abs(x.astype(complex)).max(initial=0) * max(x.size, 1) < 2**8


@st.composite
def programs(draw):
    arguments = [draw(laid_out(tuple(draw(st.lists(SIZES, max_size=4)))))]
    x, steps, hides_a_one = arguments[0], [], False
    for _ in range(draw(st.integers(2, 6))):
        count = len(arguments)
        step = draw(step_for(x, arguments))
        try:
            with warnings.catch_warnings(action="ignore"):
                result = step(x, [argument.copy() for argument in arguments])
            if x.dtype.kind == "c" or any(a.dtype.kind == "c" for a in arguments[count:]):
                ct.func(lambda *given: step(given[-1], given)).build(*arguments, x)  # noqa: B023
        except (TypeError, ValueError):  # NumPy refuses it, or it orders complex numbers.
            del arguments[count:]
            continue
        if (result.dtype.itemsize <= 2 and not is_exact(result)) or math.prod(result.shape) > 2000:
            del arguments[count:]
            continue
        # A computed size of 1 is not known to be 1 while building, unless shapes are static.
        hides_a_one |= bool(steps) and 1 in x.shape and len(arguments) > count
        x = result
        steps.append(step)
    return steps, arguments, hides_a_one


@settings(max_examples=EXAMPLES)
@given(programs(), st.sampled_from(["memref", "static tensor", "dynamic tensor"]))
def test_programs(agrees, program, form):
    steps, arguments, hides_a_one = program

    def f(x, b=None, c=None, d=None, e=None, g=None, h=None):
        given = x, b, c, d, e, g, h
        for step in steps:
            x = step(x, given)
        return ct.Tensor(x)

    form = "memref" if any(step.__name__ == "store" for step in steps) else form
    try:
        agrees(f, *arguments, form=form)
    except ValueError as error:
        if not (hides_a_one and form != "static tensor" and "differ" in str(error)):
            raise
