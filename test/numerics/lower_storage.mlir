// RUN: castir-opt %s --castir-lower-storage | FileCheck %s

// CHECK: memref.global constant @flags : memref<3xi8> = dense<[1, 0, 1]>
memref.global constant @flags : memref<3xi1> = dense<[true, false, true]>

// CHECK-LABEL: func.func @narrow(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: index) -> i1
// CHECK-NEXT: %[[BYTE:.*]] = memref.load %arg0[%arg2] : memref<?xi8>
// CHECK-NEXT: %[[BITS:.*]] = arith.trunci %[[BYTE]] : i8 to i4
// CHECK-NEXT: %[[CLEAN:.*]] = arith.extui %[[BITS]] : i4 to i8
// CHECK-NEXT: memref.store %[[CLEAN]], %arg0[%arg2]
// CHECK: arith.cmpi ne
func.func @narrow(%a: memref<?xi4>, %flags: memref<?xi1>, %i: index) -> i1 {
  %0 = memref.load %a[%i] : memref<?xi4>
  memref.store %0, %a[%i] : memref<?xi4>
  %1 = memref.load %flags[%i] : memref<?xi1>
  return %1 : i1
}

// CHECK-LABEL: func.func @wide(%arg0: memref<?x3xi8, strided<[6, 1], offset: 9>>, %arg1: index) -> vector<3xi8>
// CHECK: vector.load %arg0[%arg1, %c0]
!sixes = !castir.packed<4 x f6E2M3FN>
func.func @wide(%a: memref<?x!sixes, strided<[2], offset: 3>>, %i: index) -> !sixes {
  %0 = memref.load %a[%i] : memref<?x!sixes, strided<[2], offset: 3>>
  return %0 : !sixes
}
