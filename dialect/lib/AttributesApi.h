// The C API of the castir dialect's attributes.
#pragma once

#include "mlir-c/IR.h"

extern "C" {
MlirTypeID castirRoundingAttrGetTypeID();
MlirAttribute castirRoundingAttrGet(MlirContext context, uint32_t mode);
uint32_t castirRoundingAttrGetValue(MlirAttribute attribute);
}
