// RUN: castir-opt %s --load %S/Inputs/shapes.py --drop-full-turns --limit-turns='most=100' | FileCheck %s
// RUN: castir-opt %s --load=%S/Inputs/shapes.py --emit-bytecode -o %t
// RUN: castir-opt %t --load %S/Inputs/shapes.py -p 'builtin.module(func.func(drop-full-turns,cse))' | FileCheck %s
// RUN: castir-opt %s --load %S/Inputs/shapes.py --cse --drop-full-turns --mlir-print-ir-after-all -o %t 2>&1 | FileCheck %s --check-prefix=DUMP
// RUN: not castir-opt %s --load %S/Inputs/shapes.py --crash 2>&1 | FileCheck %s --check-prefix=CRASH
// RUN: not castir-opt %s 2>&1 | FileCheck %s --check-prefix=UNLOADED
// RUN: castir-opt --load %S/Inputs/shapes.py --list-passes | FileCheck %s --check-prefix=LIST

// DUMP: // -----// IR Dump After CSE (cse) //----- //
// DUMP: degrees = 720
// DUMP: // -----// IR Dump After drop-full-turns //----- //
// DUMP-NOT: degrees = 720
// CRASH: shapes.py", line {{[0-9]+}}, in crash
// CRASH: ZeroDivisionError
// UNLOADED: load.mlir:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}} type created with unregistered dialect
// LIST: --canonicalize
// LIST: --drop-full-turns {{.*}} Remove the turns that change nothing.

// CHECK-LABEL: func.func @spin(
// CHECK-NEXT: %[[TURNED:.*]] = "shapes.turn"(%arg0) {degrees = 100 : i64}
// CHECK-NEXT: return %[[TURNED]] : !shapes.polygon<4>
func.func @spin(%a: !shapes.polygon<4>) -> !shapes.polygon<4> {
  %0 = "shapes.turn"(%a) {degrees = 720} : (!shapes.polygon<4>) -> !shapes.polygon<4>
  %1 = "shapes.turn"(%0) {degrees = 100} : (!shapes.polygon<4>) -> !shapes.polygon<4>
  return %1 : !shapes.polygon<4>
}
