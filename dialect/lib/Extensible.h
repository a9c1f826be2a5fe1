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
  std::vector<std::string> deciding; // The attributes that bear on which types are right.
  // What these accept is remembered. One gets all attributes, and the other the op's types, as a
  // FunctionType, with the deciding attributes.
  std::function<Complaint(MlirAttribute)> checkAttributes;
  std::function<Complaint(MlirType, MlirAttribute)> checkTypes;
  std::function<Complaint(MlirOperation)> verify; // May be empty.
};
void addOp(const Member &member, OpRules rules);
} // namespace castir
