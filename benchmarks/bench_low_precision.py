"""Low-precision conversions beside NumPy and ml_dtypes, on one thread, allocation included."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import ml_dtypes
import numpy as np
from harness import Comparison

Work = Callable[[], object]

SIZES = {"64K": 1 << 16, "16M": 1 << 24}
TARGETS = {
    "float8_e4m3fn": 8,
    "float8_e5m2": 8,
    "float6_e2m3fn": 8,
    "float4_e2m1fn": 8,
    "float16": 4,
    "bfloat16": 1.5,
}
MX_ELEMENTS = {
    "mxfp4": "float4_e2m1fn",
    "mxfp6_e2m3": "float6_e2m3fn",
    "mxfp8_e4m3": "float8_e4m3fn",
}
SIDE = 4096


def data(size: int, dtype: str = "float32") -> Any:
    return np.random.default_rng(0).standard_normal(size, np.float32).astype(dtype)


def castir_astype(source: str, target: str, size: int) -> Work:
    import castir as ct

    return partial(ct.astype, data(size, source), np.dtype(target))


def numpy_astype(source: str, target: str, size: int) -> Work:
    return partial(data(size, source).astype, np.dtype(target))


def castir_quantize(format: str, size: int) -> Work:
    import castir as ct

    return partial(ct.quantize, data(size), format)


def castir_dequantize(format: str, size: int) -> Work:
    import castir as ct

    return partial(ct.dequantize, ct.quantize(data(size), format))


def quantize_in_numpy(x: Any, element: str) -> tuple[Any, Any]:
    """The MX algorithm, short of packing the elements, which flatters it."""
    blocks, info = x.reshape(-1, 32), ml_dtypes.finfo(element)
    exponent = np.frexp(np.abs(blocks).max(axis=1, keepdims=True))[1] - info.maxexp
    scale = np.ldexp(np.float32(1), exponent.clip(-127, 127))
    elements = (blocks / scale).clip(-float(info.max), float(info.max)).astype(element)
    return scale.astype(ml_dtypes.float8_e8m0fnu), elements


def numpy_quantize(format: str, size: int) -> Work:
    return partial(quantize_in_numpy, data(size), MX_ELEMENTS[format])


def numpy_dequantize(format: str, size: int) -> Work:
    scale, elements = quantize_in_numpy(data(size), MX_ELEMENTS[format])
    return lambda: elements.astype(np.float32) * scale.astype(np.float32)


def castir_matvec() -> Work:
    import castir as ct

    @ct.jit
    def matvec(weights: ct.Tensor[ct.mxfp4, int, int], x: ct.Tensor[ct.f32, int]) -> Any:
        return ct.dequantize(weights) @ x

    return partial(matvec, ct.quantize(data(SIDE * SIDE).reshape(SIDE, SIDE), "mxfp4"), data(SIDE))


def numpy_matvec() -> Work:
    return partial(np.matmul, data(SIDE * SIDE).reshape(SIDE, SIDE), data(SIDE))


def comparisons() -> Iterator[Comparison]:
    def row(name: str, ours: Any, peer: Any, target: float | None, *arguments: Any) -> Comparison:
        sides = partial(ours, *arguments), "NumPy", partial(peer, *arguments)
        return Comparison(name, *sides, target=target, rounds=5)

    for label, size in SIZES.items():
        for small, target in TARGETS.items():
            for pair in (("float32", small), (small, "float32")):
                name = "astype {} to {}, {}".format(*pair, label)
                yield row(name, castir_astype, numpy_astype, target, *pair, size)
        for mx in MX_ELEMENTS:
            yield row(f"quantize {mx}, {label}", castir_quantize, numpy_quantize, 10, mx, size)
            yield row(
                f"dequantize {mx}, {label}", castir_dequantize, numpy_dequantize, 10, mx, size
            )
    # The aim for tiny arrays is a difference of at most 2 µs, not a ratio.
    for pair in (("float32", "float64"), ("float32", "float8_e4m3fn")):
        name = "astype {} to {}, 8 elements".format(*pair)
        yield row(name, castir_astype, numpy_astype, None, *pair, 8)
    yield row("mxfp4 matrix @ vector, 4096x4096, against f32", castir_matvec, numpy_matvec, 0.5)


if __name__ == "__main__":
    harness.main(comparisons)
