# RUN: %python %s %S/../../../examples/sparse_mttkrp.py %t.mlir | FileCheck %s
# RUN: castir-opt %t.mlir | FileCheck %s --check-prefix=IR
import runpy
import sys
from pathlib import Path

Path(sys.argv[2]).write_text(runpy.run_path(sys.argv[1])["A"].ir)

# CHECK:      54. 89. 140.]
# CHECK-NEXT: 0. 16. 40.]
# CHECK-NEXT: 36. 60. 90.]

# One nest of loops keeps both sums in registers.
# IR-LABEL: func.func @fill_0
# IR:         scf.for {{.*}} -> (vector<32xf32>)
# IR:           scf.for {{.*}} -> (vector<32xf32>)
# IR-NOT:   func.func @fill_1
