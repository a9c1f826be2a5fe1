#include "DialectApi.h"
#include "Dialect.h"
#include "Types.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Registration.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace castir;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Castir, castir, CastirDialect)

// Making a type of a dialect that is not loaded would abort.
template <typename T, typename... Parameters>
static MlirType getChecked(MLIRContext *context, Parameters... parameters) {
  context->loadDialect<CastirDialect>();
  auto emit = [&] { return emitError(UnknownLoc::get(context)); };
  return wrap(T::getChecked(function_ref<InFlightDiagnostic()>(emit), context, parameters...));
}

MlirTypeID castirPackedTypeGetTypeID() { return wrap(PackedType::getTypeID()); }
MlirType castirPackedTypeGet(int64_t lanes, MlirType element) {
  return getChecked<PackedType>(unwrap(element).getContext(), lanes, unwrap(element));
}
int64_t castirPackedTypeGetLanes(MlirType type) { return cast<PackedType>(unwrap(type)).getLanes(); }
MlirType castirPackedTypeGetElementType(MlirType type) {
  return wrap(cast<PackedType>(unwrap(type)).getElementType());
}

MlirTypeID castirBlockTypeGetTypeID() { return wrap(BlockType::getTypeID()); }
MlirType castirBlockTypeGet(int64_t size, MlirType element, MlirType scale) {
  return getChecked<BlockType>(unwrap(element).getContext(), size, unwrap(element), unwrap(scale));
}
int64_t castirBlockTypeGetSize(MlirType type) { return cast<BlockType>(unwrap(type)).getSize(); }
MlirType castirBlockTypeGetElementType(MlirType type) {
  return wrap(cast<BlockType>(unwrap(type)).getElementType());
}
MlirType castirBlockTypeGetScaleType(MlirType type) {
  return wrap(cast<BlockType>(unwrap(type)).getScaleType());
}

MlirTypeID castirFloat8E5M3FNUTypeGetTypeID() { return wrap(Float8E5M3FNUType::getTypeID()); }
MlirType castirFloat8E5M3FNUTypeGet(MlirContext context) {
  return getChecked<Float8E5M3FNUType>(unwrap(context));
}
