#include "Visibility.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/OpDefinition.h"

using namespace mlir;

constexpr int kSearchLimit = 2048;

static bool definesBefore(Block &block, Operation *before, Value value, bool presumeLive) {
  if (llvm::is_contained(block.getArguments(), value))
    return true;
  // Most uses are of a recent result or of a constant at the top, so search from both ends.
  Block::iterator first = block.begin(), last = before ? before->getIterator() : block.end();
  for (int steps = 0; first != last; ++steps) {
    if (presumeLive && steps == kSearchLimit)
      return value.getParentBlock() == &block;
    if (llvm::is_contained((steps % 2 ? *first++ : *--last).getResults(), value))
      return true;
  }
  return false;
}

bool castirValueIsVisible(MlirValue handle, MlirBlock start, MlirOperation startBefore,
                          bool presumeLive) {
  Value value = unwrap(handle);
  Operation *before = unwrap(startBefore);
  for (Block *block = unwrap(start); block; block = before->getBlock()) {
    if (definesBefore(*block, before, value, presumeLive))
      return true;
    before = block->getParentOp();
    if (!before)
      return false;
    // Dominance among the blocks of one region is left to the verifier: branches come later.
    for (Block &sibling : *block->getParent())
      if (&sibling != block && definesBefore(sibling, nullptr, value, presumeLive))
        return true;
    if (before->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return false;
  }
  return false;
}
