// Upstream's accessors return OpViews, and making one imports its dialect's Python module, which
// can take longer than a whole compilation. These return plain Operations and Values.
#include "Transforms.h"
#include "Bindings.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_set.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

static nb::object plain(MlirValue value) {
  return castir::uncast("Value", mlirPythonValueToCapsule(value));
}

void castir::bindTransforms(nb::module_ m) {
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
      values.append(plain(mlirOperationGetOperand(op, i)));
    return values;
  });
  m.def("expand_through_reshapes", [](MlirOperation root, nb::callable allows) {
    // An exception must not pass through MLIR, so the first is kept until it returns.
    struct State {
      nb::callable allows;
      std::exception_ptr error;
    } state{allows, nullptr};
    auto ask = [](MlirOperation producer, MlirOperation consumer, void *data) {
      State &state = *static_cast<State *>(data);
      try {
        return !state.error && nb::cast<bool>(state.allows(producer, consumer));
      } catch (...) {
        state.error = std::current_exception();
        return false;
      }
    };
    castirExpandThroughReshapes(root, ask, &state);
    if (state.error)
      std::rethrow_exception(state.error);
  });
  m.def("has_no_effect", castirHasNoEffect);
  m.def(
      "clone_ops",
      [](std::vector<MlirOperation> ops, std::vector<MlirValue> from, std::vector<MlirValue> to,
         MlirBlock block, std::optional<MlirOperation> before, std::vector<MlirValue> wanted) {
        if (from.size() != to.size())
          throw nb::value_error("each old value needs one new value");
        castirCloneOps(ops.size(), ops.data(), from.size(), from.data(), to.data(), block,
                       before.value_or(MlirOperation{}), wanted.size(), wanted.data());
        nb::list values;
        for (MlirValue value : wanted)
          values.append(plain(value));
        return values;
      },
      nb::arg("ops"), nb::arg("old"), nb::arg("new"), nb::arg("block"), nb::arg("before").none(),
      nb::arg("wanted"));
}
