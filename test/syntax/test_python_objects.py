"""Python's own objects in a kernel: their state, their identity and their iterators."""

import collections
import dataclasses
import itertools

import numpy as np
import pytest

import castir as ct

X = np.array([3, -1, 4, 1, -5], np.float32)
CALLS = 0


class Tally:
    count = 0

    @classmethod
    def bump(cls):
        cls.count += 1
        return cls.count


@ct.func
def next_call():
    global CALLS
    CALLS += 1
    return CALLS


@pytest.mark.parametrize("bump", [Tally.bump, itertools.count().__next__, next_call])
def test_state_behind_a_callable(raises_at, bump):
    @ct.jit
    def f(x):
        total = 0
        for _ in x:
            total += bump()
        return total

    with raises_at("total += bump()", ct.BuildError, "once, while building"):
        f(X)


def iterator_twice(x):
    pairs, total = enumerate(x), 0
    for i, _ in pairs:
        total += i
    for i, _ in pairs:
        total += i
    return total


def iterator_in_a_loop(x):
    pairs, total = zip(x, x, strict=True), x[0]
    for _ in range(2):
        for a, b in pairs:
            total += a * b
    return total


def iterator_zipped_with_itself(x):
    backwards = reversed(x)
    return zip(backwards, backwards, strict=False)


def list_of_a_branch(x):
    chosen = first = [x[0]]
    if x[1] > 0:
        chosen = [x[2]]
    first[0] = x[3]
    return chosen[0]


def list_of_an_expression(x):
    first, second = [x[0]], [x[1]]
    (first if x[0] > 0 else second)[0] = x[3]
    return first[0]


def list_of_a_loop(x):
    a = first = [x[0]]
    b = [x[1]]
    for _ in x:
        a, b = b, a
    first[0] = x[4]
    return b[0]


def iterator_after_a_break(x):
    places = iter((0, 1, 2))
    for place in places:
        if x[place] < 0:
            break
    return next(places, 9)


def errors_that_raise(x):
    with np.errstate(divide="raise"):
        return x[0] / 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (iterator_twice, "only once"),
        (iterator_in_a_loop, "only once"),
        (iterator_zipped_with_itself, "only once"),
        (iterator_after_a_break, "past the break"),
        (list_of_a_branch, "which list"),
        (list_of_an_expression, "which list"),
        (list_of_a_loop, "which list"),
        (errors_that_raise, "floating-point errors"),
        (lambda x: x.copy() is x, "identity"),
        (lambda x: {x[0]: 1}.get(3, 0), "as a key"),
        (lambda x: len({x[0], x[0]}), "as a key"),
        (lambda x: len(set(x[i] for i in (0, 0))), "as a key"),  # noqa: C401
        (lambda x: collections.Counter([3])[x[0]], "as a key"),
        (lambda x: 1 if range(len(x) - 5) else 0, "not known while building"),
        (lambda x: range(len(x)) == range(5), "not known while building"),
        (lambda x: sum(value for value in x), "only a `for` statement"),
        (lambda x: x[0] + np.random.default_rng().normal(), "not at each call"),
    ],
)
def test_refused(function, message):
    with pytest.raises(ct.BuildError, match=message) as caught:
        ct.jit(function)(X)
    assert str(caught.traceback[-1].path) == __file__


def new_lists_may_change(x):
    chosen = [x[0]] if x[0] > 0 else [x[1]]
    chosen.append(x[2])
    return chosen[0] + chosen[1]


def a_message_is_only_for_failures(x):
    assert x[0] > 0, x[100]
    return x[0]


def a_break_in_a_new_iterator(x):
    for count, place in enumerate((2, 1, 0)):
        if x[place] < 0:
            found = count
            break
    else:
        found = -1
    return found


@pytest.mark.parametrize(
    "function",
    [
        a_message_is_only_for_failures,
        a_break_in_a_new_iterator,
        lambda x: (any(x[i] < 0 for i in (0, 1, 9)), all(x[i] > 0 for i in (0, 1, 9))),
        lambda x: (any(x[i] < 0 for i in (0, 2)), all(x[i] > 0 for i in (0, 2))),
        new_lists_may_change,
        lambda x: ((len(x) > 2) is True, (len(x) > 9) is not False, (x[0] > 0) is True, x is None),
        lambda x: (type(x[0]) is np.float32, type(len(x)) is int, type(x) is np.ndarray),
        lambda x: (type(x[0])(len(x)), np.isscalar(x[0]), hasattr(len(x), "dtype")),
        lambda x: (isinstance(x.shape, tuple), isinstance(range(len(x)), range)),
        lambda x: (x.dtype is np.dtype("float32"), x.dtype is np.dtype("int8")),
        lambda x: (any(x), all(x), all(x[:0]), any(x[:0]), all(range(len(x)))),
        lambda x: (x[0] in {x[1], 3}, x[0] not in {x[1], 2}),
    ],
)
def test_as_in_python(function):
    assert ct.jit(function)(X) == function(X)


def test_a_jit_function_does_not_change_what_it_holds_constant(raises_at):
    counts = np.zeros(1)

    @ct.jit
    def store(x):
        counts[0] += 1
        return x + counts[0]

    with raises_at("counts[0] += 1", ct.BuildError, "not at each call"):
        store(1)
    assert counts.flags.writeable

    class Clock:
        def __init__(self):
            self.now = 0

        @ct.jit
        def tick(self):
            self.now += 1
            return self.now

    with raises_at("@ct.jit", ct.BuildError, "change a Clock"):
        Clock().tick()


def test_static_arguments_that_differ_only_quietly():
    class Base:
        factor = 2

    class Scale(Base):
        @ct.jit
        def apply(self, x):
            return x * self.factor

    scale = Scale()
    assert scale.apply(1) == 2
    Base.factor = 3
    assert scale.apply(1) == 3

    @dataclasses.dataclass(frozen=True)
    class Options:
        factor: float

    times = ct.jit(lambda options, x: x * options.factor)
    for factor in (1, 1.0, 0.0, -0.0):
        assert times(Options(factor), 3).tobytes() == np.array(3 * factor).tobytes()


def test_values_in_messages():
    @ct.jit
    def f(x, limit):
        assert x[0] < limit, f"{x[0]:.2f} in {x.dtype}"
        if x[1] < 0:
            raise KeyError(f"{len(x)!r} of {2 + 3:02}")

    with pytest.raises(AssertionError, match=r"^{x\[0\]} in float32"):
        f(X, 1)
    with pytest.raises(KeyError, match=r"{len\(x\)} of 05"):
        f(X, 9)


def test_named_tuples_keep_their_class():
    forward, backward = collections.namedtuple("F", "a b"), collections.namedtuple("B", "b a")

    @ct.func
    def difference(pair):
        return pair.a - pair.b

    f = ct.jit(lambda pair: difference(pair)[0])
    for pair in (forward(X, X[1:2]), backward(X, X[1:2]), forward(X, 1), backward(X, 1)):
        assert f(pair) == difference(pair)[0] == (pair.a - pair.b)[0]


def test_the_largest_of_nothing(raises_at):
    with raises_at("max(x)", ValueError, "empty sequence"):
        ct.jit(lambda x: max(x))(X[:0])


def test_any_keywords_are_refused():
    with pytest.raises(TypeError, match="name each parameter"):
        ct.jit(lambda x, **options: x)(X)


def test_an_error_from_a_library_ends_at_the_users_line(raises_at):
    with raises_at("ct.astype", ValueError, "unknown rounding"):
        ct.astype(X, ct.int8, rounding="up")
