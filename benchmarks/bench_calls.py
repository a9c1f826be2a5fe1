"""The cost of calling a compiled function, and of compiling one."""

import atexit
import ctypes
import shutil
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
from harness import ONE_THREAD, Comparison, fresh_process

ADD = """
func.func @add(%a: memref<?xf32>, %b: memref<?xf32>, %out: memref<?xf32>)
    attributes {llvm.emit_c_interface} {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %n = memref.dim %out, %0 : memref<?xf32>
  scf.for %i = %0 to %n step %1 {
    %x = memref.load %a[%i] : memref<?xf32>
    %y = memref.load %b[%i] : memref<?xf32>
    %z = arith.addf %x, %y : f32
    memref.store %z, %out[%i] : memref<?xf32>
  }
  return
}"""
SUM = """
func.func @sum(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c = arith.addf %a, %b : tensor<?xf32>
  return %c : tensor<?xf32>
}"""
MAD = """
func.func @mad(%x: f64, %y: f64) -> f64 {
  %z = math.fma %x, %y, %x : f64
  return %z : f64
}"""
IN_PYTHON = """
import numpy as np

def add(a, b, out):
    for i in range(len(out)):
        out[i] = a[i] + b[i]

def sum(a, b):
    out = np.empty(len(a), a.dtype)
    for i in range(len(out)):
        out[i] = a[i] + b[i]
    return out

def mad(x, y):
    return x * y + x
"""
ARRAYS = tuple(np.ones((3, 4), np.float32))
CALLS = 100
NO_CACHE = {**ONE_THREAD, "CASTIR_NO_CACHE": "1"}


def repeated(function, arguments):
    """Return a callable that makes the call many times, with nothing else between."""
    names = {f"a{index}": argument for index, argument in enumerate(arguments)}
    scope = {"f": function, **names}
    exec("def run():" + f"\n f({', '.join(names)})" * CALLS, scope)
    return scope["run"]


def jitted(name):
    import numba

    scope = {}
    exec(IN_PYTHON, scope)
    return numba.njit(scope[name])


def ours(name, arguments):
    import castir as ct

    return repeated(ct.compile(ADD + SUM + MAD)[name], arguments)


def numbas(name, arguments):
    return repeated(jitted(name), arguments)


def upstreams():
    from mlir import ir, runtime
    from mlir.execution_engine import ExecutionEngine
    from mlir.passmanager import PassManager

    with ir.Context():
        module = ir.Module.parse(ADD)
        passes = "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
        engine = ExecutionEngine(module, opt_level=3)

    def add(*arrays):
        descriptors = map(runtime.get_ranked_memref_descriptor, arrays)
        engine.invoke("add", *(ctypes.pointer(ctypes.pointer(d)) for d in descriptors))

    return repeated(add, ARRAYS)


def our_compiles():
    import castir as ct

    return lambda: ct.compile(ADD).add(*ARRAYS)


def numbas_compiles():
    return lambda: jitted("add")(*ARRAYS)


def comparisons():
    for label, name, arguments, target in (
        ("call with three small arrays", "add", ARRAYS, 3),
        ("call that returns a new small array", "sum", ARRAYS[:2], 1.5),
        ("call with two scalars", "mad", (1.0, 2.0), 1),
    ):
        sides = partial(ours, name, arguments), "Numba", partial(numbas, name, arguments)
        yield Comparison(label, *sides, target, CALLS)
    add = partial(ours, "add", ARRAYS)
    yield Comparison("call with three small arrays", add, "ExecutionEngine", upstreams, per=CALLS)
    yield Comparison(
        "compile a later kernel", our_compiles, "Numba", numbas_compiles, 1, environment=NO_CACHE
    )

    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    Path(folder, "kernels.py").write_text(IN_PYTHON)
    call = "(*np.ones((3, 4), np.float32))"
    first = fresh_process(f"import numpy as np, castir as ct; ct.compile({ADD!r}).add{call}")
    cached = {**ONE_THREAD, "CASTIR_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
    for label, cache, environment, target in (
        ("fresh process to first result", False, NO_CACHE, 2),
        ("fresh process to first result, cached", True, cached, 1),
    ):
        peer = fresh_process(
            f"import numpy as np, numba, kernels; numba.njit(cache={cache})(kernels.add){call}"
        )
        environment = {**environment, "PYTHONPATH": folder}
        yield Comparison(label, first, "Numba", peer, target, rounds=3, environment=environment)


if __name__ == "__main__":
    harness.main(comparisons)
