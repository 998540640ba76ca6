// Tensor memory

include "dialects/gpu/OpBase.td"

def MGPU_TmemAllocOp : MGPU_Op<"tmem_alloc"> {
  let summary = "Allocate columns of tensor memory";
  let description = [{
    The address passes through `smem_ptr`. A column holds `packing` elements, which is 1 or as many
    as fill 32 bits. There are 512 columns.

    ```mlir
    %cells = mosaic_gpu.tmem_alloc smem_ptr(%slot : memref<i32, #gpu.address_space<workgroup>>) -> memref<128x32xf32, #mosaic_gpu.tmem>
    ```
  }];
  let arguments = (ins MGPU_InShared<MemRefRankOf<[I32], [0]>>:$smem_ptr, MGPU_Flag<>:$collective,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$packing);
  let results = (outs MGPU_Tensor:$result);
  let syntax = "`smem_ptr` `(` $smem_ptr `:` type($smem_ptr) `)` attr-dict `->` type($result)";
  let hasVerifier = 1;
}

def MGPU_TmemRelinquishAllocPermitOp : MGPU_Op<"tmem_relinquish_alloc_permit"> {
  let summary = "Promise to allocate no more tensor memory";
  let description = [{
    Other blocks on the same multiprocessor may then allocate.

    ```mlir
    "mosaic_gpu.tmem_relinquish_alloc_permit"() : () -> ()
    ```
  }];
  let arguments = (ins MGPU_Flag<>:$collective);
}

def MGPU_TmemDeallocOp : MGPU_Op<"tmem_dealloc"> {
  let summary = "Free an allocation of tensor memory";
  let description = [{
    A block must free all of its allocations before it exits.

    ```mlir
    mosaic_gpu.tmem_dealloc tmem_ref(%cells : memref<128x32xf32, #mosaic_gpu.tmem>)
    ```
  }];
  let arguments = (ins MGPU_Tensor:$tmem_ref);
  let syntax = "`tmem_ref` `(` $tmem_ref `:` type($tmem_ref) `)` attr-dict";
}

def MGPU_SliceTmemOp : MGPU_Op<"slice_tmem"> {
  let summary = "Name a part of an allocation of tensor memory";
  let description = [{
    `offset` counts columns, and is a multiple of 4. Slices with one `alias_id` are the same buffer.

    ```mlir
    %part = "mosaic_gpu.slice_tmem"(%cells) <{offset = 16 : i32}> : (memref<128x32xf32, #mosaic_gpu.tmem>) -> memref<128x16xf32, #mosaic_gpu.tmem>
    ```
  }];
  let arguments = (ins MGPU_Tensor:$source, ConfinedAttr<I32Attr, [IntNonNegative]>:$offset,
                       OptionalAttr<I64Attr>:$alias_id);
  let results = (outs MGPU_Tensor:$result);
  let hasVerifier = 1;
}

def MGPU_TmemLayoutCastOp : MGPU_Op<"tmem_layout_cast", [AllTypesMatch<["ref", "result"]>]> {
  let summary = "Fix the layout of a buffer in tensor memory";
  let description = [{
    It is a hint for layout inference, and gives its operand.

    ```mlir
    %laid = "mosaic_gpu.tmem_layout_cast"(%cells) <{new_layout = #mosaic_gpu.TiledLayout<[[128, 1], [32, 1]], warp_dims = [-4], lane_dims = [-2], vector_dim = -1>}> : (memref<128x32xf32, #mosaic_gpu.tmem>) -> memref<128x32xf32, #mosaic_gpu.tmem>
    ```
  }];
  let arguments = (ins MGPU_Tensor:$ref, MGPU_TiledLayoutAttr:$new_layout);
  let results = (outs MGPU_Tensor:$result);
}

def MGPU_AsyncLoadTmemOp : MGPU_Op<"async_load_tmem", [MGPU_SameData<"source", "result">]> {
  let summary = "Load tensor memory into registers";
  let description = [{
    The values may be used at once, but the cells may be overwritten only after a wait. With
    `reduce`, which is for `f32` and `i32`, the second result has the extreme of each row.

    ```mlir
    %value = "mosaic_gpu.async_load_tmem"(%cells) : (memref<128x32xf32, #mosaic_gpu.tmem>) -> vector<128x32xf32>
    ```
  }];
  let arguments = (ins MGPU_Tensor:$source, OptionalAttr<MGPU_TMEMReduction>:$reduce);
  let results = (outs MGPU_Matrix:$result, Optional<MGPU_Vector>:$reduced);
  let hasVerifier = 1;
}

def MGPU_AsyncStoreTmemOp : MGPU_Op<"async_store_tmem", [MGPU_SameData<"source", "destination">]> {
  let summary = "Start a store of registers into tensor memory";
  let description = [{
    It is done after a `tcgen05.wait::st`.

    ```mlir
    "mosaic_gpu.async_store_tmem"(%value, %cells) : (vector<128x32xf32>, memref<128x32xf32, #mosaic_gpu.tmem>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Matrix:$source, MGPU_Tensor:$destination);
}

def MGPU_AsyncStoreSmemToTmemOp : MGPU_Op<"async_store_smem_to_tmem",
    [MGPU_SameData<"source", "destination">]> {
  let summary = "Start a copy from shared to tensor memory";
  let description = [{
    A later `tcgen05_mma` of the same thread sees it. Anything else needs a `tcgen05_commit_arrive`.

    ```mlir
    "mosaic_gpu.async_store_smem_to_tmem"(%near, %cells) : (memref<128x32xf32, #gpu.address_space<workgroup>>, memref<128x32xf32, #mosaic_gpu.tmem>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Shared:$source, MGPU_Tensor:$destination, MGPU_Flag<>:$collective);
}

def MGPU_AsyncStoreScalesSmemToTmemOp : MGPU_Op<"async_store_scales_smem_to_tmem",
    [AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "Start a copy of scales into tensor memory";
  let description = [{
    For a destination of 128a×4b, the source is a×b×32×16. For a pair of blocks with 64 rows each,
    the scales of `b` come as 1×b×64×16.

    ```mlir
    "mosaic_gpu.async_store_scales_smem_to_tmem"(%near, %cells) : (memref<1x1x32x16xf8E8M0FNU, #gpu.address_space<workgroup>>, memref<128x4xf8E8M0FNU, #mosaic_gpu.tmem>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Shared:$source, MGPU_Tensor:$destination, MGPU_Flag<>:$collective);
  let hasVerifier = 1;
}

def MGPU_AsyncStoreSparseMetadataSmemToTmemOp : MGPU_Op<"async_store_sparse_metadata_smem_to_tmem",
    [AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "Start a copy of sparsity metadata into tensor memory";
  let description = [{
    The elements are `i2`. For a destination of 128a×64b, the source is a×b×128×64.

    ```mlir
    "mosaic_gpu.async_store_sparse_metadata_smem_to_tmem"(%near, %cells) : (memref<1x1x128x64xi2, #gpu.address_space<workgroup>>, memref<128x64xi2, #mosaic_gpu.tmem>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Shared:$source, MGPU_Tensor:$destination, MGPU_Flag<>:$collective);
  let hasVerifier = 1;
}
