// How the dialect's types and attributes are stored in MLIR bytecode.
#include "Attributes.h"
#include "Dialect.h"
#include "Types.h"

#include "mlir/Bytecode/BytecodeImplementation.h"

using namespace mlir;
using namespace castir;

namespace {
// Stored files hold these numbers: add to the list, and never renumber it.
enum TypeCode : uint64_t { kPacked = 0, kBlock = 1, kFloat8E5M3FNU = 2 };
enum AttributeCode : uint64_t { kRounding = 0 };

struct Bytecode : BytecodeDialectInterface {
  Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  Type readType(DialectBytecodeReader &reader) const final {
    auto emitError = [&] { return reader.emitError(); };
    uint64_t code;
    int64_t count;
    Type element, scale;
    if (failed(reader.readVarInt(code)))
      return {};
    if (code == kFloat8E5M3FNU)
      return Float8E5M3FNUType::get(getContext());
    if (code != kPacked && code != kBlock) {
      emitError() << "unknown castir type code " << code << ": written by a newer castir?";
      return {};
    }
    if (failed(reader.readSignedVarInt(count)) || failed(reader.readType(element)))
      return {};
    if (code == kPacked)
      return PackedType::getChecked(emitError, getContext(), count, element);
    if (failed(reader.readType(scale)))
      return {};
    return BlockType::getChecked(emitError, getContext(), count, element, scale);
  }

  LogicalResult writeType(Type type, DialectBytecodeWriter &writer) const final {
    if (auto packed = dyn_cast<PackedType>(type)) {
      writer.writeVarInt(kPacked);
      writer.writeSignedVarInt(packed.getLanes());
      writer.writeType(packed.getElementType());
    } else if (auto block = dyn_cast<BlockType>(type)) {
      writer.writeVarInt(kBlock);
      writer.writeSignedVarInt(block.getSize());
      writer.writeType(block.getElementType());
      writer.writeType(block.getScaleType());
    } else {
      writer.writeVarInt(kFloat8E5M3FNU);
    }
    return success();
  }

  Attribute readAttribute(DialectBytecodeReader &reader) const final {
    uint64_t code, mode;
    if (failed(reader.readVarInt(code)) || failed(reader.readVarInt(mode)))
      return {};
    if (code != kRounding || mode > getMaxEnumValForRounding()) {
      reader.emitError() << "unknown castir attribute: written by a newer castir?";
      return {};
    }
    return RoundingAttr::get(getContext(), Rounding(mode));
  }

  LogicalResult writeAttribute(Attribute attribute, DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kRounding);
    writer.writeVarInt(uint64_t(cast<RoundingAttr>(attribute).getValue()));
    return success();
  }
};
} // namespace

void CastirDialect::registerBytecode() { addInterfaces<Bytecode>(); }
