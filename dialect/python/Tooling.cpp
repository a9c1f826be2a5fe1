#include "Tooling.h"
#include "Bindings.h"
#include "Handles.h"

namespace nb = nanobind;

void castir::bindTooling(nb::module_ m) {
  m.def("is_pass", isPass);
  m.def("add_pass", [](MlirPassManager manager, std::string name, std::string options) {
    if (!isPass(name))
      throw nb::key_error(name.c_str());
    if (auto error = addPass(manager, name, options))
      throw nb::value_error(("bad options for " + name + "{" + options + "}: " + *error).c_str());
  });
  m.def("print_passes", printPasses);
  m.def("is_isolated", isIsolated);
  m.def("dialects_in", dialectsIn);
  m.def("loaded_dialects", loadedDialects);

  m.def("is_live", isLive);
  m.def("has_uses", hasUses);
  m.def("previous_op", previousOp);
  m.def("discard_new_ops", discardNewOps);
  m.def("replace_op", replaceOp);

  m.def("open_source", [](MlirContext context, std::string name, nb::bytes text, bool verify,
                          bool onlyExpected) {
    return nb::capsule(openSource(context, name, {text.c_str(), text.size()}, verify, onlyExpected));
  });
  m.def("parse_source", [](nb::capsule source, bool implicitModule) {
    MlirOperation op = parseSource(static_cast<Source *>(source.data()), implicitModule);
    return mlirOperationIsNull(op) ? nb::none() : nb::cast(op);
  });
  m.def("close_source",
        [](nb::capsule source) { return closeSource(static_cast<Source *>(source.data())); });
  m.def("has_threads", hasThreads);
  m.def("print_op_on_diagnostic", printOpOnDiagnostic);
}
