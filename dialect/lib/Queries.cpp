#include "Queries.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

template <typename Visit> static void forEachType(Operation *op, Visit visit) {
  llvm::for_each(op->getOperandTypes(), visit);
  llvm::for_each(op->getResultTypes(), visit);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::for_each(block.getArgumentTypes(), visit);
  // Reading an op's attributes builds a dictionary, and only declarations keep their type there.
  if (op->getNumOperands() == 0 && op->getNumResults() == 0)
    for (NamedAttribute attribute : op->getAttrs())
      if (auto type = dyn_cast<TypeAttr>(attribute.getValue()))
        visit(type.getValue());
}

std::vector<MlirType> castir::typesIn(MlirOperation root) {
  DenseSet<Type> seen;
  std::vector<MlirType> types;
  unwrap(root)->walk([&](Operation *op) {
    forEachType(op, [&](Type type) {
      if (seen.insert(type).second)
        types.push_back(wrap(type));
    });
  });
  return types;
}

std::vector<MlirOperation> castir::findOps(MlirOperation root, const std::vector<std::string> &names,
                                           const std::vector<MlirType> &types) {
  DenseSet<Type> wanted;
  for (MlirType type : types)
    wanted.insert(unwrap(type));
  DenseMap<OperationName, bool> named;
  std::vector<MlirOperation> found;
  unwrap(root)->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto [entry, isNew] = named.try_emplace(op->getName());
    if (isNew)
      entry->second = llvm::any_of(names, [&](StringRef name) {
        StringRef own = op->getName().getStringRef();
        return name.consume_back("*") ? own.starts_with(name) : own == name;
      });
    bool matches = entry->second;
    if (!matches && !wanted.empty())
      forEachType(op, [&](Type type) { matches |= wanted.contains(type); });
    if (matches)
      found.push_back(wrap(op));
  });
  return found;
}

bool castir::hasNoEffect(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }
