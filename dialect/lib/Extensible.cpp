#include "Extensible.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/ExtensibleDialect.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace castir;

bool castir::isDialectKnown(MlirContext context, const std::string &name) {
  return unwrap(context)->getLoadedDialect(name) ||
         llvm::is_contained(unwrap(context)->getAvailableDialects(), name);
}

void castir::addDialect(MlirContext context, const std::string &name) {
  unwrap(context)->getOrLoadDynamicDialect(name, [](DynamicDialect *) {});
}

static ExtensibleDialect *dialectOf(const Member &member) {
  return dyn_cast_if_present<ExtensibleDialect>(
      unwrap(member.context)->getLoadedDialect(member.dialect));
}

// The syntax is `<attribute, ...>`, or nothing for no parameters.
static DynamicTypeDefinition::ParserFn parserFor(ParameterReader read) {
  auto known = std::make_shared<DenseMap<Attribute, ArrayAttr>>();
  return [=](AsmParser &parser, SmallVectorImpl<Attribute> &parameters) -> ParseResult {
    auto parseOne = [&] { return parser.parseAttribute(parameters.emplace_back()); };
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalLessGreater, parseOne))
      return failure();
    Attribute written = ArrayAttr::get(parser.getContext(), parameters);
    if (!known->contains(written)) {
      auto answer = read(wrap(written));
      if (auto *complaint = std::get_if<std::string>(&answer))
        return parser.emitError(parser.getNameLoc(), *complaint);
      (*known)[written] = cast<ArrayAttr>(unwrap(std::get<MlirAttribute>(answer)));
    }
    ArrayAttr canonical = known->lookup(written);
    parameters.assign(canonical.begin(), canonical.end());
    return success();
  };
}

static void printParameters(AsmPrinter &printer, ArrayRef<Attribute> parameters) {
  if (parameters.empty())
    return;
  printer << '<';
  llvm::interleaveComma(parameters, printer, [&](Attribute parameter) {
    if (!isa<IntegerAttr, FloatAttr>(parameter))
      return printer.printAttribute(parameter);
    // Within an array, MLIR leaves out `: i64` and `: f64` wherever they can be inferred.
    std::string text;
    llvm::raw_string_ostream(text) << ArrayAttr::get(parameter.getContext(), parameter);
    printer << StringRef(text).drop_front().drop_back();
  });
  printer << '>';
}

// The parser and the Python constructor have checked the parameters.
static LogicalResult acceptAll(function_ref<InFlightDiagnostic()>, ArrayRef<Attribute>) {
  return success();
}

namespace {
// Only a type's own class may attach an interface to it, so this stands in for the newest type.
struct NewType : Type::TypeBase<NewType, Type, TypeStorage> {
  static inline TypeID id;
  static TypeID resolveTypeID() { return id; }
};
struct AsElement : MemRefElementTypeInterface::FallbackModel<AsElement> {};
} // namespace

MlirTypeID castir::addType(const Member &member, ParameterReader read) {
  ExtensibleDialect *dialect = dialectOf(member);
  auto definition =
      DynamicTypeDefinition::get(member.name, dialect, acceptAll, parserFor(read), printParameters);
  NewType::id = definition->getTypeID();
  dialect->registerDynamicType(std::move(definition));
  NewType::attachInterface<AsElement>(*dialect->getContext());
  return wrap(NewType::id);
}

MlirTypeID castir::addAttribute(const Member &member, ParameterReader read) {
  ExtensibleDialect *dialect = dialectOf(member);
  auto definition =
      DynamicAttrDefinition::get(member.name, dialect, acceptAll, parserFor(read), printParameters);
  TypeID id = definition->getTypeID();
  dialect->registerDynamicAttr(std::move(definition));
  return wrap(id);
}

static ArrayRef<Attribute> listOf(MlirAttribute array) {
  return cast<ArrayAttr>(unwrap(array)).getValue();
}

MlirType castir::getType(const Member &member, MlirAttribute parameters) {
  ExtensibleDialect *dialect = dialectOf(member);
  auto *definition = dialect ? dialect->lookupTypeDefinition(member.name) : nullptr;
  return wrap(definition ? DynamicType::get(definition, listOf(parameters))
                         : Type());
}

MlirAttribute castir::getAttribute(const Member &member, MlirAttribute parameters) {
  ExtensibleDialect *dialect = dialectOf(member);
  auto *definition = dialect ? dialect->lookupAttrDefinition(member.name) : nullptr;
  return wrap(definition ? DynamicAttr::get(definition, listOf(parameters))
                         : Attribute());
}

template <typename Dynamic, typename Subject> static MlirAttribute parameters(Subject subject) {
  auto dynamic = dyn_cast<Dynamic>(subject);
  return wrap(dynamic ? ArrayAttr::get(subject.getContext(), dynamic.getParams()) : Attribute());
}
MlirAttribute castir::parametersOf(MlirType type) { return parameters<DynamicType>(unwrap(type)); }
MlirAttribute castir::parametersOf(MlirAttribute attribute) {
  return parameters<DynamicAttr>(unwrap(attribute));
}
