// RUN: castir-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: f32) {
  // expected-error @+1 {{marks its input unsigned, which needs a signless integer}}
  %0 = castir.convert unsigned %x : f32 to f16
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{marks its result unsigned, which needs a signless integer}}
  %0 = castir.convert %x : f32 to unsigned ui8
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{takes random bits if and only if its rounding is stochastic}}
  %0 = castir.convert %x stochastic : f32 to f16
  return
}

// -----

func.func @f(%x: f32, %r: i8) {
  // expected-error @+1 {{takes random bits if and only if its rounding is stochastic}}
  %0 = castir.convert %x random(%r : i8) : f32 to f16
  return
}

// -----

func.func @f(%x: f32, %r: i8) {
  // expected-error @+1 {{rounds stochastically only to floats of at most 32 bits}}
  %0 = castir.convert %x stochastic random(%r : i8) : f32 to i8
  return
}

// -----

func.func @f(%x: vector<2xf32>, %r: i8) {
  // expected-error @+1 {{needs random bits of the same shape as its input}}
  %0 = castir.convert %x stochastic random(%r : i8) : vector<2xf32> to vector<2xf16>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{must have the same shape}}
  %0 = castir.convert %x : tensor<2xf32> to tensor<3xf16>
  return
}

// -----

func.func @f(%x: memref<2xf32>) {
  // expected-error @+1 {{must be number, or a vector or tensor of them}}
  %0 = castir.convert %x : memref<2xf32> to memref<2xf16>
  return
}

// -----

func.func @f(%x: tensor<3xi4>) {
  // expected-error @+1 {{needs a last axis that is a multiple of 2}}
  %0 = castir.pack %x by 2 : tensor<3xi4>
  return
}

// -----

func.func @f(%x: tensor<3xi4>) {
  // expected-error @+1 {{3 elements of 4 bits do not fill whole bytes}}
  %0 = castir.pack %x by 3 : tensor<3xi4>
  return
}

// -----

func.func @f(%x: tensor<2xi4>) {
  // expected-error @+1 {{the number of elements must be 1 to 65535}}
  %0 = castir.pack %x by 0 : tensor<2xi4>
  return
}

// -----

func.func @f(%x: vector<4xi4>) {
  // expected-error @+1 {{needs a vector of 2 elements}}
  %0 = castir.pack %x by 2 : vector<4xi4>
  return
}

// -----

func.func @f(%x: tensor<4xi8>) {
  // expected-error @+1 {{needs a packed value or a tensor of them}}
  %0 = castir.unpack %x : tensor<4xi8>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{needs a 1-D vector or a tensor with a last axis}}
  %0 = castir.quantize %x : tensor<f32> to !castir.block<32 x i8, f8E8M0FNU>
  return
}

// -----

func.func @f(%x: vector<32xi32>) {
  // expected-error @+1 {{must be 1-D vector or tensor of float values}}
  %0 = castir.quantize %x : vector<32xi32> to !castir.block<32 x i8, f8E8M0FNU>
  return
}

// -----

func.func @f(%x: !castir.block<32 x i4, f16>) {
  // expected-error @+1 {{needs the scale and element types of an OCP MX format}}
  %0 = castir.dequantize %x : !castir.block<32 x i4, f16>
  return
}
