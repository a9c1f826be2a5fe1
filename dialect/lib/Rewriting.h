// The changes to IR that Python passes need and the bindings lack.
#pragma once

#include "mlir-c/IR.h"

#include <functional>
#include <utility>
#include <vector>

namespace castir {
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

// Copies `ops` into `block` ahead of `before` (null: at its end), reading each second value of
// `mapping` for its first. Returns the values that stand for `wanted` in the copy.
std::vector<MlirValue> cloneOps(const std::vector<MlirOperation> &ops,
                                const std::vector<std::pair<MlirValue, MlirValue>> &mapping,
                                MlirBlock block, MlirOperation before,
                                std::vector<MlirValue> wanted);

// Moves reshapes past the linalg ops beside them, by giving those more loops. `allows` is asked
// about each pair of a producer and its consumer.
void expandThroughReshapes(MlirOperation root,
                           const std::function<bool(MlirOperation, MlirOperation)> &allows);
} // namespace castir
