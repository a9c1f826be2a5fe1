#include "Engine.h"
#include "Bindings.h"

#include "mlir/Bindings/Python/Diagnostics.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

static void check(const std::string &error) {
  if (!error.empty())
    throw std::runtime_error(error);
}

static std::string_view view(const nb::bytes &bytes) { return {bytes.c_str(), bytes.size()}; }

void castir::bindEngine(nb::module_ m) {
  m.def("parse_module", [](MlirContext context, nb::bytes source, const std::string &name) {
    MlirModule module = parseModule(context, view(source), name);
    return mlirModuleIsNull(module) ? nb::none() : nb::cast(module);
  });
  m.def("describe_host", describeHost);

  nb::class_<LlvmModule>(m, "LlvmModule")
      .def(nb::init<int>())
      .def("add_operation",
           [](LlvmModule &self, MlirOperation operation) {
             mlir::python::CollectDiagnosticsToStringScope scope(mlirOperationGetContext(operation));
             bool added = self.addOperation(operation);
             // Warnings must be taken too, or the scope aborts.
             std::string diagnostics = scope.takeMessage();
             if (!added)
               throw std::runtime_error(diagnostics);
           })
      .def("add_text", [](LlvmModule &self, const std::string &text) { check(self.addText(text)); })
      .def("run_passes",
           [](LlvmModule &self, const std::string &passes) { check(self.runPasses(passes)); })
      .def("function_type", &LlvmModule::functionType)
      .def("text", &LlvmModule::print)
      .def("emit", [](LlvmModule &self, bool assembly) {
        std::string output;
        check(self.emit(assembly, output));
        return nb::bytes(output.data(), output.size());
      });

  m.def("undefined_symbols", [](nb::bytes object) {
    std::vector<std::string> names;
    check(listUndefinedSymbols(view(object), names));
    return names;
  });

  // Its instances live as long as a compiled function or a result does, which may be to the end.
  nb::set_leak_warnings(false);
  nb::class_<LoadedCode>(m, "LoadedCode")
      .def(nb::init<>())
      .def("load",
           [](LoadedCode &self, nb::bytes object, const std::map<std::string, uint64_t> &symbols) {
             check(self.load(view(object), symbols));
           })
      .def("address", &LoadedCode::address);
}
