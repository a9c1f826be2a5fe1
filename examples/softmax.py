"""A row-wise softmax as plain loops, for arrays of any layout."""

from typing import TypeVar

import numpy as np

import castir as ct

M = TypeVar("M")
N = TypeVar("N")


@ct.func
def softmax_row(x: ct.MemRef[ct.f32, N], out: ct.MemRef[ct.f32, N]) -> None:
    largest = x[0]
    for value in x:
        largest = max(largest, value)
    total = ct.f32(0)
    for i in range(x.shape[0]):
        out[i] = ct.exp(x[i] - largest)
        total += out[i]
    for i in range(x.shape[0]):
        out[i] /= total


@ct.jit
def softmax(x: ct.MemRef[ct.f32, M, N]) -> ct.MemRef[ct.f32, M, N]:
    out = ct.alloc(x.shape, ct.f32)
    for row in range(x.shape[0]):
        softmax_row(x[row], out[row])
    return out


scores = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
for view in (scores, scores.T, scores[::-1, ::2]):
    powers = np.exp(view - view.max(axis=1, keepdims=True))
    np.testing.assert_allclose(softmax(view), powers / powers.sum(axis=1, keepdims=True), rtol=1e-6)
print(softmax.build())
print(softmax(scores))
