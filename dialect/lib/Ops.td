#ifndef CASTIR_OPS_TD
#define CASTIR_OPS_TD

include "Types.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Castir_ConvertOp
    : Op<Castir_Dialect, "convert", !listconcat([Pure], ElementwiseMappable.traits)> {
  let summary = "convert between any two element types";
  let arguments = (ins AnyType:$input, UnitAttr:$unsigned_input);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    (`unsigned` $unsigned_input^)? $input attr-dict `:` type($input) `to` type($result)
  }];
}

#endif
