"""Heat spreading over a plate: a five-point stencil, repeated until it settles."""

from typing import TypeVar

import numpy as np

import castir as ct

M = TypeVar("M")
N = TypeVar("N")


@ct.func
def step(old: ct.MemRef[ct.f64, M, N], new: ct.MemRef[ct.f64, M, N]) -> ct.f64:
    """Set each inner cell to the mean of its neighbours, and return the largest change."""
    change = ct.f64(0)
    for i in range(1, old.shape[0] - 1):
        for j in range(1, old.shape[1] - 1):
            new[i, j] = (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]) / 4
            change = max(change, abs(new[i, j] - old[i, j]))
    return change


@ct.jit
def settle(plate: ct.MemRef[ct.f64, M, N], tolerance: float = 1e-9) -> int:
    """Relax `plate` in place, and return the number of steps."""
    scratch = plate.copy()
    steps = 0
    while step(plate, scratch) > tolerance:
        step(scratch, plate)
        steps += 2
    return steps


plate = np.zeros((9, 9))
plate[0] = 100
steps = settle(plate)
# By symmetry, each of the four sides gives the centre a quarter of its temperature.
np.testing.assert_allclose(plate[4, 4], 25)
print(f"settled after {steps} steps; the centre is at {plate[4, 4]:.3f} degrees")
