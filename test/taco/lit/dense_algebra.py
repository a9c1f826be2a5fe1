# RUN: %python %s %S/../../../examples/sparse_dense_algebra.py %t.mlir | FileCheck %s
# RUN: castir-opt %t.mlir | FileCheck %s --check-prefix=IR
import runpy
import sys
from pathlib import Path

Path(sys.argv[2]).write_text(runpy.run_path(sys.argv[1])["C"].ir)

# CHECK: float64 10.00000000020

# IR-NOT: f32
# IR:     arith.mulf {{.*}} : vector<32xf64>
# IR-NOT: f32
