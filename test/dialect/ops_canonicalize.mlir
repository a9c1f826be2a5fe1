// RUN: castir-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0, %arg1, %arg2
func.func @identities(%x: f16, %t: tensor<8xi4>, %p: !castir.packed<2 x i4>)
    -> (f16, tensor<8xi4>, !castir.packed<2 x i4>) {
  %0 = castir.convert %x toward_zero : f16 to f16
  %1 = castir.pack %t by 2 : tensor<8xi4>
  %2 = castir.unpack %1 : tensor<4x!castir.packed<2 x i4>>
  %3 = castir.unpack %p : !castir.packed<2 x i4>
  %4 = castir.pack %3 by 2 : vector<2xi4>
  return %0, %2, %4 : f16, tensor<8xi4>, !castir.packed<2 x i4>
}

// Saturation changes an infinity, other lanes are another type, and nothing rounds in C++.
// CHECK-LABEL: @no_identities
// CHECK: castir.convert %arg0 saturate
// CHECK: castir.pack %{{.*}} by 4
// CHECK: castir.convert %{{.*}} : f32 to f4E2M1FN
func.func @no_identities(%x: f16, %p: tensor<2x!castir.packed<2 x i4>>)
    -> (f16, tensor<1x!castir.packed<4 x i4>>, f4E2M1FN) {
  %0 = castir.convert %x saturate : f16 to f16
  %1 = castir.unpack %p : tensor<2x!castir.packed<2 x i4>>
  %2 = castir.pack %1 by 4 : tensor<4xi4>
  %nan = arith.constant 0x7FC00000 : f32
  %3 = castir.convert %nan : f32 to f4E2M1FN
  return %0, %2, %3 : f16, tensor<1x!castir.packed<4 x i4>>, f4E2M1FN
}
