// RUN: castir-opt %s --castir-bufferize --castir-legalize | FileCheck %s
// RUN: castir-opt %s --castir-bufferize --castir-lower-to-loops --castir-legalize \
// RUN:   --castir-lower-maths --castir-lower-to-llvm --castir-check-lowered | FileCheck %s --check-prefix=LLVM

// A tensor argument is copied before it is changed.
// CHECK-LABEL: func.func @insert(
// CHECK-SAME: %[[ARGUMENT:.*]]: memref<4xf32>
// CHECK: %[[COPY:.*]] = memref.alloc()
// CHECK-NEXT: memref.copy %[[ARGUMENT]], %[[COPY]]
// CHECK-NEXT: memref.store %{{.*}}, %[[COPY]]
// LLVM-LABEL: llvm.func @insert(
// LLVM: llvm.call @_mlir_memref_to_llvm_aligned_alloc
func.func @insert(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %u : tensor<4xf32>
}

// CHECK-LABEL: func.func @strided(
// CHECK: scf.for
// CHECK-NEXT: memref.load
// CHECK-NEXT: memref.store
// LLVM-LABEL: llvm.func @strided(
// LLVM-NOT: memrefCopy
func.func @strided(%from: memref<?xf32, strided<[2]>>, %to: memref<?xf32>) {
  memref.copy %from, %to : memref<?xf32, strided<[2]>> to memref<?xf32>
  return
}

// LLVM-LABEL: llvm.func @near_zero(
// LLVM-NEXT: llvm.call @expm1f
// LLVM-NEXT: llvm.call @log1pf
func.func @near_zero(%x: f32) -> f32 {
  %y = math.expm1 %x : f32
  %z = math.log1p %y : f32
  return %z : f32
}
