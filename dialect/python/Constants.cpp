#include "Constants.h"
#include "Bindings.h"

#include "mlir-c/BuiltinAttributes.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace nb = nanobind;

// Calls `get` on the bytes of a contiguous buffer.
template <typename Constructor> static nb::object fromBytes(nb::handle data, Constructor get) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(data.ptr(), &buffer, PyBUF_SIMPLE) != 0)
    throw nb::python_error();
  MlirAttribute attribute = get(std::string_view(static_cast<char *>(buffer.buf), buffer.len));
  PyBuffer_Release(&buffer);
  if (mlirAttributeIsNull(attribute))
    throw nb::value_error("the data does not suit the attribute's type");
  return castir::uncast(attribute);
}

static nb::object readBytes(const castir::StoredConstant &stored) {
  if (std::string_view(stored.form) == "scalar")
    return nb::bytes(stored.scalar.data(), stored.scalar.size());
  if (!stored.data)
    return nb::none();
  if (stored.data->empty())
    return nb::bytes("");
  return nb::steal(PyMemoryView_FromMemory(const_cast<char *>(stored.data->data()),
                                           stored.data->size(), PyBUF_READ));
}

// The most specific of upstream's Python classes that a dense attribute can be cast to.
static const char *className(MlirAttribute attribute) {
  static const std::pair<bool (*)(MlirAttribute), const char *> classes[] = {
      {mlirAttributeIsADenseFPElements, "DenseFPElementsAttr"},
      {mlirAttributeIsADenseIntElements, "DenseIntElementsAttr"},
      {mlirAttributeIsADenseElements, "DenseElementsAttr"},
      {mlirAttributeIsADenseBoolArray, "DenseBoolArrayAttr"},
      {mlirAttributeIsADenseI8Array, "DenseI8ArrayAttr"},
      {mlirAttributeIsADenseI16Array, "DenseI16ArrayAttr"},
      {mlirAttributeIsADenseI32Array, "DenseI32ArrayAttr"},
      {mlirAttributeIsADenseI64Array, "DenseI64ArrayAttr"},
      {mlirAttributeIsADenseF32Array, "DenseF32ArrayAttr"},
      {mlirAttributeIsADenseF64Array, "DenseF64ArrayAttr"},
  };
  for (auto [isA, name] : classes)
    if (isA(attribute))
      return name;
  return "Attribute";
}

void castir::bindConstants(nb::module_ m) {
  m.def("dense_typeid", mlirDenseIntOrFPElementsAttrGetTypeID);
  m.def("dense_array_typeid", mlirDenseArrayAttrGetTypeID);
  m.def("class_name", className);

  m.def("read", [](MlirAttribute attribute) -> nb::object {
    std::optional<StoredConstant> stored = readConstant(attribute);
    if (!stored)
      return nb::none();
    return nb::make_tuple(stored->form, uncast(stored->type), readBytes(*stored));
  });

  m.def("scalar", [](MlirType type, nb::handle data) {
    return fromBytes(data, [&](std::string_view bytes) { return getScalar(type, bytes); });
  });
  m.def("dense_array", [](MlirType element, int64_t size, nb::handle data) {
    return fromBytes(data,
                     [&](std::string_view bytes) { return getDenseArray(element, size, bytes); });
  });
  m.def("dense", [](MlirType type, nb::handle data) {
    return fromBytes(data, [&](std::string_view bytes) { return getDense(type, bytes); });
  });
  m.def(
      "resource",
      [](MlirType type, std::optional<std::string> name, nb::handle data, size_t alignment) {
        return fromBytes(
            data, [&](std::string_view bytes) { return getResource(type, name, bytes, alignment); });
      },
      nb::arg("type"), nb::arg("name").none(), nb::arg("data"), nb::arg("alignment"));
}
