// Questions about IR that would take a walk in Python, or that the bindings cannot ask.
#pragma once

#include "mlir-c/IR.h"

#include <string>
#include <vector>

namespace castir {
// An op "has" the types of its operands, results, block arguments and type attributes.

// The distinct types that `root` and the ops in it have.
std::vector<MlirType> typesIn(MlirOperation root);

// The ops, in pre-order, that bear one of `names` ("dialect.*" is any) or have one of `types`.
std::vector<MlirOperation> findOps(MlirOperation root, const std::vector<std::string> &names,
                                   const std::vector<MlirType> &types);

// Tells whether `op` and the ops in it neither write, allocate nor fault.
bool hasNoEffect(MlirOperation op);
} // namespace castir
