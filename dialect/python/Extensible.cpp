#include "Extensible.h"
#include "Bindings.h"
#include "Visibility.h"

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

static nb::bytes typeKey(const std::vector<MlirValue> &values) {
  llvm::SmallVector<MlirType> types;
  for (MlirValue value : values)
    types.push_back(mlirValueGetType(value));
  return nb::bytes(types.data(), types.size_in_bytes());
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
                     unsigned regions, std::vector<Text> deciding, nb::callable checkAttributes,
                     nb::callable checkTypes, std::vector<nb::callable> verifiers) {
    OpRules rules{traits, regions, deciding};
    rules.checkAttributes = [=](MlirAttribute all) {
      return guarded<Complaint>([&] { return checkAttributes(uncast(all)), Complaint(); });
    };
    rules.checkTypes = [=](MlirType types, MlirAttribute some) {
      return guarded<Complaint>([&] { return checkTypes(uncast(types), uncast(some)), Complaint(); });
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

  m.def("type_key", typeKey);
  m.def(
      "visible_type_key",
      [](std::vector<MlirValue> values, MlirBlock block, std::optional<MlirOperation> before) {
        for (MlirValue value : values)
          if (!castirValueIsVisible(value, block, before.value_or(MlirOperation{}), true))
            throw nb::type_error("a value is not visible");
        return typeKey(values);
      },
      nb::arg(), nb::arg(), nb::arg().none());
}
