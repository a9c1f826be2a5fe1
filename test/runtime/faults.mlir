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
// CHECK-SAME: "disable-tail-calls"
// CHECK: call @castir_check_stack(
// CHECK-NEXT: call @again()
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
