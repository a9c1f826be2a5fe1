// RUN: castir-opt %s --castir-lower-faults --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: castir.faults = {{\[\[}}"IndexError", "too far", "checked", "kernel.py", "7"], ["RecursionError",
// CHECK-LABEL: func.func @checked(
// CHECK-SAME: %[[OK:.*]]: i1
// CHECK-NEXT: %[[FAULT:.*]] = arith.constant 0 : index
// CHECK-NEXT: call @castir_check(%[[OK]], %[[FAULT]])
// CHECK-NEXT: return
func.func @checked(%ok: i1) {
  cf.assert %ok, "too far" {castir.error = "IndexError"} loc("kernel.py":7:1)
  return
}

// CHECK-LABEL: func.func @again(
// CHECK-NEXT: %[[FIRST:.*]] = call @castir_stack_limit()
// CHECK-NEXT: call @castir.guarded.again(%[[FIRST]])
// CHECK: func.func private @castir.guarded.again(%[[LIMIT:.*]]: index)
// CHECK: call @castir_check_stack(%[[LIMIT]],
// CHECK: %[[NEARER:.*]] = arith.addi %[[LIMIT]]
// CHECK-NEXT: call @castir.guarded.again(%[[NEARER]])
func.func @again() {
  call @again() : () -> ()
  return
}

// -----

func.func @unknown(%ok: i1) {
  // expected-error @below {{castir.error = "Oops" names no builtin exception}}
  cf.assert %ok, "" {castir.error = "Oops"}
  return
}
