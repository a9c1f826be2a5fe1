#include "AttributesApi.h"
#include "Bindings.h"
#include "Rewriting.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

static void bindRounding(nb::module_ m) {
  m.def("rounding_typeid", castirRoundingAttrGetTypeID);
  m.def("rounding_get", [](MlirContext context, uint32_t mode) {
    return castir::uncast(castirRoundingAttrGet(context, mode));
  });
  m.def("rounding_value", castirRoundingAttrGetValue);
}

void castir::bindRewrite(nb::module_ m) {
  bindRounding(m);
  m.def("types_in", [](MlirOperation root) {
    nb::list types;
    for (MlirType type : typesIn(root))
      types.append(uncast(type));
    return types;
  });
  m.def("find_ops", findOps, nb::arg("root"), nb::arg("names") = nb::tuple(),
        nb::arg("types") = nb::tuple());
  m.def("retype", retype);
  m.def("remove_idle_casts", removeIdleCasts);
  m.def("reinterpret", [](MlirAttribute attribute, MlirType type) {
    MlirAttribute result = reinterpret(attribute, type);
    return mlirAttributeIsNull(result) ? nb::none() : uncast(result);
  });
  // The bindings cannot return a dense complex attribute, since they fail to downcast it.
  m.def("attribute", [](MlirOperation op, const std::string &name) {
    MlirAttribute found = mlirOperationGetAttributeByName(op, {name.data(), name.size()});
    return mlirAttributeIsNull(found) ? nb::none() : uncast(found);
  });
  m.def("generalize", generalize);
  m.def("linalg_to_loops", linalgToLoops);
}
