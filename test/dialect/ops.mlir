// RUN: castir-opt %s | castir-opt | FileCheck %s
// RUN: castir-opt %s --mlir-print-op-generic | castir-opt | FileCheck %s
// RUN: castir-opt %s --emit-bytecode | castir-opt | FileCheck %s

!mxfp4 = !castir.block<32 x f4E2M1FN, f8E8M0FNU>

// CHECK-LABEL: @convert
func.func @convert(%x: f32, %bytes: vector<8xi8>, %t: tensor<?xf32>, %bits: i16) {
  // CHECK-NEXT: castir.convert %arg0 : f32 to !castir.f8E5M3FNU
  %0 = castir.convert %x nearest_even : f32 to !castir.f8E5M3FNU
  // CHECK-NEXT: castir.convert unsigned %arg1 : vector<8xi8> to vector<8xbf16>
  %1 = castir.convert unsigned %bytes : vector<8xi8> to vector<8xbf16>
  // CHECK-NEXT: castir.convert %arg2 toward_zero saturate : tensor<?xf32> to tensor<?xf8E4M3FN>
  %2 = castir.convert %t toward_zero saturate : tensor<?xf32> to tensor<?xf8E4M3FN>
  // CHECK-NEXT: castir.convert %arg0 stochastic random(%arg3 : i16) : f32 to bf16
  %3 = castir.convert %x stochastic random(%bits : i16) : f32 to bf16
  // CHECK-NEXT: castir.convert %arg0 saturate : f32 to unsigned i8
  %4 = castir.convert %x saturate : f32 to unsigned i8
  return
}

// CHECK-LABEL: @groups
// CHECK-SAME: mode = #castir.rounding<stochastic>
func.func @groups(%t: tensor<?x8xi4>, %v: vector<32xbf16>, %u: tensor<*xf32>)
    -> (tensor<?x8xi4>, vector<32xf32>, tensor<*x!mxfp4>) attributes {mode = #castir.rounding<stochastic>} {
  // CHECK-NEXT: castir.pack %arg0 by 2 : tensor<?x8xi4>
  %0 = castir.pack %t by 2 : tensor<?x8xi4>
  // CHECK-NEXT: castir.unpack %0 : tensor<?x4x!castir.packed<2 x i4>>
  %1 = castir.unpack %0 : tensor<?x4x!castir.packed<2 x i4>>
  // CHECK-NEXT: castir.quantize %arg1 : vector<32xbf16> to !castir.block<32 x f4E2M1FN, f8E8M0FNU>
  %2 = castir.quantize %v : vector<32xbf16> to !mxfp4
  // CHECK-NEXT: castir.dequantize %2 : !castir.block<32 x f4E2M1FN, f8E8M0FNU>
  %3 = castir.dequantize %2 : !mxfp4
  // CHECK-NEXT: castir.quantize %arg2 : tensor<*xf32> to
  %4 = castir.quantize %u : tensor<*xf32> to !mxfp4
  return %1, %3, %4 : tensor<?x8xi4>, vector<32xf32>, tensor<*x!mxfp4>
}
