#ifndef CASTIR_DIALECT_TD
#define CASTIR_DIALECT_TD

include "mlir/IR/DialectBase.td"

def Castir_Dialect : Dialect {
  let name = "castir";
  let cppNamespace = "::castir";
  let summary = "Low-precision element types and the conversions between them";
  let description = [{
    The element types that NumPy and ml_dtypes have and MLIR lacks, and the
    conversions that `arith` cannot say.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
    void registerTypes();
    void registerBytecode();
  }];
}

#endif
