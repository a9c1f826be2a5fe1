#include "Bindings.h"
#include "DialectApi.h"
#include "TypeIDs.h"

#include "mlir/Bindings/Python/Diagnostics.h"

namespace nb = nanobind;

// Turns a constructor's diagnostics into a ValueError.
template <typename Constructor> static nb::object checked(MlirType parameter, Constructor get) {
  mlir::python::CollectDiagnosticsToStringScope diagnostics(mlirTypeGetContext(parameter));
  MlirType type = get();
  if (mlirTypeIsNull(type))
    throw nb::value_error(diagnostics.takeMessage().c_str());
  return castir::uncast(type);
}

void castir::bindDialect(nb::module_ m) {
  m.def("load", [](MlirContext context) {
    mlirDialectHandleLoadDialect(mlirGetDialectHandle__castir__(), context);
  });

  m.def("is_run_time_typeid", castirTypeIDIsRunTime);

  m.def("packed_typeid", castirPackedTypeGetTypeID);
  m.def("packed_get", [](int64_t lanes, MlirType element) {
    return checked(element, [&] { return castirPackedTypeGet(lanes, element); });
  });
  m.def("packed_lanes", castirPackedTypeGetLanes);
  m.def("packed_element_type", [](MlirType t) { return uncast(castirPackedTypeGetElementType(t)); });

  m.def("block_typeid", castirBlockTypeGetTypeID);
  m.def("block_get", [](int64_t size, MlirType element, MlirType scale) {
    return checked(element, [&] { return castirBlockTypeGet(size, element, scale); });
  });
  m.def("block_size", castirBlockTypeGetSize);
  m.def("block_element_type", [](MlirType t) { return uncast(castirBlockTypeGetElementType(t)); });
  m.def("block_scale_type", [](MlirType t) { return uncast(castirBlockTypeGetScaleType(t)); });

  m.def("f8e5m3fnu_typeid", castirFloat8E5M3FNUTypeGetTypeID);
  m.def("f8e5m3fnu_get", [](MlirContext c) { return uncast(castirFloat8E5M3FNUTypeGet(c)); });

  m.def("rounding_typeid", castirRoundingAttrGetTypeID);
  m.def("rounding_get",
        [](MlirContext c, uint32_t mode) { return uncast(castirRoundingAttrGet(c, mode)); });
  m.def("rounding_value", castirRoundingAttrGetValue);
}
