"""Sparse index notation beside SciPy and NumPy, from the assignment to the result."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import harness
import numpy as np
import scipy.io
import scipy.sparse as sp
from harness import Comparison

COLUMNS = 32
ENTRIES_IN_FILE = 5_000_000
Work = Callable[[], object]


def matrix(pattern: str, dtype: str, nonzeros: int, seed: int = 0) -> Any:
    """Return a square CSR matrix: ten random entries a row, or the five-point stencil."""
    rng = np.random.default_rng(seed)
    if pattern == "random":
        n = nonzeros // 10
        places = rng.integers(n, size=(2, nonzeros), dtype=np.int32)
        found = sp.csr_array((np.ones(nonzeros), places), shape=(n, n))
    else:
        side = int((nonzeros / 5) ** 0.5)
        line = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
        found = sp.kronsum(line, line, format="csr")
    found.sum_duplicates()
    found.data = rng.random(found.nnz).astype(dtype)
    return found


def block(dtype: str, *shape: int) -> Any:
    return np.random.default_rng(1).random(shape).astype(dtype)


def assignment(result: Any, indices: Any, right: Callable[[], Any]) -> Work:
    def work() -> object:
        result[indices] = right()
        return result.to_array() if result.is_dense() else result.to_sp_csr()

    return work


def ours(kernel: str, pattern: str, dtype: str, nonzeros: int) -> Work:
    import castir.taco as pt

    A = pt.from_sp_csr(matrix(pattern, dtype, nonzeros))
    n, (i, j, k) = A.shape[0], pt.get_index_vars(3)
    if kernel == "SpMV":
        x = pt.from_array(block(dtype, n))
        return assignment(pt.tensor([n], pt.dense, dtype), i, lambda: A[i, j] * x[j])
    sparse = pt.tensor([n, n], pt.csr, dtype)
    if kernel in ("SpMM", "SDDMM"):
        U, V = (pt.from_array(block(dtype, n, COLUMNS)) for _ in range(2))
        if kernel == "SDDMM":
            return assignment(sparse, (i, j), lambda: A[i, j] * U[i, k] * V[j, k])
        return assignment(pt.tensor(U.shape, pt.dense, dtype), (i, j), lambda: A[i, k] * U[k, j])
    B = pt.from_sp_csr(matrix(pattern, dtype, nonzeros, seed=2))
    if kernel == "sparse add":
        return assignment(sparse, (i, j), lambda: A[i, j] + B[i, j])
    return assignment(sparse, (i, j), lambda: A[i, k] * B[k, j])


def chunked_sddmm(a: Any, u: Any, v: Any, chunk: int = 4096) -> Any:
    rows = np.repeat(np.arange(a.shape[0]), np.diff(a.indptr))
    values = np.empty_like(a.data)
    for start in range(0, a.nnz, chunk):
        span = slice(start, start + chunk)
        values[span] = a.data[span] * np.einsum("nk,nk->n", u[rows[span]], v[a.indices[span]])
    return sp.csr_array((values, a.indices, a.indptr), shape=a.shape)


def peer(kernel: str, pattern: str, dtype: str, nonzeros: int) -> Work:
    a = matrix(pattern, dtype, nonzeros)
    n = a.shape[0]
    if kernel == "SDDMM":
        return partial(chunked_sddmm, a, block(dtype, n, COLUMNS), block(dtype, n, COLUMNS))
    if kernel in ("SpMV", "SpMM"):
        return partial(a.__matmul__, block(dtype, n, *[COLUMNS] * (kernel == "SpMM")))
    b = matrix(pattern, dtype, nonzeros, seed=2)
    return partial(a.__add__ if kernel == "sparse add" else a.__matmul__, b)


def cube(dtype: str, nonzeros: int) -> tuple[Any, Any, int]:
    """Return the entries of a tensor of three axes, with about four in each fibre, and its side."""
    rng, side = np.random.default_rng(0), 10_000
    fibres = rng.integers(side, size=(nonzeros // 4, 2))[rng.integers(nonzeros // 4, size=nonzeros)]
    places = np.column_stack([fibres, rng.integers(side, size=nonzeros)])
    return places, rng.random(nonzeros).astype(dtype), side


def our_mttkrp(dtype: str, nonzeros: int) -> Work:
    import castir.taco as pt

    places, values, side = cube(dtype, nonzeros)
    B = pt.tensor.from_coo(places, values, pt.compressed, dtype, [side] * 3)
    C, D = (pt.from_array(block(dtype, side, COLUMNS)) for _ in range(2))
    i, j, k, m = pt.get_index_vars(4)
    A = pt.tensor([side, COLUMNS], pt.dense, dtype)
    return assignment(A, (i, j), lambda: B[i, k, m] * D[m, j] * C[k, j])


def peer_mttkrp(dtype: str, nonzeros: int) -> Work:
    places, values, side = cube(dtype, nonzeros)
    keys, fibre = np.unique(places[:, 0] * side + places[:, 1], return_inverse=True)
    count = len(keys)
    inner = sp.csr_array((values, (fibre, places[:, 2])), shape=(count, side))
    outer = sp.csr_array((np.ones(count, dtype), (keys // side, np.arange(count))), (side, count))
    c, d, middle = block(dtype, side, COLUMNS), block(dtype, side, COLUMNS), keys % side
    return lambda: outer @ ((inner @ d) * c[middle])


def our_reading(folder: str) -> Work:
    import castir.taco as pt

    return partial(pt.read, Path(folder, "entries.tns"), pt.compressed, pt.float64)


def peer_reading(folder: str) -> Work:
    return partial(scipy.io.mmread, Path(folder, "entries.mtx"), spmatrix=False)


def write_files(folder: str) -> None:
    """Write the same entries, in no order, as Matrix Market and as extended FROSTT."""
    rng, n = np.random.default_rng(0), ENTRIES_IN_FILE // 10
    entries = rng.random(ENTRIES_IN_FILE), rng.integers(n, size=(2, ENTRIES_IN_FILE))
    market = Path(folder, "entries.mtx")
    scipy.io.mmwrite(market, sp.coo_array(entries, shape=(n, n)), symmetry="general")
    body = market.read_bytes().partition(b"%d\n" % ENTRIES_IN_FILE)[2]
    Path(folder, "entries.tns").write_bytes(b"2 %d\n%d %d\n" % (ENTRIES_IN_FILE, n, n) + body)


def our_tiny(result_format: str) -> Work:
    import castir.taco as pt

    A, x = pt.from_sp_csr(matrix("stencil", "float64", 45)), pt.from_array(block("float64", 9))
    y, C = pt.tensor([9], pt.dense, pt.float64), pt.tensor([9, 9], pt.csr, pt.float64)
    i, j, k = pt.get_index_vars(3)

    def dense() -> None:
        y[i] = A[i, j] * x[j] + x[i]

    def sparse() -> None:
        C[i, j] = A[i, k] * A[k, j]

    return dense if result_format == "dense" else sparse


def budget(seconds: float) -> Work:
    return partial(harness.Seconds, seconds)


# Each row: a kernel, its peer, and the targets for random and stencil matrices.
KERNELS = (
    ("SpMV", "SciPy", 1.3, 1.3),
    ("SpMM", "SciPy", 3.0, 2.0),
    ("SDDMM", "chunked NumPy", 3.0, 3.0),
    ("sparse add", "SciPy", 1.0, 1.0),
    ("SpGEMM", "SciPy", 1.0, 1.0),
)
NOTES = {
    "SpMV": "It is SciPy's own loop, with a check of each shared index; memory sets the pace.",
    "sparse add": "Shared indices are checked first, and the threads' parts are then joined.",
    "SpGEMM": "The rows of the result are sorted, and SciPy's are not.",
}
SIZES = (("float64", 5_000_000), ("float32", 1_000_000))


def comparisons() -> Iterator[Comparison]:
    for (kernel, name, *targets), (dtype, nonzeros) in itertools.product(KERNELS, SIZES):
        for pattern, target in zip(("random", "stencil"), targets, strict=True):
            case = kernel, pattern, dtype, nonzeros
            label = f"{kernel}, {pattern}, {nonzeros // 10**6}M {dtype}"
            sides = partial(ours, *case), name, partial(peer, *case)
            note = NOTES.get(kernel, "")
            yield Comparison(label, *sides, target, environment={}, note=note)
            if kernel == "SpMV":
                yield Comparison(f"{label}, one thread", *sides, 0.95, note=note)
    for size in SIZES:
        sides = partial(our_mttkrp, *size), "two SciPy products", partial(peer_mttkrp, *size)
        yield Comparison(f"MTTKRP, {size[1] // 10**6}M {size[0]}", *sides, 3.0, environment={})
    for result_format in ("dense", "sparse"):
        sides = partial(our_tiny, result_format), "30 µs", partial(budget, 30e-6)
        yield Comparison(f"a cached assignment on tiny inputs, {result_format} result", *sides, 1.0)
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder)
        sides = partial(our_reading, folder), "scipy.io.mmread", partial(peer_reading, folder)
        yield Comparison("read a .tns of 5M unsorted entries", *sides, 0.5, environment={})


if __name__ == "__main__":
    harness.main(comparisons)
