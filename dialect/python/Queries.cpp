// Upstream's accessors return OpViews, and making one imports its dialect's Python module, which
// can take longer than a whole compilation. These return plain Operations and Values.
#include "Queries.h"
#include "Bindings.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_set.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

void castir::bindQueries(nb::module_ m) {
  m.def("types_in", [](MlirOperation root) { return uncast(typesIn(root)); });
  m.def("find_ops", findOps, nb::arg("root"), nb::arg("names") = nb::tuple(),
        nb::arg("types") = nb::tuple());
  m.def("has_no_effect", hasNoEffect);
  m.def("op_names", [](MlirOperation root) {
    std::unordered_set<std::string> names;
    auto note = [](MlirOperation op, void *found) {
      MlirStringRef name = mlirIdentifierStr(mlirOperationGetName(op));
      static_cast<decltype(names) *>(found)->emplace(name.data, name.length);
      return MlirWalkResultAdvance;
    };
    mlirOperationWalk(root, note, &names, MlirWalkPreOrder);
    return names;
  });
  m.def("ops_in", [](MlirBlock block) {
    std::vector<MlirOperation> ops;
    for (auto op = mlirBlockGetFirstOperation(block); op.ptr; op = mlirOperationGetNextInBlock(op))
      ops.push_back(op);
    return ops;
  });
  m.def("defining_op", [](MlirValue value) -> std::optional<MlirOperation> {
    if (mlirValueIsAOpResult(value))
      return mlirOpResultGetOwner(value);
    return std::nullopt;
  });
  m.def("users", [](MlirValue value) {
    std::vector<MlirOperation> ops;
    for (auto use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
      ops.push_back(mlirOpOperandGetOwner(use));
    return ops;
  });
  m.def("operands", [](MlirOperation op) {
    nb::list values;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); ++i)
      values.append(uncast(mlirOperationGetOperand(op, i)));
    return values;
  });
  // The bindings cannot return a dense complex attribute, since they fail to downcast it.
  m.def("attribute", [](MlirOperation op, const std::string &name) {
    MlirAttribute found = mlirOperationGetAttributeByName(op, {name.data(), name.size()});
    return mlirAttributeIsNull(found) ? nb::none() : uncast(found);
  });
}
