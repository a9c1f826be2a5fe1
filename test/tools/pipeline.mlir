// RUN: castir-opt %s --cse | FileCheck %s
// RUN: castir-opt < %s --pass-pipeline='builtin.module(func.func(cse))' | FileCheck %s
// RUN: castir-opt %s -cse --emit-bytecode -o %t && castir-opt %t | FileCheck %s
// RUN: not castir-opt %s --no-such-pass 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: castir-opt: error: 'no-such-pass' does not refer to a registered pass or pipeline

// CHECK-LABEL: func.func @twice(
// CHECK-NEXT: %[[SUM:.*]] = arith.addi
// CHECK-NEXT: return %[[SUM]], %[[SUM]]
func.func @twice(%a: i32) -> (i32, i32) {
  %0 = arith.addi %a, %a : i32
  %1 = arith.addi %a, %a : i32
  return %0, %1 : i32, i32
}
