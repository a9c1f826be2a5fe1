#include "Extensible.h"
#include "Bindings.h"

namespace nb = nanobind;
using namespace castir;

// No exception may pass through MLIR, so one from a callback becomes its answer.
template <typename Answer, typename Call> static Answer guarded(Call call) {
  nb::gil_scoped_acquire gil;
  try {
    return call();
  } catch (nb::python_error &error) {
    if (error.matches(PyExc_KeyboardInterrupt))
      PyErr_SetInterrupt();
    nb::str text(error.value());
    std::string message = nb::bytes(text.attr("encode")("utf-8", "replace")).c_str();
    bool isRefusal = error.matches(PyExc_ValueError) || error.matches(PyExc_TypeError);
    return isRefusal ? message : nb::inst_name(error.value()).c_str() + (": " + message);
  } catch (std::exception &error) {
    return std::string(error.what());
  }
}

static ParameterReader reader(nb::callable read) {
  return [read](MlirAttribute written) {
    return guarded<std::variant<MlirAttribute, std::string>>(
        [&] { return nb::cast<MlirAttribute>(read(uncast(written))); });
  };
}

template <typename Handle> static nb::object found(Handle handle) {
  if (!handle.ptr)
    throw nb::key_error("not defined at run time");
  return uncast(handle);
}

void castir::bindExtensible(nb::module_ m) {
  using Text = std::string;
  m.def("is_dialect_known", isDialectKnown);
  m.def("add_dialect", addDialect);
  m.def("add_type", [](MlirContext context, Text dialect, Text name, nb::callable read) {
    return addType({context, dialect, name}, reader(read));
  });
  m.def("add_attribute", [](MlirContext context, Text dialect, Text name, nb::callable read) {
    return addAttribute({context, dialect, name}, reader(read));
  });
  m.def("get_type", [](Text dialect, Text name, MlirAttribute parameters) {
    return found(getType({mlirAttributeGetContext(parameters), dialect, name}, parameters));
  });
  m.def("get_attribute", [](Text dialect, Text name, MlirAttribute parameters) {
    return found(getAttribute({mlirAttributeGetContext(parameters), dialect, name}, parameters));
  });
  m.def("type_parameters", [](MlirType type) { return found(parametersOf(type)); });
  m.def("attribute_parameters", [](MlirAttribute value) { return found(parametersOf(value)); });

  m.def("add_op", [](MlirContext context, Text dialect, Text name, std::vector<Text> traits,
                     unsigned regions, nb::callable check, std::vector<nb::callable> verifiers) {
    OpRules rules{traits, regions};
    rules.checkSignature = [check](MlirType types, MlirAttribute attributes) {
      return guarded<Complaint>([&] { return check(uncast(types), uncast(attributes)), Complaint(); });
    };
    if (!verifiers.empty())
      rules.verify = [verifiers](MlirOperation op) {
        return guarded<Complaint>([&] {
          for (const nb::callable &verify : verifiers)
            verify(op);
          return Complaint();
        });
      };
    addOp({context, dialect, name}, std::move(rules));
  });

  m.def("type_key", [](std::vector<MlirValue> values) {
    llvm::SmallVector<MlirType> types;
    for (MlirValue value : values)
      types.push_back(mlirValueGetType(value));
    return nb::bytes(types.data(), types.size_in_bytes());
  });
}
