"""Whole-array operations on MemRefs see memory as NumPy does, and copy no more than they must."""

import numpy as np
import pytest

import castir as ct


def test_a_store_does_not_change_an_earlier_result(agrees, numbers):
    def f(x):
        held, doubled, sums, turned = ct.Tensor(x), x * 2, x.sum(axis=1), (x + 1).T
        row = ct.Tensor(x)[1]
        x[1, 1] = 100
        return held, doubled + 1, sums * 2, turned[::-1], row, x + 0

    agrees(f, numbers(3, 4))


def test_stores_in_loops_branches_and_calls(agrees, numbers):
    @ct.func
    def spoil(x):
        x[0] = 50

    @ct.func
    def held(x):
        return ct.Tensor(x)

    def f(x, n):
        before, total, kept = x * 2, x + 0, held(x)
        for _ in range(1):
            total = total + 1
        for i in range(n):
            total = total + x
            x[i] = before[n - 1 - i]
        chosen = ct.Tensor(x) if n > 2 else x * 3
        late = x - 1
        spoil(x)
        return total, chosen, late * 2, kept

    agrees(f, numbers(5), 4)


def overlapping(x):
    x[1:] = x[:-1]
    x[:-1] += x[1:] * 2
    x[:] = x[::-1] - x
    x[:, :] = x.T + 1
    x -= x[0]
    x[0] = x[1] * 2
    x[:, 1] = x[:, 0] + x[0]
    x[...] = np.sign(x) @ np.sign(x)
    x @= np.sign(x)
    x **= 2


@pytest.mark.parametrize("layout", ["rows", "columns", "stepped"])
def test_a_source_may_overlap_its_target(agrees, numbers, layout):
    x = numbers(24, 24, dtype="float64")
    agrees(overlapping, {"rows": x, "columns": x.T, "stepped": x[::2, ::-2]}[layout])


def test_arguments_may_overlap(numbers):
    def f(x, out):
        halves = x * 0.5
        out[:] = x + 1
        out += halves

    compiled = ct.jit(f)
    for source, target in [(0, 0), (0, 1), (1, 0), (0, 199), (199, 0), (0, 200)]:
        for step in (1, -1):
            ours, theirs = numbers(400), numbers(400)
            for function, x in ((compiled, ours), (f, theirs)):
                function(x[source : source + 200][::step], x[target : target + 200])
            np.testing.assert_array_equal(ours, theirs)


def test_assignment_broadcasts_and_casts(agrees, numbers):
    def f(x, out):
        out[0] = x * 1.5
        out[1:3] = x
        out[3:, :] = x[None, None] + 1
        out[:, 0] = 7
        out[4] = [1, 2, x[0]]
        out[:, 1:] *= out[:, :1]
        out[2, 2, ...] = x.sum()

    agrees(f, numbers(3), np.zeros((5, 3), np.int16))


def test_a_reshaped_memref_is_a_view(agrees, numbers):
    def f(x):
        flat, tiles, pairs = x.reshape(-1), x[1].reshape(2, -1), x[0, 0, ::-1].reshape(2, 2)
        flat[5] = 50
        tiles[1, 0] = 60
        tiles.ravel()[1] = 65
        pairs[0] += 70
        x[1:].reshape(-1, 2)[-1] = 80
        x.flatten()[0] = 90
        return flat + 0

    agrees(f, numbers(2, 3, 4))


@pytest.mark.parametrize(
    "view",
    [lambda x: x[:, ::2].reshape(-1), lambda x: x.imag.T, lambda x: np.broadcast_to(x, (3, 2, 4))],
)
def test_what_may_be_a_view_refuses_stores_that_it_would_see(numbers, view):
    @ct.jit
    def f(x):
        seen = view(x)
        x[0, 0] = 9
        return seen + 1

    with pytest.raises(ct.CompileError, match=r"test_memory.py.*NumPy may give this array as a"):
        f(numbers(2, 4, dtype="complex64"))


def test_a_memref_of_a_tensor_is_a_writable_copy(agrees, numbers):
    def f(x):
        t = x * 2
        copy = ct.MemRef(t)
        copy[0] = 100
        return t, copy

    agrees(f, numbers(4))


def test_read_only_arrays_can_be_read(agrees, numbers):
    def f(x, row, out):
        out[:] = x + row
        return x @ row[0]

    x = numbers(30, 4)
    x.flags.writeable = False
    agrees(f, x, np.broadcast_to(numbers(4), (30, 4)), numbers(30, 4))


def test_inputs_are_not_copied_and_temporaries_are_fused(numbers):
    @ct.jit
    def f(x, y):
        return np.tanh(x * 2 + y) - x * y

    loops = str(f.compile(numbers(8), numbers(8)).stages["bufferize"])
    assert (loops.count("memref.alloc"), loops.count("memref.copy")) == (1, 0)


def test_an_update_in_place_needs_no_temporary(numbers):
    @ct.jit
    def f(x):
        x *= 2
        x[:] = x * x + 1

    assert "memref.alloc" not in str(f.compile(numbers(8)).stages["loops"])


def test_updates_of_fresh_tensors(agrees, numbers):
    @ct.func
    def doubled(t):
        return t * 2

    def f(a, b, n):
        total = ct.zeros((3, 3), ct.f16)
        for i in range(n):
            if i % 2:
                total += a @ b
            else:
                total -= 1
        mask = a > 0
        mask &= a < 3
        first = a + 1
        second, third = first.copy(), doubled(first)
        second *= 2
        third @= a
        lanes = ct.Vector.broadcast(ct.f32(0), 3)
        others = ct.Vector.broadcast(ct.f32(0), 3)
        lanes += ct.Vector.load(a, (0, 0), 3)
        return total, mask, first, second, third, lanes + others

    agrees(f, numbers(3, 3), numbers(3, 3, seed=1), 4)


@ct.func
def identity(t):
    return t


def through_a_name(x):
    t = x + 1
    other = t
    t += 1
    return other


def through_a_view(x):
    t = x + 1
    view = t[::-1].reshape(1, -1).T
    t += 1
    return view


def through_a_base(x):
    t = x + 1
    part = t[1:]
    part += 1
    return t


def through_a_branch(x):
    t = other = x + 1
    if x[0] > 0:
        t += 1
    return t + other


def through_a_loop(x):
    t = other = x + 1
    for _ in range(3):
        t += other
    return t


def through_a_later_turn(x):
    t, previous = x + 1, x + 2
    for _ in range(3):
        t += 1
        x[:] = previous
        previous = t


def through_a_call(x):
    t = x + 1
    same = identity(t)
    same += 1
    return t


def through_an_argument(x: ct.Tensor[ct.f32, int]):
    x += 1
    return x


def through_a_memref(x):
    for _ in range(2):
        x += 1
        x = x * 2
    return x


@pytest.mark.parametrize(
    "function",
    [value for name, value in dict(globals()).items() if name.startswith("through_")],
)
def test_an_update_that_numpy_would_show_elsewhere_is_refused(function, numbers):
    with pytest.raises(ct.BuildError, match=r"test_memory.py:\d+.*write t = t \+ x"):
        ct.jit(function).build(numbers(4))


def test_a_mask_selects_what_a_number_is_stored_in(agrees, numbers):
    def f(x):
        x[x < 0] = x.max()
        x[x.sum(axis=1) > 12] = -1.5

    agrees(f, numbers(6, 4, dtype="int16"))


def test_np_array_copies_and_np_asarray_does_not(agrees, numbers):
    def f(x):
        same, copy, pair = np.asarray(x), np.array(x), np.array([x[0], x[1] * 2], np.float64)
        same[0], copy[1], pair[0] = 10, 20, 30
        return copy, pair

    agrees(f, numbers(3))


def test_ufuncs_write_to_out(agrees, numbers):
    def f(x, out):
        np.multiply(x, 2, out=out[0])
        np.add(x[::-1], 1.5, out=x, where=x > 0)
        np.add(1, 2, out=out[1])
        np.divmod(x, 2, out=(out[2], out[3]))
        return np.negative(out, out)

    agrees(f, numbers(4), np.zeros((4, 4)))


def test_copies_and_updates_between_overlapping_arguments(numbers):
    def f(x, out):
        out += x
        x[:] = out

    compiled = ct.jit(f)
    for source, target in [(0, 0), (0, 1), (1, 0), (0, 200)]:
        ours, theirs = numbers(400), numbers(400)
        for function, x in ((compiled, ours), (f, theirs)):
            function(x[source : source + 200], x[target : target + 200])
        np.testing.assert_array_equal(ours, theirs)


def test_an_expression_that_folds_to_its_operand_is_still_a_copy(agrees, numbers):
    @ct.func
    def same(x):
        return x * 1

    def f(x):
        x[:] = x[::-1] * 1
        x[:] = x.T.astype(x.dtype)
        x[:] = (x[:, ::-1] + 0).T.T
        before = same(x)
        x[0] = 9
        return before

    agrees(f, numbers(12, 12, dtype="int32"))


def test_updates_in_deep_loops_and_with_early_exits(agrees, numbers):
    @ct.func
    def doubled(t):
        return t * 2

    def nest(depth, a, b):
        if not depth:
            a += b
            b += 1
            return a, b
        return ct.fori_loop(0, 1 + (depth < 3), lambda _, pair: nest(depth - 1, *pair), (a, b))

    def f(x, n):
        total, other = nest(12, doubled(x[0]), doubled(x[0]))
        for i in range(4):
            if i == n:
                break
            if i == 1:
                continue
            total += x[i]
            if total[0] > 1000:
                return total * 2
        return total + other

    agrees(f, numbers(4, 3), 3)
