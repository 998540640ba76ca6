#ifndef MOSAIC_TTG_ATTRIBUTES_TD
#define MOSAIC_TTG_ATTRIBUTES_TD

include "dialects/triton/ttg/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def TTG_Local : I32BitEnumAttrCaseBit<"Local", 0, "local">;
def TTG_GlobalRead : I32BitEnumAttrCaseBit<"GlobalRead", 1, "global_read">;
def TTG_GlobalWrite : I32BitEnumAttrCaseBit<"GlobalWrite", 2, "global_write">;
def TTG_TensorRead : I32BitEnumAttrCaseBit<"TensorRead", 3, "tensor_read">;
def TTG_TensorWrite : I32BitEnumAttrCaseBit<"TensorWrite", 4, "tensor_write">;
def TTG_Memories : I32BitEnumAttr<"Memories", "the memories that a barrier orders", [
    I32BitEnumAttrCaseNone<"None", "none">,
    TTG_Local, TTG_GlobalRead, TTG_GlobalWrite, TTG_TensorRead, TTG_TensorWrite,
    I32BitEnumAttrCaseGroup<"All",
        [TTG_Local, TTG_GlobalRead, TTG_GlobalWrite, TTG_TensorRead, TTG_TensorWrite], "all">]> {
  let cppNamespace = "::mosaic::ttg";
  let printBitEnumPrimaryGroups = 1;
}

def TTG_SharedMemoryAttr : AttrDef<TTG_Dialect, "SharedMemory"> {
  let mnemonic = "shared_memory";
  let description = [{
    The memory space of a program's shared memory.
  }];
}

// An encoding is a dictionary, which prints with `keys` in their order, and then any others.
class TTG_Encoding<string name, string attrMnemonic, list<string> keys>
    : AttrDef<TTG_Dialect, name> {
  let mnemonic = attrMnemonic;
  let parameters = (ins "::mlir::DictionaryAttr":$fields);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDefinition = [{
    ::mlir::Attribute $cppClass::parse(::mlir::AsmParser &parser, ::mlir::Type) {
      return parseFields<$cppClass>(parser);
    }
    void $cppClass::print(::mlir::AsmPrinter &printer) const {
      printFields(printer, getFields(), {"}] # !interleave(keys, "\", \"") # [{"});
    }
  }];
}

// Distributed encodings say which thread holds each element of a tensor.

def TTG_BlockedAttr : TTG_Encoding<"Blocked", "blocked",
    ["sizePerThread", "threadsPerWarp", "warpsPerCTA", "order"]> {
  let description = [{
    Each thread has a block of neighbours, and the lanes and then the warps lie side by side. `order`
    lists the fastest dimension first. A larger tensor repeats the pattern, and a smaller one has copies:
    `#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>`.
  }];
}

def TTG_SliceAttr : TTG_Encoding<"Slice", "slice", ["dim", "parent"]> {
  let description = [{
    The parent, for the shape with a 1 inserted at `dim`: `#ttg.slice<{dim = 1, parent = #blocked}>`.
  }];
}

def TTG_NvidiaMmaAttr : TTG_Encoding<"NvidiaMma", "nvidia_mma",
    ["versionMajor", "versionMinor", "warpsPerCTA", "instrShape"]> {
  let description = [{
    The accumulator of an `mma`, which is version 2, or of a `wgmma`, which is 3:
    `#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>`.
  }];
}

def TTG_DotOperandAttr : TTG_Encoding<"DotOperand", "dot_op", ["opIdx", "parent", "kWidth"]> {
  let description = [{
    The left or right operand of a dot whose result has the parent's encoding. For a tensor core, a
    thread has `kWidth` neighbours along K: `#ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>`.
  }];
}

def TTG_LinearAttr : TTG_Encoding<"Linear", "linear", ["register", "lane", "warp", "block"]> {
  let description = [{
    Each bit of a register's, lane's and warp's number has a basis, and the element is the exclusive or
    of those whose bits are set. They must reach every element:
    `#ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16]], warp = [[0], [0]], block = []}>`.
  }];
}

def TTG_AmdMfmaAttr : TTG_Encoding<"AmdMfma", "amd_mfma",
    ["version", "warpsPerCTA", "instrShape", "isTransposed"]> {
  let description = [{
    The accumulator of AMD's CDNA matrix units. It is read and written, but not simulated.
  }];
}

def TTG_AmdWmmaAttr : TTG_Encoding<"AmdWmma", "amd_wmma", ["version", "isTranspose", "warpsPerCTA"]> {
  let description = [{
    The accumulator of AMD's RDNA matrix units. It is read and written, but not simulated.
  }];
}

// Shared encodings say where each element of a buffer is.

def TTG_SwizzledSharedAttr : TTG_Encoding<"SwizzledShared", "swizzled_shared",
    ["vec", "perPhase", "maxPhase", "order"]> {
  let description = [{
    Row r has its runs of `vec` elements permuted by an exclusive or with `r / perPhase % maxPhase`:
    `#ttg.swizzled_shared<{vec = 8, perPhase = 4, maxPhase = 2, order = [1, 0]}>`.
  }];
}

def TTG_NvmmaSharedAttr : TTG_Encoding<"NvmmaShared", "nvmma_shared",
    ["swizzlingByteWidth", "transposed", "elementBitWidth"]> {
  let description = [{
    Strips of columns with TMA's swizzle, as Hopper's tensor cores read them:
    `#ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = false, elementBitWidth = 16}>`.
  }];
}

def TTG_AmdRotatingSharedAttr : TTG_Encoding<"AmdRotatingShared", "amd_rotating_shared",
    ["vec", "perPhase", "maxPhase", "order"]> {
  let description = [{
    A swizzle of AMD's. It is read and written, but not simulated.
  }];
}

#endif // MOSAIC_TTG_ATTRIBUTES_TD
