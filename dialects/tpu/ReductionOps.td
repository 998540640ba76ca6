// Reductions, scans and sorting

include "dialects/tpu/OpBase.td"
include "mlir/IR/OpAsmInterface.td"

def TPU_AllReduceOp : TPU_Op<"all_reduce", [Pure]> {
  let summary = "Reduce, and put the result in every position";
  let description = [{
    Reduces along `dim`. `arg_max` and `arg_min` give an index as wide as the `f32` or `bf16`
    input. A mask takes `sum` or `find_first_set`, and gives integers of any shape. The order of
    a sum and the winner of a tie are unspecified.

    ```mlir
    %s = tpu.all_reduce %v {dim = 1 : i64, kind = #tpu.reduction_kind<sum>} : vector<8x128xf32> -> vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$input, I64Attr:$dim, TPU_ReductionKindAttr:$kind);
  let results = (outs TPU_Vector:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_ReduceOp : TPU_Op<"reduce", [Pure, AllElementTypesMatch<["input", "output"]>]> {
  let summary = "Reduce dimensions to size 1";
  let description = [{
    Takes the sum, maximum or minimum over the listed dimensions, which stay in the shape.

    ```mlir
    %m = tpu.reduce <maxf>, %v [1] : vector<8x128xf32> -> vector<8x1xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$input, DenseI64ArrayAttr:$dimensions,
                       TPU_ReductionKindAttr:$kind);
  let results = (outs TPU_Vector:$output);
  let syntax = "$kind `,` $input $dimensions attr-dict `:` type($input) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_ReduceIndexOp : TPU_Op<"reduce_index", [Pure]> {
  let summary = "Find a position along an axis";
  let description = [{
    `arg_max` and `arg_min` find the extreme, from `f32` to `i32` or from `bf16` to `i16`.
    `find_first_set` finds the first true element of a mask. The axis stays, with size 1.

    ```mlir
    %at = tpu.reduce_index %v {axis = 1 : i32, kind = #tpu.reduction_kind<arg_max>} : vector<8x128xf32> -> vector<8x1xi32>
    ```
  }];
  let arguments = (ins TPU_Vector:$input, I32Attr:$axis, TPU_ReductionKindAttr:$kind);
  let results = (outs TPU_VectorOf<[I16, I32]>:$output);
  let syntax = "$input attr-dict `:` type($input) `->` type($output)";
  let hasVerifier = 1;
}

def TPU_ScanOp : TPU_Op<"scan", [Pure, AllShapesMatch<["input", "output"]>]> {
  let summary = "Running reduction";
  let description = [{
    Each element is reduced with those before it along `dimension`; old text leaves that out and
    means the last. A position that the mask disables repeats the result before it. If there is
    none, a sum is 0, and the other kinds pass the element on. The sum of a mask counts in `i32`.

    ```mlir
    %s = tpu.scan <sum>, %v masked %m {dimension = 0 : i64} : vector<8xf32>, vector<8xi1> -> vector<8xf32>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[I1, I16, I32, BF16, F32]>:$input,
                       TPU_ReductionKindAttr:$kind, Optional<TPU_RowMask>:$mask,
                       OptionalAttr<I64Attr>:$dimension);
  let results = (outs TPU_VectorOf<[I16, I32, BF16, F32]>:$output);
  let syntax = [{
    $kind `,` $input (`masked` $mask^)? attr-dict `:` type($input) `,` type($mask) `->` type($output)
  }];
  let hasVerifier = 1;
}

def TPU_ScanCountOp : TPU_Op<"scan_count",
    [Pure, AllShapesMatch<["in_mask", "values", "out_mask", "counts"]>,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "Running count of each value";
  let description = [{
    `counts` says how often each enabled element's value has occurred so far along the minor
    dimension, itself included. `out_mask` picks one occurrence of each value.

    ```mlir
    %once, %counts = tpu.scan_count mask(%m : vector<8xi1>) value(%v : vector<8xi32>) : vector<8xi1>, vector<8xi32>
    ```
  }];
  let arguments = (ins TPU_Mask:$in_mask, TPU_Vector:$values);
  let results = (outs TPU_Mask:$out_mask, TPU_VectorOf<[I32]>:$counts);
  let syntax = [{
    `mask` `(` $in_mask `:` type($in_mask) `)` `value` `(` $values `:` type($values) `)`
    attr-dict `:` type($out_mask) `,` type($counts)
  }];
}

def TPU_SortOp : TPU_Op<"sort",
    [Pure, AllShapesMatch<["keys", "values", "output_mask"]>,
     AllTypesMatch<["keys", "sorted_keys"]>, AllTypesMatch<["values", "sorted_values"]>,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "Sort pairs by key";
  let description = [{
    A stable sort along the minor dimension. Integer keys are unsigned. Pairs that the mask
    disables go last, and `output_mask` is false there.

    ```mlir
    %valid, %k, %v = tpu.sort %keys, %values {descending = true} : (vector<8xf32>, vector<8xi32>) -> (vector<8xi1>, vector<8xf32>, vector<8xi32>)
    ```
  }];
  let arguments = (ins TPU_VectorOf<[I32, F32]>:$keys, TPU_VectorOf<[I32, F32]>:$values,
                       Optional<TPU_Mask>:$mask, TPU_Flag<>:$descending);
  let results = (outs TPU_Mask:$output_mask, TPU_VectorOf<[I32, F32]>:$sorted_keys,
                      TPU_VectorOf<[I32, F32]>:$sorted_values);
  let syntax = [{
    $keys `,` $values (`masked` $mask^)? attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}
