// Shared memory and regions

include "dialects/gpu/OpBase.td"

def MGPU_SliceSMEMOp : MGPU_Op<"slice_smem"> {
  let summary = "Name a part of the block's shared memory";
  let description = [{
    `offset` counts bytes. Slices with one `alias_id` are the same buffer.

    ```mlir
    %buffer = "mosaic_gpu.slice_smem"() <{offset = 1024 : i32}> : () -> memref<128xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$offset,
                       OptionalAttr<I64Attr>:$alias_id);
  let results = (outs MGPU_Shared:$result);
}

def MGPU_WithTransformsOp : MGPU_Op<"with_transforms", [AllTypesMatch<["ref", "result"]>]> {
  let summary = "Fix the tiling and swizzle of a buffer in shared memory";
  let description = [{
    It is a hint for layout inference, and gives its operand.

    ```mlir
    %stored = "mosaic_gpu.with_transforms"(%buffer) <{transforms = [#mosaic_gpu.swizzle<32 : i32>]}> : (memref<128xf32, #gpu.address_space<workgroup>>) -> memref<128xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins AnyMemRef:$ref,
                       TypedArrayAttrBase<AnyAttrOf<[MGPU_TileTransformAttr, MGPU_SwizzleTransformAttr]>, "tilings and swizzles">:$transforms);
  let results = (outs AnyMemRef:$result);
}

def MGPU_AllocaScopeOp : MGPU_Op<"alloca_scope",
    [SingleBlockImplicitTerminator<"AllocaScopeReturnOp">]> {
  let summary = "Bound the life of some shared memory";
  let description = [{
    What `alloc_smem` gives in its body is freed at its end, so it can give no memref.

    ```mlir
    "mosaic_gpu.alloca_scope"() ({
      mosaic_gpu.alloca_scope.return
    }) : () -> ()
    ```
  }];
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasVerifier = 1;
}

def MGPU_AllocaScopeReturnOp : MGPU_Op<"alloca_scope.return",
    [Pure, Terminator, HasParent<"AllocaScopeOp">]> {
  let summary = "End an `alloca_scope`";
  let description = [{
    Its operands are the results of the scope.

    ```mlir
    %same = "mosaic_gpu.alloca_scope"() ({
      mosaic_gpu.alloca_scope.return %number : i32
    }) : () -> i32
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def MGPU_AllocSmemOp : MGPU_Op<"alloc_smem", [HasParent<"AllocaScopeOp">]> {
  let summary = "Allocate shared memory until the end of its scope";
  let description = [{
    The contents are undefined.

    ```mlir
    "mosaic_gpu.alloca_scope"() ({
      %buffer = "mosaic_gpu.alloc_smem"() <{alignment = 16 : i64}> : () -> memref<128xf32, #gpu.address_space<workgroup>>
      mosaic_gpu.alloca_scope.return
    }) : () -> ()
    ```
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$alignment);
  let results = (outs MGPU_Shared:$result);
}

def MGPU_RunScopedOp : MGPU_Op<"run_scoped", [SingleBlockImplicitTerminator<"ReturnOp">]> {
  let summary = "Run a region with buffers of its own";
  let description = [{
    The region has an argument for each of `buffer_attrs`.

    ```mlir
    "mosaic_gpu.run_scoped"() <{buffer_attrs = [#mosaic_gpu.smem_alloc]}> ({
    ^bb0(%buffer: memref<128xf32, #gpu.address_space<workgroup>>):
      mosaic_gpu.return
    }) : () -> ()
    ```
  }];
  let arguments = (ins ArrayAttr:$buffer_attrs);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasVerifier = 1;
}

def MGPU_CustomPrimitiveOp : MGPU_Op<"custom_primitive",
    [IsolatedFromAbove, SingleBlockImplicitTerminator<"ReturnOp">]> {
  let summary = "Run code that is written for single threads";
  let description = [{
    It has a layout for each vector that goes in or comes out, and transforms for each buffer in
    shared memory. It gives scalars and vectors.

    ```mlir
    "mosaic_gpu.custom_primitive"() <{in_layouts = [], in_transforms = [], out_layouts = []}> ({
      mosaic_gpu.return
    }) : () -> ()
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, ArrayAttr:$in_layouts, ArrayAttr:$in_transforms,
                       ArrayAttr:$out_layouts);
  let results = (outs Variadic<AnyTypeOf<[AnyInteger, Index, AnyFloat, MGPU_Vector]>>:$outputs);
  let regions = (region SizedRegion<1>:$body);
  let hasVerifier = 1;
}

def MGPU_ReturnOp : MGPU_Op<"return",
    [Pure, Terminator, ParentOneOf<["CustomPrimitiveOp", "RunScopedOp"]>]> {
  let summary = "End a `custom_primitive` or a `run_scoped`";
  let description = [{
    Its operands are the results of that op.

    ```mlir
    %same = "mosaic_gpu.run_scoped"() <{buffer_attrs = []}> ({
      mosaic_gpu.return %number : i32
    }) : () -> i32
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def MGPU_WarpMapOp : MGPU_Op<"warp_map", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "Run a region once in each warp of the warpgroup";
  let description = [{
    It takes scalars, pointers and memrefs, but no vectors. Inside it, the ops of this dialect act for one
    warp.

    ```mlir
    "mosaic_gpu.warp_map"(%number) ({
    ^bb0(%inside: i32):
    }) : (i32) -> ()
    ```
  }];
  let arguments = (ins Variadic<Type<Neg<IsVectorOfAnyRankTypePred>, "any type but a vector">>:$inputs);
  let regions = (region SizedRegion<1>:$body);
  let hasVerifier = 1;
}
