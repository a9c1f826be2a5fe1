// The castir dialect.
#pragma once

#include "mlir/IR/Dialect.h"

#include "Dialect.h.inc"
