#include "Dialect.h"
#include "Ops.h"

#include "mlir/Transforms/InliningUtils.h"

#include "Dialect.cpp.inc"

using namespace mlir;

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }
};
} // namespace

void castir::CastirDialect::initialize() {
  registerAttributes();
  registerTypes();
  registerBytecode();
  addOperations<
#define GET_OP_LIST
#include "Ops.cpp.inc"
      >();
  addInterfaces<Inliner>();
}
