"""y = A x + z, for a sparse matrix in a Matrix Market file."""

import tempfile
from pathlib import Path

import numpy as np

import castir.taco as pt

# A chain of four springs. The file holds the lower triangle.
STIFFNESS = """\
%%MatrixMarket matrix coordinate real symmetric
4 4 7
1 1 2
2 1 -1
2 2 2
3 2 -1
3 3 2
4 3 -1
4 4 1
"""

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "A.mtx").write_text(STIFFNESS)
    A = pt.read(Path(folder, "A.mtx"), pt.csr)
    x = pt.from_array(np.array([1, 4, 9, 16], np.float32))
    z = pt.from_array(np.full(4, 0.5, np.float32))
    y = pt.tensor([A.shape[0]], pt.dense)
    i, j = pt.get_index_vars(2)

    y[i] = A[i, j] * x[j] + z[i]

    pt.write(Path(folder, "y.tns"), y)
    print(Path(folder, "y.tns").read_text())

np.testing.assert_array_equal(y.to_array(), A.to_array() @ x.to_array() + z.to_array())
