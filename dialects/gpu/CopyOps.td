// Barriers and asynchronous copies

include "dialects/gpu/OpBase.td"

def MGPU_SharedPointer : Type<CPred<"::mosaic::mgpu::isSharedPointer($_self)">,
                              "a pointer into shared memory, !llvm.ptr<3>">;
def MGPU_Index : AnyTypeOf<[I32, VectorOfRankAndType<[1], [I8, I16, I32]>]>;
def MGPU_Axes : TypedArrayAttrBase<MGPU_Dimension, "a list of the cluster's axes">;
def MGPU_Sharing : AnyAttrOf<[MGPU_CopyReplicatedAttr, MGPU_CopyPartitionedAttr]>;
def MGPU_Answer : MGPU_InShared<MemRefRankOf<[I8], [1]>>;

def MGPU_InitializeBarrierOp : MGPU_Op<"initialize_barrier"> {
  let summary = "Initialize consecutive mbarriers";
  let description = [{
    One thread of the block initializes `num_barriers` of them. A phase of each then takes
    `arrival_count` arrivals of a warpgroup.

    ```mlir
    "mosaic_gpu.initialize_barrier"(%first) <{arrival_count = 2 : i64, num_barriers = 3 : i32, orders_tensor_core = false}> : (!llvm.ptr<3>) -> ()
    ```
  }];
  let arguments = (ins MGPU_SharedPointer:$base_pointer,
                       ConfinedAttr<I64Attr, [IntPositive]>:$arrival_count,
                       ConfinedAttr<I32Attr, [IntPositive]>:$num_barriers,
                       BoolAttr:$orders_tensor_core);
}

def MGPU_ArriveOp : MGPU_Op<"arrive"> {
  let summary = "Arrive on a barrier";
  let description = [{
    The warpgroup arrives once. With `orders_tensor_core`, its earlier work on tensor memory is
    ordered before that.

    ```mlir
    "mosaic_gpu.arrive"(%barrier) <{orders_tensor_core = false}> : (memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>) -> ()
    ```
  }];
  let arguments = (ins MGPU_OneBarrier:$barrier, Optional<I1>:$predicate,
                       BoolAttr:$orders_tensor_core);
}

def MGPU_ArriveExpectTxOp : MGPU_Op<"arrive_expect_tx"> {
  let summary = "Arrive on a barrier, and have it expect bytes";
  let description = [{
    The phase then also waits until copies have completed that many bytes on the barrier.

    ```mlir
    mosaic_gpu.arrive_expect_tx barrier(%barrier : memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>) %bytes
    ```
  }];
  let arguments = (ins MGPU_OneBarrier:$barrier, I32:$expect_tx);
  let syntax = "`barrier` `(` $barrier `:` type($barrier) `)` $expect_tx attr-dict";
}

def MGPU_AsyncLoadOp : MGPU_Op<"async_load",
    [Mosaic_Segments<"0, 1">, AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "Start a copy from global to shared memory";
  let description = [{
    Each dimension of the source has an index and a slice length, of which -1 drops the dimension.
    One index may be a vector, which gathers rows, and is unsigned if it has under 32 bits. The copy
    completes its bytes on the barrier, but does not arrive. With no barrier it is a `cp.async`.

    The blocks along the `collective` axes each load a part, for all of them. With `leader_tracked`,
    a pair of blocks uses the barrier of its first.

    ```mlir
    "mosaic_gpu.async_load"(%far, %near, %barrier, %row, %row) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 1, 2, 0, 0>, slice_lengths = array<i64: -1, 128>}> : (memref<4x128xf32>, memref<128xf32, #gpu.address_space<workgroup>>, memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>, i32, i32) -> ()
    ```
  }];
  let arguments = (ins MGPU_Global:$source, MGPU_Shared:$destination,
                       Optional<MGPU_OneBarrier>:$barrier, Variadic<MGPU_Index>:$indices,
                       Optional<I1>:$predicate, Optional<I32>:$gmem_peer_id,
                       DenseI64ArrayAttr:$slice_lengths, MGPU_Axes:$collective,
                       OptionalAttr<MGPU_Sharing>:$leader_tracked,
                       DefaultValuedAttr<MGPU_Fill, "OOBFillMode::Zeros">:$oob_fill_mode);
  let hasVerifier = 1;
}

def MGPU_AsyncStoreOp : MGPU_Op<"async_store",
    [Mosaic_Segments<"0, 1">, AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "Start a copy from shared to global memory";
  let description = [{
    The slice is as for `async_load`, and what lies outside the destination is skipped. With
    `reduction_op`, each element is combined with the one that is there. `commit_group` closes the
    group of copies that a later wait names. A peer, or a broadcast, is for several GPUs.

    ```mlir
    "mosaic_gpu.async_store"(%near, %far, %row) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, slice_lengths = array<i64: 128>}> : (memref<128xf32, #gpu.address_space<workgroup>>, memref<512xf32>, i32) -> ()
    ```
  }];
  let arguments = (ins MGPU_Shared:$source, MGPU_Global:$destination,
                       Variadic<MGPU_Index>:$indices, Optional<I1>:$predicate,
                       Optional<I32>:$gmem_peer_id, DenseI64ArrayAttr:$slice_lengths,
                       MGPU_Flag<"true">:$commit_group,
                       OptionalAttr<MGPU_TMAReduction>:$reduction_op,
                       MGPU_Flag<>:$is_global_broadcast);
  let hasVerifier = 1;
}

def MGPU_AsyncPrefetchOp : MGPU_Op<"async_prefetch", [Mosaic_Segments<"0">]> {
  let summary = "Bring a slice of global memory into the L2 cache";
  let description = [{
    The slice is as for `async_load`. It changes no result.

    ```mlir
    "mosaic_gpu.async_prefetch"(%far, %row) <{collective = [], operandSegmentSizes = array<i32: 1, 1, 0>, slice_lengths = array<i64: 128>}> : (memref<512xf32>, i32) -> ()
    ```
  }];
  let arguments = (ins MGPU_Global:$source, Variadic<MGPU_Index>:$indices, Optional<I1>:$predicate,
                       DenseI64ArrayAttr:$slice_lengths, MGPU_Axes:$collective);
  let hasVerifier = 1;
}

def MGPU_AsyncLoadIm2colOp : MGPU_Op<"async_load_im2col",
    [Mosaic_Segments<"0, 1, 2">, AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "Start a copy of the windows of a convolution";
  let description = [{
    The source has images, one to three spatial dimensions, and channels. Each row of the
    destination gets the channels of one pixel: that at `filter_offsets` in the next window, from
    `indices` on.

    ```mlir
    "mosaic_gpu.async_load_im2col"(%images, %rows, %barrier, %i, %i, %i, %offset) <{operandSegmentSizes = array<i32: 1, 1, 1, 3, 1, 0>, window_lower_bounds = array<i64: 0>, window_strides = array<i64: 1>, window_upper_bounds = array<i64: 0>}> : (memref<1x16x64xf16>, memref<16x64xf16, #gpu.address_space<workgroup>>, memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>, i32, i32, i32, i16) -> ()
    ```
  }];
  let arguments = (ins MGPU_Global:$source, MGPU_Shared:$destination, MGPU_OneBarrier:$barrier,
                       Variadic<I32>:$indices, Variadic<I16>:$filter_offsets,
                       Optional<I1>:$predicate, DenseI64ArrayAttr:$window_lower_bounds,
                       DenseI64ArrayAttr:$window_upper_bounds, DenseI64ArrayAttr:$window_strides);
  let hasVerifier = 1;
}

def MGPU_AsyncStoreSmemOp : MGPU_Op<"async_store_smem",
    [MGPU_SameData<"valueToStore", "destination">]> {
  let summary = "Start a store into another block's shared memory";
  let description = [{
    The block is at `cluster_idx` along `cluster_dim`. The warpgroup arrives on that block's barrier
    at the same address, and the bytes complete there.

    ```mlir
    "mosaic_gpu.async_store_smem"(%value, %buffer, %barrier, %block) <{cluster_dim = 0 : i32}> : (vector<128xf32>, memref<128xf32, #gpu.address_space<workgroup>>, memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>, i32) -> ()
    ```
  }];
  let arguments = (ins MGPU_Vector:$valueToStore, MGPU_Shared:$destination,
                       MGPU_OneBarrier:$barrier, I32:$cluster_idx, MGPU_Dimension:$cluster_dim,
                       OptionalAttr<MGPU_Atomic>:$atomic_type, OptionalAttr<BoolAttr>:$optimized);
}

def MGPU_GetClusterRefOp : MGPU_Op<"get_cluster_ref",
    [Pure, Mosaic_Segments<"0">, MGPU_SameData<"source", "result">]> {
  let summary = "Name a buffer in another block of the cluster";
  let description = [{
    A coordinate that is left out is that of this block.

    ```mlir
    %theirs = "mosaic_gpu.get_cluster_ref"(%ours, %x) <{operandSegmentSizes = array<i32: 1, 1, 0, 0>}> : (memref<8xf32, #gpu.address_space<workgroup>>, i32) -> memref<8xf32, #mosaic_gpu.smem_cluster>
    ```
  }];
  let arguments = (ins MGPU_Shared:$source, Optional<I32>:$x, Optional<I32>:$y, Optional<I32>:$z);
  let results = (outs MGPU_In<AnyMemRef, "isInCluster", "the cluster's memory">:$result);
}

def MGPU_TryClusterCancelOp : MGPU_Op<"try_cluster_cancel"> {
  let summary = "Try to take over a cluster that has not started";
  let description = [{
    The answer is 16 opaque bytes, which complete on the barrier in every block of the cluster.

    ```mlir
    "mosaic_gpu.try_cluster_cancel"(%answer, %barrier) : (memref<16xi8, #gpu.address_space<workgroup>>, memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>) -> ()
    ```
  }];
  let arguments = (ins MGPU_Answer:$cancellation_result, MGPU_OneBarrier:$barrier,
                       Optional<I1>:$predicate);
  let hasVerifier = 1;
}

def MGPU_QueryClusterCancelOp : MGPU_Op<"query_cluster_cancel"> {
  let summary = "Read the answer of a `try_cluster_cancel`";
  let description = [{
    The coordinates are those of the first block of the cluster that was taken. They are undefined
    unless `success` is true.

    ```mlir
    %x, %y, %z, %taken = "mosaic_gpu.query_cluster_cancel"(%answer) : (memref<16xi8, #gpu.address_space<workgroup>>) -> (i32, i32, i32, i1)
    ```
  }];
  let arguments = (ins Arg<MGPU_Answer, "", [MemRead]>:$cancellation_result);
  let results = (outs I32:$x, I32:$y, I32:$z, I1:$success);
  let hasVerifier = 1;
}
