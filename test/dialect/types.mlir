// RUN: castir-opt %s | castir-opt | FileCheck %s
// RUN: castir-opt --emit-bytecode %s | castir-opt | FileCheck %s

// CHECK: @scalars(!castir.packed<2 x f4E2M1FN>, !castir.packed<4 x f6E2M3FN>, !castir.packed<8 x ui1>, !castir.f8E5M3FNU)
func.func private @scalars(!castir.packed<2xf4E2M1FN>, !castir.packed<4 x f6E2M3FN>, !castir.packed<8 x ui1>, !castir.f8E5M3FNU)

// CHECK: @elements(tensor<3x!castir.block<32 x f4E2M1FN, f8E8M0FNU>>, memref<?x!castir.packed<2 x i4>>, vector<4x!castir.f8E5M3FNU>)
func.func private @elements(tensor<3x!castir.block<32 x f4E2M1FN, f8E8M0FNU>>, memref<?x!castir.packed<2 x i4>>, vector<4x!castir.f8E5M3FNU>)
