"""Loop kernels with their checks on, beside Numba without its own, and low-precision ones."""

from functools import partial

import harness
import numpy as np
from harness import Comparison


def axpy(a, x, y):
    for i in range(x.shape[0]):
        y[i] += a * x[i]


def dot(x, y):
    total = np.float32(0)
    for i in range(x.shape[0]):
        total += x[i] * y[i]
    return total


def stencil(x, out):
    for i in range(1, x.shape[0] - 1):
        out[i] = (x[i - 1] + x[i] + x[i + 1]) * np.float32(1 / 3)


def stencil_2d(x, out):
    for i in range(1, x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            out[i, j] = (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]) * np.float32(0.25)


def softmax(x, out):
    highest = x[0]
    for i in range(x.shape[0]):
        highest = max(highest, x[i])
    total = np.float32(0)
    for i in range(x.shape[0]):
        out[i] = np.exp(x[i] - highest)
        total += out[i]
    for i in range(x.shape[0]):
        out[i] /= total


def histogram(x, counts):
    for i in range(x.shape[0]):
        counts[x[i]] += 1


def prefix_sum(x, out):
    total = np.float32(0)
    for i in range(x.shape[0]):
        total += x[i]
        out[i] = total


def mandelbrot(out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            cr, ci = 3.0 * j / out.shape[1] - 2.0, 2.0 * i / out.shape[0] - 1.0
            zr, zi, steps = 0.0, 0.0, 0
            while steps < 100 and zr * zr + zi * zi <= 4.0:
                zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
                steps += 1
            out[i, j] = steps


def scale_and_add(a, x, y, out):
    for i in range(x.shape[0]):
        out[i] = a * x[i].astype(np.float32) + y[i].astype(np.float32)


def wide_dot(x, y):
    total = np.float32(0)
    for i in range(x.shape[0]):
        total += x[i].astype(np.float32) * y[i].astype(np.float32)
    return total


def numpy_scale_and_add(a, x, y, out):
    np.add(a * x.astype(np.float32), y.astype(np.float32), out=out)


def numpy_wide_dot(x, y):
    return x.astype(np.float32) @ y.astype(np.float32)


def aligned(array):
    """Copy `array` to the start of a page: where it lies decides up to a third of the time."""
    room = np.empty(array.nbytes + 4096, np.uint8)
    start = -room.ctypes.data % 4096
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def arguments(kernel, size, dtype):
    if dtype != "float32":
        import ml_dtypes  # noqa: F401  It tells NumPy the name.
    random = np.random.default_rng(0)
    x, y = (aligned(random.standard_normal(size).astype(dtype)) for _ in range(2))
    out, a, side = aligned(np.zeros(size, np.float32)), np.float32(0.5), int(size**0.5)
    return {
        "axpy": (a, x, y),
        "dot": (x, y),
        "stencil_2d": (x.reshape(side, side), out.reshape(side, side)),
        "histogram": (random.integers(0, 256, size, np.int32), np.zeros(256, np.int64)),
        "mandelbrot": (np.zeros((side, side), np.int32),),
        "scale_and_add": (a, x, y, out),
        "wide_dot": (x, y),
    }.get(kernel.__name__.removeprefix("numpy_"), (x, out))


def with_castir(kernel, size, dtype="float32", **options):
    import castir as ct

    return partial(ct.jit(**options)(kernel), *arguments(kernel, size, dtype))


def with_numba(kernel, size, **options):
    import numba

    return partial(numba.njit(**options)(kernel), *arguments(kernel, size, "float32"))


def with_numpy(kernel, size, dtype):
    return partial(kernel, *arguments(kernel, size, dtype))


def comparisons():
    for label, size in (("4K", 2**12), ("1M", 2**20)):
        for kernel in (axpy, dot, stencil, stencil_2d, softmax, prefix_sum, mandelbrot):
            sides = partial(with_castir, kernel, size), "Numba", partial(with_numba, kernel, size)
            yield Comparison(f"{kernel.__name__}, {label}", *sides, target=0.9)
        checked = partial(with_numba, histogram, size, boundscheck=True)
        ours = partial(with_castir, histogram, size)
        yield Comparison(f"histogram, {label}", ours, "Numba, checked", checked, target=0.9)
        for kernel in (dot, softmax):
            ours, peer = (
                partial(x, kernel, size, fastmath=True) for x in (with_castir, with_numba)
            )
            yield Comparison(f"{kernel.__name__}, fastmath, {label}", ours, "Numba", peer, 0.9)
    for label, size in (("64K", 2**16), ("16M", 2**24)):
        for dtype in ("float8_e4m3fn", "bfloat16"):
            for name, kernel, expression, fastmath in (
                ("scale and add", scale_and_add, numpy_scale_and_add, False),
                ("dot, fastmath", wide_dot, numpy_wide_dot, True),
            ):
                ours = partial(with_castir, kernel, size, dtype, fastmath=fastmath)
                peer = partial(with_numpy, expression, size, dtype)
                yield Comparison(f"{name}, {dtype}, {label}", ours, "NumPy", peer, target=5)


if __name__ == "__main__":
    harness.main(comparisons)
