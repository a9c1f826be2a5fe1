#include "Tooling.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static const PassRegistryEntry *lookUp(StringRef name) {
  if (const PassRegistryEntry *pipeline = PassPipelineInfo::lookup(name))
    return pipeline;
  return PassInfo::lookup(name);
}

bool castir::isPass(const std::string &name) { return lookUp(name); }

std::optional<std::string> castir::addPass(MlirPassManager manager, const std::string &name,
                                           const std::string &options) {
  std::string message;
  unwrap(manager)->setNesting(OpPassManager::Nesting::Implicit);
  auto report = [&](const Twine &text) { return message += text.str(), failure(); };
  if (succeeded(lookUp(name)->addToPipeline(*unwrap(manager), options, report)))
    return std::nullopt;
  return message;
}

void castir::printPasses() {
  printRegisteredPasses();
  llvm::outs().flush();
}

bool castir::isIsolated(MlirOperation op) {
  return unwrap(op)->hasTrait<OpTrait::IsIsolatedFromAbove>();
}

std::vector<std::string> castir::dialectsIn(MlirOperation root) {
  llvm::SmallSetVector<StringRef, 16> names;
  AttrTypeWalker walker;
  walker.addWalk([&](Type type) { names.insert(type.getDialect().getNamespace()); });
  walker.addWalk([&](Attribute value) { names.insert(value.getDialect().getNamespace()); });
  unwrap(root)->walk([&](Operation *op) {
    names.insert(op->getName().getDialectNamespace());
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Type type : block.getArgumentTypes())
          walker.walk(type);
  });
  return {names.begin(), names.end()};
}

std::vector<std::string> castir::loadedDialects(MlirContext context) {
  std::vector<std::string> names;
  for (Dialect *dialect : unwrap(context)->getLoadedDialects())
    names.push_back(dialect->getNamespace().str());
  return names;
}

struct castir::Source {
  MLIRContext *context;
  std::shared_ptr<llvm::SourceMgr> files = std::make_shared<llvm::SourceMgr>();
  std::optional<SourceMgrDiagnosticHandler> printer;
  std::optional<SourceMgrDiagnosticVerifierHandler> verifier;
};

castir::Source *castir::openSource(MlirContext context, const std::string &name,
                                   const std::string &text, bool verify, bool onlyExpected) {
  using Level = SourceMgrDiagnosticVerifierHandler::Level;
  auto *source = new Source{unwrap(context)};
  source->files->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), SMLoc());
  if (verify)
    source->verifier.emplace(*source->files, source->context,
                             onlyExpected ? Level::OnlyExpected : Level::All);
  else
    source->printer.emplace(*source->files, source->context);
  return source;
}

MlirOperation castir::parseSource(Source *source, bool implicitModule) {
  ParserConfig config(source->context);
  if (implicitModule)
    return wrap(parseSourceFile<ModuleOp>(source->files, config).release().getOperation());
  return wrap(parseSourceFile(source->files, config).release());
}

bool castir::closeSource(Source *source) {
  std::unique_ptr<Source> owner(source);
  return !source->verifier || succeeded(source->verifier->verify());
}

bool castir::hasThreads(MlirContext context) { return unwrap(context)->isMultithreadingEnabled(); }

void castir::printOpOnDiagnostic(MlirContext context, bool enable) {
  unwrap(context)->printOpOnDiagnostic(enable);
}
