#ifndef CASTIR_OPS_TD
#define CASTIR_OPS_TD

include "Attributes.td"
include "Types.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Castir_Float : AnyTypeOf<[AnyFloat, Castir_Float8E5M3FNUType], "float">;
def Castir_Number : AnyTypeOf<[AnyInteger, Index, Castir_Float, AnyComplex], "number">;
def Castir_SubByte : Type<CPred<"$_self.isIntOrFloat() && $_self.getIntOrFloatBitWidth() < 8">,
                          "integer or float of fewer than 8 bits">;
def Castir_RandomBits : AnyTypeOf<[AnyI8, AnyI16, AnyI32], "8-, 16- or 32-bit integer">;

class Castir_Like<Type element>
    : Type<Or<[element.predicate, VectorOfAnyRankOf<[element]>.predicate,
               TensorOf<[element]>.predicate]>,
           element.summary # ", or a vector or tensor of them">;
class Castir_Lanes<Type element>
    : Type<Or<[FixedVectorOfRankAndType<[1], [element]>.predicate, TensorOf<[element]>.predicate]>,
           "1-D vector or tensor of " # element.summary # " values">;
class Castir_Groups<Type group>
    : Type<Or<[group.predicate, TensorOf<[group]>.predicate]>,
           group.summary # ", or a tensor of them">;

def Castir_ConvertOp : Op<Castir_Dialect, "convert",
    !listconcat([Pure], ElementwiseMappable.traits)> {
  let summary = "convert between any two element types";
  let description = [{
    Converts each element as NumPy's and ml_dtypes' `astype` does, rounding once.

    `rounding` applies to float results; an integer result drops the fraction.
    With `n` random bits `r`, stochastic rounding goes away from zero if
    `round(lost_fraction * 2^n) + r >= 2^n`.

    `saturate` turns a value beyond the result's range, infinity included, into
    the nearest finite one. NaN stays NaN, or becomes 0 in an integer.

    A signless integer is read as signed unless it is marked `unsigned`. A plain
    `i1` is a bool.

    ```mlir
    %0 = castir.convert %x : f32 to f4E2M1FN
    %1 = castir.convert unsigned %bytes : vector<8xi8> to vector<8xbf16>
    %2 = castir.convert %t toward_zero saturate : tensor<?xf32> to tensor<?xf8E4M3FN>
    %3 = castir.convert %x stochastic random(%bits : i16) : f32 to bf16
    ```
  }];
  let arguments = (ins
    Castir_Like<Castir_Number>:$input,
    Optional<Castir_Like<Castir_RandomBits>>:$random_bits,
    DefaultValuedAttr<Castir_RoundingAttr, "::castir::Rounding::nearest_even">:$rounding,
    UnitAttr:$saturate,
    UnitAttr:$unsigned_input,
    UnitAttr:$unsigned_result);
  let results = (outs Castir_Like<Castir_Number>:$result);
  let assemblyFormat = [{
    (`unsigned` $unsigned_input^)? $input `` custom<Rounding>($rounding)
    (`random` `(` $random_bits^ `:` type($random_bits) `)`)? (`saturate` $saturate^)? attr-dict
    `:` type($input) `to` (`unsigned` $unsigned_result^)? type($result)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

// An op that joins or splits groups of elements along the last axis.
class Castir_GroupOp<string mnemonic> : Op<Castir_Dialect, mnemonic, [
    Pure, DeclareOpInterfaceMethods<InferTypeOpInterface>,
    DeclareOpInterfaceMethods<InferShapedTypeOpInterface, ["inferReturnTypeComponents"]>]>;

def Castir_PackOp : Castir_GroupOp<"pack"> {
  let summary = "pack sub-byte elements into whole bytes";
  let description = [{
    Joins each run of `lanes` elements of the last axis, whose size must be a
    multiple of it. The first lane takes the low bits. A vector is one run.

    ```mlir
    %0 = castir.pack %t by 2 : tensor<3x8xi4>         // tensor<3x4x!castir.packed<2 x i4>>
    %1 = castir.pack %v by 4 : vector<4xf6E2M3FN>     // !castir.packed<4 x f6E2M3FN>
    ```
  }];
  let arguments = (ins Castir_Lanes<Castir_SubByte>:$input, I64Attr:$lanes);
  let results = (outs Castir_Groups<Castir_PackedType>:$result);
  let assemblyFormat = "$input `by` $lanes attr-dict `:` type($input)";
  let hasFolder = 1;
}

def Castir_UnpackOp : Castir_GroupOp<"unpack"> {
  let summary = "give each packed lane an element of its own";
  let description = [{
    The inverse of `castir.pack`.

    ```mlir
    %0 = castir.unpack %t : tensor<3x4x!castir.packed<2 x i4>>    // tensor<3x8xi4>
    %1 = castir.unpack %p : !castir.packed<2 x i4>                // vector<2xi4>
    ```
  }];
  let arguments = (ins Castir_Groups<Castir_PackedType>:$input);
  let results = (outs Castir_Lanes<Castir_SubByte>:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input))";
  let hasFolder = 1;
}

def Castir_QuantizeOp : Castir_GroupOp<"quantize"> {
  let summary = "quantise floats to microscaling blocks";
  let description = [{
    Turns each run of the last axis into one block of type `format`, as OCP MX
    does. The size of that axis must be a multiple of the block's. A vector is
    one run.

    The scale is `2^(floor(log2(max |x|)) - emax)`, kept within `2^-127` and
    `2^127`, where `emax` is the largest exponent of the element type. Each
    element is `x / scale`, rounded to nearest even and saturated. An `i8`
    element counts in steps of `2^-6`. A NaN makes the scale NaN.

    ```mlir
    %0 = castir.quantize %t : tensor<3x64xf32> to !castir.block<32 x f4E2M1FN, f8E8M0FNU>
    // tensor<3x2x!castir.block<32 x f4E2M1FN, f8E8M0FNU>>
    ```
  }];
  let arguments = (ins Castir_Lanes<Castir_Float>:$input, TypeAttrOf<Castir_BlockType>:$format);
  let results = (outs Castir_Groups<Castir_BlockType>:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` $format";
}

def Castir_DequantizeOp : Castir_GroupOp<"dequantize"> {
  let summary = "expand microscaling blocks to f32";
  let description = [{
    Gives `scale * element` for each element of each block, along the last axis.

    ```mlir
    %0 = castir.dequantize %b : !castir.block<32 x f4E2M1FN, f8E8M0FNU>    // vector<32xf32>
    ```
  }];
  let arguments = (ins Castir_Groups<Castir_BlockType>:$input);
  let results = (outs Castir_Lanes<F32>:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input))";
}

#endif
