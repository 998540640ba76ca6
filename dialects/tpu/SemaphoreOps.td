// Semaphores and cores

include "dialects/tpu/OpBase.td"

def TPU_SemaphoreAllocOp : TPU_Op<"sem_alloc"> {
  let summary = "Allocate semaphores";
  let description = [{
    They start at zero, and must be zero again when the enclosing region ends.

    ```mlir
    %sems = tpu.sem_alloc : memref<2x!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>
    ```
  }];
  let results = (outs TPU_AnySemaphores:$result);
  let syntax = "attr-dict `:` type($result)";
}

def TPU_SemaphoreBarrierOp : TPU_Op<"sem_barrier"> {
  let summary = "The semaphore for barriers between devices";
  let description = [{
    Unlike other semaphores, it can be signalled before the kernel has started on its device.

    ```mlir
    %sem = tpu.sem_barrier : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
    ```
  }];
  let results = (outs TPU_OneSemaphore:$semaphore);
  let syntax = "attr-dict `:` type($semaphore)";
}

def TPU_SemaphoreReadOp : TPU_Op<"sem_read"> {
  let summary = "Read a semaphore";
  let description = [{
    Returns the current count, and neither waits nor changes it.

    ```mlir
    %n = tpu.sem_read %sem : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>> -> i32
    ```
  }];
  let arguments = (ins TPU_AnySemaphores:$semaphore);
  let results = (outs I32:$result);
  let syntax = "$semaphore attr-dict `:` type($semaphore) `->` type($result)";
}

def TPU_SemaphoreWaitOp : TPU_Op<"sem_wait"> {
  let summary = "Wait on a semaphore";
  let description = [{
    Blocks until the count is at least `amount`, then subtracts that.

    ```mlir
    tpu.sem_wait %sem, %n : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
    ```
  }];
  let arguments = (ins TPU_OneSemaphore:$semaphore, I32:$amount);
  let syntax = "$semaphore `,` $amount attr-dict `:` type($semaphore)";
}

def TPU_SemaphoreSignalOp : TPU_Op<"sem_signal", [Mosaic_Segments<"0, 1">]> {
  let summary = "Add to a semaphore, here or on another core";
  let description = [{
    The ids say whose copy of the semaphore is meant; an absent id means the issuer's own. The
    *target* core type is `core_type`, else the owner in the semaphore's memory space, else the
    issuer. Only a vector subcore has a `subcore_id`.

    Without `core_type`, a target of another type needs a `device_id` or a `core_id`. With it,
    as in wire version 4, any of the three ids will do, but a vector subcore that another core
    type signals needs its `subcore_id`.

    ```mlir
    tpu.sem_signal %sem, %n device_id %d subcore_id %s core_type <sc_vector_subcore> : memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>
    ```
  }];
  let arguments = (ins MemRefOf<[TPU_Semaphore]>:$semaphore, I32:$amount,
                       Optional<I32>:$device_id, Optional<I32>:$core_id,
                       Optional<I32>:$subcore_id, OptionalAttr<TPU_CoreTypeAttr>:$core_type);
  let syntax = [{
    $semaphore `,` $amount (`device_id` $device_id^)? (`core_id` $core_id^)?
    (`subcore_id` $subcore_id^)? (`core_type` $core_type^)? attr-dict `:` type($semaphore)
  }];
  let hasVerifier = 1;
}

def TPU_BarrierOp : TPU_Op<"barrier"> {
  let summary = "Wait for the other vector subcores";
  let description = [{
    Blocks until every vector subcore of this SparseCore has reached a barrier with this id.

    ```mlir
    tpu.barrier barrier_id(%id)
    ```
  }];
  let arguments = (ins Index:$barrier_id);
  let syntax = "`barrier_id` `(` $barrier_id `)` attr-dict";
}

class TPU_IdOp<string mnemonic> : TPU_Op<mnemonic, [Pure]> {
  let results = (outs I32:$result);
  let syntax = "attr-dict `:` type($result)";
}

def TPU_DeviceIdOp : TPU_IdOp<"device_id"> {
  let summary = "This device's id";
  let description = [{
    The logical id, which is what signals and copies take.

    ```mlir
    %me = tpu.device_id : i32
    ```
  }];
}

def TPU_CoreIdOp : TPU_IdOp<"core_id"> {
  let summary = "This SparseCore's id";
  let description = [{
    Only for a SparseCore function without `dimension_semantics`. One with a grid gets the id as
    its `core_parallel` index.

    ```mlir
    %core = tpu.core_id : i32
    ```
  }];
  let hasVerifier = 1;
}

def TPU_SubcoreIdOp : TPU_IdOp<"subcore_id"> {
  let summary = "This subcore's id";
  let description = [{
    Only for a SparseCore function without `dimension_semantics`. One with a grid gets the id as
    its `subcore_parallel` index.

    ```mlir
    %subcore = tpu.subcore_id : i32
    ```
  }];
  let hasVerifier = 1;
}
