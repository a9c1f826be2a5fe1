// The model of an op that is defined at run time. MLIR's DynamicOpDefinition can have no traits.
#include "Extensible.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace castir;

namespace {
struct NoEffects : MemoryEffectOpInterface::FallbackModel<NoEffects> {
  void getEffects(Operation *, SmallVectorImpl<MemoryEffects::EffectInstance> &) const {}
};

template <Speculation::Speculatability answer>
struct Speculatable : ConditionallySpeculatable::FallbackModel<Speculatable<answer>> {
  Speculation::Speculatability getSpeculatability(Operation *) const { return answer; }
};

struct Name : OperationName {
  using OperationName::UnregisteredOpModel;
};

class DefinedOp final : public SelfOwningTypeID, public OperationName::Impl {
public:
  DefinedOp(StringRef name, Dialect *dialect, OpRules given)
      : Impl(name, dialect, SelfOwningTypeID::getTypeID(), {}), rules(std::move(given)) {
    const llvm::StringMap<TypeID> ids = {
        {"IsolatedFromAbove", TypeID::get<OpTrait::IsIsolatedFromAbove>()},
        {"NoTerminator", TypeID::get<OpTrait::NoTerminator>()},
        {"RecursivelyPure", TypeID::get<OpTrait::HasRecursiveMemoryEffects>()},
        {"Terminator", TypeID::get<OpTrait::IsTerminator>()}};
    for (const std::string &trait : rules.traits)
      if (ids.contains(trait))
        traits.push_back(ids.at(trait));
    if (llvm::is_contained(rules.traits, "Pure"))
      interfaceMap.insertModels<NoEffects, Speculatable<Speculation::Speculatable>>();
    else if (llvm::is_contained(rules.traits, "RecursivelyPure"))
      interfaceMap.insertModels<Speculatable<Speculation::RecursivelySpeculatable>>();
  }

  // What unregistered ops of this name, made earlier, still point to.
  std::unique_ptr<Impl> predecessor;

  bool hasTrait(TypeID id) override { return llvm::is_contained(traits, id); }

  LogicalResult verifyInvariants(Operation *op) override {
    if (op->getContext()->isMultithreadingEnabled()) // Its threads would wait for the GIL for ever.
      return op->emitOpError("is defined in Python, and needs enable_multithreading(False)");
    if (failed(OpTrait::impl::verifyZeroSuccessors(op)) ||
        failed(OpTrait::impl::verifyNRegions(op, rules.regions)) ||
        (op->hasTrait<OpTrait::IsTerminator>() && failed(OpTrait::impl::verifyIsTerminator(op))))
      return failure();
    DictionaryAttr attributes = op->getAttrDictionary();
    if (!accepted.contains({Type(), attributes})) {
      if (Complaint complaint = rules.checkAttributes(wrap(attributes)))
        return op->emitOpError(*complaint);
      accepted.insert({Type(), attributes});
    }
    Type types = FunctionType::get(op->getContext(), op->getOperandTypes(), op->getResultTypes());
    Attribute deciding = DictionaryAttr::getWithSorted(
        op->getContext(), llvm::filter_to_vector(attributes, [&](NamedAttribute attribute) {
          return llvm::is_contained(rules.deciding, attribute.getName().strref());
        }));
    if (!accepted.contains({types, deciding})) {
      if (Complaint complaint = rules.checkTypes(wrap(types), wrap(deciding)))
        return op->emitOpError(*complaint);
      accepted.insert({types, deciding});
    }
    return success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    if (op->hasTrait<OpTrait::IsIsolatedFromAbove>() &&
        failed(OpTrait::impl::verifyIsIsolatedFromAbove(op)))
      return failure();
    // A verifier that prints IR would call itself, since printing verifies.
    static thread_local bool verifying = false;
    if (!rules.verify || verifying)
      return success();
    llvm::SaveAndRestore guard(verifying, true);
    Complaint complaint = rules.verify(wrap(op));
    return complaint ? op->emitOpError(*complaint) : success();
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [name = name](OpAsmParser &parser, OperationState &) -> ParseResult {
      return parser.emitError(parser.getNameLoc(), "has only the generic form: ")
             << name << "(operands) : (types) -> types";
    };
  }
  void printAssembly(Operation *op, OpAsmPrinter &printer, StringRef) override {
    printer.printGenericOp(op);
  }

  // It does not fold, and its attributes are not stored as properties.
  using Emitter = function_ref<InFlightDiagnostic()>;
  LogicalResult foldHook(Operation *, ArrayRef<Attribute>,
                         SmallVectorImpl<OpFoldResult> &) override {
    return failure();
  }
  void getCanonicalizationPatterns(RewritePatternSet &, MLIRContext *) override {}
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) override {}
  std::optional<Attribute> getInherentAttr(Operation *, StringRef) override { return {}; }
  void setInherentAttr(Operation *, StringAttr, Attribute) override {}
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &, Emitter) override {
    return success();
  }
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties, OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                                      Emitter emit) override {
    return emit() << "write its attributes in {...}, not in <{...}>";
  }
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override { return true; }
  llvm::hash_code hashProperties(OpaqueProperties) override { return 0; }

private:
  OpRules rules;
  SmallVector<TypeID> traits;
  DenseSet<std::pair<Type, Attribute>> accepted;
};

struct Undeletable final : Name::UnregisteredOpModel {
  using UnregisteredOpModel::UnregisteredOpModel;
  static void operator delete(void *) {}
};
} // namespace

void castir::addOp(const Member &member, OpRules rules) {
  MLIRContext *context = unwrap(member.context);
  Dialect *dialect = context->getLoadedDialect(member.dialect);
  std::string name = member.dialect + "." + member.name;
  auto model = std::make_unique<DefinedOp>(name, dialect, std::move(rules));
  DefinedOp &registered = *model;

  // Registering a name frees its unregistered model, to which older ops may point. So the memory
  // is kept from being freed, and that model is built in it again.
  auto *old = static_cast<OperationName::Impl *>(OperationName(name, context).getAsOpaquePointer());
  old->~Impl();
  ::new (old) Undeletable(name, dialect, TypeID::get<void>(), {});
  RegisteredOperationName::insert(std::move(model), {});
  registered.predecessor.reset(
      ::new (old) Name::UnregisteredOpModel(name, dialect, TypeID::get<void>(), {}));
}
