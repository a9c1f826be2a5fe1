// What Python passes need and the bindings lack: fast queries, and changes of type in place.
#pragma once

#include "mlir-c/IR.h"

#include <string>
#include <utility>
#include <vector>

namespace castir {
// An op "has" the types of its operands, results, block arguments and type attributes.

// The distinct types that `root` and the ops in it have.
std::vector<MlirType> typesIn(MlirOperation root);

// The ops, in pre-order, that bear one of `names` ("dialect.*" is any) or have one of `types`.
std::vector<MlirOperation> findOps(MlirOperation root, const std::vector<std::string> &names,
                                   const std::vector<MlirType> &types);

// Changes the results, block arguments and type attributes of `ops` from each first type to its
// second.
void retype(const std::vector<MlirOperation> &ops,
            const std::vector<std::pair<MlirType, MlirType>> &changes);

// Removes each unrealized_conversion_cast that changes nothing, or that nothing uses.
void removeIdleCasts(MlirOperation root);

// A number or an elements attribute with the same bytes and the type `type`; null if there is
// none. A bool becomes one byte.
MlirAttribute reinterpret(MlirAttribute attribute, MlirType type);

// Upstream's rewrites of one linalg op, which erase it. They tell whether they applied.
bool generalize(MlirOperation op);
bool linalgToLoops(MlirOperation op);
} // namespace castir
