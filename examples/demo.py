"""Builds a module from real arrays, prints it, parses it back and checks what arrives."""

import ml_dtypes
import numpy as np
from mlir import ir
from mlir.dialects import math

import castir as ct

values = np.random.default_rng(0).normal(size=(2, 4))
# Two 4-bit floats to a byte, the first in the low bits.
nibbles = (3 * values).astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
weights = [
    values.astype(ml_dtypes.bfloat16),
    values.astype(ml_dtypes.float8_e4m3fn),
    (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).view(ct.float4_e2m1fnx2.numpy),
]

with ct.Builder() as b:
    with b.function("weights"):
        ct.ret(*weights)
    with b.function("scale", ct.bf16, ct.f32, ct.u8) as (x, factor, level):
        ct.ret(math.absf(x * factor) + 1, level // 2)

text = str(b.module)
print(text)

with ct.Context():
    module = ir.Module.parse(text)
    returns_weights, scale = module.body.operations
    constants = list(returns_weights.regions[0].blocks[0].operations)[:-1]
    for op, original in zip(constants, weights, strict=True):
        element = ir.RankedTensorType(op.result.type).element_type
        restored = ct.from_attr(op.attributes["value"])
        if restored.dtype != original.dtype or restored.tobytes() != original.tobytes():
            raise SystemExit(f"the weights of type {element} changed on the way")
        cls = type(element)
        print(f"{element}: a {cls.__module__}.{cls.__name__}, {ct.dtype(element)}, bit for bit")
    print("the arguments of @scale:", *map(repr, scale.regions[0].blocks[0].arguments))
