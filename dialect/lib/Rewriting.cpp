#include "Rewriting.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

void castir::retype(const std::vector<MlirOperation> &ops,
                    const std::vector<std::pair<MlirType, MlirType>> &changes) {
  DenseMap<Type, Type> targets;
  for (auto [from, to] : changes)
    targets[unwrap(from)] = unwrap(to);
  auto change = [&](Value value) { value.setType(targets.lookup_or(value.getType(), value.getType())); };
  for (MlirOperation handle : ops) {
    Operation *op = unwrap(handle);
    llvm::for_each(op->getResults(), change);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::for_each(block.getArguments(), change);
    for (NamedAttribute attribute : op->getAttrs())
      if (auto type = dyn_cast<TypeAttr>(attribute.getValue()))
        if (Type target = targets.lookup(type.getValue()))
          op->setAttr(attribute.getName(), TypeAttr::get(target));
  }
}

void castir::removeIdleCasts(MlirOperation root) {
  unwrap(root)->walk([](UnrealizedConversionCastOp cast) {
    if (llvm::equal(cast.getOperandTypes(), cast.getResultTypes()))
      cast->replaceAllUsesWith(cast.getOperands());
    if (cast->use_empty())
      cast.erase();
  });
}

static Attribute reinterpretDense(DenseIntOrFPElementsAttr dense, ShapedType type) {
  Type element = type.getElementType();
  if (!element.isIntOrFloat() || !type.hasStaticShape())
    return {};
  // Dense bools alone are stored as bits.
  if (dense.getElementType().isInteger(1))
    return element.isInteger() && dense.getShapedType().getShape() == type.getShape()
               ? dense.mapValues(element, [&](const APInt &bit) {
                   return bit.zext(element.getIntOrFloatBitWidth());
                 })
               : Attribute();
  uint64_t count = dense.isSplat() ? 1 : type.getNumElements();
  uint64_t bytes = count * llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
  if (element.isInteger(1) || dense.getRawData().size() != bytes)
    return {};
  return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
}

static Attribute reinterpretAttribute(Attribute attribute, Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type)) {
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute))
      return DenseResourceElementsAttr::get(shaped, resource.getRawHandle());
    if (auto sparse = dyn_cast<SparseElementsAttr>(attribute)) {
      Type listed = sparse.getValues().getType().clone(shaped.getElementType());
      auto values = cast_or_null<DenseElementsAttr>(reinterpretAttribute(sparse.getValues(), listed));
      bool fits = values && sparse.getType().getShape() == shaped.getShape();
      return fits ? SparseElementsAttr::get(shaped, sparse.getIndices(), values) : Attribute();
    }
    auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
    return dense ? reinterpretDense(dense, shaped) : Attribute();
  }
  if (!isa<FloatAttr, IntegerAttr>(attribute) || !type.isIntOrFloat())
    return {};
  APInt bits = isa<FloatAttr>(attribute) ? cast<FloatAttr>(attribute).getValue().bitcastToAPInt()
                                         : cast<IntegerAttr>(attribute).getValue();
  if (bits.getBitWidth() != type.getIntOrFloatBitWidth())
    return {};
  if (auto floatType = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(floatType.getFloatSemantics(), bits));
  return IntegerAttr::get(type, bits);
}

MlirAttribute castir::reinterpret(MlirAttribute attribute, MlirType type) {
  return wrap(reinterpretAttribute(unwrap(attribute), unwrap(type)));
}

bool castir::generalize(MlirOperation handle) {
  Operation *op = unwrap(handle);
  IRRewriter rewriter(op);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op); softmax && softmax.hasPureTensorSemantics()) {
    FailureOr<SmallVector<Value>> results = softmax.decomposeOperation(rewriter);
    if (succeeded(results))
      rewriter.replaceOp(op, *results);
    return succeeded(results);
  }
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && succeeded(linalg::generalizeNamedOp(rewriter, structured));
}

bool castir::linalgToLoops(MlirOperation handle) {
  auto op = dyn_cast<linalg::LinalgOp>(unwrap(handle));
  if (!op || !op.hasPureBufferSemantics())
    return false;
  op.getContext()->getOrLoadDialect("scf");
  IRRewriter rewriter(op);
  if (failed(linalg::linalgOpToLoops(rewriter, op)))
    return false;
  op->erase();
  return true;
}

std::vector<MlirValue> castir::cloneOps(const std::vector<MlirOperation> &ops,
                                        const std::vector<std::pair<MlirValue, MlirValue>> &mapping,
                                        MlirBlock block, MlirOperation before,
                                        std::vector<MlirValue> wanted) {
  IRMapping copies;
  for (auto [from, to] : mapping)
    copies.map(unwrap(from), unwrap(to));
  Block::iterator place = before.ptr ? unwrap(before)->getIterator() : unwrap(block)->end();
  for (MlirOperation op : ops)
    unwrap(block)->getOperations().insert(place, unwrap(op)->clone(copies));
  for (MlirValue &value : wanted)
    value = wrap(copies.lookupOrDefault(unwrap(value)));
  return wanted;
}

void castir::expandThroughReshapes(
    MlirOperation root, const std::function<bool(MlirOperation, MlirOperation)> &allows) {
  RewritePatternSet patterns(unwrap(root)->getContext());
  linalg::populateFoldReshapeOpsByExpansionPatterns(patterns, [&](OpOperand *use) {
    return allows(wrap(use->get().getDefiningOp()), wrap(use->getOwner()));
  });
  (void)applyPatternsGreedily(unwrap(root), std::move(patterns));
}
