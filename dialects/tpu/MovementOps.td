// Moving the elements of vectors

include "dialects/tpu/OpBase.td"

class TPU_MovementOp<string mnemonic, list<Trait> traits = []>
    : TPU_Op<mnemonic, traits # [Pure]> {
  let hasVerifier = 1;
}

def TPU_IotaOp : TPU_MovementOp<"iota"> {
  let summary = "Each element's own position";
  let description = [{
    An element's value is its row-major position over the listed dimensions, in the order
    listed. Old text may leave the list out, which means all dimensions.

    ```mlir
    %lanes = tpu.iota {dimensions = array<i32: 1>} : vector<8x128xi32>
    ```
  }];
  let arguments = (ins OptionalAttr<DenseI32ArrayAttr>:$dimensions);
  let results = (outs TPU_VectorOf<[AnyInteger, Index]>:$output);
  let syntax = "attr-dict `:` type($output)";
}

def TPU_ReshapeOp : TPU_Op<"reshape", [Pure, AllElementTypesMatch<["source", "result"]>,
                                       AllElementCountsMatch<["source", "result"]>]> {
  let summary = "The same elements in another shape";
  let description = [{
    Elements keep their row-major order.

    ```mlir
    %r = tpu.reshape %v : vector<8x256xf32> -> vector<16x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source);
  let results = (outs TPU_Vector:$result);
  let syntax = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
}

def TPU_TransposeOp : TPU_MovementOp<"transpose", [AllElementTypesMatch<["vector", "result"]>]> {
  let summary = "Permute dimensions";
  let description = [{
    Dimension `i` of the result is dimension `permutation[i]` of the operand.

    ```mlir
    %t = tpu.transpose %v, [1, 2, 0] : vector<2x8x128xf32> -> vector<8x128x2xf32>
    ```
  }];
  let arguments = (ins AnyVectorOfAnyRank:$vector, DenseI64ArrayAttr:$permutation);
  let results = (outs AnyVectorOfAnyRank:$result);
  let syntax = "$vector `,` $permutation attr-dict `:` type($vector) `->` type($result)";
  let hasFolder = 1;
}

def TPU_ConcatenateOp : TPU_MovementOp<"concatenate"> {
  let summary = "Join vectors along a dimension";
  let description = [{
    Takes two or more vectors that agree in every other dimension.

    ```mlir
    %c = tpu.concatenate %a, %b in 0 : vector<8x128xf32>, vector<3x128xf32> -> vector<11x128xf32>
    ```
  }];
  let arguments = (ins Variadic<TPU_Vector>:$sources, I32Attr:$dimension);
  let results = (outs TPU_Vector:$output);
  let syntax = "$sources `in` $dimension attr-dict `:` type($sources) `->` type($output)";
}

def TPU_RepeatOp : TPU_MovementOp<"repeat", [AllElementTypesMatch<["source", "output"]>]> {
  let summary = "Join copies of a vector (retired)";
  let description = [{
    JAX 0.12 dropped this op. Serde turns it into `tpu.concatenate`.

    ```mlir
    %r = tpu.repeat %v, 1 x 2 : vector<8x128xf32> -> vector<8x256xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source, I32Attr:$dimension, I32Attr:$times);
  let results = (outs TPU_Vector:$output);
  let syntax = "$source `,` $dimension `x` $times attr-dict `:` type($source) `->` type($output)";
}

def TPU_DynamicRotateOp : TPU_MovementOp<"dynamic_rotate", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Roll along a dimension";
  let description = [{
    Moves elements `amount` places towards higher indices, wrapping around. With a `stride`, the
    slice at index `j` of `stride_dimension` moves by `amount + j * stride`.

    ```mlir
    %r = tpu.dynamic_rotate %v by %n dim 1 {stride = 1 : si32, stride_dimension = 0 : si32} : vector<8x128xf32>, i32 -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$value, I32:$amount, SI32Attr:$dimension,
                       OptionalAttr<SI32Attr>:$stride, OptionalAttr<SI32Attr>:$stride_dimension);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $value `by` $amount `dim` $dimension attr-dict
    `:` type($value) `,` type($amount) `->` type($result)
  }];
}

def TPU_RotateOp : TPU_MovementOp<"rotate", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Roll by a constant (retired)";
  let description = [{
    JAX 0.10.2 dropped this op. Serde turns it into `tpu.dynamic_rotate`.

    ```mlir
    %r = tpu.rotate %v by 3 dim 1 stride 1 stride_dim 0 : vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$value, SI32Attr:$amount, SI32Attr:$dimension,
                       OptionalAttr<SI32Attr>:$stride, OptionalAttr<SI32Attr>:$stride_dimension);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $value `by` $amount `dim` $dimension (`stride` $stride^)? (`stride_dim` $stride_dimension^)?
    attr-dict `:` type($value)
  }];
}

def TPU_GatherOp : TPU_Op<"gather", [Pure]> {
  let summary = "Pick by constant indices";
  let description = [{
    Slice `i` of the result along `dimension` is slice `indices[i]` of the source.

    ```mlir
    %row3 = tpu.gather %v[[3, 3, 3, 3, 3, 3, 3, 3]] in 0 : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source, DenseI32ArrayAttr:$indices, I32Attr:$dimension);
  let results = (outs TPU_Vector:$output);
  let syntax = [{
    $source `[` $indices `]` `in` $dimension attr-dict `:` type($source) `->` type($output)
  }];
}

def TPU_DynamicGatherOp : TPU_MovementOp<"dynamic_gather",
    [AllShapesMatch<["indices", "output"]>, AllElementTypesMatch<["source", "output"]>,
     AllRanksMatch<["source", "output"]>]> {
  let summary = "Pick by run-time indices";
  let description = [{
    The listed dimensions of the source count as one, in the order listed. Each element of the
    result keeps its position in the others, and takes its index, modulo the size, in that one.

    ```mlir
    %g = tpu.dynamic_gather %v[%lanes] in [1] : vector<8x128xf32>, vector<8x128xi32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$source, TPU_VectorOf<[AnyInteger]>:$indices,
                       DenseI32ArrayAttr:$dimensions);
  let results = (outs TPU_Vector:$output);
  let syntax = [{
    $source `[` $indices `]` `in` $dimensions attr-dict
    `:` type($source) `,` type($indices) `->` type($output)
  }];
  let hasCanonicalizeMethod = 1;
}

def TPU_BitcastOp : TPU_MovementOp<"bitcast"> {
  let summary = "The same bits as another element type";
  let description = [{
    When the width changes, each row is split into consecutive rows, lowest bits first, or such
    rows are joined. So only the second-minor dimension changes.

    ```mlir
    %halves = tpu.bitcast %v : vector<8x128xf32> -> vector<16x128xbf16>
    ```
  }];
  let arguments = (ins TPU_Vector:$input);
  let results = (outs TPU_Vector:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
}
