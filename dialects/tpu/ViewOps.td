// Views of memory

include "dialects/tpu/OpBase.td"

// A view that keeps the memory space of its source.
class TPU_ViewOp<string mnemonic, list<Trait> traits = []> : TPU_Op<mnemonic, traits # [Pure]> {
  let arguments = (ins AnyMemRef:$input);
  let results = (outs AnyMemRef:$result);
  let syntax = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def TPU_MemRefSliceOp : TPU_ViewOp<"memref_slice", [Mosaic_Segments<"0">]> {
  let summary = "A window of a memref";
  let description = [{
    The window has the result's shape and starts at `base_idx`. Each `?` in that shape takes one
    of the sizes in angle brackets. Tiles and strides stay; only the base address moves.

    ```mlir
    %w = tpu.memref_slice %ref[%i, %j] <%rows> : memref<64x128xf32> -> memref<?x128xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$mem_ref, Variadic<I32>:$base_idx, Variadic<I32>:$dynamic_sizes);
  let syntax = [{
    $mem_ref `[` $base_idx `]` (` ` `<` $dynamic_sizes^ `>`)? attr-dict
    `:` type($mem_ref) `->` type($result)
  }];
  let hasFolder = 1;
}

def TPU_MemRefSqueezeOp : TPU_ViewOp<"memref_squeeze", [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Drop dimensions of size 1";
  let description = [{
    A tiled layout loses the strides and tile entries of the dropped dimensions, except that a
    `(1,N)` tile stays while two dimensions remain. A dimension that a tile pads cannot go.

    ```mlir
    %s = tpu.memref_squeeze %ref : memref<1x8x128xf32> -> memref<8x128xf32>
    ```
  }];
}

def TPU_MemRefReshapeOp : TPU_ViewOp<"memref_reshape", [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "The same elements in another shape";
  let description = [{
    Elements keep their row-major order and their addresses. So a tiled source must have no gaps
    between its tiles, and one of two things must hold. Either the tiled dimensions stay, apart
    from splitting or merging the first at tile boundaries. Or there is a single level of tiles,
    padded dimensions stay, and the tile itself can be reshaped.

    ```mlir
    %r = tpu.memref_reshape %ref : memref<16x256xf32, #tpu.tiled<(8,128),[2,1]>> -> memref<2x8x256xf32, #tpu.tiled<(8,128),[2,2,1]>>
    ```
  }];
}

def TPU_MemRefBitcastOp : TPU_ViewOp<"memref_bitcast"> {
  let summary = "The same bytes as another element type";
  let description = [{
    When the width changes, rows are split or joined as in `tpu.bitcast`: the second-minor
    dimension and the rows of the first tile scale by the ratio of the widths.

    ```mlir
    %b = tpu.memref_bitcast %ref : memref<8x128xf32> -> memref<16x128xbf16>
    ```
  }];
  let hasFolder = 1;
}

def TPU_MemRefPadOp : TPU_ViewOp<"memref_pad", [AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Expose the padding of the last tiles";
  let description = [{
    A tiled dimension may grow up to the next multiple of its tile. What it gains is undefined.

    ```mlir
    %p = tpu.memref_pad %ref : memref<5x100xf32, #tpu.tiled<(8,128),[1,1]>> -> memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>>
    ```
  }];
}

def TPU_ReinterpretCastOp : TPU_ViewOp<"reinterpret_cast", [Mosaic_Segments<"0">]> {
  let summary = "Any view of the same memory";
  let description = [{
    Reads the source's bytes with the result's type, starting an optional number of result
    elements further on. Sizes in angle brackets fill the `?` of the shape, and strides in square
    brackets those of a tiled layout.

    ```mlir
    %v = tpu.reinterpret_cast %ref %offset<%rows> [%stride] : memref<64x128xf32> -> memref<?x128xf32, #tpu.tiled<(8,128),[?,1]>>
    ```
  }];
  let arguments = (ins AnyMemRef:$input, Optional<I32>:$dynamic_offset,
                       Variadic<I32>:$dynamic_sizes, Variadic<I32>:$dynamic_strides);
  let syntax = [{
    $input ($dynamic_offset^)? (`<` $dynamic_sizes^ `>`)? (` ` `[` $dynamic_strides^ `]`)?
    attr-dict `:` type($input) `->` type($result)
  }];
}

def TPU_EraseLayoutOp : TPU_ViewOp<"erase_memref_layout",
    [AllShapesMatch<["operand", "result"]>, AllElementTypesMatch<["operand", "result"]>]> {
  let summary = "Hide a memref's layout from its type";
  let description = [{
    The memory keeps its tiling, but the type has the identity layout, which upstream ops such
    as `vector.load` require.

    ```mlir
    %plain = tpu.erase_memref_layout %ref : memref<8x128xf32, #tpu.tiled<(8,128),[1,1]>> -> memref<8x128xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$operand);
  let syntax = "$operand attr-dict `:` type($operand) `->` type($result)";
  let hasFolder = 1;
}

def TPU_SharedMemRefSliceOp : TPU_Op<"shared_memref_slice",
    [Pure, AllElementTypesMatch<["mem_ref", "result"]>]> {
  let summary = "This subcore's stripe of shared VMEM";
  let description = [{
    Shared VMEM is striped over the vector subcores along its minor dimension. The result is the
    issuer's own stripe, as ordinary `vmem`. Only a vector subcore may ask.

    ```mlir
    %mine = tpu.shared_memref_slice %ref : memref<8x128xi32, #tpu.memory_space<vmem_shared>> -> memref<8x8xi32, #tpu.memory_space<vmem>>
    ```
  }];
  let arguments = (ins AnyMemRef:$mem_ref);
  let results = (outs AnyMemRef:$result);
  let syntax = "$mem_ref attr-dict `:` type($mem_ref) `->` type($result)";
  let hasVerifier = 1;
}

def TPU_AnnotateOp : TPU_Op<"annotate", [Pure, AllTypesMatch<["operand", "result"]>]> {
  let summary = "Promise how a memref is accessed";
  let description = [{
    Returns its operand. The flags tell the scheduler that accesses through the result never
    store, never meet in a bank, or never depend on each other. `no_store`, `no_hazard` and
    `no_hazard_no_deps` exclude each other, and the last two are for `vmem` only.

    ```mlir
    %same = tpu.annotate %ref {no_store = true} : memref<64xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$operand, TPU_Flag<>:$no_store, TPU_Flag<>:$no_bank_conflict,
                       TPU_Flag<>:$no_hazard, TPU_Flag<>:$no_hazard_no_deps);
  let results = (outs AnyMemRef:$result);
  let syntax = "$operand attr-dict `:` type($operand)";
  let hasVerifier = 1;
}

def TPU_MemRefMemorySpaceIsOp : TPU_Op<"memref_memory_space_is", [Pure]> {
  let summary = "Test where a memref lives";
  let description = [{
    Known at compile time. The owner is compared only if the attribute names one.

    ```mlir
    %yes = tpu.memref_memory_space_is %ref, <vmem> : memref<8x128xf32, #tpu.memory_space<any>>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, TPU_MemorySpaceAttr:$memory_space);
  let results = (outs I1:$result);
  let syntax = "$source `,` $memory_space attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def TPU_TileSizeOp : TPU_Op<"tile_size", [Pure]> {
  let summary = "The size of a memref's tile along one dimension";
  let description = [{
    Reads the first-level tile. A dimension that is not tiled gives 1.

    ```mlir
    %rows = tpu.tile_size %ref, 0 : memref<16x128xf32, #tpu.tiled<(8,128),[1,1]>>
    ```
  }];
  let arguments = (ins AnyMemRef:$source, I32Attr:$index);
  let results = (outs I32:$result);
  let syntax = "$source `,` $index attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def TPU_InternalScratchOp : TPU_Op<"internal_scratch"> {
  let summary = "The compiler's own scratch buffer";
  let description = [{
    Every use names the same VMEM, whose contents start undefined.

    ```mlir
    %scratch = tpu.internal_scratch : memref<72x128xf32, #tpu.tiled<(8,128),[1,1]>, #tpu.memory_space<vmem>>
    ```
  }];
  let results = (outs AnyMemRef:$result);
  let syntax = "attr-dict `:` type($result)";
}
