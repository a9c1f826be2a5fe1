#include "TypeIDs.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/ExtensibleDialect.h"

bool castirTypeIDIsRunTime(MlirTypeID id, MlirContext context) {
  return llvm::any_of(unwrap(context)->getLoadedDialects(), [&](mlir::Dialect *dialect) {
    auto *extensible = llvm::dyn_cast<mlir::ExtensibleDialect>(dialect);
    return extensible && extensible->lookupTypeDefinition(unwrap(id));
  });
}
