#include "Transforms.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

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

void castirExpandThroughReshapes(MlirOperation root,
                                 bool (*allows)(MlirOperation, MlirOperation, void *), void *data) {
  RewritePatternSet patterns(unwrap(root)->getContext());
  linalg::populateFoldReshapeOpsByExpansionPatterns(patterns, [=](OpOperand *use) {
    return allows(wrap(use->get().getDefiningOp()), wrap(use->getOwner()), data);
  });
  (void)applyPatternsGreedily(unwrap(root), std::move(patterns));
}
