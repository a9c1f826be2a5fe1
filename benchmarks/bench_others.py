"""The public functions that have no target of their own, each beside what it replaces."""

import tempfile
from functools import partial

import harness
from harness import Comparison

SHARED = """
import ml_dtypes, numpy as np, scipy.io, scipy.sparse as sp
from mlir import ir, passmanager, runtime
rng = np.random.default_rng(0)
small, wide = np.ones((2, 3), "f4"), rng.normal(size=(1001, 999))
nibbles = rng.integers(-8, 8, 1 << 22).astype(ml_dtypes.int4)
codes = nibbles.view("u1") & 15
packed = (codes[::2] | codes[1::2] << 4).view([("int4x2", "u1")])
matrix = sp.random_array((100_000, 100_000), density=1e-4, rng=rng)
places, csr = np.stack(matrix.coords, axis=1), matrix.tocsr()
BODY = "(%x: i8) { %y = arith.addi %x, %x : i8 return }"
TEXT = "".join(f"func.func @f{n}{BODY}" for n in range(999))
"""
OURS = f"""{SHARED}
import castir as ct, castir.taco as pt
context = ct.Context().__enter__()
tensor = pt.from_sp_csr(csr)
"""
PEERS = f"""{SHARED}
context = ir.Context().__enter__()
ir.Location.unknown().__enter__()
"""

# Each row: the job, castir's expression, the peer and its expression.
ROWS = (
    (
        "ct.result_type",
        "ct.result_type('int8', 'float16')",
        "NumPy",
        "np.result_type('int8', 'float16')",
    ),
    ("ct.to_mlir", "ct.to_mlir('float32')", "upstream", "ir.F32Type.get()"),
    (
        "ct.type_of",
        "ct.type_of(small)",
        "upstream",
        "ir.RankedTensorType.get(small.shape, ir.F32Type.get())",
    ),
    ("parse a type, with casters", "ir.Type.parse('bf16')", "upstream", "ir.Type.parse('bf16')"),
    ("a later ct.Context", "ct.Context()", "upstream", "ir.Context()"),
    (
        "ct.to_descriptor",
        "ct.to_descriptor(small)",
        "upstream",
        "runtime.get_ranked_memref_descriptor(small)",
    ),
    (
        "parse and ct.run_passes, 999 functions",
        "ct.run_passes(ir.Module.parse(TEXT), 'cse')",
        "upstream",
        "passmanager.PassManager.parse('any(cse)').run((m := ir.Module.parse(TEXT)).operation)",
    ),
    (
        "ct.astype, float64 transposed to fp8, 1M",
        "ct.astype(wide.T, 'float8_e5m2')",
        "NumPy",
        "wide.T.astype('float8_e5m2')",
    ),
    (
        "ct.astype, float64 strided to bf16, 0.3M",
        "ct.astype(wide[::-1, ::3], 'bfloat16')",
        "NumPy",
        "wide[::-1, ::3].astype('bfloat16')",
    ),
    (
        "ct.astype, float64 to int16, 1M",
        "ct.astype(wide, 'int16')",
        "NumPy",
        "wide.astype('int16')",
    ),
    ("ct.pack, int4, 4M", "ct.pack(nibbles)", "NumPy", "codes[::2] & 15 | codes[1::2] << 4"),
    (
        "ct.unpack, int4, 4M",
        "ct.unpack(packed)",
        "NumPy",
        "np.stack([(b := packed.view('u1')) & 15, b >> 4], -1)",
    ),
    (
        "from_coo to CSR, 1M",
        "pt.tensor.from_coo(places, matrix.data, pt.csr, pt.float64, matrix.shape)",
        "SciPy",
        "matrix.tocsr()",
    ),
    ("to_sp_csc of CSR, 1M", "tensor.to_sp_csc()", "SciPy", "csr.tocsc()"),
    (
        "pt.write of .tns, 1M",
        "pt.write(f'{folder}/a.tns', tensor)",
        "scipy.io.mmwrite",
        "scipy.io.mmwrite(f'{folder}/a.mtx', csr)",
    ),
)


def side(setup, expression, folder):
    scope = {"folder": folder}
    exec(setup, scope)
    return eval(f"lambda: {expression}", scope)


def comparisons():
    with tempfile.TemporaryDirectory() as folder:
        for name, ours, peer_name, peer in ROWS:
            sides = partial(side, OURS, ours, folder), peer_name, partial(side, PEERS, peer, folder)
            yield Comparison(name, *sides, rounds=3)


if __name__ == "__main__":
    harness.main(comparisons)
