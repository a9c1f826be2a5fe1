"""The same index notation on dense tensors, in float64."""

import numpy as np

import castir.taco as pt

a, b = np.arange(6.0).reshape(2, 3), np.linspace(0, 1, 6).reshape(3, 2)
A, B = pt.from_array(a), pt.from_array(b)
alpha = pt.tensor(1e-10, dtype=pt.float64)
C = pt.tensor([2, 2], dtype=pt.float64, is_dense=True)
trace = pt.tensor(dtype=pt.float64)
i, j, k = pt.get_index_vars(3)

C[i, j] = A[i, k] * B[k, j] + alpha[0]
trace[0] = C[i, i]

print(C.dtype, f"{trace.get_scalar_value():.11f}")
np.testing.assert_allclose(C.to_array(), a @ b + 1e-10, rtol=1e-15)
