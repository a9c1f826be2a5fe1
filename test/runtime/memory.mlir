// RUN: castir-opt %s --castir-manage-memory --split-input-file | FileCheck %s

// A small buffer leaves its loop for the stack; a large alloca goes to the heap.
// CHECK-LABEL: func.func @placement(
// CHECK-NEXT: %[[SMALL:.*]] = memref.alloca() : memref<4xf32>
// CHECK: scf.for
// CHECK-NEXT: %[[LARGE:.*]] = memref.alloc() : memref<1000000xf32>
// CHECK: cf.assert {{.*}} {castir.error = "MemoryError"}
// CHECK-NEXT: memref.store %{{.*}}, %[[LARGE]]
// CHECK-NEXT: memref.dealloc %[[LARGE]]
// CHECK-NEXT: memref.store %{{.*}}, %[[SMALL]]
func.func @placement(%n: index, %x: f32) {
  scf.for %i = %n to %n step %n {
    %small = memref.alloc() : memref<4xf32>
    %large = memref.alloca() : memref<1000000xf32>
    memref.store %x, %large[%i] : memref<1000000xf32>
    memref.store %x, %small[%i] : memref<4xf32>
  }
  return
}

// -----

// A buffer lives as long as its views do.
// CHECK-LABEL: func.func @view(
// CHECK: "negative dimensions are not allowed"
// CHECK: its size overflows
// CHECK: memref.load
// CHECK-NEXT: memref.dealloc
func.func @view(%n: index, %which: i1, %other: memref<?xf32>) -> f32 {
  %new = memref.alloc(%n) : memref<?xf32>
  %either = arith.select %which, %new, %other : memref<?xf32>
  %x = memref.load %either[%n] : memref<?xf32>
  return %x : f32
}

// -----

// Each iteration frees the buffers of earlier ones, but for what it yields.
// CHECK-LABEL: func.func @carried(
// CHECK-NEXT: %[[MARK:.*]] = call @castir_mark()
// CHECK: %[[NEW:.*]] = memref.alloc()
// CHECK-NOT: memref.dealloc
// CHECK: memref.copy
// CHECK-NEXT: %[[ADDRESS:.*]] = memref.extract_aligned_pointer_as_index %[[NEW]]
// CHECK-NEXT: call @castir_keep(%[[MARK]], %[[ADDRESS]])
// CHECK-NEXT: call @castir_release(%[[MARK]])
// CHECK-NEXT: scf.yield
func.func @carried(%n: index, %first: memref<4xf32>) -> memref<4xf32> {
  %last = scf.for %i = %n to %n step %n iter_args(%old = %first) -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %last : memref<4xf32>
}
