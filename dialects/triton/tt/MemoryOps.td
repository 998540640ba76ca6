// Pointers, and global memory

include "dialects/triton/tt/OpBase.td"

def TT_AddPtrOp : TT_Op<"addptr", [Pure, TT_SameLayout, AllTypesMatch<["ptr", "result"]>]> {
  let summary = "Move pointers by some elements";
  let description = [{
    The offsets are signed.

    ```mlir
    %next = tt.addptr %p, %i : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    ```
  }];
  let arguments = (ins TT_Pointers:$ptr, TT_Integers:$offset);
  let results = (outs TT_Pointers:$result);
  let assemblyFormat = "$ptr `,` $offset attr-dict `:` type($result) `,` type($offset)";
}

def TT_IntToPtrOp : TT_Op<"int_to_ptr", [Pure, TT_SameLayout]> {
  let summary = "Make pointers of addresses";
  let description = [{
    No bit changes.

    ```mlir
    %p = tt.int_to_ptr %address : i64 -> !tt.ptr<f32>
    ```
  }];
  let arguments = (ins TT_Like<I64>:$src);
  let results = (outs TT_Pointers:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}

def TT_PtrToIntOp : TT_Op<"ptr_to_int", [Pure, TT_SameLayout]> {
  let summary = "Give the addresses of pointers";
  let description = [{
    No bit changes.

    ```mlir
    %address = tt.ptr_to_int %p : !tt.ptr<f32> -> i64
    ```
  }];
  let arguments = (ins TT_Pointers:$src);
  let results = (outs TT_Like<I64>:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}

def TT_LoadOp : TT_Op<"load",
    [AttrSizedOperandSegments, TT_IsPointee<"result">, TT_MayMask<>, TT_MayBePointee<"other">,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Load from global memory";
  let description = [{
    Where the mask is off nothing is read, and the element is `other`, or else undefined.

    ```mlir
    %x = tt.load %p, %mask, %zeros : tensor<4x!tt.ptr<f32>>
    ```
  }];
  let arguments = (ins TT_Pointers:$ptr, Optional<TT_Mask>:$mask, Optional<TT_Value>:$other,
                       TT_DefaultCache:$cache, TT_DefaultEviction:$evict, TT_Flag<>:$isVolatile);
  let results = (outs TT_Value:$result);
  let assemblyFormat = [{
    $ptr (`,` $mask^)? (`,` $other^)? oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=`
    $evict) attr-dict `:` type($ptr)
  }];
}

def TT_StoreOp : TT_Op<"store", [TT_IsPointee<"value">, TT_MayMask<>]> {
  let summary = "Store to global memory";
  let description = [{
    Of several writes to one address, any may win.

    ```mlir
    tt.store %p, %x, %mask : tensor<4x!tt.ptr<f32>>
    ```
  }];
  let arguments = (ins Arg<TT_Pointers, "", [MemWrite]>:$ptr, TT_Value:$value,
                       Optional<TT_Mask>:$mask, TT_DefaultCache:$cache, TT_DefaultEviction:$evict);
  let assemblyFormat = [{
    $ptr `,` $value (`,` $mask^)? oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=` $evict)
    attr-dict `:` type($ptr)
  }];
}

def TT_AtomicRMWOp : TT_Op<"atomic_rmw",
    [TT_IsPointee<"val">, TT_IsPointee<"result">, TT_MayMask<>]> {
  let summary = "Combine values with global memory, atomically";
  let description = [{
    It gives the old values, and acts once for each element, however many threads hold that.

    ```mlir
    %old = tt.atomic_rmw add, relaxed, gpu, %p, %one : (!tt.ptr<i32>, i32) -> i32
    ```
  }];
  let arguments = (ins TT_Atomic:$atomic_rmw_op, TT_Pointers:$ptr, TT_Value:$val,
                       Optional<TT_Mask>:$mask, TT_Ordering:$sem, TT_Scope:$scope);
  let results = (outs TT_Value:$result);
  let assemblyFormat = [{
    $atomic_rmw_op `,` $sem `,` $scope `,` $ptr `,` $val (`,` $mask^)? attr-dict `:`
    functional-type(operands, $result)
  }];
}

def TT_AtomicCASOp : TT_Op<"atomic_cas",
    [TT_IsPointee<"cmp">, TT_IsPointee<"val">, TT_IsPointee<"result">]> {
  let summary = "Replace values that are as expected, atomically";
  let description = [{
    It gives the old values.

    ```mlir
    %old = tt.atomic_cas acq_rel, gpu, %p, %zero, %one : (!tt.ptr<i32>, i32, i32) -> i32
    ```
  }];
  let arguments = (ins TT_Pointers:$ptr, TT_Value:$cmp, TT_Value:$val, TT_Ordering:$sem,
                       TT_Scope:$scope);
  let results = (outs TT_Value:$result);
  let assemblyFormat = [{
    $sem `,` $scope `,` $ptr `,` $cmp `,` $val attr-dict `:` functional-type(operands, $result)
  }];
}

def TT_MakeTensorDescriptorOp : TT_Op<"make_tensor_descriptor", [Pure, SameVariadicOperandSize]> {
  let summary = "Describe a global array";
  let description = [{
    Sizes and strides count elements. The last stride is 1.

    ```mlir
    %d = tt.make_tensor_descriptor %p, [%m, %n], [%row, %one] : <f32>, <tensor<8x8xf32>>
    ```
  }];
  let arguments = (ins TT_Pointer:$base, Variadic<I32>:$shape, Variadic<I64>:$strides,
                       DefaultValuedAttr<TT_Padding, "Padding::k_zero">:$padding);
  let results = (outs TT_Descriptor:$result);
  let assemblyFormat = [{
    $base `,` `[` $shape `]` `,` `[` $strides `]` attr-dict `:` type($base) `,` type($result)
  }];
  let hasVerifier = 1;
}

def TT_DescriptorLoadOp : TT_Op<"descriptor_load"> {
  let summary = "Load a block of a described array";
  let description = [{
    The indices count elements. What lies outside the array is the descriptor's padding.

    ```mlir
    %x = tt.descriptor_load %d[%i, %j] : !tt.tensordesc<tensor<8x8xf32>> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins Arg<TT_Descriptor, "", [MemRead]>:$desc, Variadic<I32>:$indices,
                       TT_DefaultCache:$cache, TT_DefaultEviction:$evict);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = [{
    $desc `[` $indices `]` oilist(`cacheModifier` `=` $cache | `evictionPolicy` `=` $evict)
    attr-dict `:` qualified(type($desc)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TT_DescriptorStoreOp : TT_Op<"descriptor_store"> {
  let summary = "Store a block of a described array";
  let description = [{
    What lies outside the array is skipped.

    ```mlir
    tt.descriptor_store %d[%i, %j], %x : !tt.tensordesc<tensor<8x8xf32>>, tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TT_Descriptor:$desc, TT_Tensor:$src, Variadic<I32>:$indices);
  let assemblyFormat = [{
    $desc `[` $indices `]` `,` $src attr-dict `:` qualified(type($desc)) `,` type($src)
  }];
  let hasVerifier = 1;
}

def TT_DescriptorReduceOp : TT_Op<"descriptor_reduce"> {
  let summary = "Combine a block with a described array, atomically";
  let description = [{
    What lies outside the array is skipped.

    ```mlir
    tt.descriptor_reduce add, %d[%i, %j], %x : !tt.tensordesc<tensor<8x8xf32>>, tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TT_Reduction:$kind, TT_Descriptor:$desc, TT_Tensor:$src,
                       Variadic<I32>:$indices);
  let assemblyFormat = [{
    $kind `,` $desc `[` $indices `]` `,` $src attr-dict `:` qualified(type($desc)) `,` type($src)
  }];
  let hasVerifier = 1;
}

def TT_DescriptorGatherOp : TT_Op<"descriptor_gather"> {
  let summary = "Load some rows of a described matrix";
  let description = [{
    The descriptor's block is one row.

    ```mlir
    %x = tt.descriptor_gather %d[%rows, %j] : (!tt.tensordesc<tensor<1x8xf32>>, tensor<8xi32>, i32) -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins Arg<TT_Descriptor, "", [MemRead]>:$desc,
                       StaticShapeTensorOf<[I32]>:$x_offsets, I32:$y_offset);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = [{
    $desc `[` $x_offsets `,` $y_offset `]` attr-dict `:` functional-type(operands, results)
  }];
}

def TT_DescriptorScatterOp : TT_Op<"descriptor_scatter"> {
  let summary = "Store some rows of a described matrix";
  let description = [{
    The descriptor's block is one row.

    ```mlir
    tt.descriptor_scatter %d[%rows, %j], %x : !tt.tensordesc<tensor<1x8xf32>>, tensor<8xi32>, i32, tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TT_Descriptor:$desc, StaticShapeTensorOf<[I32]>:$x_offsets, I32:$y_offset,
                       TT_Tensor:$src);
  let assemblyFormat = [{
    $desc `[` $x_offsets `,` $y_offset `]` `,` $src attr-dict `:` type(operands)
  }];
}
