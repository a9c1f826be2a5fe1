#include "Bindings.h"
#include "Visibility.h"

namespace nb = nanobind;

void castir::bindValues(nb::module_ m) {
  m.def(
      "is_visible",
      [](MlirValue value, MlirBlock block, std::optional<MlirOperation> before, bool presumeLive) {
        return castirValueIsVisible(value, block, before.value_or(MlirOperation{}), presumeLive);
      },
      nb::arg("value"), nb::arg("block"), nb::arg("before").none(), nb::arg("presume_live"));

  // Moves a module's ops to a new module. The capsule owns it and, unlike an ir.Module, does not
  // refer to the context, so the context can hold it.
  m.def("take_body", [](MlirOperation module) {
    MlirOperation heir = mlirModuleGetOperation(
        mlirModuleCreateEmpty(mlirOperationGetLocation(module)));
    mlirRegionTakeBody(mlirOperationGetRegion(heir, 0), mlirOperationGetRegion(module, 0));
    return nb::capsule(heir.ptr, [](void *op) noexcept { mlirOperationDestroy({op}); });
  });
}
