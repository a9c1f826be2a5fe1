"""SciPy's matrices: shared when canonical, never written, and never trusted."""

import numpy as np
import pytest
import scipy.sparse as sp

import castir.taco as pt
from castir.taco import sharing
from castir.taco.sorting import sort_entries

i, j = pt.get_index_vars(2)


def example(index=np.int32):
    indices, starts = np.array([0, 2, 1, 2], index), np.array([0, 2, 2, 4], index)
    return sp.csr_array((np.array([1.0, 2, 3, 4]), indices, starts), shape=(3, 3))


def arrays(matrix):
    return matrix.data, matrix.indices, matrix.indptr


def uses(A):
    """Each way in which a tensor's indices are read."""
    y, C = pt.tensor([3], pt.dense, pt.float64), pt.tensor([3, 3], pt.csr, pt.float64)
    x = pt.from_array(np.arange(1.0, 4))
    yield lambda: (y.__setitem__(i, A[i, j] * x[j]), y.to_array())[1]
    yield lambda: (y.__setitem__(j, A[i, j] * x[i]), y.to_array())[1]
    yield lambda: (C.__setitem__((i, j), A[i, j] + A[j, i]), C.to_array())[1]
    yield A.to_array


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_a_canonical_matrix_is_not_copied(index):
    matrix = example(index)
    for array in arrays(matrix):
        array.flags.writeable = False
    for back in pt.from_sp_csr(matrix).to_sp_csr(), pt.to_sp_csc(pt.from_sp_csc(matrix.T)):
        assert all(map(np.shares_memory, arrays(matrix), arrays(back)))
    assert not np.shares_memory(matrix.data, pt.from_sp_csr(matrix, copy=True).to_sp_csr().data)
    assert np.array_equal(next(uses(pt.from_sp_csr(matrix)))(), matrix @ np.arange(1, 4))


@pytest.mark.parametrize("is_changed_later", [False, True])
def test_unsorted_and_repeated_indices_mean_what_they_do_to_scipy(is_changed_later):
    matrix = example()
    A = pt.from_sp_csr(matrix)
    matrix.indices[:] = [2, 0, 1, 1]
    A = A if is_changed_later else pt.from_sp_csr(matrix)
    dense, x = np.array([[2, 0, 1], [0, 0, 0], [0, 7, 0]]), np.arange(1, 4)
    for use, expected in zip(uses(A), (dense @ x, x @ dense, dense + dense.T, dense), strict=True):
        assert np.array_equal(use(), expected)
    assert matrix.indices.tolist() == [2, 0, 1, 1] and matrix.data.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [
        ("indices", 1, 3),
        ("indices", 2, -1),
        ("indices", 3, 2**31 - 1),
        ("indptr", 0, -1),
        ("indptr", 1, 10**9),
        ("indptr", 2, 1),
        ("indptr", 3, 5),
    ],
)
@pytest.mark.parametrize("is_exported", [False, True])
def test_corrupt_indices_are_refused_at_each_use(name, at, value, is_exported, monkeypatch):
    if is_exported:
        monkeypatch.setattr(sharing, "PARALLEL_WORK", 1)
    matrix = example()
    A = pt.from_sp_csr(matrix, copy=is_exported)
    matrix = A.to_sp_csr() if is_exported else matrix
    getattr(matrix, name)[at] = value
    for use in (*uses(A), lambda: pt.from_sp_csr(matrix)):
        with pytest.raises(ValueError, match="SciPy"):
            use()


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "lil", "dia"])
def test_any_scipy_format_converts(kind):
    matrix = sp.csr_matrix(example()).asformat(kind)
    assert np.array_equal(pt.from_sp_csr(matrix).to_sp_csc().toarray(), matrix.toarray())
    assert np.array_equal(pt.from_sp_csc(matrix), matrix.toarray())


@pytest.mark.parametrize("sizes", [(7, 1, 9), (2**40, 5), (2**61, 3, 2**61)])
def test_sorting_is_stable_for_keys_of_any_width(sizes):
    rng = np.random.default_rng(0)
    columns = [rng.choice(rng.integers(size, size=40), 70_000) for size in sizes]
    ordered, order = sort_entries(sizes, columns, np.arange(70_000))
    assert np.array_equal(order, np.lexsort(columns[::-1]))
    assert np.array_equal(ordered, np.array(columns)[:, order])
