// Registers dialects, types, attributes and ops at run time. Callbacks say what is valid.
#pragma once

#include "mlir-c/IR.h"

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace castir {
using Complaint = std::optional<std::string>;

bool isDialectKnown(MlirContext context, const std::string &name);
void addDialect(MlirContext context, const std::string &name);

struct Member {
  MlirContext context;
  std::string dialect, name;
};

// Takes the parsed parameters, an ArrayAttr, to their one canonical form or to a complaint.
// Its answers are remembered.
using ParameterReader = std::function<std::variant<MlirAttribute, std::string>(MlirAttribute)>;
MlirTypeID addType(const Member &member, ParameterReader read);
MlirTypeID addAttribute(const Member &member, ParameterReader read);
// These check nothing, and return null if there is no such member.
MlirType getType(const Member &member, MlirAttribute parameters);
MlirAttribute getAttribute(const Member &member, MlirAttribute parameters);
// These return null for what was not defined at run time.
MlirAttribute parametersOf(MlirType type);
MlirAttribute parametersOf(MlirAttribute attribute);

struct OpRules {
  std::vector<std::string> traits;
  unsigned regions;
  // Gets the op's types as a FunctionType, and its attributes. What it accepts is remembered.
  std::function<Complaint(MlirType, MlirAttribute)> checkSignature;
  std::function<Complaint(MlirOperation)> verify; // May be empty.
};
void addOp(const Member &member, OpRules rules);
} // namespace castir
