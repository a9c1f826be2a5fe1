"""The IR of a ct.func is what a person would write, and upstream's own tools accept it."""

import shutil
import subprocess
from typing import TypeVar

import numpy as np
import pytest

import castir as ct
from castir.testing import filecheck

N = TypeVar("N")
TABLE = np.array([1, 2, 255], np.uint8)


@ct.func
def dot(x: ct.MemRef[ct.bf16, N], y: ct.MemRef[ct.f32, N]) -> ct.f32:
    """
    CHECK:      @dot(%[[X:.*]]: memref<?xbf16> {castir.dims = ["N"]}, %[[Y:.*]]: memref<?xf32>
    CHECK:        %[[SIZE:.*]] = memref.dim %[[X]]
    CHECK:        %[[SUM:.*]] = scf.for %[[I:.*]] = %c0 to %[[SIZE]] step %c1 {{.*}} -> (f32) {
    CHECK-NEXT:     memref.load %[[X]][%[[I]]]
    CHECK-NEXT:     memref.load %[[Y]][%[[I]]]
    CHECK-NEXT:     arith.extf
    CHECK-NEXT:     arith.mulf
    CHECK-NEXT:     arith.addf
    CHECK-NEXT:     scf.yield
    CHECK-NEXT:   }
    CHECK-NEXT:   return %[[SUM]] : f32
    """
    total = 0.0
    for i in range(x.shape[0]):
        product = x[i] * y[i]
        total += product
    return total


@ct.func
def fib(n: ct.u32) -> ct.u32:
    """
    CHECK:      %[[SMALL:.*]] = arith.cmpi ult
    CHECK-NEXT: %[[RESULT:.*]] = scf.if %[[SMALL]] -> (i32) {
    CHECK-NEXT:   scf.yield %arg0
    CHECK-NEXT: } else {
    CHECK:        call @fib
    CHECK:        call @fib
    CHECK:      return %[[RESULT]]
    """
    if n < 2:
        return n
    return fib(n - 1) + fib(n - 2)


@ct.func
def halve(x: ct.f64) -> ct.f64:
    """
    CHECK:      @halve
    CHECK-NEXT: scf.while (%{{.*}} = %arg0) : (f64) -> f64 {
    CHECK-NEXT:   arith.constant
    CHECK-NEXT:   arith.cmpf ogt
    CHECK-NEXT:   scf.condition
    CHECK-NEXT: } do {
    CHECK:        arith.divf
    """
    while x > 1:
        x /= 2
    return x


@ct.func
def clear(x: ct.MemRef[ct.u8, int]) -> None:
    """
    CHECK:      memref.global "private" constant @[[TABLE:.*]] : memref<3xi8> = dense<[1, 2, -1]>
    CHECK:      scf.for %{{.*}} = %c0 to %c3 step %c1 {
    CHECK:        scf.if %{{.*}} {
    CHECK-NEXT:     memref.get_global @[[TABLE]]
    CHECK-NEXT:     memref.load
    CHECK-NEXT:     memref.store
    CHECK-NEXT:   }
    CHECK-NOT:    else
    """
    for i in range(3):
        if x[i] == 0:
            x[i] = TABLE[i]


@ct.func
def find(x: ct.MemRef[ct.c64, int, int], wanted: ct.c64) -> int:
    """
    CHECK:     memref.subview
    CHECK:     scf.while
    CHECK:       complex.eq
    CHECK-NOT:   scf.if
    CHECK:       scf.yield
    CHECK:     scf.if
    """
    for i, value in enumerate(x[0, ::-1]):
        if value == wanted:
            return i
    return -1


FUNCTIONS = [dot, fib, halve, clear, find]


@pytest.mark.parametrize("function", FUNCTIONS, ids=repr)
def test_ir(function):
    filecheck(function.build(), function.__doc__)


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize("function", FUNCTIONS, ids=repr)
def test_upstream_accepts_it(function):
    text = function.build().operation.get_asm(enable_debug_info=True)
    done = subprocess.run(
        ["mlir-opt-22", "--canonicalize"], input=text, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_ops_have_their_lines():
    loop = dot.build().body.operations[0].regions[0].blocks[0].operations[4]
    first = dot.__wrapped__.__code__.co_firstlineno
    lines = [op.location.start_line - first for op in (loop, *loop.regions[0].blocks[0])]
    assert lines == [16, 17, 17, 17, 17, 18, 16]
