"""What cannot give Python's result is an error at its line."""

import itertools
import random
import types

import numpy as np
import pytest

import castir as ct

X = np.arange(4, dtype=np.float32)
COUNT = 0


def test_branches_that_disagree(raises_at):
    @ct.jit
    def f(x):
        if x[0] > 0:
            y = x[0]
        else:
            y = ct.i32(1)
        return y

    with raises_at("if x[0] > 0", TypeError, "'y' is float32 on one path and int32 on another"):
        f(X)


def test_a_loop_that_changes_a_type(raises_at):
    @ct.jit
    def f(x):
        total = ct.f16(0)
        for value in x:
            total += value
        return total

    with raises_at("for value in x", TypeError, "'total' is float16 on one path and float32"):
        f(X)


def test_a_missing_return(raises_at):
    @ct.jit
    def f(x):
        if x[0] > 0:
            return x[1]

    with raises_at("if x[0] > 0", TypeError, "returned value is float32 on one path and None"):
        f(X)


def test_variables_defined_on_one_path(raises_at):
    @ct.jit
    def branch(x):
        if x[0] > 0:
            y = x[0]
        return y

    @ct.jit
    def loop(x):
        for value in x:
            y = value
        return y

    with raises_at("return y", NameError, "'y' is defined on only one path"):
        branch(X)
    with raises_at("return y", NameError, "'y' may not be defined by the loop"):
        loop(X)


class Holder:
    count = 0

    def __init__(self):
        self.total = 0

    def bump(self):
        self.total += 1


def _effects():
    items, table, holder, array = [], {}, Holder(), np.zeros(2)
    counter, numbers, space = itertools.count(), iter([1, 2, 3]), types.SimpleNamespace(n=0)
    nested, push, hidden = [[]], [].append, 0

    def change_global():
        global COUNT
        COUNT += 1

    def change_closure():
        nonlocal hidden
        hidden += 1

    return {
        "append": lambda: items.append(1),
        "bound append": lambda: push(1),
        "nested list": lambda: nested[0].append(1),
        "dict": lambda: table.update(key=1),
        "method": holder.bump,
        "class attribute": lambda: setattr(Holder, "count", Holder.count + 1),
        "namespace": lambda: setattr(space, "n", 1),
        "array": lambda: array.fill(1),
        "count": lambda: next(counter),
        "iterator": lambda: next(numbers),
        "global": change_global,
        "closure": change_closure,
    }


@pytest.mark.parametrize("name", list(_effects()))
def test_side_effects_through_any_helper(name):
    effect = _effects()[name]

    @ct.jit
    def f(x):
        for i in range(len(x)):
            x[i] = 0
            effect()

    with pytest.raises(ct.BuildError, match="once, while building"):
        f(X.copy())


def test_side_effects_name_their_line(raises_at):
    seen, array = [], np.zeros(4)

    def appends(x):
        for value in x:
            seen.append(value)
            x[0] = 0

    def extends(x):
        local = []
        if x[0] > 0:
            local += [1]

    def prints(x):
        while x[0] > 0:
            print("step")

    def draws(x):
        for i in range(len(x)):
            x[i] = random.random()

    def stores(x):
        for i in range(len(x)):
            array[i] = x[i]

    lines = ("seen.append", "local += [1]", "print(", "random.random()", "array[i] = x[i]")
    for function, line in zip((appends, extends, prints, draws, stores), lines, strict=True):
        with raises_at(line, ct.BuildError):
            ct.jit(function)(X.copy())
    assert array.flags.writeable


def test_an_array_is_not_written_once_a_value_has_sliced_it(raises_at):
    @ct.jit
    def f(i):
        table = np.linspace(0, 3, 4)
        view = table[i:]
        table[3] = 9
        return view[-1]

    with raises_at("table[3] = 9", ct.BuildError, "write to a NumPy array"):
        f(1)


def test_objects_made_in_the_body_may_change(agrees):
    @ct.jit
    def f(x):
        for i in range(len(x)):
            terms = []
            for k in (1, 2):
                terms.append(x[i] * k)
            x[i] = sum(terms)

    agrees(f, X)


def test_unsupported_syntax(raises_at):
    def catches(x):
        try:
            return x[9]
        except IndexError:
            return 0

    def generates(x):
        yield x

    def binds(x):
        return x[0] > 0 and (y := x[1]) > y

    def indexes_a_list(x):
        for i in range(2):
            x[i] = [1, 2][i]

    def looks_up(x):
        return {1: 2}.get(x[0], 0)

    def matches(x):
        match x[0]:
            case float():
                return 1

    functions = catches, generates, binds, indexes_a_list, looks_up, matches
    lines = "try:", "yield x", "y := x[1]", "[1, 2][i]", ".get(", "match x[0]"
    for function, line in zip(functions, lines, strict=True):
        with raises_at(line, ct.BuildError):
            ct.jit(function)(X)


def test_a_function_without_source():
    scope = {}
    exec("def f(x): return x", scope)
    with pytest.raises(ct.BuildError, match="cannot read the source of 'f'"):
        ct.jit(scope["f"])(1)
