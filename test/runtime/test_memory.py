"""Who owns a result, and that nothing leaks, overflows the stack or outlives its code."""

# ruff: noqa: E501 (an op of MLIR reads best on one line)

import gc
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import castir as ct

KERNELS = """
memref.global "private" constant @table : memref<3xf32> = dense<[1.0, 2.0, 3.0]>
memref.global "private" @state : memref<1xf32> = dense<0.0>

func.func @full(%n: index, %x: f32) -> memref<?xf32> {
  %m = memref.alloc(%n) : memref<?xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<?xf32>)
  return %m : memref<?xf32>
}
func.func @tail(%m: memref<4xf32>) -> memref<2xf32, strided<[-1], offset: 3>> {
  %v = memref.subview %m[3] [2] [-1] : memref<4xf32> to memref<2xf32, strided<[-1], offset: 3>>
  return %v : memref<2xf32, strided<[-1], offset: 3>>
}
func.func @twins(%n: index) -> (memref<?xf32>, memref<?xf32>) {
  %one = arith.constant 1.0 : f32
  %m = call @full(%n, %one) : (index, f32) -> memref<?xf32>
  return %m, %m : memref<?xf32>, memref<?xf32>
}
func.func @globals() -> (memref<3xf32>, memref<1xf32>) {
  %t = memref.get_global @table : memref<3xf32>
  %s = memref.get_global @state : memref<1xf32>
  return %t, %s : memref<3xf32>, memref<1xf32>
}
func.func @values(%t: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %c = arith.constant dense<[5.0, 6.0]> : tensor<2xf32>
  %i = arith.constant 0 : index
  %x = arith.constant 9.0 : f32
  %u = tensor.insert %x into %t[%i] : tensor<2xf32>
  return %t, %c, %u, %u : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}
func.func @scratch() -> memref<2xf32> {
  %x = arith.constant 4.0 : f32
  %m = memref.alloca() : memref<2xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<2xf32>)
  return %m : memref<2xf32>
}
// Each step makes a new buffer, one element longer, from the last.
func.func @grow(%t: tensor<?xf32>, %steps: index) -> tensor<?xf32> {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %one = arith.constant dense<1.0> : tensor<1xf32>
  %r = scf.for %i = %0 to %steps step %1 iter_args(%old = %t) -> tensor<?xf32> {
    %new = tensor.concat dim(0) %old, %one : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    scf.yield %new : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
func.func @temporaries(%n: index, %steps: index) -> f32 {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %r = scf.for %i = %0 to %steps step %1 iter_args(%sum = %zero) -> f32 {
    %called = func.call @full(%n, %one) : (index, f32) -> memref<?xf32>
    %big = memref.alloca(%n) : memref<?xf32>
    %small = memref.alloca() : memref<1000xf32>
    memref.copy %called, %big : memref<?xf32> to memref<?xf32>
    %x = memref.load %big[%0] : memref<?xf32>
    %at = arith.fptoui %x : f32 to i32
    %j = arith.index_cast %at : i32 to index
    memref.store %x, %small[%j] : memref<1000xf32>
    %y = memref.load %small[%1] : memref<1000xf32>
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %r : f32
}
func.func @fail_late(%n: index, %ok: i1) -> memref<?xf32> {
  %one = arith.constant 1.0 : f32
  %m = call @full(%n, %one) : (index, f32) -> memref<?xf32>
  cf.assert %ok, "too late"
  return %m : memref<?xf32>
}
// Keeps a buffer alive at each depth.
func.func @nest(%n: index) -> f32 {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %m = call @full(%1, %one) : (index, f32) -> memref<?xf32>
  %more = arith.cmpi ne, %n, %0 : index
  %below = scf.if %more -> f32 {
    %k = arith.subi %n, %1 : index
    %r = func.call @nest(%k) : (index) -> f32
    scf.yield %r : f32
  } else {
    scf.yield %one : f32
  }
  %x = memref.load %m[%0] : memref<?xf32>
  %sum = arith.addf %x, %below : f32
  return %sum : f32
}
func.func @free_it(%m: memref<?xf32>) {
  memref.dealloc %m : memref<?xf32>
  return
}
func.func @dangle(%n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) : memref<?xf32>
  memref.dealloc %m : memref<?xf32>
  return %m : memref<?xf32>
}
"""


@pytest.fixture(scope="module")
def lib():
    return ct.compile(KERNELS)


def test_a_new_array_is_aligned_and_writable(lib):
    for size in (0, 3, 2 << 20):
        result = lib.full(size, 2)
        assert result.shape == (size,) and (result == 2).all()
        assert result.flags.writeable and result.ctypes.data % 64 == 0


def test_a_view_keeps_its_argument_alive(lib):
    data = np.arange(4, dtype=np.float32)
    alive, view = weakref.ref(data), lib.tail(data)
    view[0] = 7
    assert data[3] == 7
    data.flags.writeable = False
    assert not lib.tail(data).flags.writeable
    del data
    assert alive() is not None and view.tolist() == [7, 2]
    del view
    assert alive() is None


def test_results_that_share_memory_share_an_owner(lib):
    first, second = lib.twins(1000)
    assert first.base is second.base
    del first
    lib.full(1000, 0)
    assert (second == 1).all()


def test_a_global_keeps_the_code_alive():
    with ct.Context():
        lib = ct.compile(KERNELS)
    function = lib.globals
    del lib
    gc.collect()
    table, state = function()
    state[0] = 5
    assert function()[1][0] == 5 and not table.flags.writeable
    code = weakref.ref(table.base)
    del function, state
    gc.collect()
    assert table.tolist() == [1, 2, 3]
    del table
    assert code() is None


def test_tensors_are_values(lib):
    data = np.ones(2, np.float32)
    results = lib.values(data)
    assert [r.tolist() for r in (data, *results)] == [[1, 1], [1, 1], [5, 6], [9, 1], [9, 1]]
    for index, result in enumerate(results):
        assert result.flags.writeable
        assert not any(np.shares_memory(result, other) for other in (data, *results[:index]))


def test_an_alloca_may_be_returned(lib):
    result = lib.scratch()
    lib.temporaries(1, 1)
    assert result.tolist() == [4, 4]


def test_many_live_buffers(lib):
    assert lib.nest(500) == 502


def test_misuse_of_dealloc_is_an_error(lib):
    with pytest.raises(ValueError, match="dealloc of an argument"):
        lib.free_it(np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="has freed"):
        lib.dangle(3)


def test_a_write_to_a_constant_raises():
    lib = ct.compile(
        """memref.global constant @c : memref<f32> = dense<1.0>
        func.func private @outside(memref<f32>)
        func.func @get() -> memref<f32> {
          %c = memref.get_global @c : memref<f32>
          return %c : memref<f32>
        }
        func.func @put(%m: memref<f32>, %x: f32) {
          memref.store %x, %m[] : memref<f32>
          return
        }
        func.func @either(%which: i1, %other: memref<f32>, %x: f32) {
          %c = call @get() : () -> memref<f32>
          %m = arith.select %which, %c, %other : memref<f32>
          call @put(%m, %x) : (memref<f32>, f32) -> ()
          return
        }
        func.func @lend() {
          %c = memref.get_global @c : memref<f32>
          call @outside(%c) : (memref<f32>) -> ()
          return
        }""",
        callbacks={"outside": lambda array: array.fill(0)},
    )
    other = np.zeros((), np.float32)
    lib.either(False, other, 2)
    with pytest.raises(ValueError, match=r"constant array.*:8"):
        lib.either(True, other, 3)
    for write in (lib.lend, lambda: lib.put(lib.get(), 3)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert (other, lib.get()) == (2, 1)


def test_references_are_balanced(lib):
    data = np.zeros(4, np.float32)
    watched = (data, data.dtype, lib.tail._target)
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        lib.tail(data), lib.twins(2), lib.values(data[:2])
    assert list(map(sys.getrefcount, watched)) == before


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's /proc")
def test_memory_stays_flat(run_python):
    run_python(f"""
    import contextlib, re
    import numpy as np
    import castir as ct

    def peak():
        return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

    lib = ct.compile({KERNELS!r})
    pair = np.ones(2, np.float32)

    def work(calls):
        for _ in range(calls):
            lib.full(300, 1), lib.twins(300), lib.values(pair), lib.temporaries(300, 1)
        for _ in range(calls // 10):
            with contextlib.suppress(AssertionError):
                lib.fail_late(3000, False)

    work(1000)
    before = peak()
    work(100_000)
    assert lib.temporaries(10_000, 20_000) == 20_000
    assert lib.grow(pair, 10_000).sum() == 10_002
    assert peak() - before < 2000, peak() - before
    assert lib.temporaries(5_000_000, 2) == 2  # An alloca that is larger than the stack.
    """)
