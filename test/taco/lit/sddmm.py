# RUN: %python %s %S/../../../examples/sparse_sddmm.py %t.mlir | FileCheck %s
# RUN: castir-opt %t.mlir | FileCheck %s --check-prefix=IR
import runpy
import sys
from pathlib import Path

Path(sys.argv[2]).write_text(runpy.run_path(sys.argv[1])["X"].ir)

# CHECK:      [0, 99999] 284.0
# CHECK-NEXT: [5, 5] -207.0

# V is transposed, so that the sum over k reads vectors.
# IR-LABEL: func.func @fill_0
# IR-LABEL: func.func @count_1
# IR-LABEL: func.func @fill_1
# IR:         arith.mulf {{.*}} : vector<32xf32>
# IR-NEXT:    vector.reduction <add>
