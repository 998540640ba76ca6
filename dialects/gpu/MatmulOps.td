// Matrix multiplication

include "dialects/gpu/OpBase.td"

def MGPU_WGMMAOp : MGPU_Op<"wgmma", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Start a multiplication on Hopper's tensor cores";
  let description = [{
    It gives `accumulator + a @ b`, for M×N, M×K and K×N, where M is a multiple of 64. `a` and `b`
    have one type, but two kinds of `f8` may mix. Until a `wgmma.wait_group`, the result may only go
    into another `wgmma`, and the operands are still being read.

    ```mlir
    %sum = mosaic_gpu.wgmma accumulator(%c : vector<64x8xf32>) a(%a : vector<64x16xf16>) b(%b : memref<16x8xf16, #gpu.address_space<workgroup>>) -> vector<64x8xf32>
    ```
  }];
  let arguments = (ins MGPU_Matrix:$accumulator, AnyTypeOf<[MGPU_Matrix, MGPU_Shared]>:$a,
                       MGPU_Shared:$b);
  let syntax = [{
    `accumulator` `(` $accumulator `:` type($accumulator) `)` `a` `(` $a `:` type($a) `)`
    `b` `(` $b `:` type($b) `)` attr-dict `->` type($result)
  }];
  let results = (outs MGPU_Matrix:$result);
  let hasVerifier = 1;
}

def MGPU_MMAOp : MGPU_Op<"mma",
    [Pure, AllTypesMatch<["accumulator", "result"]>, AllElementTypesMatch<["a", "b"]>]> {
  let summary = "Multiply matrices in registers";
  let description = [{
    It gives `accumulator + a @ b` at once. Integers add up in `i32`, and floats in a float.

    ```mlir
    %sum = mosaic_gpu.mma accumulator(%c : vector<64x8xi32>) a(%a : vector<64x32xi8>) b(%b : vector<32x8xi8>) -> vector<64x8xi32>
    ```
  }];
  let arguments = (ins MGPU_Matrix:$accumulator, MGPU_Matrix:$a, MGPU_Matrix:$b);
  let syntax = [{
    `accumulator` `(` $accumulator `:` type($accumulator) `)` `a` `(` $a `:` type($a) `)`
    `b` `(` $b `:` type($b) `)` attr-dict `->` type($result)
  }];
  let results = (outs MGPU_Matrix:$result);
  let hasVerifier = 1;
}

def MGPU_TcGen05MMAOp : MGPU_Op<"tcgen05_mma", [Mosaic_Segments<"0, 1, 2, 3">]> {
  let summary = "Start a multiplication on Blackwell's tensor cores";
  let description = [{
    The accumulator becomes `a @ b`, plus its old contents if `accumulate` is true. M is a multiple
    of 32. If it is `collective`, a pair of blocks works together, and each holds half of the
    columns of `b`. A sparse `a` holds half of K, and its `i2` metadata has its shape. Give both
    scales or neither.

    ```mlir
    "mosaic_gpu.tcgen05_mma"(%c, %a, %b, %adds) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}> : (memref<128x8xf32, #mosaic_gpu.tmem>, memref<128x16xf16, #gpu.address_space<workgroup>>, memref<16x8xf16, #gpu.address_space<workgroup>>, i1) -> ()
    ```
  }];
  let arguments = (ins MGPU_Tensor:$accumulator, AnyTypeOf<[MGPU_Shared, MGPU_Tensor]>:$a,
                       MGPU_Shared:$b, I1:$accumulate, Optional<MGPU_Tensor>:$a_scale,
                       Optional<MGPU_Tensor>:$b_scale, Optional<MGPU_Tensor>:$a_sparse_metadata,
                       MGPU_Flag<>:$collective);
  let hasVerifier = 1;
}

def MGPU_TcGen05CommitArriveOp : MGPU_Op<"tcgen05_commit_arrive"> {
  let summary = "Arrive on a barrier when the tensor core is done";
  let description = [{
    It covers all earlier multiplications and copies into tensor memory. If it is `collective`, it
    arrives in both blocks of the pair. With `commit_a_read_only`, it proves only that `a` has been
    read.

    ```mlir
    "mosaic_gpu.tcgen05_commit_arrive"(%barrier) : (memref<!mosaic_gpu.barrier, #gpu.address_space<workgroup>>) -> ()
    ```
  }];
  let arguments = (ins MGPU_OneBarrier:$barrier, Optional<I1>:$predicate, MGPU_Flag<>:$collective,
                       MGPU_Flag<>:$commit_a_read_only);
}
