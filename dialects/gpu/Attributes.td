#ifndef MOSAIC_GPU_ATTRIBUTES_TD
#define MOSAIC_GPU_ATTRIBUTES_TD

include "dialects/gpu/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

// An enum is stored as a plain `i32`. Its cases count from 0.
class MGPU_Enum<string name, list<string> cases> : I32EnumAttr<name,
    "one of " # !interleave(cases, ", ") # ", by its number from 0",
    !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = "::mosaic::mgpu";
}

def MGPU_Dimension : MGPU_Enum<"Dimension", ["x", "y", "z"]>;
def MGPU_Fill : MGPU_Enum<"OOBFillMode", ["Undefined", "PromiseInBounds", "Zeros"]>;
def MGPU_Atomic : MGPU_Enum<"AtomicOpType", ["Add", "Min", "Max", "And", "Or", "Xor"]>;
def MGPU_TMAReduction : MGPU_Enum<"TMAReduction",
    ["Add", "Min", "Max", "Inc", "Dec", "And", "Or", "Xor", "Umin", "Umax", "Smin", "Smax"]>;
def MGPU_TMEMReduction : MGPU_Enum<"TMEMLoadReduction", ["Min", "Max", "AbsMin", "AbsMax"]>;
def MGPU_MultimemReduction : MGPU_Enum<"MultimemLoadReductionType",
    ["Add", "Min", "Max", "And", "Or", "Xor", "Umin", "Umax", "Smin", "Smax"]>;
def MGPU_CumulativeKind : MGPU_Enum<"CumulativeReductionKind",
    ["Add", "Mul", "MaxSI", "MaxUI", "MaximumF", "MinSI", "MinUI", "MinimumF", "LogAddExp"]>;

class MGPU_Attr<string name, string attrMnemonic> : AttrDef<MGPU_Dialect, name> {
  let mnemonic = attrMnemonic;
}

// Memory spaces.

def MGPU_TmemAttr : MGPU_Attr<"Tmem", "tmem"> {
  let description = [{
    The memory space of Blackwell's tensor memory. Global memory has no space, and shared memory has
    `#gpu.address_space<workgroup>`.
  }];
}

def MGPU_SmemClusterAttr : MGPU_Attr<"SmemCluster", "smem_cluster"> {
  let description = [{
    The memory space of the shared memory of any block in the cluster.
  }];
}

def MGPU_SmemAllocAttr : MGPU_Attr<"SmemAlloc", "smem_alloc"> {
  let description = [{
    Asks `run_scoped` for a buffer in shared memory, perhaps as `#mosaic_gpu.smem_alloc<alignment = 16>`.
  }];
  let parameters = (ins OptionalParameter<"std::optional<int64_t>">:$alignment);
  let assemblyFormat = "(`<` struct($alignment)^ `>`)?";
}

// How a memref is stored in shared memory.

def MGPU_TileTransformAttr : MGPU_Attr<"TileTransform", "tile"> {
  let description = [{
    Stores the trailing dimensions as row-major tiles: `#mosaic_gpu.tile<[8, 64]>`.
  }];
  let parameters = (ins "::mlir::DenseI32ArrayAttr":$tiling);
  let assemblyFormat = "`<` $tiling `>`";
  let genVerifyDecl = 1;
}

def MGPU_SwizzleTransformAttr : MGPU_Attr<"SwizzleTransform", "swizzle"> {
  let description = [{
    Permutes the 16-byte pieces of each row of 32, 64 or 128 bytes, after any tiling:
    `#mosaic_gpu.swizzle<128 : i32>`. With 16, nothing moves.
  }];
  let parameters = (ins "::mlir::IntegerAttr":$swizzle);
  let assemblyFormat = "`<` $swizzle `>`";
  let genVerifyDecl = 1;
}

// How the blocks of a pair share a copy.

def MGPU_CopyReplicatedAttr : MGPU_Attr<"CopyReplicated", "copy_replicated"> {
  let description = [{
    Both blocks of a pair get all of a copy, and the first one's barrier tracks it.
  }];
}

def MGPU_CopyPartitionedAttr : MGPU_Attr<"CopyPartitioned", "copy_partitioned"> {
  let description = [{
    Each block of a pair gets half of a copy, and the first one's barrier tracks it:
    `#mosaic_gpu.copy_partitioned<axis = 0>`.
  }];
  let parameters = (ins "uint32_t":$axis);
  let assemblyFormat = "`<` struct($axis) `>`";
}

// How a vector lies in the registers of a warpgroup.

def MGPU_WGSplatFragLayoutAttr : MGPU_Attr<"WGSplatFragLayout", "WGSplatFragLayout"> {
  let description = [{
    Every thread holds the one value that fills this shape: `#mosaic_gpu.WGSplatFragLayout<[2, 128]>`.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$shape);
  let assemblyFormat = "`<` $shape `>`";
}

def MGPU_WGStridedFragLayoutAttr : MGPU_Attr<"WGStridedFragLayout", "WGStridedFragLayout"> {
  let description = [{
    Register r of thread x holds the v flat elements from `(128 r + x) v` on. Here v is 2:
    `#mosaic_gpu.WGStridedFragLayout<[2, 128], 2>`.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$shape, "int":$vector_size);
  let assemblyFormat = "`<` $shape `,` $vector_size `>`";
  let genVerifyDecl = 1;
}

def MGPU_ReplicatedAttr : MGPU_Attr<"Replicated", "Replicated"> {
  let description = [{
    Stands in a tiled layout for warps or lanes that hold copies: `#mosaic_gpu.Replicated<times = 4>`.
  }];
  let parameters = (ins "int":$times);
  let assemblyFormat = "`<` struct($times) `>`";
  let genVerifyDecl = 1;
}

def MGPU_TiledLayoutAttr : MGPU_Attr<"TiledLayout", "TiledLayout"> {
  let description = [{
    Each tile in turn splits the trailing dimensions into counts of tiles, and then the tile's own
    dimensions. In the final shape, `warp_dims` number the 4 warps and `lane_dims` the 32 lanes, major
    first, and `vector_dim` is one register. The rest number the registers. Dimensions count from
    the end. This is the accumulator of a `wgmma`:
    `#mosaic_gpu.TiledLayout<[[64, 8], [16, 8], [8, 8], [2]], warp_dims = [-7], lane_dims = [-3, -2], vector_dim = -1>`.
  }];
  let parameters = (ins "::mlir::ArrayAttr":$tiling, "::mlir::ArrayAttr":$warp_dims,
                        "::mlir::ArrayAttr":$lane_dims, "int":$vector_dim);
  let assemblyFormat = "`<` $tiling `,` struct($warp_dims, $lane_dims, $vector_dim) `>`";
  let genVerifyDecl = 1;
}

#endif // MOSAIC_GPU_ATTRIBUTES_TD
