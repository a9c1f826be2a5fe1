"""Causal multi-head attention in bfloat16, written with NumPy's operations and checked by NumPy."""

from typing import Any, TypeVar

import numpy as np

import castir as ct

S = TypeVar("S")  # The length of the sequence.
D = TypeVar("D")  # The width of the model.

HEADS = 4


@ct.func
def softmax(scores: ct.Tensor[ct.f32, int, S, S]) -> ct.Tensor[ct.f32, int, S, S]:
    weights = ct.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@ct.jit
def attention(
    x: ct.Tensor[ct.bf16, S, D],
    w_query: ct.Tensor[ct.bf16, D, D],
    w_key: ct.Tensor[ct.bf16, D, D],
    w_value: ct.Tensor[ct.bf16, D, D],
    w_out: ct.Tensor[ct.bf16, D, D],
) -> ct.Tensor[ct.bf16, S, D]:
    length, width = x.shape
    # As in NumPy, a product of bfloat16 is float32.
    query, key, value = (
        (x @ w).astype(ct.bfloat16).reshape(length, HEADS, -1).swapaxes(0, 1)
        for w in (w_query, w_key, w_value)
    )
    scores = query @ key.mT / (width // HEADS) ** 0.5
    positions = ct.arange(length)
    is_past = positions[:, None] >= positions
    masked: ct.Tensor[ct.f32, int, S, S] = ct.where(is_past, scores, -np.inf)
    weights = softmax(masked)
    mixed = (weights.astype(ct.bfloat16) @ value).astype(ct.bfloat16)
    merged: ct.Tensor[ct.bf16, S, D] = mixed.swapaxes(0, 1).reshape(length, width)
    return (merged @ w_out).astype(ct.bfloat16)


def reference(x: Any, w_query: Any, w_key: Any, w_value: Any, w_out: Any) -> Any:
    """The same block in float64, one head at a time."""
    heads = []
    for query, key, value in zip(
        *(np.split(x @ w, HEADS, axis=1) for w in (w_query, w_key, w_value)), strict=True
    ):
        weights = np.tril(np.exp(query @ key.T / np.sqrt(query.shape[1])))
        heads.append(weights / weights.sum(axis=1, keepdims=True) @ value)
    return np.hstack(heads) @ w_out


generator = np.random.default_rng(0)
length, width = 48, 64
x = generator.normal(size=(length, width)).astype(ct.bfloat16)
weights = generator.normal(size=(4, width, width), scale=width**-0.5).astype(ct.bfloat16)

result = attention(x, *weights)
expected = reference(x.astype(np.float64), *weights.astype(np.float64))
error = np.abs(result.astype(np.float64) - expected).max()
print(f"{result.dtype} {result.shape}, largest error against float64: {error:.4f}")
# bfloat16 has 8 bits of precision.
if not error < 4 * 2**-8 * np.abs(expected).max():
    raise SystemExit("the result differs from NumPy's")
