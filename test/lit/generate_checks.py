# RUN: %python %s > %t.mlir
# RUN: %python -m castir.testing %t.mlir > %t.checks
# RUN: castir-opt %t.mlir | FileCheck %t.checks
# RUN: castir-opt %t.mlir --canonicalize | not FileCheck %t.checks
import castir as ct

with ct.Builder() as builder, builder.function("f", ct.f32) as (x,):
    ct.ret(ct.fori_loop(0, 4, lambda index, total: total * 1 + x, x))
print(builder.module)
