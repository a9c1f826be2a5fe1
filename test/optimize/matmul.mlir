// RUN: castir-opt %s --pass-pipeline='builtin.module(castir-lower-loops{target=fma})' | FileCheck %s

// Six rows of two AVX2 vectors stay in registers, and the packed panels are freed.
// CHECK-LABEL: @product
// CHECK: %[[PANELS:.*]] = memref.alloc()
// CHECK: vector.load %[[PANELS]]
// CHECK-COUNT-6: vector.fma {{.*}} : vector<16xf32>
// CHECK-NOT: vector.fma
// CHECK: memref.dealloc %[[PANELS]]
func.func @product(%a: memref<60x300xf32>, %b: memref<300x70xf32>, %c: memref<60x70xf32>) {
  linalg.matmul ins(%a, %b : memref<60x300xf32>, memref<300x70xf32>) outs(%c : memref<60x70xf32>)
  return
}

// CHECK-LABEL: @tiny
// CHECK-NOT: memref.alloc
// CHECK: return
func.func @tiny(%a: memref<3x3xf32>, %b: memref<3x3xf32>, %c: memref<3x3xf32>) {
  linalg.matmul ins(%a, %b : memref<3x3xf32>, memref<3x3xf32>) outs(%c : memref<3x3xf32>)
  return
}

// A product that may be small has a second kernel, which reads rows in place under a mask.
// CHECK-LABEL: @dynamic
// CHECK: vector.maskedload %arg1
// CHECK-COUNT-8: vector.fma {{.*}} : vector<8xf32>
// CHECK: memref.alloc
func.func @dynamic(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}
