// Parts of MLIR's C++ API for transforms that its C API lacks.
#pragma once

#include "mlir-c/IR.h"

// Copies `ops` into `block` ahead of `before` (null: at its end), reading `to[i]` for `from[i]`.
// Each of `wanted` is then overwritten with the value that stands for it in the copy.
extern "C" void castirCloneOps(size_t numOps, const MlirOperation *ops, size_t numMapped,
                               const MlirValue *from, const MlirValue *to, MlirBlock block,
                               MlirOperation before, size_t numWanted, MlirValue *wanted);

// Tells whether `op` and the ops in it neither write, allocate nor fault.
extern "C" bool castirHasNoEffect(MlirOperation op);

// Moves reshapes past the linalg ops beside them, by giving those more loops. `allows` is asked
// about each pair of a producer and its consumer.
extern "C" void castirExpandThroughReshapes(MlirOperation root,
                                            bool (*allows)(MlirOperation producer,
                                                           MlirOperation consumer, void *data),
                                            void *data);
