// RUN: castir-opt %s --split-input-file --verify-diagnostics --castir-lower-numerics | FileCheck %s

// CHECK-LABEL: func.func @add(%arg0: i16, %arg1: memref<?xi4>) -> i16
// CHECK: %[[WIDE:.*]] = arith.extui %arg0 : i16 to i32
// CHECK: arith.shli %[[WIDE]]
// CHECK: arith.addf %{{.*}} : f32
// CHECK-NOT: bf16
// CHECK: return %{{.*}} : i16
func.func @add(%x: bf16, %unused: memref<?xf4E2M1FN>) -> bf16 {
  %0 = arith.addf %x, %x : bf16
  return %0 : bf16
}

// -----

// C passes halves in float registers.
// CHECK: func.func private @external(f16, i8) -> bf16
// CHECK: func.func @caller(%arg0: i16, %arg1: i8) -> i16
// CHECK: arith.bitcast %arg0 : i16 to f16
func.func private @external(f16, f8E5M2) -> bf16
func.func @caller(%x: f16, %y: f8E5M2) -> bf16 {
  %0 = call @external(%x, %y) : (f16, f8E5M2) -> bf16
  return %0 : bf16
}

// -----

// CHECK-LABEL: @fused
// CHECK: linalg.generic
// CHECK: linalg.generic
// CHECK: vector.transfer_read %arg0
// CHECK: math.exp %{{.*}} : vector<32xf32>
// CHECK: vector.reduction <maxui>
func.func @fused(%x: tensor<64xf32>) -> tensor<2x!castir.block<32 x i8, f8E8M0FNU>> {
  %empty = tensor.empty() : tensor<64xf32>
  %0 = linalg.exp ins(%x : tensor<64xf32>) outs(%empty : tensor<64xf32>) -> tensor<64xf32>
  %1 = castir.quantize %0 : tensor<64xf32> to !castir.block<32 x i8, f8E8M0FNU>
  return %1 : tensor<2x!castir.block<32 x i8, f8E8M0FNU>>
}

// -----

func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf16> {
  // expected-error @+1 {{cannot be lowered on unranked tensors}}
  %0 = castir.convert %x : tensor<*xf32> to tensor<*xf16>
  return %0 : tensor<*xf16>
}
