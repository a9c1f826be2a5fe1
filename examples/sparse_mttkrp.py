"""MTTKRP, the main step of a CP decomposition, for a sparse tensor in a FROSTT file."""

import tempfile
from pathlib import Path

import numpy as np

import castir.taco as pt

RATINGS = """\
# user item week rating
1 1 1 5
1 3 2 3
2 2 1 4
3 1 2 1
3 3 2 2
"""
RANK = 3

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "B.tns").write_text(RATINGS)
    B = pt.read(Path(folder, "B.tns"), pt.format([pt.compressed] * 3))

c, d = (np.arange(size * RANK, dtype=np.float32).reshape(size, RANK) for size in B.shape[1:])
C, D = pt.from_array(c), pt.from_array(d)
A = pt.tensor([B.shape[0], RANK], pt.dense)
i, j, k, m = pt.get_index_vars(4)

A[i, j] = B[i, k, m] * D[m, j] * C[k, j]

print(A.to_array())
np.testing.assert_array_equal(A.to_array(), np.einsum("ikm,mj,kj->ij", B.to_array(), d, c))
