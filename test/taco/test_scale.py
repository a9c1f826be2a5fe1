"""Large inputs: none may take quadratic work, compile anew, or leak."""

import numpy as np
import pytest
import scipy.sparse as sp

import castir.taco as pt
from castir.taco import launch

i, j, k, m = pt.get_index_vars(4)
N = 300_000  # A loop over N * N would outlast any test run.


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    places = rng.integers(N, size=(2, 2, N), dtype=np.int32)
    a, b = (sp.csr_array((rng.random(N) + 1, own), shape=(N, N)) for own in places)
    return a, b, rng.random(N) + 1, rng.random((N, 3))


def sampled(a, u):
    rows, columns = a.nonzero()
    return sp.csr_array(((u[rows] * u[columns]).sum(1), (rows, columns)), shape=a.shape)


MATRICES = {
    "A[i, j] + B[i, j]": lambda a, b, x, u: a + b,
    "A[i, j] - Bc[i, j]": lambda a, b, x, u: a - b,
    "A[i, k] * Bc[k, j]": lambda a, b, x, u: a @ b,
    "A[k, i] * B[k, j] + A[i, j]": lambda a, b, x, u: a.T @ b + a,
    "A[i, j] * s[j] / x[i]": lambda a, b, x, u: a * x / x[:, None],
    "U[i, k] * U[j, k] * A[i, j]": lambda a, b, x, u: a * sampled(a, u),
    "A[i, j] * (U[i, k] * U[j, k] + 1)": lambda a, b, x, u: a * sampled(a, u) + a,
    "A[i, j] * (U[i, k] * Us[j, k] - 1)": lambda a, b, x, u: a * sampled(a, u) - a,
    "D[i, k] * D[k, j]": lambda a, b, x, u: a @ a,
    "A[i, j] / (U[i, k] * U[j, k])": lambda a, b, x, u: a * sampled(a, u).power(-1),
}
VECTORS = {
    "A[i, j] * B[j, k] * x[k]": lambda a, b, x, u: a @ (b @ x),
    "(A[i, j] + x[i] * x[j]) * s[j]": lambda a, b, x, u: a @ x + x * (x @ x),
    "U[i, k] * U[j, k] * x[j] + Bc[i, i]": lambda a, b, x, u: u @ (x @ u) + b.diagonal(),
    "A[i, j] * x[j] * Bc[i, k] * s[k]": lambda a, b, x, u: (a @ x) * (b @ x),
}


@pytest.mark.parametrize("right", MATRICES | VECTORS)
def test_work_follows_the_nonzeros(right, data):
    a, b, x, u = data
    operands = {
        "A": pt.from_sp_csr(a),
        "B": pt.from_sp_csr(b),
        "Bc": pt.from_sp_csc(b.tocsc()),
        "x": pt.from_array(x),
        "s": pt.tensor.from_coo(np.arange(N)[:, None], x, pt.compressed, pt.float64),
        "Us": pt.from_sp_csr(sp.csr_array(u)),
        "D": pt.tensor.from_coo(np.transpose(a.nonzero()), a.data, dtype=pt.float64, shape=a.shape),
        "U": pt.from_array(u),
    }
    expression = eval(right, globals(), operands)
    if right in VECTORS:
        y = pt.tensor([N], pt.dense, pt.float64)
        y[i] = expression
        np.testing.assert_allclose(y, VECTORS[right](*data), rtol=1e-9)
    else:
        C = pt.tensor([N, N], pt.csr, pt.float64)
        C[i, j] = expression
        found, expected = C.to_sp_csr(), MATRICES[right](*data).tocsr()
        assert found.has_canonical_format and found.nnz == expected.nnz
        assert abs(found - expected).max() <= 1e-9 * abs(expected).max()


@pytest.mark.parametrize("right", ["A[i, j] + 1", "A[i, j] / A[j, i]", "1", "x[i] * x[j]"])
def test_a_result_that_cannot_be_sparse_is_refused(right, data):
    A, x = pt.from_sp_csr(data[0]), pt.from_array(data[2])
    with pytest.raises(ValueError, match=r"not sparse|made dense"):
        A[i, j] = eval(right, globals(), {"A": A, "x": x})


def test_axes_too_long_for_any_dense_array():
    n = 10**15
    A = pt.tensor.from_coo([[0, n - 1], [n - 1, 5], [n - 1, n - 1]], [2, 3, 4], shape=[n, n])
    C = pt.tensor([n, n])
    C[i, j] = A[i, k] * A[k, j] + A[j, i]
    last = n - 1
    assert list(C) == [
        ([0, 5], 6),
        ([0, last], 8),
        ([5, last], 3),
        ([last, 0], 2),
        ([last, 5], 12),
        ([last, last], 20),
    ]
    with pytest.raises(MemoryError):
        C.to_array()


def test_rows_of_a_product_come_out_sorted_at_any_length():
    a = sp.csr_array(np.tri(300))
    b = sp.random_array((300, 70000), density=2e-5, format="csr", rng=1)
    found = pt.matmul(a, b).to_sp_csr()
    assert found.has_canonical_format and abs(found - a @ b).max() < 1e-12
    assert np.diff(found.indptr).max() > 300


def test_a_kernel_compiles_once_for_all_shapes_and_constants(monkeypatch):
    compiled = []
    compile = launch.compile
    monkeypatch.setattr(launch, "compile", lambda *a, **k: compiled.append(1) or compile(*a, **k))
    for rows, columns in (3, 1), (70, 32), (0, 5), (9, 77):
        p, q, r = pt.get_index_vars(3)
        a, b = sp.random_array((rows, 8), density=0.5, rng=0).tocsr(), np.ones((8, columns))
        Y = pt.tensor([rows, columns], pt.dense, pt.float64)
        Y[p, q] = rows * pt.from_sp_csr(a)[p, r] * pt.from_array(b)[r, q] * columns
        assert np.allclose(Y, rows * columns * (a @ b))
    assert len(compiled) == 1


def test_repeated_evaluation_leaves_memory_flat(run_python):
    growth = run_python("""
        import resource, scipy.sparse as sp, castir.taco as pt
        a = sp.random_array((2000, 2000), density=0.002, format="csr", rng=0)
        A, B, (i, j, k) = pt.from_sp_csr(a), pt.from_sp_csc(a.T), pt.get_index_vars(3)
        peaks = []
        for _ in range(2):
            for _ in range(150):
                C = pt.tensor([2000, 2000], pt.csr)
                C[i, j] = A[i, k] * B[k, j] + B[i, j]
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(peaks[1] / peaks[0])
    """).stdout
    assert float(growth) < 1.01
