// Whether a value may be used at a place in the IR.
#pragma once

#include "mlir-c/IR.h"

// Tells whether `value` is defined in `block` ahead of `before` (null: anywhere in it), or in an
// enclosing region that is not cut off by an isolated op.
//
// The bindings cannot tell that a pass has freed a value, so this searches for its address and does
// not read it. `presumeLive` bounds the search: in a very long block, it then asks the value.
extern "C" bool castirValueIsVisible(MlirValue value, MlirBlock block, MlirOperation before,
                                     bool presumeLive);
