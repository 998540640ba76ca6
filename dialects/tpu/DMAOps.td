// Asynchronous copies

include "dialects/tpu/OpBase.td"

// A copy goes on after its start, and other cores see its signals. So beside what it does to its
// operands, each of these ops reads and writes memory at large, and no access moves across it.
defvar TPU_OrdersMemory = MemoryEffects<[MemRead, MemWrite]>;

// The start and the wait of a copy describe it with the same operands. Only the start has an
// effect on them. It counts as reading its semaphores, since a signal stores no result there.
class TPU_CopyOp<string mnemonic, dag ownAttributes, list<MemoryEffect> reads = [],
                 list<MemoryEffect> writes = []> : TPU_Op<mnemonic,
    [Mosaic_Segments<"0, 2">, AllShapesMatch<["source", "target"]>,
     AllElementTypesMatch<["source", "target"]>, TPU_OrdersMemory]> {
  let arguments = !con(
    (ins Arg<AnyMemRef, "", reads>:$source,
         Arg<Optional<TPU_OneAnySemaphore>, "", reads>:$source_semaphore,
         Arg<AnyMemRef, "", writes>:$target,
         Arg<Optional<TPU_OneAnySemaphore>, "", reads>:$target_semaphore,
         Optional<I32>:$device_id, Optional<I32>:$core_id, Optional<I32>:$subcore_id,
         DefaultValuedAttr<I32Attr, "0">:$priority, TPU_Flag<>:$strict_ordering),
    ownAttributes);
  let syntax = [{
    `source` `(` $source `:` type($source) `)` `target` `(` $target `:` type($target) `)`
    (`source_semaphore` `(` $source_semaphore^ `:` type($source_semaphore) `)`)?
    (`target_semaphore` `(` $target_semaphore^ `:` type($target_semaphore) `)`)?
    (`device_id` `(` $device_id^ `)`)? (`core_id` `(` $core_id^ `)`)?
    (`subcore_id` `(` $subcore_id^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def TPU_EnqueueDMAOp : TPU_CopyOp<"enqueue_dma", (ins OptionalAttr<TPU_CoreTypeAttr>:$core_type),
                                  [MemRead], [MemWrite]> {
  let summary = "Start a copy";
  let description = [{
    The copy signals its source semaphore when it has read the source, and its target semaphore
    when it has written the target. It is *remote* if it has a `device_id` or a `core_id`, and
    then needs a source semaphore and priority 0. The target's core type is `core_type` (which
    only JAX 0.9 wrote), else the target semaphore's owner, else the issuer.

    A TensorCore always gives a target semaphore, and a source semaphore only for a remote copy.
    A SparseCore states both memory spaces, may ask for `strict_ordering`, and gives no source
    semaphore for a local copy into its own memory.

    ```mlir
    tpu.enqueue_dma source(%far : memref<8x128xf32, #tpu.memory_space<hbm>>) target(%near : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    ```
  }];
}

def TPU_WaitDMAOp : TPU_CopyOp<"wait_dma", (ins BoolAttr:$wait_target)> {
  let summary = "Wait for a copy";
  let description = [{
    Repeats the operands of `tpu.enqueue_dma`. Blocks until the target is written if
    `wait_target` is true, and until the source is read otherwise. The awaited semaphore must be
    the issuer's own.

    ```mlir
    tpu.wait_dma source(%far : memref<8x128xf32, #tpu.memory_space<hbm>>) target(%near : memref<8x128xf32, #tpu.memory_space<vmem>>) target_semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) {wait_target = true}
    ```
  }];
}

def TPU_WaitDMA2Op : TPU_Op<"wait_dma2", [Mosaic_Segments<"0, 1, 2">, TPU_OrdersMemory]> {
  let summary = "Wait for a copy, by its size";
  let description = [{
    Blocks until the semaphore has counted as many bytes as `dst` holds, then subtracts them.
    JAX before 0.12 waits with this op.

    ```mlir
    tpu.wait_dma2 semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%far : memref<8x128xf32, #tpu.memory_space<hbm>>) dst(%near : memref<8x128xf32, #tpu.memory_space<vmem>>)
    ```
  }];
  let arguments = (ins TPU_OneDMASemaphore:$semaphore, AnyMemRef:$src, AnyMemRef:$dst,
                       Optional<I32>:$device_id, Optional<I32>:$core_id,
                       TPU_Flag<>:$strict_ordering);
  let syntax = [{
    `semaphore` `(` $semaphore `:` type($semaphore) `)` `src` `(` $src `:` type($src) `)`
    `dst` `(` $dst `:` type($dst) `)` (`device_id` `(` $device_id^ `)`)?
    (`core_id` `(` $core_id^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def TPU_EnqueueIndirectDMAOp : TPU_Op<"enqueue_indirect_dma",
    [AllElementTypesMatch<["source", "target"]>, TPU_OrdersMemory]> {
  let summary = "Start a gather or scatter of rows";
  let description = [{
    Copies between row `i` of the issuer's VMEM and row `offsets[i]` of far memory: HBM, shared
    VMEM or a TensorCore's VMEM. Offsets equal to `offset_filter` are skipped, and `add` adds to
    the target. All three shapes may have a leading 1. Only a vector subcore may issue it.

    ```mlir
    tpu.enqueue_indirect_dma source(%table : memref<1024x32xf32, #tpu.memory_space<hbm>>) target(%rows : memref<8x32xf32, #tpu.memory_space<vmem>>) offsets(%at : vector<8xi32>) semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>)
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$source,
                       Arg<AnyMemRef, "", [MemWrite]>:$target,
                       Arg<AnyTypeOf<[MemRefOf<[I32]>, VectorOfRankAndType<[1], [I32]>]>, "",
                           [MemRead]>:$offsets,
                       Arg<TPU_OneDMASemaphore, "", [MemRead]>:$semaphore,
                       Optional<I32>:$offset_filter, TPU_Flag<>:$add);
  let syntax = [{
    `source` `(` $source `:` type($source) `)` `target` `(` $target `:` type($target) `)`
    `offsets` `(` $offsets `:` type($offsets) `)` (`offset_filter` `(` $offset_filter^ `)`)?
    `semaphore` `(` $semaphore `:` type($semaphore) `)` attr-dict
  }];
  let hasVerifier = 1;
}

def TPU_WaitIndirectDMAOp : TPU_Op<"wait_indirect_dma", [TPU_OrdersMemory]> {
  let summary = "Wait for a gather or scatter of rows";
  let description = [{
    Takes the semaphore, source and target of `tpu.enqueue_indirect_dma`.

    ```mlir
    tpu.wait_indirect_dma semaphore(%sem : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%table : memref<1024x32xf32, #tpu.memory_space<hbm>>) dst(%rows : memref<8x32xf32, #tpu.memory_space<vmem>>)
    ```
  }];
  let arguments = (ins TPU_OneDMASemaphore:$semaphore, AnyMemRef:$src, AnyMemRef:$dst);
  let syntax = [{
    `semaphore` `(` $semaphore `:` type($semaphore) `)` `src` `(` $src `:` type($src) `)`
    `dst` `(` $dst `:` type($dst) `)` attr-dict
  }];
  let hasVerifier = 1;
}
