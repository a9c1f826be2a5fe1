"""Random expressions, formats and dtypes, against a dense evaluation in NumPy."""

import operator
import os

import ml_dtypes
import numpy as np
import pytest

import castir.taco as pt
from castir.taco import evaluation, launch

SEEDS = range(*map(int, os.environ.get("CASTIR_TACO_SEEDS", "0:48").split(":")))
FAMILIES = [
    [np.float64],
    [np.float32],
    [np.float32, np.float64, np.int16],
    [np.int32, np.int8],
    [np.int64, np.uint8, np.bool_],
    [np.complex128, np.float32],
    [np.float16, np.float32],
    [ml_dtypes.bfloat16, np.float32],
]
BINARY = [operator.add, operator.sub, operator.mul, operator.mul, operator.mul, operator.truediv]
RANK = 4


def random_format(rng, order):
    if rng.random() < 0.3:
        return pt.format([pt.dense] * order, rng.permutation(order))
    return pt.format(rng.choice([pt.dense, *[pt.compressed] * 2], order), rng.permutation(order))


class Case:
    """A tree of (function, children) or of leaves (None, tensor or number, indices, array)."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.sizes = rng.permutation([rng.choice([0, 1, 2, 2, 3, 3]), 4, 6, rng.choice([5, 43])])
        self.dtypes = FAMILIES[seed % len(FAMILIES)]
        self.variables = pt.get_index_vars(RANK)
        self.leaves = []
        self.tree = self.node(rng.integers(1, 5), is_first=True)

    def node(self, count, is_first=False):
        rng = self.rng
        if rng.random() < 0.12 and (is_first or count > 1):
            rounding = [] if np.complex128 in self.dtypes else ["floor", "ceil"]
            return rng.choice(["negative", "absolute", *rounding]), self.node(count, is_first)
        if count == 1:
            return self.leaf(is_first)
        left = rng.integers(1, count)
        return BINARY[rng.integers(len(BINARY))], self.node(left, is_first), self.node(count - left)

    def leaf(self, is_first):
        rng = self.rng
        if not is_first and rng.random() < 0.1:
            return None, 2, (), np.array(2)
        order = rng.choice([0, 1, 1, 2, 2, 2, 2, 3])
        indices = tuple(rng.choice(RANK, order, replace=rng.random() < 0.15).tolist())
        dtype = self.dtypes[0 if is_first else rng.integers(len(self.dtypes))]
        shape = [self.sizes[index] for index in indices]
        array = rng.integers(1, 4, shape) * rng.choice([1, -1 if dtype != np.uint8 else 1], shape)
        array = array * (1 + 1j if dtype == np.complex128 else 1)
        array = np.asarray(array * (rng.random(shape) < rng.choice([0.1, 0.4, 1]))).astype(dtype)
        tensor = pt.tensor.from_coo(
            np.argwhere(array), array[array != 0], random_format(rng, order), dtype, shape
        )
        self.leaves.append((indices, dtype))
        return None, tensor, indices, array

    def expression(self, node):
        if node[0] is None:
            key = tuple(self.variables[index] for index in node[2])
            return node[1][key] if isinstance(node[1], pt.tensor) else node[1]
        named = {"negative": operator.neg, "absolute": abs, "floor": pt.floor, "ceil": pt.ceil}
        return named.get(node[0], node[0])(*map(self.expression, node[1:]))

    def dense(self, node, kept):
        """Return the value with an axis for each index, and how often it uses each."""
        uses = np.zeros(RANK, int)
        if node[0] is None:
            grid = np.indices(self.sizes, sparse=True)
            wide = complex if node[3].dtype.kind == "c" else float
            value = np.array(node[3].astype(wide)[tuple(grid[i] for i in node[2])], ndmin=RANK)
            uses[list(node[2])] = 1
            below = []
        else:
            values, below = zip(*(self.dense(child, kept) for child in node[1:]), strict=True)
            value = (getattr(np, node[0]) if isinstance(node[0], str) else node[0])(*values)
            uses = sum(below)
        self.is_finite &= bool(np.isfinite(value).all())
        for index in set(range(RANK)) - set(kept):
            total = sum(index in indices for indices, _ in self.leaves)
            if uses[index] == total > 0 and all(own[index] < total for own in below):
                value = value.sum(index, keepdims=True)
        return value, uses


def ops(node):
    return [] if node[0] is None else [node[0], *(op for child in node[1:] for op in ops(child))]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_gives_the_dense_answer(seed, monkeypatch):
    case = Case(seed)
    rng = case.rng
    if seed % 3 == 0:  # Small inputs then take the paths of large ones.
        monkeypatch.setattr(launch, "PARALLEL_WORK", 1)
        monkeypatch.setenv("CASTIR_NUM_THREADS", "3")
    if seed % 5 == 0:
        monkeypatch.setattr(evaluation, "_VAST_AXIS", 0)
        monkeypatch.setattr(evaluation, "_VAST_RATIO", 0)
    kept = rng.permutation(RANK)[: rng.choice([0, 1, 1, 2, 2, 2, 3])].tolist()
    shape, used = [case.sizes[index] for index in kept], ops(case.tree)
    divides = operator.truediv in used
    if divides and {"floor", "ceil"} & set(used):
        case.tree, divides = case.node(1, is_first=True), False  # Rounding decides at a step.
        case.leaves = case.leaves[-1:]
    case.is_finite = True
    with np.errstate(all="ignore"):
        value, _ = case.dense(case.tree, kept)
    others = [index for index in range(RANK) if index not in kept]
    expected = np.broadcast_to(value.transpose(kept + others)[..., *[0] * len(others)], shape)
    dtype = np.result_type(case.dtypes[0], np.float32 if divides else np.int8)
    dtype = np.float32 if dtype.itemsize == 2 else dtype
    result = pt.tensor(shape, random_format(rng, len(kept)), dtype)
    result[tuple(case.variables[index] for index in kept)] = case.expression(case.tree)

    got = result.to_array()
    assert got.dtype == dtype
    # An unstored zero times inf or NaN stays zero, so only a last division must match there.
    is_comparable = case.is_finite or (used[0] is operator.truediv and used.count(used[0]) == 1)
    where = np.isfinite(expected) & case.is_finite if not is_comparable else np.full(shape, True)
    tolerance = 1e-4 * max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
    clean = [np.where(np.isinf(x), np.inf, x)[where] for x in (got, expected)]
    np.testing.assert_allclose(*clean, rtol=1e-5, atol=tolerance if divides else 1e-3)
    places, _ = result.get_coordinates_and_values()
    assert len(np.unique(places, axis=0)) == len(places)
    stored = result._current()
    if kept:
        columns = [stored.entries()[0][axis] for axis in result.format.ordering]
        assert (np.lexsort(columns[::-1]) == np.arange(len(columns[0]))).all()
