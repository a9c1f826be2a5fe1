#ifndef CASTIR_TYPES_TD
#define CASTIR_TYPES_TD

include "Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/Interfaces/DataLayoutInterfaces.td"

// An element of tensors and memrefs that fills `getByteWidth()` bytes at any alignment.
class Castir_ElementType<string name, string typeMnemonic, string bytes, list<Trait> traits = []>
    : TypeDef<Castir_Dialect, name, [MemRefElementTypeInterface, DataLayoutTypeInterface] # traits> {
  let mnemonic = typeMnemonic;
  let extraClassDeclaration = [{
    uint64_t getByteWidth() const { return }] # bytes # [{; }
    ::llvm::TypeSize getTypeSizeInBits(const ::mlir::DataLayout &,
                                       ::mlir::DataLayoutEntryListRef) const {
      return ::llvm::TypeSize::getFixed(8 * getByteWidth());
    }
    uint64_t getABIAlignment(const ::mlir::DataLayout &, ::mlir::DataLayoutEntryListRef) const {
      return 1;
    }
  }];
}

def Castir_PackedType : Castir_ElementType<"Packed", "packed",
    "getLanes() * getElementType().getIntOrFloatBitWidth() / 8"> {
  let summary = "sub-byte lanes that fill whole bytes";
  let description = [{
    `lanes` integers or floats of fewer than 8 bits, stored without gaps and
    with lane 0 in the low bits of the first byte.

    ```mlir
    !castir.packed<2 x f4E2M1FN>   // one byte
    !castir.packed<4 x f6E2M3FN>   // three bytes
    ```
  }];
  let parameters = (ins "int64_t":$lanes, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` custom<Repeated>($lanes, $elementType) `>`";
  let genVerifyDecl = 1;
}

def Castir_BlockType : Castir_ElementType<"Block", "block",
    "(getSize() * getElementType().getIntOrFloatBitWidth() + getScaleType().getIntOrFloatBitWidth()) / 8"> {
  let summary = "elements that share a scale";
  let description = [{
    A microscaling block: one scale, then `size` packed elements of at most 8
    bits. Element `i` stands for `scale * element[i]`.

    ```mlir
    !castir.block<32 x f4E2M1FN, f8E8M0FNU>   // OCP MXFP4, 17 bytes
    ```
  }];
  let parameters = (ins "int64_t":$size, "::mlir::Type":$elementType, "::mlir::Type":$scaleType);
  let assemblyFormat = "`<` custom<Repeated>($size, $elementType) `,` $scaleType `>`";
  let genVerifyDecl = 1;
}

def Castir_Float8E5M3FNUType
    : Castir_ElementType<"Float8E5M3FNU", "f8E5M3FNU", "1", [VectorElementTypeInterface]> {
  let summary = "unsigned 8-bit float with 5 exponent and 3 mantissa bits";
  let description = [{
    ml_dtypes' `float8_e5m3fnu`: no sign, no infinity and one NaN.
  }];
}

#endif
