#include "Engine.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

MlirModule castir::parseModule(MlirContext context, std::string_view source,
                               const std::string &name) {
  // The copy is aligned, as resources in bytecode need.
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(source, name), SMLoc());
  return wrap(mlir::parseSourceFile<mlir::ModuleOp>(sources, unwrap(context)).release());
}

static std::string hostFeatures() {
  std::vector<std::string> features;
  for (const auto &feature : sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(features);
  return join(features, ",");
}

std::string castir::describeHost() {
  return sys::getProcessTriple() + " " + sys::getHostCPUName().str() + " " + hostFeatures();
}

struct castir::LlvmModule::State {
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<Module> module;
  std::string errors;

  // Without a handler, LLVM ends the process on an error.
  static void collect(const DiagnosticInfo *diagnostic, void *state) {
    if (diagnostic->getSeverity() != DS_Error)
      return;
    raw_string_ostream stream(static_cast<State *>(state)->errors);
    DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
    stream << "\n";
  }

  bool add(std::unique_ptr<Module> part) {
    part->setTargetTriple(machine->getTargetTriple());
    part->setDataLayout(machine->createDataLayout());
    if (module)
      return !Linker::linkModules(*module, std::move(part));
    module = std::move(part);
    return true;
  }
};

castir::LlvmModule::LlvmModule(int optLevel) : state(new State) {
  static const std::string features = [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    InitializeNativeTargetAsmParser();
    return hostFeatures();
  }();
  Triple triple(sys::getProcessTriple());
  std::string error;
  state->machine.reset(TargetRegistry::lookupTarget(triple, error)->createTargetMachine(
      triple, sys::getHostCPUName(), features, TargetOptions(), Reloc::PIC_, CodeModel::Small,
      CodeGenOpt::getLevel(optLevel).value_or(CodeGenOptLevel::Default)));
  state->context.setDiagnosticHandlerCallBack(State::collect, state.get());
}

castir::LlvmModule::~LlvmModule() = default;

bool castir::LlvmModule::addOperation(MlirOperation handle) {
  mlir::Operation *operation = unwrap(handle);
  mlir::registerBuiltinDialectTranslation(*operation->getContext());
  mlir::registerLLVMDialectTranslation(*operation->getContext());
  // The translation takes alignments from the layout.
  operation->setAttr("llvm.data_layout",
                     mlir::StringAttr::get(operation->getContext(),
                                           state->machine->createDataLayout().getStringRepresentation()));
  std::unique_ptr<Module> part = mlir::translateModuleToLLVMIR(operation, state->context, "castir");
  return part && state->add(std::move(part));
}

std::string castir::LlvmModule::addText(const std::string &text) {
  SMDiagnostic diagnostic;
  raw_string_ostream stream(state->errors);
  if (std::unique_ptr<Module> part = parseAssemblyString(text, diagnostic, state->context)) {
    if (!verifyModule(*part, &stream))
      state->add(std::move(part));
  } else {
    diagnostic.print("", stream, false);
  }
  return std::exchange(state->errors, "");
}

std::string castir::LlvmModule::runPasses(const std::string &pipeline) {
  if (!state->module)
    return "the module is empty";
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  PassBuilder builder(state->machine.get(), tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return toString(std::move(error));
  passes.run(*state->module, modules);
  return std::exchange(state->errors, "");
}

std::string castir::LlvmModule::functionType(const std::string &name) const {
  std::string text;
  raw_string_ostream stream(text);
  if (Function *function = state->module ? state->module->getFunction(name) : nullptr)
    function->getFunctionType()->print(stream);
  return text;
}

std::string castir::LlvmModule::print() const {
  std::string text;
  raw_string_ostream stream(text);
  if (state->module)
    state->module->print(stream, nullptr);
  return text;
}

std::string castir::LlvmModule::emit(bool assembly, std::string &output) const {
  if (!state->module)
    return "the module is empty";
  // Code generation changes the IR.
  std::unique_ptr<Module> copy = CloneModule(*state->module);
  SmallString<0> buffer;
  {
    raw_svector_ostream stream(buffer);
    legacy::PassManager passes;
    auto kind = assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    if (state->machine->addPassesToEmitFile(passes, stream, nullptr, kind))
      return "LLVM cannot generate code for this machine";
    passes.run(*copy);
  }
  output = buffer.str();
  return std::exchange(state->errors, "");
}

// Mach-O puts an underscore before each C name.
#ifdef __APPLE__
constexpr StringLiteral kSymbolPrefix = "_";
#else
constexpr StringLiteral kSymbolPrefix = "";
#endif

static Expected<std::unique_ptr<object::ObjectFile>> openObject(std::string_view bytes) {
  return object::ObjectFile::createObjectFile(MemoryBufferRef(bytes, "castir"));
}

std::string castir::listUndefinedSymbols(std::string_view bytes, std::vector<std::string> &names) {
  auto file = openObject(bytes);
  if (!file)
    return toString(file.takeError());
  for (const object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name = expectedToOptional(symbol.getName()).value_or("");
    uint32_t flags = expectedToOptional(symbol.getFlags()).value_or(0);
    if (flags & object::SymbolRef::SF_Undefined && name.consume_front(kSymbolPrefix) &&
        !name.empty() && name != "_GLOBAL_OFFSET_TABLE_")
      names.push_back(name.str());
  }
  return "";
}

struct castir::LoadedCode::State : SectionMemoryManager {
  // One reservation keeps the sections within reach of each other.
  State() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true), loader(*this, *this) {}

  JITSymbol findSymbol(const std::string &name) override {
    auto found = symbols.find(name.substr(kSymbolPrefix.size()));
    return found == symbols.end() ? JITSymbol(nullptr)
                                  : JITSymbol(found->second, JITSymbolFlags::Exported);
  }
  // Nothing unwinds through this code, and registered frames slow down every C++ exception.
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}

  std::map<std::string, uint64_t> symbols;
  RuntimeDyld loader;
};

castir::LoadedCode::LoadedCode() : state(new State) {}
castir::LoadedCode::~LoadedCode() = default;

std::string castir::LoadedCode::load(std::string_view bytes,
                                     const std::map<std::string, uint64_t> &symbols) {
  auto file = openObject(bytes);
  if (!file)
    return toString(file.takeError());
  state->symbols = symbols;
  state->loader.loadObject(**file);
  if (!state->loader.hasError())
    state->loader.finalizeWithMemoryManagerLocking();
  return state->loader.hasError() ? state->loader.getErrorString().str() : "";
}

uint64_t castir::LoadedCode::address(const std::string &name) const {
  return state->loader.getSymbol(kSymbolPrefix.str() + name).getAddress();
}
