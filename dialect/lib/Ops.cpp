#include "Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace castir;

// The mode is a bare keyword, and the default one is left out.
static ParseResult parseRounding(OpAsmParser &parser, RoundingAttr &rounding) {
  Rounding found = Rounding::nearest_even;
  for (uint32_t mode = 0; mode <= getMaxEnumValForRounding(); ++mode)
    if (succeeded(parser.parseOptionalKeyword(stringifyRounding(Rounding(mode))))) {
      found = Rounding(mode);
      break;
    }
  rounding = RoundingAttr::get(parser.getContext(), found);
  return success();
}

static void printRounding(OpAsmPrinter &printer, Operation *, RoundingAttr rounding) {
  if (rounding && rounding.getValue() != Rounding::nearest_even)
    printer << ' ' << stringifyRounding(rounding.getValue());
}

#define GET_OP_CLASSES
#include "Ops.cpp.inc"

LogicalResult ConvertOp::verify() {
  Type from = getElementTypeOrSelf(getInput()), to = getElementTypeOrSelf(getResult());
  if (getUnsignedInput() && !from.isSignlessInteger())
    return emitOpError("marks its input unsigned, which needs a signless integer, got ") << from;
  if (getUnsignedResult() && !to.isSignlessInteger())
    return emitOpError("marks its result unsigned, which needs a signless integer, got ") << to;
  if (isa<ShapedType>(getInput().getType()) != isa<ShapedType>(getType()))
    return emitOpError("needs an input and a result of the same shape");
  if ((getRounding() == Rounding::stochastic) != bool(getRandomBits()))
    return emitOpError("takes random bits if and only if its rounding is stochastic");
  if (!getRandomBits())
    return success();
  if (failed(verifyCompatibleShape(getRandomBits().getType(), getType())))
    return emitOpError("needs random bits of the same shape as its input");
  if (!isa<Float8E5M3FNUType>(to) && !(isa<FloatType>(to) && to.getIntOrFloatBitWidth() <= 32))
    return emitOpError("rounds stochastically only to floats of at most 32 bits, got ") << to;
  return success();
}

OpFoldResult ConvertOp::fold(FoldAdaptor) {
  // Saturation changes an infinity, or an integer whose sign is read anew.
  if (getInput().getType() == getType() && !getSaturate())
    return getInput();
  return {};
}

template <typename Inverse> static OpFoldResult foldInverse(Value input, Type type) {
  auto inverse = input.getDefiningOp<Inverse>();
  return inverse && inverse.getInput().getType() == type ? inverse.getInput() : Value();
}

OpFoldResult PackOp::fold(FoldAdaptor) { return foldInverse<UnpackOp>(getInput(), getType()); }
OpFoldResult UnpackOp::fold(FoldAdaptor) { return foldInverse<PackOp>(getInput(), getType()); }

// Type inference runs before verification, on whatever the caller gave, so it trusts nothing.
namespace {
struct Inference {
  std::optional<Location> location;
  StringRef op;

  template <typename... Parts> Type refuse(Parts &&...parts) const {
    (void)emitOptionalError(location, "'", op, "' op ", parts...);
    return {};
  }

  // The type of `input` with each run of `count` elements of its last axis made one `group`.
  Type join(Type input, int64_t count, Type group) const {
    if (isa<UnrankedTensorType>(input))
      return UnrankedTensorType::get(group);
    if (auto vector = dyn_cast<VectorType>(input); vector && vector.getRank() == 1)
      return vector.getDimSize(0) == count
                 ? group
                 : refuse("needs a vector of ", count, " elements, got ", input);
    auto tensor = dyn_cast<RankedTensorType>(input);
    if (!tensor || tensor.getRank() == 0)
      return refuse("needs a 1-D vector or a tensor with a last axis, got ", input);
    SmallVector<int64_t> shape(tensor.getShape());
    if (ShapedType::isStatic(shape.back())) {
      if (shape.back() % count != 0)
        return refuse("needs a last axis that is a multiple of ", count, ", got ", input);
      shape.back() /= count;
    }
    return RankedTensorType::get(shape, group);
  }

  // The type of `input` with each group made `count` elements of its last axis.
  Type split(Type input, int64_t count, Type element) const {
    if (isa<UnrankedTensorType>(input))
      return UnrankedTensorType::get(element);
    auto tensor = dyn_cast<RankedTensorType>(input);
    if (!tensor)
      return VectorType::get({count}, element);
    SmallVector<int64_t> shape(tensor.getShape());
    if (shape.empty())
      shape.push_back(1);
    if (ShapedType::isStatic(shape.back()) && llvm::MulOverflow(shape.back(), count, shape.back()))
      return refuse("gives a last axis that is too long, from ", input);
    return RankedTensorType::get(shape, element);
  }

  bool isMX(BlockType block) const {
    Type element = block.getElementType();
    if (isa<Float8E8M0FNUType>(block.getScaleType()) &&
        (element.isSignlessInteger(8) || isa<Float4E2M1FNType, Float6E2M3FNType, Float6E3M2FNType,
                                             Float8E4M3FNType, Float8E5M2Type>(element)))
      return true;
    refuse("needs the scale and element types of an OCP MX format, got ", Type(block));
    return false;
  }
};
} // namespace

// C++ callers pass an op's attributes as properties, and the C API as a dictionary.
template <typename Kind>
static Kind inherent(DictionaryAttr attributes, StringRef name, Kind property) {
  return property || !attributes ? property : attributes.getAs<Kind>(name);
}

static Type infer(Inference inference, Type input, DictionaryAttr attributes, PackOpAdaptor op) {
  auto lanes = inherent(attributes, "lanes", op.getProperties().lanes);
  if (!lanes || !lanes.getType().isSignlessInteger(64))
    return inference.refuse("needs the i64 attribute 'lanes'");
  Type element = getElementTypeOrSelf(input);
  auto emit = [&] { return inference.location ? emitError(*inference.location) : InFlightDiagnostic(); };
  Type packed = PackedType::getChecked(function_ref<InFlightDiagnostic()>(emit), input.getContext(),
                                       lanes.getInt(), element);
  return packed ? inference.join(input, lanes.getInt(), packed) : Type();
}

static Type infer(Inference inference, Type input, DictionaryAttr, UnpackOpAdaptor) {
  auto packed = dyn_cast<PackedType>(getElementTypeOrSelf(input));
  if (!packed || isa<BaseMemRefType>(input))
    return inference.refuse("needs a packed value or a tensor of them, got ", input);
  return inference.split(input, packed.getLanes(), packed.getElementType());
}

static Type infer(Inference inference, Type input, DictionaryAttr attributes, QuantizeOpAdaptor op) {
  auto format = inherent(attributes, "format", op.getProperties().format);
  auto block = format ? dyn_cast<BlockType>(format.getValue()) : BlockType();
  if (!block)
    return inference.refuse("needs a block type as its attribute 'format'");
  return inference.isMX(block) ? inference.join(input, block.getSize(), block) : Type();
}

static Type infer(Inference inference, Type input, DictionaryAttr, DequantizeOpAdaptor) {
  auto block = dyn_cast<BlockType>(getElementTypeOrSelf(input));
  if (!block || isa<BaseMemRefType>(input))
    return inference.refuse("needs a block or a tensor of them, got ", input);
  Type f32 = Float32Type::get(input.getContext());
  return inference.isMX(block) ? inference.split(input, block.getSize(), f32) : Type();
}

template <typename Op>
static Type inferResult(std::optional<Location> location, ValueRange operands,
                        DictionaryAttr attributes, OpaqueProperties properties) {
  Inference inference{location, Op::getOperationName()};
  if (operands.size() != 1)
    return inference.refuse("needs one operand, got ", operands.size());
  return infer(inference, operands[0].getType(), attributes,
               typename Op::Adaptor(operands, attributes, properties));
}

#define CASTIR_INFER(Op)                                                                           \
  LogicalResult Op::inferReturnTypes(MLIRContext *, std::optional<Location> location,              \
                                     ValueRange operands, DictionaryAttr attributes,               \
                                     OpaqueProperties properties, RegionRange,                     \
                                     SmallVectorImpl<Type> &results) {                             \
    Type type = inferResult<Op>(location, operands, attributes, properties);                       \
    if (type)                                                                                      \
      results.push_back(type);                                                                     \
    return success(bool(type));                                                                    \
  }                                                                                                \
  LogicalResult Op::inferReturnTypeComponents(                                                     \
      MLIRContext *, std::optional<Location> location, ValueShapeRange operands,                   \
      DictionaryAttr attributes, OpaqueProperties properties, RegionRange,                         \
      SmallVectorImpl<ShapedTypeComponents> &results) {                                            \
    Type type = inferResult<Op>(location, operands, attributes, properties);                       \
    if (auto shaped = dyn_cast_if_present<ShapedType>(type))                                       \
      results.emplace_back(shaped);                                                                \
    else if (type)                                                                                 \
      results.emplace_back(ArrayRef<int64_t>(), type);                                             \
    return success(bool(type));                                                                    \
  }

CASTIR_INFER(PackOp)
CASTIR_INFER(UnpackOp)
CASTIR_INFER(QuantizeOp)
CASTIR_INFER(DequantizeOp)
