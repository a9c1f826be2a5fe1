"""Python's statements in a ct.jit function give what they give undecorated."""

import math

import numpy as np
import pytest

import castir as ct

DATA = np.array([3, -1, 4, -1, 5, 9, -2, 6], np.float32)
WEIGHTS = np.array([0.5, 2.0, -1.0])
CASES = []


def case(function):
    CASES.append(ct.jit(function, opt_level=1))
    return function


@case
def branches(x, n):
    if n < 0:
        kind = -1
    elif n == 0:
        kind = 0
    elif x[0] > 2 and not x[1] > 0:
        kind = 1
    else:
        kind = 2
    return kind, (x[0] if n > 2 else 0), n and 7, n or 9, 0 <= n < len(x) != 3


@case
def short_circuit_guards_a_load(x, n):
    return bool(0 <= n < len(x) and x[n] > 0), bool(n < 0 or n >= len(x) or x[n] < 0)


@case
def ranges(x, n):
    total = 0
    for i in range(n, -3, -2):
        total = total * 3 + i
    for i in range(1, 9, n or 1):
        total = total * 3 + i
    for i in reversed(range(n)):
        total = total * 3 + i
    return total


@case
def over_arrays(x, n):
    total = 0.0
    for i, (a, b) in enumerate(zip(x, x[n:], strict=False), 1):
        total += i * a * b
    for value in reversed(x):
        total = total / 2 + value
    return total, sum(x), max(x), min(x[0], x[1], 2)


@case
def break_and_continue(x, n):
    total, seen = 0.0, 0
    for value in x:
        if value < 0:
            continue
        seen += 1
        if seen > n:
            break
        total += value
    return total, seen


@case
def for_else(x, n):
    for i in range(len(x)):
        if x[i] == n:
            found = i
            break
        if x[i] > 8 + n:
            return -2
    else:
        found = -1
    return found


@case
def return_from_nested_loops(x, n):
    for i in range(len(x)):
        for j in range(i):
            if j == 1:
                continue
            if x[i] + x[j] == n:
                return i, j
        else:
            x[i] += 1
    return -1, -1


@case
def endless(x, n):
    k = abs(n) + 1
    while True:
        k = k // 2 if k % 2 == 0 else 3 * k + 1
        if k > 50:
            last = k
            break
        if k == 1:
            return 0
    return last


@case
def endless_until_return(x, n):
    while True:
        n += 3
        if n > 10:
            return n


@case
def while_with_else_and_walrus(x, n):
    i = 0
    while i < n:
        if x[i % 8] > 8:
            break
        i += 1
    else:
        i = -i
    while (left := n - i) > 3:
        i += 2
    return i, left


@case
def python_loops_run_while_building(x, n):
    terms, k = [], 0
    while k < 3:
        terms.append(x[k] * WEIGHTS[k])
        k += 1
    for j in ct.unroll(2):
        terms.append(x[j])
    for scale in (1, 2, 3):
        if scale == n:
            break
        x[0] *= scale
    return sum(terms), [x[i] for i in range(2)]


@case
def a_long_python_while_becomes_a_loop(x, n):
    i = 0
    while i < 100_000:
        x[i % 8] += 1
        i += 1
    return i


@case
def a_python_while_that_turns_to_values(x, n):
    size = 1.0
    while size < 100:
        size *= x[0]
    return size


@case
def temporaries_may_change_type(x, n):
    t = n
    for i in range(3):
        t = x[i]
        x[i] = t * t
        last = i
    if n > 0:
        t = x[0] > 0
        x[1] = t
    return last


@case
def swaps(x, n):
    a, b = x[:4], x[4:]
    for _ in range(n):
        a, b = b, a
        a[0] += b[1]
    return a


@case
def nested_functions(x, n):
    total = 0.0

    def clamp(value):
        if value > n:
            return n
        return value

    def add(value):
        nonlocal total
        if value > 0:
            total += value

    add(x[0])
    add(x[1])
    return total, (lambda v: v if v > 0 else 1 - v)(clamp(x[5]))


@case
def captured_arrays(x, n):
    total = 0.0
    for i in range(n):
        total += WEIGHTS[i % 3] * x[i % 8]
    for weight in WEIGHTS:
        total += weight
    return total


@case
def python_numbers(x, n):
    ratio = n / 4
    flag = n > 1
    return (
        (x[0] * ratio, ratio // 0.75, n % -3, n**2, (n + 9) ** -1, n << 2, divmod(n, 3)),
        (flag + flag, flag & True, -flag, int(x[0] / 2), float(x[1]), round(ratio), np.int8(n)),
        (math.floor(ratio), math.sqrt(abs(n)), complex(n, 1) + 2, np.add(n, 1), max(n, 2)),
    )


@case
def membership_and_type_tests(x, n):
    return (
        (n in {1, 2}, n not in (0, 9), n in range(9, 0, -2), (n, 1) in [(3, 1)], n in x, 4 in x),
        (any(x[i] > n for i in ct.unroll(3)), all([n, x[0], True]), "a" in "abc"),
        (isinstance(n, int), isinstance(x[0], np.floating), isinstance(x, np.ndarray)),
        (isinstance(n / 2, int), x.dtype == np.float32, x.dtype != float, x.dtype.type(n)),
    )


@case
def deep_chain(x, n):
    for step in ct.unroll(30):
        if n == step:
            return step * 2
    return -1


@pytest.mark.parametrize("function", CASES, ids=lambda f: f.__name__)
def test_agrees_with_python(function, assert_same):
    for n in (-2, 0, 1, 2, 3, 5, 7, 9, 12):
        ours, theirs = DATA.copy(), DATA.copy()
        got, want = function(ours, n), function.__wrapped__(theirs, n)
        assert_same(got, _typed_like(want, got))
        assert_same(ours, theirs)


def _typed_like(want, got):
    """A Python number that merges with a typed value takes its type."""
    if isinstance(want, (tuple, list)):
        return [_typed_like(*pair) for pair in zip(want, got, strict=True)]
    return np.float32(want) if type(want) in (int, float) and type(got) is np.float32 else want


def test_faults_are_pythons(raises_at):
    class TooSmall(ValueError):
        pass

    @ct.jit
    def risky(x, n):
        assert n != 1, "not one"
        if n < 0:
            raise TooSmall("negative")
        if n == 2:
            return 1 / (n - 2)
        if n == 3:
            return math.log(n - 3)
        return float(x + n)

    assert risky(np.int8(1), 4) == 5
    with raises_at("assert n != 1", AssertionError, "not one"):
        risky(np.int8(1), 1)
    with raises_at("raise TooSmall", ValueError, "TooSmall: negative"):
        risky(np.int8(1), -1)
    with raises_at("1 / (n - 2)", ZeroDivisionError):
        risky(np.int8(1), 2)
    with raises_at("math.log", ValueError):
        risky(np.int8(1), 3)
    with raises_at("x + n", OverflowError):
        risky(np.int8(1), 300)
