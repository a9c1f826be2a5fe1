// The C API of the castir dialect.
#pragma once

#include "mlir-c/IR.h"

extern "C" {
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Castir, castir);

// A constructor emits a diagnostic and returns null if its parameters are invalid.
MlirTypeID castirPackedTypeGetTypeID();
MlirType castirPackedTypeGet(int64_t lanes, MlirType element);
int64_t castirPackedTypeGetLanes(MlirType type);
MlirType castirPackedTypeGetElementType(MlirType type);

MlirTypeID castirBlockTypeGetTypeID();
MlirType castirBlockTypeGet(int64_t size, MlirType element, MlirType scale);
int64_t castirBlockTypeGetSize(MlirType type);
MlirType castirBlockTypeGetElementType(MlirType type);
MlirType castirBlockTypeGetScaleType(MlirType type);

MlirTypeID castirFloat8E5M3FNUTypeGetTypeID();
MlirType castirFloat8E5M3FNUTypeGet(MlirContext context);

MlirTypeID castirRoundingAttrGetTypeID();
MlirAttribute castirRoundingAttrGet(MlirContext context, uint32_t mode);
uint32_t castirRoundingAttrGetValue(MlirAttribute attribute);
}
