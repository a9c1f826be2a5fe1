// The submodules of castir._native. Each has a stub in python/castir/_native/.
#pragma once

#include "mlir/Bindings/Python/NanobindAdaptors.h"

#include <vector>

namespace castir {
void bindConstants(nanobind::module_ m);
void bindDialect(nanobind::module_ m);
void bindEngine(nanobind::module_ m);
void bindExtensible(nanobind::module_ m);
void bindQueries(nanobind::module_ m);
void bindRewrite(nanobind::module_ m);
void bindTooling(nanobind::module_ m);
void bindValues(nanobind::module_ m);

// The adaptors run casters where an exception aborts, and a user's caster may raise. These return
// the base class, for Python to downcast.
inline nanobind::object uncast(const char *className, PyObject *capsule) {
  return mlir::python::irModule().attr(className).attr(MLIR_PYTHON_CAPI_FACTORY_ATTR)(
      nanobind::steal(capsule));
}
inline nanobind::object uncast(MlirType type) {
  return uncast("Type", mlirPythonTypeToCapsule(type));
}
inline nanobind::object uncast(MlirAttribute attribute) {
  return uncast("Attribute", mlirPythonAttributeToCapsule(attribute));
}
inline nanobind::object uncast(MlirValue value) {
  return uncast("Value", mlirPythonValueToCapsule(value));
}
template <typename Handle> nanobind::list uncast(const std::vector<Handle> &handles) {
  nanobind::list items;
  for (Handle handle : handles)
    items.append(uncast(handle));
  return items;
}
} // namespace castir
