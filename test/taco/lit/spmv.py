# RUN: %python %s %S/../../../examples/sparse_spmv.py %t.mlir | FileCheck %s
# RUN: castir-opt %t.mlir | FileCheck %s --check-prefix=IR
import runpy
import sys
from pathlib import Path

Path(sys.argv[2]).write_text(runpy.run_path(sys.argv[1])["y"].ir)

# CHECK:      ; extended FROSTT format
# CHECK-NEXT: 1 4
# CHECK-NEXT: 4
# CHECK-NEXT: 1 -1.5
# CHECK-NEXT: 2 -1.5
# CHECK-NEXT: 3 -1.5
# CHECK-NEXT: 4 7.5

# z is added once a row, outside the sum.
# IR-LABEL: func.func @fill_0
# IR:         scf.for
# IR:           scf.for {{.*}} -> (f32)
# IR:             arith.mulf
# IR-LABEL: func.func @fill_1
# IR-NOT:     arith.mulf
# IR:         arith.addf {{.*}} : vector<32xf32>
