// Vector registers

include "dialects/tpu/OpBase.td"

def TPU_RollVectorsOp : TPU_Op<"roll_vectors", [Pure]> {
  let summary = "Read a vector out of its vregs";
  let description = [{
    The operands are the vregs in row-major order, laid out by `out_layout`, or in native tiling
    without it. Nothing is rotated, and nothing runs on the chip.

    ```mlir
    %v = tpu.roll_vectors %top, %bottom : vector<8x128xf32>, vector<8x128xf32> -> vector<16x128xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyVectorOfAnyRank>:$input);
  let results = (outs AnyVectorOfAnyRank:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
}

def TPU_UnrollVectorsOp : TPU_Op<"unroll_vectors", [Pure]> {
  let summary = "Split a vector into its vregs";
  let description = [{
    The inverse of `tpu.roll_vectors`, by `in_layout` or else the producer's `out_layout`.
    Padding is undefined.

    ```mlir
    %vregs:2 = tpu.unroll_vectors %v : vector<16x128xf32> -> vector<8x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins AnyVectorOfAnyRank:$input);
  let results = (outs Variadic<AnyVectorOfAnyRank>:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
  let hasCanonicalizeMethod = 1;
}

def TPU_AssumeLayoutOp : TPU_Op<"assume_layout", [Pure]> {
  let summary = "Carry a layout";
  let description = [{
    Returns its operand. It gives a value with no defining op, such as a block argument, a place
    for an `out_layout`.

    ```mlir
    %same = tpu.assume_layout %v {out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins AnyType:$input);
  let results = (outs AnyType:$result);
  let syntax = "$input attr-dict `:` type($input) `->` type($result)";
}

def TPU_RelayoutOp : TPU_Op<"relayout", [Pure, AllTypesMatch<["input", "output"]>]> {
  let summary = "Change a vector's layout";
  let description = [{
    Returns the same value, moved from `in_layout` to `out_layout`. JAX after 0.10.2 cannot
    read this op.

    ```mlir
    %r = tpu.relayout %v {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">], out_layout = [#tpu.vpad<"32,{0,0},(1,128)">]} : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins AnyVectorOfAnyRank:$input);
  let results = (outs AnyVectorOfAnyRank:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_BitcastVregOp : TPU_Op<"bitcast_vreg", [Pure]> {
  let summary = "The same vreg as another element type";
  let description = [{
    Every word keeps its bits, and is split into subelements anew, lowest bits first.

    ```mlir
    %bytes = tpu.bitcast_vreg %v : vector<8x128xi32> -> vector<8x128x4xi8>
    ```
  }];
  let arguments = (ins TPU_Vector:$input);
  let results = (outs TPU_Vector:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
  let hasFolder = 1;
}

def TPU_SublaneShuffleOp : TPU_Op<"sublane_shuffle",
    [Pure, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "Pick sublanes from two vregs";
  let description = [{
    Sublane `s` of the result is sublane `pattern[s]` of `lhs` followed by `rhs`.

    ```mlir
    %zip = tpu.sublane_shuffle %a, %b, [0, 8, 1, 9, 2, 10, 3, 11] : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins VectorOfRank<[2, 3]>:$lhs, VectorOfRank<[2, 3]>:$rhs,
                       DenseI32ArrayAttr:$pattern);
  let results = (outs VectorOfRank<[2, 3]>:$result);
  let syntax = [{
    $lhs `,` $rhs `,` $pattern attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TPU_BroadcastInSublanesOp : TPU_Op<"broadcast_in_sublanes", [Pure]> {
  let summary = "Turn eight lanes into eight sublanes";
  let description = [{
    Sublane `s` of the result is filled with lane `lane + s` of the source's sublane `s`, and is
    undefined if there is no such lane.

    ```mlir
    %column = tpu.broadcast_in_sublanes %row, 16 : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source, I32Attr:$lane);
  let results = (outs TPU_Vector:$output);
  let syntax = "$source `,` $lane attr-dict `:` type($source) `->` type($output)";
}

def TPU_CreateMaskOp : TPU_Op<"create_mask", [Pure, SameVariadicOperandSize]> {
  let summary = "A mask that is true in a box";
  let description = [{
    True from `low` up to but not including `high`, in sublanes and lanes. The bounds count
    whole words, also in a packed mask.

    ```mlir
    %m = tpu.create_mask[%s0, %l0] [%s1, %l1] : vector<8x128xi1>
    ```
  }];
  let arguments = (ins Variadic<Index>:$low, Variadic<Index>:$high);
  let results = (outs AnyType:$output);
  let syntax = "`[` $low `]` `[` $high `]` attr-dict `:` type($output)";
}

def TPU_CreateSubelementMaskOp : TPU_Op<"create_subelement_mask", [Pure]> {
  let summary = "A mask that is true in a range of packed rows";
  let description = [{
    True in every lane of the rows from `from` up to but not including `to`, where each
    subelement counts as a row. If `to` is the smaller, the range wraps around.

    ```mlir
    %m = tpu.create_subelement_mask 0, 3 : vector<8x128x2xi1>
    ```
  }];
  let arguments = (ins I32Attr:$from, I32Attr:$to);
  let results = (outs AnyType:$output);
  let syntax = "$from `,` $to attr-dict `:` type($output)";
}

def TPU_MaskCastOp : TPU_Op<"mask_cast", [Pure]> {
  let summary = "Change the number of flags in each word of a mask";
  let description = [{
    A finer mask repeats each flag. A coarser one merges neighbours, and is undefined where they
    differ.

    ```mlir
    %fine = tpu.mask_cast %m : vector<8x128xi1> -> vector<8x128x2xi1>
    ```
  }];
  let arguments = (ins TPU_Mask:$input);
  let results = (outs TPU_Mask:$result);
  let syntax = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def TPU_PackSubelementsOp : TPU_Op<"pack_subelements", [Pure, SameTypeOperands]> {
  let summary = "Narrow several vregs and pack them into one";
  let description = [{
    Source `j` fills slot `positions[j]`, or slot `j` in old text without the list. Empty slots
    are undefined. Floats round to nearest even, also to integers, and integers keep their low
    bits.

    ```mlir
    %p = tpu.pack_subelements %a, %b {pack_format = #tpu.pack_format<compressed>, positions = array<i32: 0, 1>} : vector<8x128xf32>, vector<8x128xf32> -> vector<8x128x2xbf16>
    ```
  }];
  let arguments = (ins Variadic<TPU_Vector>:$sources, OptionalAttr<DenseI32ArrayAttr>:$positions,
                       TPU_PackFormatAttr:$pack_format,
                       DefaultValuedOptionalAttr<BoolAttr, "false">:$unsigned_integers);
  let results = (outs TPU_Vector:$output);
  let syntax = "$sources attr-dict `:` type($sources) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_PackMaskOp : TPU_Op<"pack_vmsk", [Pure, SameTypeOperands]> {
  let summary = "Pack several masks into one";
  let description = [{
    The compressed form of `tpu.pack_subelements`, for masks.

    ```mlir
    %p = tpu.pack_vmsk %a, %b {positions = array<i32: 0, 1>} : vector<8x128xi1>, vector<8x128xi1> -> vector<8x128x2xi1>
    ```
  }];
  let arguments = (ins Variadic<VectorOfRankAndType<[2, 3], [I1]>>:$sources,
                       OptionalAttr<DenseI32ArrayAttr>:$positions);
  let results = (outs VectorOfRankAndType<[2, 3], [I1]>:$output);
  let syntax = "$sources attr-dict `:` type($sources) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_UnpackSubelementsOp : TPU_Op<"unpack_subelements", [Pure]> {
  let summary = "Widen one slot of a packed vreg";
  let description = [{
    The inverse of `tpu.pack_subelements` for slot `index`. Integers are extended by sign, or by
    zeros with `unsigned_integers`; without `integer_extended` their upper bits are undefined.
    Old text may lack `pack_format`, and means `compressed`.

    ```mlir
    %b = tpu.unpack_subelements %p, 1 {pack_format = #tpu.pack_format<compressed>} : vector<8x128x2xbf16> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source, I32Attr:$index,
                       OptionalAttr<TPU_PackFormatAttr>:$pack_format,
                       TPU_Flag<"true">:$integer_extended, TPU_Flag<>:$unsigned_integers);
  let results = (outs TPU_Vector:$output);
  let syntax = "$source `,` $index attr-dict `:` type($source) `->` type($output)";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}
