"""Dtype lookup beside tvm-ffi, and constants beside a plain copy and upstream's builders."""

from functools import partial
from time import perf_counter

import harness
import ml_dtypes  # noqa: F401 (gives NumPy the names)
import numpy as np
from harness import Comparison, Seconds

SIZE = 64 * 2**20
DESCRIPTIONS = {
    "a name": "bfloat16",
    "a name with lanes": "float32x4",
    "a NumPy dtype": np.dtype("float8_e4m3fn"),
}
DENSE_BYTES = ("float32", "bfloat16", "int4")
SMALL_PAGES = (
    "MLIR allocates a dense attribute's memory itself, in small pages, and their faults take most "
    "of the time; NumPy asks for huge pages, as castir does for a resource."
)


def our_lookup(description):
    import castir as ct

    return partial(ct.dtype, description)


def tvm_lookup(description):
    import tvm_ffi

    return partial(tvm_ffi.dtype, description)


def weights(numpy_dtype):
    numpy_dtype = np.dtype(numpy_dtype)
    limit = {"bool": 2, "int4": 16}.get(numpy_dtype.name, 256)
    return np.random.default_rng(0).integers(0, limit, SIZE, np.uint8).view(numpy_dtype)


def timed(work):
    start = perf_counter()
    result = work()
    elapsed = perf_counter() - start
    del result
    return Seconds(elapsed)


def copy(numpy_dtype):
    return partial(timed, weights(numpy_dtype).view(np.uint8).copy)


def our_to_attr(numpy_dtype, resource):
    import castir as ct

    array = weights(numpy_dtype)

    def run():
        # A new context each time: an old one would find the attribute and copy nothing.
        with ct.Context([]):
            return timed(partial(ct.to_attr, array, resource=resource))

    return run


def our_from_attr(numpy_dtype, resource):
    import castir as ct

    attribute = ct.to_attr(weights(numpy_dtype), resource=resource, context=ct.Context([]))
    return partial(timed, partial(ct.from_attr, attribute))


def our_scalar():
    import castir as ct

    return partial(ct.to_attr, np.float32(1.5), context=ct.Context([]))


def upstream_scalar():
    from mlir import ir

    context = ir.Context()
    location = ir.Location.unknown(context)
    return lambda: ir.FloatAttr.get(ir.F32Type.get(context), 1.5, loc=location)


def comparisons():
    for label, description in DESCRIPTIONS.items():
        ours, peer = partial(our_lookup, description), partial(tvm_lookup, description)
        yield Comparison(f"ct.dtype of {label}", ours, "tvm_ffi.dtype", peer, target=2)
    yield Comparison("to_attr of a scalar", our_scalar, "FloatAttr.get", upstream_scalar)
    for label, numpy_dtype, resource in (
        ("float32", "float32", None),
        ("bfloat16", "bfloat16", None),
        ("int4", "int4", None),
        ("bool", "bool", None),
        ("bfloat16, as a resource", "bfloat16", "weights"),
        ("packed fp4", [("float4_e2m1fnx2", "u1")], None),
    ):
        for name, side in (("to_attr", our_to_attr), ("from_attr", our_from_attr)):
            ours, peer = partial(side, numpy_dtype, resource), partial(copy, numpy_dtype)
            note = SMALL_PAGES if name == "to_attr" and label in DENSE_BYTES else ""
            title = f"{name} of 64 MB of {label}"
            yield Comparison(title, ours, "ndarray.copy", peer, target=1 / 3, note=note)


if __name__ == "__main__":
    harness.main(comparisons)
