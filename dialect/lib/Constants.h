// The bytes of constant attributes, which the C API can neither read nor write in every case.
#pragma once

#include "mlir-c/IR.h"

#include <optional>
#include <string>
#include <string_view>

namespace castir {
struct StoredConstant {
  const char *form; // "scalar", "array", "splat", "dense" or "resource"
  MlirType type;    // the element type of a scalar or an array, and otherwise the shaped type
  std::optional<std::string_view> data; // owned by the context; a resource may have none
  std::string scalar;                   // in place of `data`, for a scalar
};

std::optional<StoredConstant> readConstant(MlirAttribute attribute);

// Each of these copies `data`, and returns null if it does not suit the type.
MlirAttribute getScalar(MlirType type, std::string_view data);
MlirAttribute getDenseArray(MlirType element, int64_t size, std::string_view data);
MlirAttribute getDense(MlirType shaped, std::string_view data);
// Without a name, the resource is named by a hash of `data`, and equal contents share one blob.
MlirAttribute getResource(MlirType shaped, std::optional<std::string> name, std::string_view data,
                          size_t alignment);
} // namespace castir
