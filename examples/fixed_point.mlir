// RUN: castir-opt %s --load %S/fixed_point.py --lower-fixed --split-input-file --verify-diagnostics | FileCheck %s
// RUN: %python %S/fixed_point.py | FileCheck %s --check-prefix=JIT

// JIT: [3.25 9.5 ]

// CHECK-LABEL: func.func @square(%arg0: i32) -> i32
// CHECK: %[[PRODUCT:.*]] = arith.muli {{.*}} : i64
// CHECK: %[[SCALED:.*]] = arith.shrsi %[[PRODUCT]], %c8_i64
// CHECK: arith.trunci %[[SCALED]] : i64 to i32
func.func @square(%x: !fixed.q<8>) -> !fixed.q<8> {
  %0 = "fixed.mul"(%x, %x) : (!fixed.q<8>, !fixed.q<8>) -> !fixed.q<8>
  return %0 : !fixed.q<8>
}

// -----

// expected-error @+1 {{32 bits have no room for a fraction of 40}}
func.func private @too_fine(!fixed.q<40>)
