#ifndef MOSAIC_TTNG_ATTRIBUTES_TD
#define MOSAIC_TTNG_ATTRIBUTES_TD

include "dialects/triton/ttng/Dialect.td"
include "mlir/IR/AttrTypeBase.td"

def TTNG_TensorMemoryAttr : AttrDef<TTNG_Dialect, "TensorMemory"> {
  let mnemonic = "tensor_memory";
  let description = [{
    The memory space of Blackwell's tensor memory.
  }];
}

def TTNG_TensorMemoryEncodingAttr : AttrDef<TTNG_Dialect, "TensorMemoryEncoding"> {
  let mnemonic = "tensor_memory_encoding";
  let description = [{
    How a matrix lies in tensor memory. It is read and written, but not simulated:
    `#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 1>`.
  }];
  let parameters = (ins "unsigned":$blockM, "unsigned":$blockN, "unsigned":$colStride,
                        DefaultValuedParameter<"unsigned", "1">:$CTASplitM,
                        DefaultValuedParameter<"unsigned", "1">:$CTASplitN,
                        DefaultValuedParameter<"bool", "false">:$twoCTAs);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // MOSAIC_TTNG_ATTRIBUTES_TD
