// Replacing and erasing ops, and telling whether a handle's op still exists.
#pragma once

#include "mlir-c/IR.h"

#include <optional>
#include <vector>

namespace castir {
// Whether `op`, which may have been freed, is in a block or else holds one.
bool isLive(MlirOperation op);
// Whether `value`, which may have been freed, has a use. If it has none it may still be dead, but
// is fit to be asked for its owner. No answer means that its memory has been written over.
std::optional<bool> hasUses(MlirValue value);

// The address of the op ahead of `op`, or 0.
uintptr_t previousOp(MlirOperation op);
// Erases the unused ops between the one at `previous` and `op`. Returns whether none is left.
bool discardNewOps(MlirOperation op, uintptr_t previous);

// Erases `op`, with the pure ops that only it used, after giving its uses to `values`. With no
// values it must have no uses. Returns false, and does nothing, if the values do not fit.
bool replaceOp(MlirOperation op, const std::vector<MlirValue> &values);
} // namespace castir
