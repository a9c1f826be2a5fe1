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
}
