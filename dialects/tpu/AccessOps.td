// Loads and stores

include "dialects/tpu/OpBase.td"

defvar TPU_Read = Arg<AnyMemRef, "", [MemRead]>;
defvar TPU_Written = Arg<AnyMemRef, "", [MemWrite]>;

class TPU_AccessOp<string mnemonic, list<Trait> traits = []> : TPU_Op<mnemonic, traits> {
  let hasVerifier = 1;
}

def TPU_VectorLoadOp : TPU_AccessOp<"vector_load", [Mosaic_Segments<"0">]> {
  let summary = "Load a block of VMEM";
  let description = [{
    Reads the block of the result's shape that starts at `indices`. The optional mask, for
    32-bit elements only, is broadcast to that shape; where it is false, nothing is read and
    the result is undefined. `strides` must be empty. On a SparseCore a mask means something
    else: the load expands along the last dimension, as `tpu.vector_expand_load` does.

    ```mlir
    %v = tpu.vector_load %ref[%i, %j] masked %m {strides = array<i32>} : memref<16x128xf32>, vector<8x128xf32>, vector<8x1xi1>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices, DenseI32ArrayAttr:$strides,
                       Optional<TPU_Mask>:$mask);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $base `[` $indices `]` (`masked` $mask^)? attr-dict
    `:` type($base) `,` type($result) `,` type($mask)
  }];
}

def TPU_VectorStoreOp : TPU_AccessOp<"vector_store", [Mosaic_Segments<"0, 1">]> {
  let summary = "Store a block to VMEM";
  let description = [{
    Writes the value at `indices`, or with `add` adds it to what is there. The optional mask,
    for 32-bit elements only, has the value's shape; where it is false, memory keeps its
    contents. `strides` must be empty. On a SparseCore a mask means something else: the store
    compresses along the last dimension, as `tpu.vector_compress_store` does.

    ```mlir
    tpu.vector_store %ref[%i, %j], %v masked %m {strides = array<i32>} : memref<16x128xf32>, vector<8x128xf32>, vector<8x128xi1>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       DenseI32ArrayAttr:$strides, Optional<TPU_Mask>:$mask, TPU_Flag<>:$add);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore (`masked` $mask^)? attr-dict
    `:` type($base) `,` type($valueToStore) `,` type($mask)
  }];
}

def TPU_StridedLoadOp : TPU_AccessOp<"strided_load"> {
  let summary = "Load every n-th element";
  let description = [{
    Element `i` of the result is read from `indices + i * strides`, dimension by dimension. A
    stride of 0 repeats an element.

    ```mlir
    %v = tpu.strided_load %ref[%i, %j] {strides = array<i32: 2, 1>} : memref<16x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices, DenseI32ArrayAttr:$strides);
  let results = (outs TPU_Vector:$result);
  let syntax = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)";
}

def TPU_StridedStoreOp : TPU_AccessOp<"strided_store"> {
  let summary = "Store to every n-th element";
  let description = [{
    Element `i` of the value is written to `indices + i * strides`. Strides are at least 1.

    ```mlir
    tpu.strided_store %ref[%i, %j], %v {strides = array<i32: 2, 1>} : memref<16x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       DenseI32ArrayAttr:$strides);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore attr-dict `:` type($base) `,` type($valueToStore)
  }];
}

def TPU_LoadOp : TPU_Op<"load"> {
  let summary = "Load one vreg";
  let description = [{
    Sublane `s` of the result is the sublane of memory that lies `s * sublane_stride` sublanes
    past the address of `indices`. Only the sublanes that `sublane_mask` enables are read and
    must be in bounds; the others are undefined.

    ```mlir
    %v = tpu.load %ref[%i, %j] sublanes [true, true, true, true, false, false, false, false] sublane_stride 2 : memref<16x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$sublane_mask,
                       DefaultValuedAttr<I32Attr, "1">:$sublane_stride);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $base `[` $indices `]` `sublanes` $sublane_mask (`sublane_stride` $sublane_stride^)?
    attr-dict `:` type($base) `,` type($result)
  }];
}

def TPU_StoreOp : TPU_Op<"store", [Mosaic_Segments<"0, 1">]> {
  let summary = "Store one vreg";
  let description = [{
    Writes to the addresses that `tpu.load` reads, wherever both `sublane_mask` and the optional
    mask are true. With `add`, the value is added to memory.

    ```mlir
    tpu.store %ref[%i, %j], %v masked %m sublanes [true, true, true, true, true, true, true, true] : memref<16x128xf32>, vector<8x128xf32>, vector<8x128xi1>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$sublane_mask, Optional<AnyType>:$mask,
                       DefaultValuedAttr<I32Attr, "1">:$sublane_stride, TPU_Flag<>:$add);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore (`masked` $mask^)? `sublanes` $sublane_mask
    (`sublane_stride` $sublane_stride^)? attr-dict
    `:` type($base) `,` type($valueToStore) `,` type($mask)
  }];
}

def TPU_ShuffledLoadOp : TPU_AccessOp<"shuffled_load"> {
  let summary = "Load one vreg from scattered sublanes";
  let description = [{
    Like `tpu.load`, but sublane `s` comes from `sublane_offsets[s]` sublanes past the address.

    ```mlir
    %v = tpu.shuffled_load %ref[%i, %j] {sublane_mask = array<i1: true, true, true, true, true, true, true, true>, sublane_offsets = array<i32: 0, 2, 4, 6, 1, 3, 5, 7>} : memref<16x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$sublane_mask, DenseI32ArrayAttr:$sublane_offsets);
  let results = (outs TPU_Vector:$result);
  let syntax = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)";
  let hasCanonicalizeMethod = 1;
}

def TPU_ShuffledStoreOp : TPU_AccessOp<"shuffled_store"> {
  let summary = "Store one vreg to scattered sublanes";
  let description = [{
    Like `tpu.store`, but sublane `s` goes to `sublane_offsets[s]` sublanes past the address.

    ```mlir
    tpu.shuffled_store %ref[%i, %j], %v {sublane_mask = array<i1: true, true, true, true, true, true, true, true>, sublane_offsets = array<i32: 7, 6, 5, 4, 3, 2, 1, 0>} : memref<16x128xf32>, vector<8x128xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       DenseBoolArrayAttr:$sublane_mask, DenseI32ArrayAttr:$sublane_offsets);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore attr-dict `:` type($base) `,` type($valueToStore)
  }];
  let hasCanonicalizeMethod = 1;
}

def TPU_VectorLoadIdxOp : TPU_AccessOp<"vector_load_idx", [Mosaic_Segments<"0">]> {
  let summary = "Gather from VMEM";
  let description = [{
    Reads one element for each position of the result; index vector `d` holds its coordinate
    `d`. Where the optional mask is false, nothing is read and the result is undefined.

    ```mlir
    %v = tpu.vector_load_idx %ref[%rows, %columns] : memref<16x64xf32>[vector<8xi32>, vector<8xi32>], vector<8xf32>,
    ```
  }];
  let arguments = (ins Arg<MemRefOf<[I32, F32]>, "", [MemRead]>:$base,
                       Variadic<TPU_VectorOf<[I32]>>:$indices, Optional<TPU_Mask>:$mask);
  let results = (outs TPU_VectorOf<[I32, F32]>:$value);
  let syntax = [{
    $base `[` $indices `]` (`masked` $mask^)? attr-dict
    `:` type($base) `[` type($indices) `]` `,` type($value) `,` type($mask)
  }];
}

def TPU_VectorStoreIdxOp : TPU_AccessOp<"vector_store_idx", [Mosaic_Segments<"0, 1">]> {
  let summary = "Scatter to VMEM";
  let description = [{
    Writes each enabled element to the coordinates that the index vectors give. Of elements that
    share an address the last wins, or with `add` all are added to memory.

    ```mlir
    tpu.vector_store_idx %ref[%at], %v masked %m {add = true} : memref<64xi32>[vector<8xi32>], vector<8xi32>, vector<8xi1>
    ```
  }];
  let arguments = (ins TPU_VectorOf<[I32, F32]>:$valueToStore,
                       Arg<MemRefOf<[I32, F32]>, "", [MemWrite]>:$base,
                       Variadic<TPU_VectorOf<[I32]>>:$indices, Optional<TPU_Mask>:$mask,
                       TPU_Flag<>:$add);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore (`masked` $mask^)? attr-dict
    `:` type($base) `[` type($indices) `]` `,` type($valueToStore) `,` type($mask)
  }];
}

def TPU_VectorCompressStoreOp
    : TPU_AccessOp<"vector_compress_store", [AllShapesMatch<["valueToStore", "mask"]>]> {
  let summary = "Store the enabled elements without gaps";
  let description = [{
    Along `compress_dim`, the elements whose mask is true are written one after another,
    starting at `indices`. With `add` they are added to memory.

    ```mlir
    tpu.vector_compress_store %ref[%i], %v, %m {compress_dim = 0 : i32} : memref<64xf32>, vector<8xf32>, vector<8xi1>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       TPU_Mask:$mask, I32Attr:$compress_dim, TPU_Flag<>:$add);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore `,` $mask attr-dict
    `:` type($base) `,` type($valueToStore) `,` type($mask)
  }];
}

def TPU_VectorExpandLoadOp
    : TPU_AccessOp<"vector_expand_load", [AllShapesMatch<["result", "mask"]>]> {
  let summary = "Load consecutive elements into the enabled positions";
  let description = [{
    The inverse of `tpu.vector_compress_store`. Positions whose mask is false are undefined.

    ```mlir
    %v = tpu.vector_expand_load %ref[%i], %m {expand_dim = 0 : i32} : memref<64xf32>, vector<8xf32>, vector<8xi1>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices, TPU_Mask:$mask,
                       I32Attr:$expand_dim);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $base `[` $indices `]` `,` $mask attr-dict `:` type($base) `,` type($result) `,` type($mask)
  }];
}

def TPU_CompressStoreVregOp : TPU_AccessOp<"compress_store_vreg"> {
  let summary = "Store the enabled lanes of a SparseCore vreg without gaps";
  let description = [{
    The mask has one flag for each lane, which is dimension 0 of the value. Enabled lanes are
    written one after another from `indices` on, or with `add` added to memory.

    ```mlir
    tpu.compress_store_vreg %ref[%i], %v, %m : memref<64xbf16>, vector<8x2xbf16>, vector<8xi1>
    ```
  }];
  let arguments = (ins TPU_Vector:$valueToStore, TPU_Written:$base, Variadic<Index>:$indices,
                       TPU_RowMask:$mask, TPU_Flag<>:$add);
  let syntax = [{
    $base `[` $indices `]` `,` $valueToStore `,` $mask attr-dict
    `:` type($base) `,` type($valueToStore) `,` type($mask)
  }];
}

def TPU_ExpandLoadVregOp : TPU_AccessOp<"expand_load_vreg"> {
  let summary = "Load consecutive words into the enabled lanes of a SparseCore vreg";
  let description = [{
    The inverse of `tpu.compress_store_vreg`. Lanes whose mask is false are undefined.

    ```mlir
    %v = tpu.expand_load_vreg %ref[%i], %m : memref<64xi32>, vector<8xi32>, vector<8xi1>
    ```
  }];
  let arguments = (ins TPU_Read:$base, Variadic<Index>:$indices, TPU_RowMask:$mask);
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $base `[` $indices `]` `,` $mask attr-dict `:` type($base) `,` type($result) `,` type($mask)
  }];
}

def TPU_FetchAndAddSyncOp : TPU_AccessOp<"fetch_and_add_sync"> {
  let summary = "Add atomically to a vector subcore's SMEM";
  let description = [{
    Adds `value` to one element on the subcore `core_id`, and returns what was there. The
    memory's core type must be a vector subcore. It is `core_type` (which only JAX 0.9 wrote),
    else the memref's owner, else the issuer.

    ```mlir
    %old = tpu.fetch_and_add_sync %ref[%i], %n, %core : memref<4xi32, #tpu.memory_space<smem, sc_vector_subcore>>, i32 -> i32
    ```
  }];
  let arguments = (ins Arg<MemRefOf<[I32]>, "", [MemRead, MemWrite]>:$base,
                       Variadic<I32>:$indices, I32:$value, I32:$core_id,
                       OptionalAttr<TPU_CoreTypeAttr>:$core_type);
  let results = (outs I32:$result);
  let syntax = [{
    $base `[` $indices `]` `,` $value `,` $core_id attr-dict
    `:` type($base) `,` type($value) `->` type($result)
  }];
}
