// Making, moving and computing tensors

include "dialects/triton/tt/OpBase.td"

def TT_MakeRangeOp : TT_Op<"make_range", [Pure]> {
  let summary = "Count from `start` up to `end`";
  let description = [{
    `end` itself is left out.

    ```mlir
    %i = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
    ```
  }];
  let arguments = (ins I32Attr:$start, I32Attr:$end);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def TT_SplatOp : TT_Op<"splat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Fill a tensor with a scalar";
  let description = [{
    Every element is the scalar.

    ```mlir
    %x = tt.splat %s : f32 -> tensor<4xf32>
    ```
  }];
  let arguments = (ins TT_Scalar:$src);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}

def TT_UnsplatOp : TT_Op<"unsplat",
    [Pure,
     TypesMatchWith<"it gives the element", "src", "result", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "Give the element of a tensor that has one";
  let description = [{
    The tensor may have any rank.

    ```mlir
    %s = tt.unsplat %x : tensor<1xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src);
  let results = (outs TT_Scalar:$result);
  let assemblyFormat = "$src attr-dict `:` type($src)";
  let hasVerifier = 1;
}

def TT_ExpandDimsOp : TT_Op<"expand_dims", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Insert a dimension of size 1";
  let description = [{
    The operand's encoding is the result's, sliced at `axis`.

    ```mlir
    %y = tt.expand_dims %x {axis = 1 : i32} : tensor<4xf32> -> tensor<4x1xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, I32Attr:$axis);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

def TT_BroadcastOp : TT_Op<"broadcast", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Repeat a tensor along its dimensions of size 1";
  let description = [{
    The rank stays the same.

    ```mlir
    %y = tt.broadcast %x : tensor<4x1xf32> -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

def TT_ReshapeOp : TT_Op<"reshape",
    [Pure, SameOperandsAndResultElementType, AllElementCountsMatch<["src", "result"]>]> {
  let summary = "Give the same elements another shape";
  let description = [{
    They keep their row-major order, unless it has `allow_reorder`.

    ```mlir
    %y = tt.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, UnitAttr:$allow_reorder, UnitAttr:$efficient_layout);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = [{
    $src (`allow_reorder` $allow_reorder^)? (`efficient_layout` $efficient_layout^)? attr-dict `:`
    type($src) `->` type($result)
  }];
}

def TT_TransOp : TT_Op<"trans", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Permute the dimensions";
  let description = [{
    Dimension i of the result is the operand's `order[i]`.

    ```mlir
    %y = tt.trans %x {order = array<i32: 1, 0>} : tensor<4x8xf32> -> tensor<8x4xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, DenseI32ArrayAttr:$order);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

def TT_JoinOp : TT_Op<"join", [Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let summary = "Pair two tensors along a new last dimension";
  let description = [{
    Each pair is in one thread's registers.

    ```mlir
    %pairs = tt.join %a, %b : tensor<4xf32> -> tensor<4x2xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$lhs, TT_Tensor:$rhs);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
  let hasVerifier = 1;
}

def TT_SplitOp : TT_Op<"split",
    [Pure, SameOperandsAndResultElementType, AllTypesMatch<["outLHS", "outRHS"]>]> {
  let summary = "Undo a `tt.join`";
  let description = [{
    The last dimension has size 2.

    ```mlir
    %a, %b = tt.split %pairs : tensor<4x2xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src);
  let results = (outs TT_Tensor:$outLHS, TT_Tensor:$outRHS);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($outLHS)";
  let hasVerifier = 1;
}

def TT_CatOp : TT_Op<"cat", [Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let summary = "Join two tensors, in any order";
  let description = [{
    The result has all the elements of both.

    ```mlir
    %both = tt.cat %a, %b : tensor<4xf32> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$lhs, TT_Tensor:$rhs);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
  let hasVerifier = 1;
}

def TT_GatherOp : TT_Op<"gather",
    [Pure, AllElementTypesMatch<["src", "result"]>, AllShapesMatch<["indices", "result"]>]> {
  let summary = "Take elements along one axis";
  let description = [{
    It is numpy's `take_along_axis`. An index must be inside the operand.

    ```mlir
    %y = tt.gather %x[%i] {axis = 0 : i32} : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, StaticShapeTensorOf<[AnySignlessInteger]>:$indices,
                       I32Attr:$axis, UnitAttr:$efficient_layout);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src `[` $indices `]` attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def TT_HistogramOp : TT_Op<"histogram", [Pure, TT_MayMask<"src">]> {
  let summary = "Count how often each number occurs";
  let description = [{
    The bins start at 0. A number that has no bin is not counted.

    ```mlir
    %counts = tt.histogram %i : tensor<4xi32> -> tensor<32xi32>
    ```
  }];
  let arguments = (ins 1DTensorOf<[AnySignlessInteger]>:$src, Optional<TT_Mask>:$mask);
  let results = (outs 1DTensorOf<[AnySignlessInteger]>:$result);
  let assemblyFormat = "$src (`,` $mask^)? attr-dict `:` type($src) `->` type($result)";
}

def TT_ReduceOp : TT_Op<"reduce", [RecursiveMemoryEffects]> {
  let summary = "Combine the elements along an axis";
  let description = [{
    The region takes an element of each operand, twice. It has no initial value, and may combine in
    any order. A result's encoding is the operand's, sliced at `axis`.

    ```mlir
    %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tt.reduce.return %sum : f32
    }) : (tensor<4xf32>) -> f32
    ```
  }];
  let arguments = (ins Variadic<TT_Tensor>:$srcs, I32Attr:$axis);
  let results = (outs Variadic<TT_Value>:$totals);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def TT_ReduceReturnOp : TT_Op<"reduce.return", [Pure, Terminator, HasParent<"ReduceOp">]> {
  let summary = "End the region of a `tt.reduce`";
  let description = [{
    It has an operand for each of the tensors.

    ```mlir
    %y = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tt.reduce.return %sum : f32
    }) : (tensor<4xf32>) -> f32
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def TT_ScanOp : TT_Op<"scan", [RecursiveMemoryEffects]> {
  let summary = "Combine each prefix along an axis";
  let description = [{
    A prefix includes its last element. The region gets the earlier elements first, and need not
    commute. With `reverse`, the later elements count as earlier.

    ```mlir
    %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tt.scan.return %sum : f32
    }) : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<TT_Tensor>:$srcs, I32Attr:$axis, BoolAttr:$reverse);
  let results = (outs Variadic<TT_Tensor>:$totals);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def TT_ScanReturnOp : TT_Op<"scan.return", [Pure, Terminator, HasParent<"ScanOp">]> {
  let summary = "End the region of a `tt.scan`";
  let description = [{
    It has an operand for each of the tensors.

    ```mlir
    %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tt.scan.return %sum : f32
    }) : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def TT_MapElementwiseOp : TT_Op<"map_elementwise", [RecursiveMemoryEffects, TT_SameLayout]> {
  let summary = "Apply a region to each element";
  let description = [{
    It takes `pack` elements of each operand at once.

    ```mlir
    %y = "tt.map_elementwise"(%x) <{pack = 1 : i32}> ({
    ^bb0(%a: f32):
      tt.map_elementwise.return %a : f32
    }) : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<TT_Tensor>:$srcs, I32Attr:$pack);
  let results = (outs Variadic<TT_Tensor>:$mapped);
  let regions = (region AnyRegion:$body);
}

def TT_MapElementwiseReturnOp : TT_Op<"map_elementwise.return",
    [Pure, Terminator, HasParent<"MapElementwiseOp">]> {
  let summary = "End the region of a `tt.map_elementwise`";
  let description = [{
    It gives the new elements.

    ```mlir
    %y = "tt.map_elementwise"(%x) <{pack = 1 : i32}> ({
    ^bb0(%a: f32):
      tt.map_elementwise.return %a : f32
    }) : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def TT_DotOp : TT_Op<"dot", [Pure, AllTypesMatch<["c", "d"]>]> {
  let summary = "Multiply matrices";
  let description = [{
    It gives `c + a @ b`, perhaps for a batch of them. With the precision `tf32`, an `f32` keeps 10
    bits of its fraction. In TTGIR, `a` and `b` have `dot_op` encodings.

    ```mlir
    %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<8x8xf32> * tensor<8x8xf32> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$a, TT_Tensor:$b, TT_Tensor:$c,
                       TT_DefaultPrecision:$inputPrecision,
                       DefaultValuedAttr<I32Attr, "0">:$maxNumImpreciseAcc);
  let results = (outs TT_Tensor:$d);
  let assemblyFormat = [{
    $a `,` $b `,` $c (`,` `inputPrecision` `=` $inputPrecision^)? attr-dict `:` type($a) `*`
    type($b) `->` type($d)
  }];
  let hasVerifier = 1;
}

def TT_DotScaledOp : TT_Op<"dot_scaled",
    [Pure, AttrSizedOperandSegments, AllTypesMatch<["c", "d"]>]> {
  let summary = "Multiply matrices of narrow floats, with scales";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    %d = tt.dot_scaled %a scale %s, %b, %c lhs = e4m3 rhs = bf16 {fastMath = false} : tensor<32x32xf8E4M3FN>, tensor<32x1xi8> * tensor<32x32xbf16> -> tensor<32x32xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$a, TT_Tensor:$b, TT_Tensor:$c, Optional<TT_Tensor>:$a_scale,
                       Optional<TT_Tensor>:$b_scale, TT_ScaledType:$a_elem_type,
                       TT_ScaledType:$b_elem_type, BoolAttr:$fastMath, TT_Flag<"true">:$lhs_k_pack,
                       TT_Flag<"true">:$rhs_k_pack);
  let results = (outs TT_Tensor:$d);
  let assemblyFormat = [{
    $a (`scale` $a_scale^)? `,` $b (`scale` $b_scale^)? `,` $c `lhs` `=` $a_elem_type `rhs` `=`
    $b_elem_type attr-dict `:` type($a) (`,` type($a_scale)^)? `*` type($b) (`,` type($b_scale)^)?
    `->` type($d)
  }];
}

def TT_BitcastOp : TT_Op<"bitcast", [Pure, TT_SameLayout]> {
  let summary = "Read the same bits as another type";
  let description = [{
    The width stays the same. It also casts pointers.

    ```mlir
    %i = tt.bitcast %x : tensor<4xf32> -> tensor<4xi32>
    ```
  }];
  let arguments = (ins TT_Value:$src);
  let results = (outs TT_Value:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
  let hasVerifier = 1;
}

def TT_FpToFpOp : TT_Op<"fp_to_fp", [Pure, TT_SameLayout]> {
  let summary = "Convert between floats";
  let description = [{
    Narrowing needs a rounding mode, and saturates at the largest `f8`.

    ```mlir
    %y = tt.fp_to_fp %x, rounding = rtne : f32 -> f8E5M2
    ```
  }];
  let arguments = (ins TT_Floats:$src, OptionalAttr<TT_Rounding>:$rounding);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = [{
    $src attr-dict (`,` `rounding` `=` $rounding^)? `:` type($src) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TT_MulhiUIOp : TT_Op<"mulhiui", [Pure, SameOperandsAndResultType]> {
  let summary = "Give the high half of an unsigned product";
  let description = [{
    The product is twice as wide as the operands.

    ```mlir
    %high = tt.mulhiui %a, %b : i32
    ```
  }];
  let arguments = (ins TT_Integers:$x, TT_Integers:$y);
  let results = (outs TT_Integers:$result);
  let assemblyFormat = "$x `,` $y attr-dict `:` type($x)";
}

def TT_PreciseDivFOp : TT_Op<"precise_divf", [Pure, SameOperandsAndResultType]> {
  let summary = "Divide, with correct rounding";
  let description = [{
    On a GPU, `arith.divf` is approximate.

    ```mlir
    %q = tt.precise_divf %a, %b : f32
    ```
  }];
  let arguments = (ins TT_Floats:$x, TT_Floats:$y);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = "$x `,` $y attr-dict `:` type($x)";
}

def TT_PreciseSqrtOp : TT_Op<"precise_sqrt", [Pure, SameOperandsAndResultType]> {
  let summary = "Take a square root, with correct rounding";
  let description = [{
    On a GPU, `math.sqrt` is approximate.

    ```mlir
    %root = tt.precise_sqrt %x : f32
    ```
  }];
  let arguments = (ins TT_Floats:$x);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}

def TT_ClampFOp : TT_Op<"clampf", [Pure, SameOperandsAndResultType]> {
  let summary = "Keep floats between two bounds";
  let description = [{
    A NaN stays one only with `propagateNan = all`.

    ```mlir
    %y = tt.clampf %x, %low, %high, propagateNan = none : f32
    ```
  }];
  let arguments = (ins TT_Floats:$x, TT_Floats:$min, TT_Floats:$max, TT_NaN:$propagateNan);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = [{
    $x `,` $min `,` $max `,` `propagateNan` `=` $propagateNan attr-dict `:` type($result)
  }];
}

def TT_ExternElementwiseOp : TT_Op<"extern_elementwise",
    [TT_SameLayout, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Call a library function on each element";
  let description = [{
    A function of NVIDIA's libdevice has `__nv_` before its name in C.

    ```mlir
    %y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
    ```
  }];
  let arguments = (ins Variadic<TT_Value>:$srcs, StrAttr:$libname, StrAttr:$libpath,
                       StrAttr:$symbol, BoolAttr:$pure);
  let results = (outs TT_Value:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, $result)";
}

def TT_ElementwiseInlineAsmOp : TT_Op<"elementwise_inline_asm",
    [TT_SameLayout, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Run some assembly on each element";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    %y = tt.elementwise_inline_asm "tanh.approx.f32 $0, $1;" {constraints = "=f,f", packed_element = 1 : i32, pure = true} %x : f32 -> f32
    ```
  }];
  let arguments = (ins StrAttr:$asm_string, StrAttr:$constraints, BoolAttr:$pure,
                       I32Attr:$packed_element, Variadic<TT_Value>:$args);
  let results = (outs Variadic<TT_Value>:$outputs);
  let assemblyFormat = "$asm_string attr-dict ($args^ `:` type($args))? `->` type($outputs)";
}
