// RUN: castir-opt %s --split-input-file --castir-insert-checks --castir-hoist-checks | FileCheck %s

// With one name for both sizes, every check is proved and the loop is not copied.
// CHECK-LABEL: @stencil
// CHECK: cf.assert {{.*}} must have the same size, N
// CHECK-NOT: {{cf.assert|scf.if}}
// CHECK: return
func.func @stencil(%x: memref<?xf32> {castir.dims = ["N"]}, %y: memref<?xf32> {castir.dims = ["N"]}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %last = arith.subi %n, %c1 : index
  scf.for %i = %c1 to %last step %c1 {
    %before = arith.subi %i, %c1 : index
    %after = arith.addi %i, %c1 : index
    %a = memref.load %x[%before] : memref<?xf32>
    %b = memref.load %x[%after] : memref<?xf32>
    %sum = arith.addf %a, %b : f32
    memref.store %sum, %y[%i] : memref<?xf32>
  }
  return
}

// -----

// One guard ahead of the whole nest stands for the flat index.
// CHECK-LABEL: @flat
// CHECK: scf.if
// CHECK-NEXT: scf.for
// CHECK-NOT: cf.assert
// CHECK: } else {
// CHECK: cf.assert
func.func @flat(%x: memref<?xf32>, %rows: index, %columns: index, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %rows step %c1 {
    scf.for %j = %c0 to %columns step %c1 {
      %row = arith.muli %i, %columns : index
      %at = arith.addi %row, %j : index
      memref.store %value, %x[%at] : memref<?xf32>
    }
  }
  return
}

// -----

// Branches and clamps are understood.
// CHECK-LABEL: @edges
// CHECK-NOT: cf.assert
// CHECK: return
func.func @edges(%x: memref<?xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %before = arith.subi %i, %c1 : index
    %is_inside = arith.cmpi ne, %i, %c0 : index
    scf.if %is_inside {
      memref.store %value, %x[%before] : memref<?xf32>
    }
    %clamped = arith.maxsi %before, %c0 : index
    memref.store %value, %x[%clamped] : memref<?xf32>
  }
  return
}

// -----

// An index from data keeps its check, once.
// CHECK-LABEL: @histogram
// CHECK-NOT: scf.if
// CHECK: scf.for
// CHECK-COUNT-1: cf.assert
// CHECK-NOT: cf.assert
func.func @histogram(%x: memref<?xi32>, %bins: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %x, %c0 : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {
    %v = memref.load %x[%i] : memref<?xi32>
    %at = arith.index_cast %v : i32 to index
    %old = memref.load %bins[%at] : memref<?xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %bins[%at] : memref<?xi32>
  }
  return
}
