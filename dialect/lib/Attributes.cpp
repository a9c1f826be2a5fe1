#include "Attributes.h"
#include "Dialect.h"
#include "DialectApi.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Attributes.cpp.inc"

using namespace castir;

void CastirDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Attributes.cpp.inc"
      >();
}

MlirTypeID castirRoundingAttrGetTypeID() { return wrap(RoundingAttr::getTypeID()); }

MlirAttribute castirRoundingAttrGet(MlirContext context, uint32_t mode) {
  unwrap(context)->loadDialect<CastirDialect>();
  return wrap(RoundingAttr::get(unwrap(context), static_cast<Rounding>(mode)));
}

uint32_t castirRoundingAttrGetValue(MlirAttribute attribute) {
  return static_cast<uint32_t>(mlir::cast<RoundingAttr>(unwrap(attribute)).getValue());
}
