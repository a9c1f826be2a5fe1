// LLVM's optimiser, code generator and object loader, for the host.
#pragma once

#include "mlir-c/IR.h"

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace castir {
// Parses text or bytecode, with `name` as the file in its locations. Null after a diagnostic.
MlirModule parseModule(MlirContext context, std::string_view source, const std::string &name);

// The target triple, the CPU's name and its features.
std::string describeHost();

// A module of LLVM IR. Methods that can fail return the error message, or nothing.
class LlvmModule {
public:
  explicit LlvmModule(int optLevel);
  ~LlvmModule();
  // Adds a module of the LLVM dialect. The reasons for a failure are MLIR diagnostics.
  bool addOperation(MlirOperation operation);
  std::string addText(const std::string &text);
  std::string runPasses(const std::string &pipeline);
  // The type of a function as text; empty if there is no such function.
  std::string functionType(const std::string &name) const;
  std::string print() const;
  std::string emit(bool assembly, std::string &output) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

std::string listUndefinedSymbols(std::string_view object, std::vector<std::string> &names);

// An object file in executable memory, which is freed with this.
class LoadedCode {
public:
  LoadedCode();
  ~LoadedCode();
  // `symbols` must hold all that the object leaves undefined.
  std::string load(std::string_view object, const std::map<std::string, uint64_t> &symbols);
  uint64_t address(const std::string &name) const;

private:
  struct State;
  std::unique_ptr<State> state;
};
} // namespace castir
