#include "Ops.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "Ops.cpp.inc"
