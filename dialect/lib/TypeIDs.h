// What the bindings do not tell about a TypeID.
#pragma once

#include "mlir-c/IR.h"

// Tells whether `id` belongs to a type that was defined at run time in `context`. Such a TypeID is
// the address of its definition, which may name something else once the context is freed.
extern "C" bool castirTypeIDIsRunTime(MlirTypeID id, MlirContext context);
