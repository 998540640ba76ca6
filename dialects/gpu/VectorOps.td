// Vectors

include "dialects/gpu/OpBase.td"

def MGPU_VectorLoadOp : MGPU_Op<"vector_load", [MGPU_SameData<"source", "result">]> {
  let summary = "Load a whole buffer";
  let description = [{
    With `optimized`, JAX's lowering must avoid bank conflicts, or fail. Ours ignores it.

    ```mlir
    %value = "mosaic_gpu.vector_load"(%buffer) : (memref<128xf32>) -> vector<128xf32>
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$source, OptionalAttr<BoolAttr>:$optimized);
  let results = (outs MGPU_Vector:$result);
}

def MGPU_VectorStoreOp : MGPU_Op<"vector_store", [MGPU_SameData<"valueToStore", "destination">]> {
  let summary = "Store a whole buffer";
  let description = [{
    With `atomic_type`, each element is combined with the one that is there. `multimem` stores to
    the global memory of several GPUs.

    ```mlir
    "mosaic_gpu.vector_store"(%value, %buffer) : (vector<128xf32>, memref<128xf32>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Vector:$valueToStore, AnyMemRef:$destination,
                       OptionalAttr<BoolAttr>:$optimized, OptionalAttr<MGPU_Atomic>:$atomic_type,
                       MGPU_Flag<>:$multimem);
  let hasVerifier = 1;
}

def MGPU_MultimemLoadReduceOp : MGPU_Op<"multimem_load_reduce",
    [MGPU_SameData<"source", "result">]> {
  let summary = "Load a buffer from several GPUs, and reduce over them";
  let description = [{
    It needs a multicast address.

    ```mlir
    %sum = "mosaic_gpu.multimem_load_reduce"(%buffer) <{reduction_type = 0 : i32}> : (memref<128xf32>) -> vector<128xf32>
    ```
  }];
  let arguments = (ins MGPU_Global:$source, MGPU_MultimemReduction:$reduction_type);
  let results = (outs MGPU_Vector:$result);
}

def MGPU_LayoutCastOp : MGPU_Op<"layout_cast", [AllTypesMatch<["x", "result"]>]> {
  let summary = "Fix the layout of a vector";
  let description = [{
    It is a hint for layout inference, and gives its operand. With `strict`, the operand must have
    that layout already.

    ```mlir
    %laid = mosaic_gpu.layout_cast x(%value : vector<128xf32>) <new_layout = #mosaic_gpu.WGStridedFragLayout<[128], 1>>
    ```
  }];
  let arguments = (ins MGPU_Vector:$x,
                       AnyAttrOf<[MGPU_WGStridedFragLayoutAttr, MGPU_TiledLayoutAttr]>:$new_layout,
                       MGPU_Flag<>:$strict);
  let results = (outs MGPU_Vector:$result);
  let syntax = "`x` `(` $x `:` type($x) `)` attr-dict";
}

def MGPU_BroadcastInDimOp : MGPU_Op<"broadcast_in_dim",
    [Pure, AllElementTypesMatch<["operand", "result"]>]> {
  let summary = "Repeat a vector along new dimensions";
  let description = [{
    `broadcast_dimensions` says, in increasing order, which dimension of the result each of the
    operand's becomes. Their sizes are equal, or the operand's is 1.

    ```mlir
    %grid = mosaic_gpu.broadcast_in_dim(%rows : vector<64xf32>) <broadcast_dimensions = [0]> -> vector<64x8xf32>
    ```
  }];
  let arguments = (ins MGPU_Vector:$operand, DenseI64ArrayAttr:$broadcast_dimensions);
  let results = (outs MGPU_Vector:$result);
  let syntax = "`(` $operand `:` type($operand) `)` attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def MGPU_BroadcastedIotaOp : MGPU_Op<"broadcasted_iota", [Pure]> {
  let summary = "Count along one dimension";
  let description = [{
    Each element is its own index in that dimension.

    ```mlir
    %rows = "mosaic_gpu.broadcasted_iota"() <{dimension = 0 : i32}> : () -> vector<64x8xi32>
    ```
  }];
  let arguments = (ins I32Attr:$dimension);
  let results = (outs MGPU_Vector:$result);
  let hasVerifier = 1;
}

def MGPU_VectorConcatOp : MGPU_Op<"vector_concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Join vectors along one dimension";
  let description = [{
    They agree in all other dimensions.

    ```mlir
    %both = mosaic_gpu.vector_concat(%a, %b : vector<64x8xf16>, vector<64x24xf16>) <dimension = 1> -> vector<64x32xf16>
    ```
  }];
  let arguments = (ins Variadic<MGPU_Vector>:$parts, I32Attr:$dimension);
  let results = (outs MGPU_Vector:$result);
  let syntax = "`(` $parts `:` type($parts) `)` attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def MGPU_CumulativeReductionOp : MGPU_Op<"cumulative_reduction",
    [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Reduce each prefix along one dimension";
  let description = [{
    A prefix includes its last element. With `reverse`, the suffixes are reduced.

    ```mlir
    %sums = "mosaic_gpu.cumulative_reduction"(%value) <{dimension = 0 : i64, kind = 0 : i32}> : (vector<128xf32>) -> vector<128xf32>
    ```
  }];
  let arguments = (ins MGPU_Vector:$source, MGPU_CumulativeKind:$kind, I64Attr:$dimension,
                       MGPU_Flag<>:$reverse);
  let results = (outs MGPU_Vector:$result);
  let hasVerifier = 1;
}

def MGPU_AssumeMultipleOp : MGPU_Op<"assume_multiple", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Promise that an integer is a multiple of a number";
  let description = [{
    It gives its operand.

    ```mlir
    %row = mosaic_gpu.assume_multiple %start, 8 : i32
    ```
  }];
  let arguments = (ins AnySignlessIntegerOrIndex:$value,
                       ConfinedAttr<I32Attr, [IntPositive]>:$multiple);
  let results = (outs AnySignlessIntegerOrIndex:$result);
  let assemblyFormat = "$value `,` $multiple attr-dict `:` type($value)";
}

def MGPU_OptimizationBarrierOp : MGPU_Op<"optimization_barrier"> {
  let summary = "Keep the compiler from moving the computation of some values";
  let description = [{
    It gives its operands.

    ```mlir
    %kept = "mosaic_gpu.optimization_barrier"(%value) : (vector<128xf32>) -> vector<128xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let results = (outs Variadic<AnyType>:$kept);
  let hasVerifier = 1;
}

def MGPU_DebugPrintOp : MGPU_Op<"debug_print"> {
  let summary = "Print each element of a vector";
  let description = [{
    The element takes the place of `{}` in the format.

    ```mlir
    "mosaic_gpu.debug_print"(%value) <{format = "x: {}"}> : (vector<128xf32>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Vector:$value, StrAttr:$format);
}

def MGPU_PrintLayoutOp : MGPU_Op<"print_layout"> {
  let summary = "Print the layout of a value when the kernel is lowered";
  let description = [{
    The value is a vector, or a buffer in tensor memory.

    ```mlir
    "mosaic_gpu.print_layout"(%value) <{format = "x: {}"}> : (vector<128xf32>) -> ()
    ```
  }];
  let arguments = (ins AnyTypeOf<[MGPU_Vector, AnyMemRef]>:$value, StrAttr:$format);
}
