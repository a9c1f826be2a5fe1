"""Faults, callbacks, linking and threads."""

import ctypes
import os
import shutil
import subprocess
import threading
import time

import numpy as np
import pytest

import castir as ct
from castir.runtime.threads import run_parallel, thread_count

KERNELS = """func.func @positive(%x: i64) -> i64 {
  %0 = arith.constant 0 : i64
  %ok = arith.cmpi sgt, %x, %0 : i64
  cf.assert %ok, "not \\22positive\\22\\0A é"
  return %x : i64
}
func.func @fill(%m: memref<?xi64>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%m : memref<?xi64>) {
  ^body(%old: i64):
    %three = arith.constant 3 : i64
    %ok = arith.cmpi ne, %old, %three : i64
    cf.assert %ok, "three" {castir.error = "KeyError"}
    linalg.yield %three : i64
  }
  return
}
func.func @make(%a: index, %b: index) -> memref<?x?xf64> {
  %m = memref.alloc(%a, %b) : memref<?x?xf64>
  return %m : memref<?x?xf64>
}
func.func @get(%m: memref<?xi64>, %i: index) -> i64 {
  %x = memref.load %m[%i] : memref<?xi64>
  return %x : i64
}
func.func @divide(%a: i32, %b: i32) -> i32 {
  %q = arith.divsi %a, %b : i32
  return %q : i32
}
func.func @ping(%x: i64) -> i64 {
  %y = call @pong(%x) : (i64) -> i64
  return %y : i64
}
func.func private @pong(%x: i64) -> i64 {
  %y = call @ping(%x) : (i64) -> i64
  return %y : i64
}
func.func @indirect(%x: i64) -> i64 {
  %self = constant @indirect : (i64) -> i64
  %y = call_indirect %self(%x) : (i64) -> i64
  return %y : i64
}
// Sets the first flag, then waits for the second.
func.func @wait(%flags: memref<2xi64>) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %old = memref.atomic_rmw addi %one, %flags[%0] : (i64, memref<2xi64>) -> i64
  scf.while : () -> () {
    %flag = memref.atomic_rmw addi %zero, %flags[%1] : (i64, memref<2xi64>) -> i64
    %again = arith.cmpi eq, %flag, %zero : i64
    scf.condition(%again)
  } do {
    scf.yield
  }
  return
}
"""


@pytest.fixture(scope="module")
def lib():
    return ct.compile(KERNELS)


def test_a_failed_assert_names_its_line(tmp_path):
    path = tmp_path / "kernels.mlir"
    path.write_text(KERNELS, encoding="utf-8")
    lib = ct.compile(path)
    with pytest.raises(
        AssertionError, match=r'not "positive"\n é \(at .*kernels.mlir:4\)'
    ) as caught:
        lib.positive(0)
    caller, kernel = caught.traceback[-2:]
    assert caller.name == "test_a_failed_assert_names_its_line"
    assert (kernel.name, kernel.path, kernel.lineno + 1) == ("positive", path, 4)
    assert lib.positive(1) == 1


def test_stores_before_a_fault_stay(lib):
    data = np.arange(6)
    with pytest.raises(KeyError, match="three"):
        lib.fill(data)
    assert data.tolist() == [3, 3, 3, 3, 4, 5]


@pytest.mark.parametrize("shape", [(2**30, 2**25), (2**32, 2**32), (2**61, 1), (2**63 - 1,) * 2])
def test_a_failed_allocation(lib, shape):
    with pytest.raises(MemoryError, match=":19"):
        lib.make(*shape)


def test_sizes_of_an_allocation(lib):
    with pytest.raises(ValueError, match="negative"):
        lib.make(-2, -2)
    assert lib.make(0, 2**40).shape == (0, 2**40)


def test_checks_are_on_unless_turned_off(lib):
    data = np.arange(4)
    with pytest.raises(IndexError, match=":23"):
        lib.get(data[:2], 2)
    assert ct.compile(KERNELS, boundscheck=False).get(data[:2], 2) == 2


def test_nothing_raises_a_signal(run_python):
    run_python(f"""
    import contextlib, os, threading
    import pytest
    import castir as ct

    def check():
        for function in (lib.ping, lib.indirect):
            with pytest.raises(RecursionError):
                function(1)
        passed.append(True)

    for level in (0, 3):
        lib, passed = ct.compile({KERNELS!r}, opt_level=level), []
        for operands in ((1, 0), (-2**31, -1)):
            with contextlib.suppress(ArithmeticError):
                lib.divide(*operands)
        check()
        threading.stack_size(128 << 10)
        thread = threading.Thread(target=check)
        thread.start()
        thread.join()
        assert len(passed) == 2
    if not os.fork():
        check()
        os._exit(ct.compile({KERNELS!r}, cache=False).positive(7))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """)


def test_a_long_kernel_releases_the_gil(run_python):
    run_python(f"""
    import faulthandler, threading
    import numpy as np
    import castir as ct

    faulthandler.dump_traceback_later(60, exit=True)
    flags = np.zeros(2, np.int64)
    thread = threading.Thread(target=ct.compile({KERNELS!r}).wait, args=(flags,))
    thread.start()
    while not flags[0]:
        pass
    flags[1] = 1
    thread.join()
    """)


def test_a_short_kernel_keeps_the_gil(lib):
    sizes = {name: lib[name]._caller.routine.short_size for name in lib}
    assert sizes["positive"] > 2**40 and 100 < sizes["fill"] < 100_000
    assert sizes["wait"] == sizes["ping"] == -1


def test_threads_keep_their_faults_apart(lib, monkeypatch):
    monkeypatch.setenv("CASTIR_NUM_THREADS", "4")

    def work(last):
        data = np.zeros(200_000, np.int64)
        data[-1] = last
        try:
            lib.fill(data)
        except KeyError:
            return "fault"
        return int(data.sum())

    assert run_parallel(work, [(0,), (3,)] * 20) == [600_000, "fault"] * 20


def test_threads_may_compile_first(run_python, tmp_path):
    script = f"""
    import sys
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    import castir as ct

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        for lib in pool.map(ct.compile, [{KERNELS!r}] * 4):
            assert lib.get(np.arange(3), 2) == 2
    """
    run_python(script, env={**os.environ, "CASTIR_CACHE_DIR": str(tmp_path / "cache")})


def test_the_pool(monkeypatch):
    monkeypatch.setenv("CASTIR_NUM_THREADS", "2")
    barrier, ended = threading.Barrier(2, timeout=60), []
    assert sorted(run_parallel(barrier.wait, [(), ()])) == [0, 1]
    assert run_parallel(run_parallel, [(abs, [(-1,), (-2,)])] * 3) == [[1, 2]] * 3

    def work(number):
        time.sleep(0.01 * number)
        ended.append(number)
        raise KeyError(number)

    with pytest.raises(KeyError, match="2"):
        run_parallel(work, [(2,), (1,), (3,)])
    assert len(ended) == 3
    monkeypatch.setenv("CASTIR_NUM_THREADS", "0")
    with pytest.raises(ValueError, match="CASTIR_NUM_THREADS"):
        thread_count()


def test_the_pool_works_after_a_fork(run_python):
    script = """
    import os, threading
    from castir.runtime.threads import run_parallel

    def meet():
        return sum(run_parallel(threading.Barrier(2, timeout=60).wait, [(), ()]))

    meet()
    if not os.fork():
        os._exit(meet())
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
    """
    run_python(script, env={**os.environ, "CASTIR_NUM_THREADS": "2"})


def forward(arguments, results):
    """Return a module whose function `f` calls the external function `outside`."""
    names = ", ".join(f"%a{i}" for i in range(len(arguments)))
    values = ", ".join(f"%r{i}" for i in range(len(results)))
    signature = f"({', '.join(arguments)}) -> ({', '.join(results)})"
    parameters = ", ".join(f"%a{i}: {kind}" for i, kind in enumerate(arguments))
    return f"""func.func private @outside{signature}
    func.func @f({parameters}) -> ({", ".join(results)}) {{
      {values}{" = " * bool(results)}call @outside({names}) : {signature}
      return {values}{" : " * bool(results)}{", ".join(results)}
    }}"""


def test_a_callback_takes_and_gives_any_value():
    kinds = [
        "i1",
        "bf16",
        "f16",
        "complex<f32>",
        "vector<2xi16>",
        "memref<?x2xi8>",
        "memref<*xf64>",
    ]
    values = (
        np.True_,
        ct.bfloat16.numpy.type(1.5),
        np.float16(-2),
        np.complex64(1 + 2j),
        np.array([1, 2], np.int16),
        np.arange(6, dtype=np.int8).reshape(3, 2),
        np.ones((1, 2, 3)),
    )
    seen = []
    lib = ct.compile(forward(kinds, kinds), callbacks={"outside": lambda *a: seen.extend(a) or a})
    for found in (lib.f(*values), seen):
        for value, expected in zip(found, values, strict=True):
            assert value.dtype == expected.dtype and np.array_equal(value, expected)


def test_a_callback_on_tensors():
    lib = ct.compile(forward(["tensor<?xi64>"], ["tensor<?xi64>"]), callbacks={"outside": np.flip})
    assert lib.f(np.arange(3)).tolist() == [2, 1, 0]


def test_a_callback_may_write_and_keep_its_arrays():
    kept = []

    def note(data):
        data += 1
        kept.append(data)

    lib = ct.compile(
        """
        func.func private @note(memref<2xi64>) attributes {llvm.emit_c_interface}
        func.func @f(%m: memref<2xi64>) {
          call @note(%m) : (memref<2xi64>) -> ()
          %t = memref.alloc() : memref<2xi64>
          memref.copy %m, %t : memref<2xi64> to memref<2xi64>
          call @note(%t) : (memref<2xi64>) -> ()
          memref.copy %t, %m : memref<2xi64> to memref<2xi64>
          return
        }""",
        callbacks={"note": note},
    )
    data = np.array([1, 2])
    lib.f(data)
    lib.f(np.array([7, 7]))
    assert data.tolist() == kept[1].tolist() == [3, 4] and np.shares_memory(kept[0], data)


def test_errors_of_a_callback_propagate():
    def outside(x):
        if x == 0:
            raise KeyboardInterrupt
        return lib.f(x - 1) if x > 0 else 1.5

    lib = ct.compile(forward(["i64"], ["i64"]), callbacks={"outside": outside})
    with pytest.raises(KeyboardInterrupt):
        lib.f(3)
    with pytest.raises(TypeError, match="outside must return i64"):
        lib.f(-1)
    with pytest.raises(RecursionError):
        lib.f(10**6)


def test_symbols():
    module = forward(["f64"], ["f64"])
    with pytest.raises(ct.CompileError, match=r"<mlir>:1:1: .*'outside'"):
        ct.compile(module)
    with pytest.raises(ct.CompileError, match=r"'outsider'.*outside"):
        ct.compile(module, callbacks={"outsider": abs})
    with pytest.raises(ct.CompileError, match=r"no-such.so"):
        ct.compile(module, shared_libs=["no-such.so"])
    pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: -x)
    assert ct.compile(module, callbacks={"outside": pointer}).f(2) == -2
    assert ct.compile(module.replace("outside", "cbrt")).f(8) == 2
    assert ct.compile(module.replace("outside", "sqrt"), callbacks={"sqrt": abs}).f(-4) == 4


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_shared_library(tmp_path):
    (tmp_path / "outside.c").write_text("""
    #include <stdlib.h>
    struct memref { long *allocated, *aligned, offset, size, stride; };
    void _mlir_ciface_outside(struct memref *result, long x) {
      long *data = malloc(sizeof x);
      *data = 2 * x;
      *result = (struct memref){data, data, 0, 1, 1};
    }""")
    subprocess.run(["cc", "-shared", "-fPIC", "outside.c", "-o", "o.so"], cwd=tmp_path, check=True)
    first, rest = forward(["i64"], ["memref<?xi64>"]).split("\n", 1)
    module = f"{first} attributes {{llvm.emit_c_interface}}\n{rest}"
    assert ct.compile(module, shared_libs=[tmp_path / "o.so"]).f(21).tolist() == [42]
