"""SDDMM: a dense product, computed only where a sparse matrix has entries."""

import numpy as np

import castir.taco as pt

n = 100_000  # All of U V would take 40 GB.
u = np.arange(n * 16, dtype=np.float32).reshape(n, 16) % 7
U, V = pt.from_array(u), pt.from_array(u.T)
S = pt.tensor([n, n], pt.csr)
S.insert([0, n - 1], 2)
S.insert([5, 5], -1)
X = pt.tensor([n, n], pt.csr)
i, j, k = pt.get_index_vars(3)

X[i, j] = S[i, j] * U[i, k] * V[k, j]

for coordinates, value in X:
    print(coordinates, value)
_, values = X.get_coordinates_and_values()
np.testing.assert_array_equal(values, [2 * u[0] @ u[-1], -u[5] @ u[5]])
