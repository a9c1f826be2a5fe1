#ifndef CASTIR_ATTRIBUTES_TD
#define CASTIR_ATTRIBUTES_TD

include "Dialect.td"
include "mlir/IR/EnumAttr.td"

// Bytecode and the Python enum hold these numbers: add to the list, and never renumber it.
def Castir_Rounding : I32Enum<"Rounding", "a rounding mode", [
    I32EnumCase<"nearest_even", 0>,
    I32EnumCase<"toward_zero", 1>,
    I32EnumCase<"stochastic", 2>]> {
  let cppNamespace = "::castir";
}

def Castir_RoundingAttr : EnumAttr<Castir_Dialect, Castir_Rounding, "rounding"> {
  let summary = "how a value between two floats is rounded";
  let description = [{
    - `nearest_even`: to the nearer float; a tie goes to the even significand.
    - `toward_zero`: to the float of smaller magnitude. A finite value stays finite.
    - `stochastic`: away from zero with a probability equal to the fraction that is lost.

    ```mlir
    #castir.rounding<toward_zero>
    ```
  }];
  let assemblyFormat = "`<` $value `>`";
}

#endif
