// What pipelines and castir-opt need of MLIR and the C API lacks.
#pragma once

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#include <optional>
#include <string>
#include <vector>

namespace castir {
bool isPass(const std::string &name);
// Adds a pass as mlir-opt's flags do, nesting it where it needs that. Returns the error, if any.
std::optional<std::string> addPass(MlirPassManager manager, const std::string &name,
                                   const std::string &options);
void printPasses();

bool isIsolated(MlirOperation op);
// The dialects of the ops, types and attributes in `op`.
std::vector<std::string> dialectsIn(MlirOperation op);

std::vector<std::string> loadedDialects(MlirContext context);

// A file of IR. While this lives, the context's diagnostics go to stderr with their line of source
// or, with `verify`, are compared with the file's expected-* comments.
struct Source;
Source *openSource(MlirContext context, const std::string &name, const std::string &text,
                   bool verify, bool onlyExpected);
MlirOperation parseSource(Source *source, bool implicitModule);
// Returns whether the diagnostics were the expected ones.
bool closeSource(Source *source);
bool hasThreads(MlirContext context);
void printOpOnDiagnostic(MlirContext context, bool enable);
} // namespace castir
