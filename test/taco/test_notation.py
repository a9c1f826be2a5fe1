"""The meaning of assignments, their dtypes and their errors."""

import copy
import pickle
import traceback

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp

import castir as ct
import castir.taco as pt

i, j, k = pt.get_index_vars(3)
a = np.array([[1.0, 0, -2.5], [0, 0, 0], [4, 0.5, 0]])
v = np.array([2.0, -1, 4])


def stored(array, fmt=pt.csr, dtype=None):
    array = np.asarray(array)
    places = np.argwhere(array)
    return pt.tensor.from_coo(places, array[*places.T], fmt, dtype or array.dtype, array.shape)


def test_defaults_and_members():
    A = pt.tensor([2, 3], name="A")
    assert (A.shape, A.order, A.dtype, A.name) == ([2, 3], 2, ct.float32, "A")
    assert A.format is pt.format([pt.compressed, pt.compressed])
    assert not A.is_dense() and pt.tensor([2], is_dense=True).is_dense()
    for place, value in ([1, 2], 40), ([0, 1], 10), ([1, 2], 2):
        A.insert(place, value)
    places, values = A.get_coordinates_and_values()
    assert places.tolist() == [[0, 1], [1, 2]] and values.tolist() == [10, 42]
    assert isinstance(values[0], pt.float32.value)
    assert list(A) == [([0, 1], 10), ([1, 2], 42)]
    for twin in pickle.loads(pickle.dumps(A)), copy.deepcopy(A):
        assert twin.format is A.format and np.array_equal(twin, [[0, 10, 0], [0, 0, 42]])


def test_scalars():
    A, alpha, B = stored(a), pt.tensor(3), pt.tensor([3, 3], dtype=pt.float64)
    B[i, j] = A[i, j] * alpha[0]
    assert np.array_equal(B, 3 * a)
    alpha[0] = A[i, j]
    alpha.compile()
    alpha.compute()
    assert alpha.get_scalar_value() == a.sum()
    places, value = alpha.get_coordinates_and_values()
    assert len(places) == 0 and value == a.sum()


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (lambda A, x: A[i, j] * x[j] + x[i], a @ v + v),
        (lambda A, x: A[i, j] + x[i], a.sum(1) + v),
        (lambda A, x: A[i, j] + x[j], (a + v).sum(1)),
        (lambda A, x: (A[i, j] + 1) * x[j], (a + 1) @ v),
        (lambda A, x: abs(A[i, j]), abs(a.sum(1))),
        (lambda A, x: pt.sum(j, abs(A[i, j])), abs(a).sum(1)),
        (lambda A, x: pt.sum(i, x[i]) * x[i], v.sum() * v),
        (lambda A, x: A[i, i] - np.float32(2) * i, np.diag(a) - 2 * np.arange(3)),
        (
            lambda A, x: sum(pt.floor(A[i, j] / 2 * x[j]) * n for n in (1, 2)),
            np.floor(a / 2 * v).sum(1) * 3,
        ),
        (lambda A, x: 7, [7, 7, 7]),
        (lambda A, x: 0, [0, 0, 0]),
    ],
)
def test_sums_are_as_small_as_they_can_be(right, expected):
    y = stored(v, pt.dense)
    y[i] = right(stored(a), pt.from_array(v))
    assert np.array_equal(y, expected)


def test_a_result_reflects_its_operands_at_the_assignment():
    source = a.copy()
    A, B, x = stored(a), pt.from_array(source), pt.tensor([3], pt.dense, pt.float64)
    source[:] = 9
    x[i] = A[i, j] * B[i, j]
    before = x.to_array()
    A.insert([1, 1], 5)
    x.insert([1], 1)
    x[i] += A[j, i] * x[j]
    first = (a * a).sum(1)
    second = first + np.array([0, 1, 0])
    assert np.array_equal(before, first)
    assert np.array_equal(x, second + second @ (a + np.diag([0, 5, 0])))


def test_division_gives_numpys_nan_and_stays_sparse_without_zeros():
    A, B, C = stored(a), stored(a.T), pt.tensor([3, 3], pt.csr, pt.float64)
    with np.errstate(all="ignore"):
        C[i, j] = A[i, j] / B[i, j]
        np.testing.assert_array_equal(C, a / a.T)
        for divisor in v, v - 2:
            x = pt.from_array(divisor)
            C[i, j] = A[i, j] / (x[i] + x[j])
            np.testing.assert_array_equal(C, a / np.add.outer(divisor, divisor))
    x = stored(v, pt.compressed)
    C[i, j] = A[i, j] / (x[i] * x[j])
    assert C.to_sp_csr().nnz == 4 and np.array_equal(C, a / np.outer(v, v))


USABLE = [
    d for d in ct.dtypes.SCALARS if d.name not in ("float8_e8m0fnu", "longdouble", "clongdouble")
]


@pytest.mark.parametrize("dtype", USABLE, ids=str)
def test_every_dtype(dtype, tmp_path):
    one = -1 if dtype.name == "int1" else 1
    array = (np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]]) * one).astype(dtype.numpy)
    vector = (np.array([1, 0, 1]) * one).astype(dtype.numpy)
    A, x, y = stored(array), pt.from_array(vector), pt.tensor([3], dtype=dtype)
    y[i] = A[i, j] * x[j]
    assert y.to_array().dtype == dtype.numpy and y.to_array().tolist() == [one, one, 0]
    y[i] = pt.from_array(array)[j, i] * x[j]
    assert y.to_array().tolist() == [one, one, 0]
    assert stored(array, pt.compressed).to_array().tobytes() == array.tobytes()
    pt.write(tmp_path / "A.tns", A)
    assert pt.read(tmp_path / "A.tns", pt.csc, dtype).to_array().tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("mode", [pt.dense, pt.compressed])
def test_small_floats_accumulate_in_float32(dtype, mode):
    x, total = stored(np.ones(5001, dtype), mode), pt.tensor()
    total[0] = x[i] * x[i]
    assert total.get_scalar_value() == 5001


def test_the_right_side_is_computed_in_its_promoted_dtype():
    small, wide = pt.from_array(np.int8([100, -7])), pt.tensor([2], dtype=pt.float64)
    wide[i] = small[i] * 2
    assert wide.to_array().tolist() == [-56, -14]
    wide[i] = small[i] / 3
    assert wide.to_array().tolist() == [100 / 3, -7 / 3]
    wide[i] = abs(pt.from_array(np.complex64([3 + 4j, 0]))[i])
    assert wide.to_array().tolist() == [5, 0]
    with pytest.raises(OverflowError, match="300"):
        wide[i] = small[i] * 300
    with pytest.raises(TypeError, match=r"float64 in a tensor of int8.*same_kind"):
        small[i] = small[i] / 2
    with pytest.raises(TypeError, match="complex128 in a tensor of float64"):
        wide[i] = wide[i] * 1j
    assert small.to_array().tolist() == [100, -7]


def test_a_size_error_names_the_index_at_the_users_line():
    (row, column), A, x, y = pt.get_index_vars(2), pt.tensor([2, 3]), pt.tensor([4]), pt.tensor([2])
    message = r"index column has size 3 in A\[row, column\] but 4 in x\[column\]"
    with pytest.raises(ValueError, match=message) as caught:
        y[row] = A[row, column] * x[column]
    assert traceback.extract_tb(caught.tb)[-1].filename == __file__


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("A[i]", "2 axes, but got 1"),
        ("A[1, j]", "get_index_vars"),
        ("A[i, i] = A[i, j]", "repeated"),
        ("A[i, j] = A[i, j] + k", "index k has no size"),
        ("A[i, j] = A", "indexed tensor"),
        ("A[i, j] = np.ones(3) * A[i, j]", "got a ndarray"),
        ("A[i, j] = pt.floor(A[i, j] * 1j)", "floor of a complex"),
        ("A[i, j] = sum([A[i, j]] * 5000)", "at most 64 operands"),
        ("A[i, j] = pt.tensor([1] * 40)[*pt.get_index_vars(40)]", "32 indices"),
        ("bool(A[i, j])", "no value"),
        ("A.insert([3, 0], 1)", "outside the shape"),
        ("A.insert([-1, 0], 1)", "outside the shape"),
        ("A.insert([0, 0.5], 1)", "list of integers"),
        ("A.insert([0, 0], '1')", "expected numbers"),
        ("A.insert([0, 0], 1j)", "complex"),
        ("A.get_scalar_value()", "no scalar"),
        ("pt.tensor([2], dtype=pt.int8).insert([0], 128)", "128 is out of range"),
        ("pt.tensor([2], dtype=pt.int8).insert([0], 0.5)", "no integer"),
        ("pt.tensor([-1])", "each size"),
        ("pt.tensor([3], pt.csr)", "2 levels"),
        ("pt.tensor([3], dtype='mxfp4')", "storage format"),
        ("pt.tensor([3], dtype='float8_e8m0fnu')", "no zero"),
        ("pt.tensor([3], dtype='longdouble')", "use float64"),
        ("pt.get_index_vars(2**70)", "up to 10000"),
        ("pt.format([pt.dense], [1])", "permutation"),
        ("pt.format(['dense'])", "pt.dense and pt.compressed"),
        ("pt.tensor.from_coo([[0, -1]], [1])", "outside the shape"),
        ("pt.tensor.from_coo([[0, 1]], [1, 2])", "for each value"),
        ("pt.einsum('ij,j->z', A, [1, 2, 3])", "'z' is in no operand"),
        ("pt.matmul(A, [1, 2])", "index k has size 3"),
    ],
)
def test_refusals(statement, message):
    with pytest.raises((ValueError, TypeError), match=message):
        exec(statement, {**globals(), "A": stored(a)})


@pytest.mark.parametrize("expr", ["ij,jk", "ij,ij->", "ii,jk->ki", "...j,kj->k...", "ba,ac"])
def test_einsum(expr):
    assert np.allclose(pt.einsum(expr, stored(a), a.T), np.einsum(expr, a, a.T))


def test_matmul_keeps_sparse_products_sparse():
    product = pt.matmul(sp.csr_array(a), sp.csc_array(a))
    assert product.format is pt.csr and np.array_equal(product, a @ a)
    stack = np.stack([a, a.T])
    for left, right in (a, v), (v, a), (v, v), (stack, a):
        found = pt.matmul(stored(left, pt.compressed), right)
        assert np.array_equal(found, left @ right)
