// Elementwise arithmetic and conversions

include "dialects/tpu/OpBase.td"

class TPU_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : TPU_Op<mnemonic, traits # [Pure] # ElementwiseMappable.traits>;

class TPU_ScalarOrVectorOf<Type element> : AnyTypeOf<[element, VectorOfAnyRankOf<[element]>]>;

class TPU_ConversionOp<string mnemonic, Type from, Type to> : TPU_ElementwiseOp<mnemonic> {
  let arguments = (ins TPU_ScalarOrVectorOf<from>:$in, TPU_RoundingModeAttr:$rounding_mode);
  let results = (outs TPU_ScalarOrVectorOf<to>:$output);
  let syntax = "$in attr-dict `:` type($in) `->` type($output)";
}

class TPU_UnaryOp<string mnemonic, Type type>
    : TPU_ElementwiseOp<mnemonic, [AllTypesMatch<["input", "output"]>]> {
  let results = (outs type:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
}

def TPU_FPToSIOp : TPU_ConversionOp<"fptosi", AnyFloat, AnySignlessInteger> {
  let summary = "Float to signed integer";
  let description = [{
    Rounds to a whole number by `rounding_mode`.

    ```mlir
    %n = tpu.fptosi %x {rounding_mode = #tpu.rounding_mode<towards_zero>} : vector<8x128xf32> -> vector<8x128xi32>
    ```
  }];
  let hasCanonicalizeMethod = 1;
}

def TPU_FPToUIOp : TPU_ConversionOp<"fptoui", AnyFloat, AnySignlessInteger> {
  let summary = "Float to unsigned integer";
  let description = [{
    Rounds to a whole number by `rounding_mode`.

    ```mlir
    %n = tpu.fptoui %x {rounding_mode = #tpu.rounding_mode<to_nearest_even>} : f32 -> i16
    ```
  }];
}

def TPU_SIToFPOp : TPU_ConversionOp<"sitofp", AnySignlessInteger, AnyFloat> {
  let summary = "Signed integer to float";
  let description = [{
    A number that the float type cannot hold is rounded by `rounding_mode`.

    ```mlir
    %x = tpu.sitofp %n {rounding_mode = #tpu.rounding_mode<to_nearest_even>} : vector<8x128xi32> -> vector<8x128xf32>
    ```
  }];
}

def TPU_UIToFPOp : TPU_ConversionOp<"uitofp", AnySignlessInteger, AnyFloat> {
  let summary = "Unsigned integer to float";
  let description = [{
    A number that the float type cannot hold is rounded by `rounding_mode`.

    ```mlir
    %x = tpu.uitofp %n {rounding_mode = #tpu.rounding_mode<to_nearest_even>} : vector<8x128xi16> -> vector<8x128xf32>
    ```
  }];
}

def TPU_ExtFOp : TPU_ElementwiseOp<"extf"> {
  let summary = "Widen a float";
  let description = [{
    Unlike `arith.extf`, it does not compare the widths, so it also takes `!tpu.float8_exmy`.

    ```mlir
    %wide = tpu.extf %x : vector<8x128xbf16> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_ScalarOrVectorOf<AnyFloat>:$in);
  let results = (outs TPU_ScalarOrVectorOf<AnyFloat>:$out);
  let syntax = "$in attr-dict `:` type($in) `->` type($out)";
  let hasFolder = 1;
}

def TPU_TruncFOp : TPU_ElementwiseOp<"truncf"> {
  let summary = "Narrow a float";
  let description = [{
    Rounds by `rounding_mode`. Unlike `arith.truncf`, it does not compare the widths.

    ```mlir
    %narrow = tpu.truncf %x {rounding_mode = #tpu.rounding_mode<to_nearest_even>} : vector<8x128xf32> -> vector<8x128xbf16>
    ```
  }];
  let arguments = (ins TPU_ScalarOrVectorOf<AnyFloat>:$in, TPU_RoundingModeAttr:$rounding_mode);
  let results = (outs TPU_ScalarOrVectorOf<AnyFloat>:$out);
  let syntax = "$in attr-dict `:` type($in) `->` type($out)";
  let hasFolder = 1;
}

def TPU_ReciprocalOp : TPU_UnaryOp<"reciprocal", TPU_VectorOf<[F32, BF16]>> {
  let summary = "One over x";
  let description = [{
    `approx` allows a less exact result. If `full_range` is then false, the result for zeros,
    infinities and NaNs is unspecified.

    ```mlir
    %r = tpu.reciprocal %x {approx = true} : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[F32, BF16]>:$input, TPU_Flag<>:$approx,
                       TPU_Flag<"true">:$full_range);
}

def TPU_LogisticOp : TPU_UnaryOp<"logistic", TPU_Vector> {
  let summary = "The sigmoid function";
  let description = [{
    Computes `1 / (1 + exp(-x))`.

    ```mlir
    %s = tpu.logistic %x : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$input);
}

def TPU_ReducePrecisionOp : TPU_UnaryOp<"reduce_precision", TPU_VectorOf<[F32, BF16]>> {
  let summary = "Round as a smaller float format would";
  let description = [{
    Rounds to nearest even in a format with the given numbers of bits, and keeps the type.

    ```mlir
    %r = tpu.reduce_precision %x {exponent_bits = 5 : i32, mantissa_bits = 10 : i32} : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[F32, BF16]>:$input, I32Attr:$exponent_bits,
                       I32Attr:$mantissa_bits);
}

def TPU_WeirdOp : TPU_ElementwiseOp<"weird"> {
  let summary = "Test for NaN or infinity";
  let description = [{
    True wherever the operand is not finite.

    ```mlir
    %bad = tpu.weird %x : vector<8x128xf32> -> vector<8x128xi1>
    ```
  }];
  let arguments = (ins TPU_ScalarOrVectorOf<F32>:$input);
  let results = (outs TPU_ScalarOrVectorOf<I1>:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
}

def TPU_StochasticConvertOp : TPU_Op<"stochastic_convert",
    [Pure, AllShapesMatch<["input", "random", "output"]>]> {
  let summary = "Narrow a float, rounding at random";
  let description = [{
    Each value goes to one of its two neighbours in the result type. The random bits choose, so
    that the nearer neighbour is the likelier.

    ```mlir
    %n = tpu.stochastic_convert %x, %bits : vector<8x128xf32>, vector<8x128xi32> -> vector<8x128xbf16>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[F32]>:$input, TPU_VectorOf<[I32]>:$random);
  let results = (outs TPU_Vector:$output);
  let syntax = "$input `,` $random attr-dict `:` type($input) `,` type($random) `->` type($output)";
}

def TPU_StochasticConvertElementwiseOp : TPU_ElementwiseOp<"stochastic_convert_elementwise"> {
  let summary = "Narrow a float at random, into the low bits of a word";
  let description = [{
    Like `tpu.stochastic_convert` to `dst_type`, which is `bf16`, `f8E5M2`, `f8E4M3FN`,
    `f8E4M3B11FNUZ`, `f4E2M1FN` or `i4`.

    ```mlir
    %w = tpu.stochastic_convert_elementwise %x, %bits {dst_type = bf16} : vector<8x128xf32>, vector<8x128xi32> -> vector<8x128xi32>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[F32]>:$input, TPU_VectorOf<[I32]>:$random, TypeAttr:$dst_type);
  let results = (outs TPU_VectorOf<[I32]>:$output);
  let syntax = "$input `,` $random attr-dict `:` type($input) `,` type($random) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_PackElementwiseOp : TPU_ElementwiseOp<"pack_elementwise", [SameTypeOperands]> {
  let summary = "Narrow several vectors into the fields of one word";
  let description = [{
    Each source is narrowed to `target_type` (`f32` to `bf16`, or integer to integer), and
    together they fill a word as wide as a source. The first takes the lowest bits.

    ```mlir
    %w = tpu.pack_elementwise %a, %b {target_type = bf16} : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xi32>
    ```
  }];
  let arguments = (ins Variadic<TPU_VectorOf<[F32, AnyInteger]>>:$sources, TypeAttr:$target_type);
  let results = (outs TPU_VectorOf<[AnyInteger]>:$output);
  let syntax = "$sources attr-dict `:` type($sources) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_UnpackElementwiseOp : TPU_ElementwiseOp<"unpack_elementwise"> {
  let summary = "Widen one field of each word";
  let description = [{
    The inverse of `tpu.pack_elementwise` for field `index`. Integers are sign-extended.

    ```mlir
    %b = tpu.unpack_elementwise %w, 1 {source_type = bf16} : vector<8x128xi32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[AnyInteger]>:$source, TypeAttr:$source_type, I32Attr:$index);
  let results = (outs TPU_VectorOf<[F32, AnyInteger]>:$output);
  let syntax = "$source `,` $index attr-dict `:` type($source) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_AssumeMultipleOp : TPU_Op<"assume_multiple", [NoMemoryEffect, SameOperandsAndResultType]> {
  let summary = "Promise that a number divides a value";
  let description = [{
    Returns its operand, so that the compiler can prove an access aligned. A false promise is
    undefined behaviour.

    ```mlir
    %row = tpu.assume_multiple %i, 8 : i32
    ```
  }];
  let arguments = (ins AnyTypeOf<[Index, AnyInteger]>:$value, I32Attr:$multiple);
  let results = (outs AnyTypeOf<[Index, AnyInteger]>:$result);
  let syntax = "$value `,` $multiple attr-dict `:` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}
