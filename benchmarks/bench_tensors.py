"""NumPy expressions on tensors, compiled, beside NumPy itself. Allocation is included."""

import operator
from functools import partial

import harness
import numpy as np
from harness import Comparison

MEMORY_BOUND = "Both run at the speed of memory."
TRANSPOSES = "NumPy's result keeps the layout; castir's is row-major, which costs a transposition."
NOTES = {
    **dict.fromkeys(["x + y, both transposed, 64K", "x + y, both transposed, 16M"], TRANSPOSES),
    "1000 of 12x12 @ 12x12": "Rows are computed eight at a time, so 12 cost as much as 16.",
    "argmax, axis=1, 64K": "Each row is searched twice, for the value and then for its place.",
    **dict.fromkeys(["x + y, 16M", "sum, axis=0, 16M", "max, axis=None, 16M"], MEMORY_BOUND),
    **dict.fromkeys(["argmax, axis=None, 16M", "argmax, axis=1, 16M"], MEMORY_BOUND),
    **dict.fromkeys(["sum, axis=None, 16M", "log, float64, 16M"], MEMORY_BOUND),
    **dict.fromkeys(["log, float32, 16M", "tanh, float32, 16M"], MEMORY_BOUND),
    "1000 of 16x16 @ 16x16": "It ties with OpenBLAS, and either may lead in one run.",
}


def add(x, y):
    return x + y


def polynomial(x, y):
    return (x * y + 2 * x - y) * (x - 0.5)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def exp(x):
    return np.exp(x)


def log(x):
    return np.log(x)


def tanh(x):
    return np.tanh(x)


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, gain, bias):
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + 1e-5) * gain + bias


def reduction(name, axis):
    method = operator.methodcaller(name, axis=axis)
    return lambda x: method(x)


def matmul(x, y):
    return x @ y


def arrays(shapes, dtype, orders):
    if not dtype.startswith(("float32", "float64")):
        import ml_dtypes  # noqa: F401  It tells NumPy the name.
    random = np.random.default_rng(0)
    made = ((random.random(shape, np.float32) + 0.01).astype(dtype) for shape in shapes)
    return [np.asarray(array, order=order) for array, order in zip(made, orders, strict=False)]


def with_castir(function, shapes, dtype, orders, *static):
    import castir as ct

    if function == "erf":
        function = lambda x: ct.erf(x)  # noqa: E731
    function = function(*static) if static else function
    return partial(ct.jit(function), *arrays(shapes, dtype, orders))


def with_numpy(function, shapes, dtype, orders, *static):
    if function == "erf":
        from scipy.special import erf as function
    return partial(function(*static) if static else function, *arrays(shapes, dtype, orders))


def row(name, target, function, shapes, dtype="float32", *static, orders="CCC"):
    work = function, shapes, dtype, orders, *static
    ours, peer = partial(with_castir, *work), partial(with_numpy, *work)
    peer_name = "SciPy" if function == "erf" else "NumPy"
    return Comparison(name, ours, peer_name, peer, target, rounds=5, note=NOTES.get(name, ""))


def comparisons():
    for label, side in (("64K", 256), ("16M", 4096)):
        square, fused = (side, side), 3 if label == "16M" else 1
        yield row(f"x + y, {label}", 1, add, [square] * 2)
        yield row(f"x + y, one transposed, {label}", 1, add, [square] * 2, orders="FC")
        yield row(f"x + y, both transposed, {label}", 1, add, [square] * 2, orders="FF")
        yield row(f"six operations, {label}", fused, polynomial, [square] * 2)
        yield row(f"GELU, {label}", fused, gelu, [square])
        for function in (exp, log, tanh, "erf"):
            for dtype in ("float32", "float64"):
                name = f"{getattr(function, '__name__', function)}, {dtype}, {label}"
                yield row(name, 1, function, [square], dtype)
        yield row(f"softmax over rows, {label}", 2, softmax, [square])
        yield row(f"layer norm, {label}", 2, layer_norm, [square, side, side])
        for name in ("sum", "max", "argmax"):
            for axis in (None, 0, 1):
                title = f"{name}, axis={axis}, {label}"
                yield row(title, 1, reduction, [square], "float32", name, axis)
    for m, k, n in ((512, 512, 512), (509, 333, 515)):
        for dtype in ("float32", "bfloat16", "float8_e4m3fn"):
            yield row(f"{m}x{k} @ {k}x{n}, {dtype}", 0.5, matmul, [(m, k), (k, n)], dtype)
    for n in (6, 12, 16):
        yield row(f"1000 of {n}x{n} @ {n}x{n}", 1, matmul, [(1000, n, n)] * 2)


if __name__ == "__main__":
    harness.main(comparisons)
