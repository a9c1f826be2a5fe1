"""Calling a ct.jit function, compiling one, and what the disk cache saves a second process."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
from bench_calls import CALLS, IN_PYTHON, NO_CACHE, repeated
from harness import ONE_THREAD, Comparison, Seconds, fresh_process

ARRAYS = tuple(np.ones((3, 4), np.float32))
START = "import numpy as np, castir as ct, castir.taco as pt, ml_dtypes, kernels; ct.jit, ct.astype"
FIRST_RESULTS = {
    "ct.jit": "ct.jit(kernels.add)(*np.ones((3, 4), np.float32))",
    "ct.astype": "ct.astype(np.ones(100_000, np.float32), ct.float8_e4m3fn)",
    "sparse kernel": "A = pt.tensor([9, 9], pt.csr); A.insert([1, 2], 3); pt.matmul(A, A)",
}


def add(a, b, out):
    for i in range(len(out)):
        out[i] = a[i] + b[i]


def mad(x, y=2.0):
    return x * y + x


def decorator(name):
    return __import__("castir").jit if name == "castir" else __import__("numba").njit


def calls(name, function, arguments):
    return repeated(decorator(name)(function), arguments)


def compiles(name):
    jit = decorator(name)
    return lambda: jit(add)(*ARRAYS)


def after_imports(code, cache):
    """Time `code` in a new interpreter, once that has imported all it needs."""
    script = f"import os, time; os.environ['CASTIR_NO_CACHE'] = '{int(not cache)}'; {START}\n"
    script += f"start = time.perf_counter(); {code}; print(time.perf_counter() - start)"
    return lambda: Seconds(float(subprocess.check_output([sys.executable, "-c", script])))


def comparisons():
    for label, function, arguments, target in (
        ("three small arrays", add, ARRAYS, 2),
        ("three strided arrays", add, tuple(np.ones((4, 3), np.float32).T), 2),
        ("two scalars", mad, (1.0, 2.0), 1),
        ("a default left out", mad, (1.0,), None),
    ):
        ours, peer = (partial(calls, name, function, arguments) for name in ("castir", "numba"))
        yield Comparison(f"ct.jit call with {label}", ours, "Numba", peer, target, CALLS)
    ours, peer = (partial(compiles, name) for name in ("castir", "numba"))
    yield Comparison("ct.jit of a later kernel", ours, "Numba", peer, 1, environment=NO_CACHE)

    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    Path(folder, "kernels.py").write_text(IN_PYTHON)
    folders = dict.fromkeys(("CASTIR_CACHE_DIR", "NUMBA_CACHE_DIR", "PYTHONPATH"), folder)
    options = {"rounds": 3, "environment": {**ONE_THREAD, **folders}}
    for label, code in FIRST_RESULTS.items():
        ours, peer = (partial(after_imports, code, cache) for cache in (True, False))
        name = f"second process, first result after the imports: {label}"
        yield Comparison(name, ours, "castir, no cache", peer, 5, **options)
    call = "(kernels.add)(*np.ones((3, 4), np.float32))"
    ours = fresh_process(f"import numpy as np, castir as ct, kernels; ct.jit{call}")
    peer = fresh_process(f"import numpy as np, numba, kernels; numba.njit(cache=True){call}")
    yield Comparison("second process, whole: ct.jit", ours, "Numba, cache=True", peer, 1, **options)


if __name__ == "__main__":
    harness.main(comparisons)
