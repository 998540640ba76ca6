// Layout conversions, shared memory, and asynchronous copies into it

include "dialects/triton/ttg/Attributes.td"
include "dialects/triton/ttg/Types.td"
include "dialects/triton/tt/OpBase.td"

class TTG_Op<string mnemonic, list<Trait> traits = []> : Op<TTG_Dialect, mnemonic, traits>;

def TTG_ConvertLayoutOp : TTG_Op<"convert_layout",
    [Pure, SameOperandsAndResultShape, SameOperandsAndResultElementType]> {
  let summary = "Move a tensor into another encoding";
  let description = [{
    It may be free, or take shuffles, or go through shared memory.

    ```mlir
    %y = ttg.convert_layout %x : tensor<8x8xf32> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TT_Tensor:$src);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}

def TTG_LocalAllocOp : TTG_Op<"local_alloc"> {
  let summary = "Allocate shared memory";
  let description = [{
    With no operand its contents are undefined, and it must be `mutable`. With one, it is a store
    too. The buffer lives until the last use of any view of it.

    ```mlir
    %buffer = ttg.local_alloc : () -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins Optional<TT_Tensor>:$src, OptionalAttr<I32Attr>:$alignment);
  let results = (outs Res<TTG_MemDesc, "", [MemAlloc]>:$result);
  let assemblyFormat = "($src^)? attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def TTG_LocalDeallocOp : TTG_Op<"local_dealloc"> {
  let summary = "Free shared memory";
  let description = [{
    It is optional.

    ```mlir
    ttg.local_dealloc %buffer : !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins Arg<TTG_MemDesc, "", [MemFree]>:$src);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src))";
}

def TTG_LocalLoadOp : TTG_Op<"local_load"> {
  let summary = "Load from shared memory";
  let description = [{
    The result may have any distributed encoding. The token only keeps it after a wait.

    ```mlir
    %x = ttg.local_load %buffer : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins Arg<TTG_MemDesc, "", [MemRead]>:$src, Optional<TTG_Token>:$token);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = [{
    $src (`token` $token^)? attr-dict `:` qualified(type($src)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TTG_LocalStoreOp : TTG_Op<"local_store"> {
  let summary = "Store to shared memory";
  let description = [{
    The buffer must be `mutable`.

    ```mlir
    ttg.local_store %x, %buffer : tensor<8x8xf32> -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, Arg<TTG_MemDesc, "", [MemWrite]>:$dst);
  let assemblyFormat = "$src `,` $dst attr-dict `:` type($src) `->` qualified(type($dst))";
  let hasVerifier = 1;
}

def TTG_MemDescIndexOp : TTG_Op<"memdesc_index", [Pure]> {
  let summary = "Name one buffer of a ring";
  let description = [{
    The result lacks the first dimension.

    ```mlir
    %one = ttg.memdesc_index %ring[%i] : !ttg.memdesc<2x8x8xf32, #shared, #smem, mutable> -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src, I32:$index);
  let results = (outs TTG_MemDesc:$result);
  let assemblyFormat = [{
    $src `[` $index `]` attr-dict `:` qualified(type($src)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def TTG_MemDescSubsliceOp : TTG_Op<"memdesc_subslice", [Pure]> {
  let summary = "Name a block of a buffer";
  let description = [{
    Each offset is a multiple of the block's size. The block may not cut the pattern of a swizzle,
    and keeps its parent's encoding and addresses.

    ```mlir
    %half = ttg.memdesc_subslice %buffer[4, 0] : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> !ttg.memdesc<4x8xf32, #shared, #smem, mutable, 8x8>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src, DenseI32ArrayAttr:$offsets);
  let results = (outs TTG_MemDesc:$result);
  let assemblyFormat = [{
    $src `` $offsets attr-dict `:` qualified(type($src)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def TTG_MemDescTransOp : TTG_Op<"memdesc_trans", [Pure]> {
  let summary = "Permute the dimensions of a buffer";
  let description = [{
    No byte moves.

    ```mlir
    %turned = ttg.memdesc_trans %buffer {order = array<i32: 1, 0>} : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src, DenseI32ArrayAttr:$order);
  let results = (outs TTG_MemDesc:$result);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def TTG_MemDescReshapeOp : TTG_Op<"memdesc_reshape", [Pure]> {
  let summary = "Give a buffer another shape";
  let description = [{
    No byte moves.

    ```mlir
    %wide = ttg.memdesc_reshape %buffer : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> !ttg.memdesc<4x16xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src);
  let results = (outs TTG_MemDesc:$result);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src)) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def TTG_MemDescReinterpretOp : TTG_Op<"memdesc_reinterpret", [Pure]> {
  let summary = "Read the bytes of a buffer as another";
  let description = [{
    It starts where the operand does.

    ```mlir
    %bits = ttg.memdesc_reinterpret %buffer : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> !ttg.memdesc<8x8xi32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src);
  let results = (outs TTG_MemDesc:$result);
  let assemblyFormat = "$src attr-dict `:` qualified(type($src)) `->` qualified(type($result))";
}

def TTG_AsyncCopyGlobalToLocalOp : TTG_Op<"async_copy_global_to_local",
    [AttrSizedOperandSegments, TT_MayMask<"src">, TT_MayBePointee<"other", "src">]> {
  let summary = "Start a copy from global to shared memory";
  let description = [{
    It happens at some time before the wait that retires its group. Where the mask is off it writes
    zeros, whatever `other` is.

    ```mlir
    %token = ttg.async_copy_global_to_local %p, %buffer : tensor<8x8x!tt.ptr<f32>> -> <8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins StaticShapeTensorOf<[TT_Pointer]>:$src, TTG_MemDesc:$dst,
                       Optional<TT_Mask>:$mask, Optional<TT_Tensor>:$other, TT_DefaultCache:$cache,
                       TT_DefaultEviction:$evict, TT_Flag<>:$isVolatile,
                       DefaultValuedAttr<I32Attr, "1">:$contiguity);
  let results = (outs TTG_Token:$token);
  let assemblyFormat = [{
    $src `,` $dst (`mask` $mask^)? (`other` $other^)? oilist(`cacheModifier` `=` $cache |
    `evictionPolicy` `=` $evict) attr-dict `:` type($src) `->` type($dst)
  }];
  let hasVerifier = 1;
}

def TTG_AsyncCommitGroupOp : TTG_Op<"async_commit_group"> {
  let summary = "Close a group of copies";
  let description = [{
    It has all of the thread's copies since the last, and may be empty. Tokens only keep the ops in
    order.

    ```mlir
    %group = ttg.async_commit_group tokens %token
    ```
  }];
  let arguments = (ins Variadic<TTG_Token>:$tokens);
  let results = (outs TTG_Token:$token);
  let assemblyFormat = "(`tokens` $tokens^)? attr-dict";
}

def TTG_AsyncWaitOp : TTG_Op<"async_wait"> {
  let summary = "Wait for groups of copies";
  let description = [{
    At most the latest `num` are then unfinished. It covers only the thread's own, so other threads
    need a barrier after it.

    ```mlir
    %done = ttg.async_wait %group {num = 0 : i32}
    ```
  }];
  let arguments = (ins Variadic<TTG_Token>:$tokens, ConfinedAttr<I32Attr, [IntNonNegative]>:$num);
  let results = (outs TTG_Token:$token);
  let assemblyFormat = "($tokens^)? attr-dict";
}

def TTG_LocalBarrierOp : TTG_Op<"local_barrier"> {
  let summary = "Wait for all threads of the program";
  let description = [{
    It orders their accesses to shared memory.

    ```mlir
    ttg.local_barrier
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def TTG_BarrierOp : TTG_Op<"barrier"> {
  let summary = "Wait for all threads of the program, in Triton 3.9";
  let description = [{
    It orders their accesses to the memories that it names.

    ```mlir
    ttg.barrier local
    ```
  }];
  let arguments = (ins TTG_Memories:$addrSpace);
  let assemblyFormat = "$addrSpace attr-dict";
}

def TTG_GlobalScratchAllocOp : TTG_Op<"global_scratch_alloc"> {
  let summary = "Allocate global memory of the program's own";
  let description = [{
    Its contents are undefined.

    ```mlir
    %p = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 128 : i32} : !tt.ptr<i8>
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$nbytes, I32Attr:$alignment);
  let results = (outs Res<TT_Pointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def TTG_Fp4ToFpOp : TTG_Op<"fp4_to_fp", [Pure]> {
  let summary = "Unpack 4-bit floats";
  let description = [{
    Each byte gives two along `axis`. It is read and written, but not simulated.

    ```mlir
    %x = ttg.fp4_to_fp %bytes {axis = 0 : i32} : tensor<4xi8> -> tensor<8xf16>
    ```
  }];
  let arguments = (ins TT_Tensor:$src, I32Attr:$axis);
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = "$src attr-dict `:` type($src) `->` type($result)";
}
