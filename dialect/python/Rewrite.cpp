#include "Bindings.h"
#include "Rewriting.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

void castir::bindRewrite(nb::module_ m) {
  m.def("retype", retype);
  m.def("remove_idle_casts", removeIdleCasts);
  m.def("reinterpret", [](MlirAttribute attribute, MlirType type) {
    MlirAttribute result = reinterpret(attribute, type);
    return mlirAttributeIsNull(result) ? nb::none() : uncast(result);
  });
  m.def("generalize", generalize);
  m.def("linalg_to_loops", linalgToLoops);
  m.def(
      "clone_ops",
      [](std::vector<MlirOperation> ops, std::vector<std::pair<MlirValue, MlirValue>> mapping,
         MlirBlock block, std::optional<MlirOperation> before, std::vector<MlirValue> wanted) {
        return uncast(cloneOps(ops, mapping, block, before.value_or(MlirOperation{}), wanted));
      },
      nb::arg("ops"), nb::arg("mapping"), nb::arg("block"), nb::arg("before").none(),
      nb::arg("wanted"));
  m.def("expand_through_reshapes", [](MlirOperation root, nb::callable allows) {
    // An exception must not pass through MLIR, so the first is kept until it returns.
    std::exception_ptr error;
    expandThroughReshapes(root, [&](MlirOperation producer, MlirOperation consumer) {
      try {
        return !error && nb::cast<bool>(allows(producer, consumer));
      } catch (...) {
        error = std::current_exception();
        return false;
      }
    });
    if (error)
      std::rethrow_exception(error);
  });
}
