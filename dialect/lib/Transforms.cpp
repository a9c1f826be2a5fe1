#include "Transforms.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

void castirCloneOps(size_t numOps, const MlirOperation *ops, size_t numMapped,
                    const MlirValue *from, const MlirValue *to, MlirBlock block,
                    MlirOperation before, size_t numWanted, MlirValue *wanted) {
  IRMapping mapping;
  for (size_t i = 0; i < numMapped; ++i)
    mapping.map(unwrap(from[i]), unwrap(to[i]));
  Block::iterator place = before.ptr ? unwrap(before)->getIterator() : unwrap(block)->end();
  for (size_t i = 0; i < numOps; ++i)
    unwrap(block)->getOperations().insert(place, unwrap(ops[i])->clone(mapping));
  for (size_t i = 0; i < numWanted; ++i)
    wanted[i] = wrap(mapping.lookupOrDefault(unwrap(wanted[i])));
}

bool castirHasNoEffect(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }
