// The attributes of the castir dialect.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Attributes.h.inc"
