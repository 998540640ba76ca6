#ifndef MOSAIC_GPU_TYPES_TD
#define MOSAIC_GPU_TYPES_TD

include "dialects/gpu/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"

class MGPU_ElementType<string name, string typeMnemonic>
    : TypeDef<MGPU_Dialect, name, [MemRefElementTypeInterface]> {
  let mnemonic = typeMnemonic;
}

def MGPU_Barrier : MGPU_ElementType<"Barrier", "barrier"> {
  let summary = "an mbarrier";
  let description = [{
    An mbarrier of 8 bytes in shared memory. As `!mosaic_gpu.barrier<orders_tensor_core = true>` it
    also orders the tensor core's work, and one thread arrives for its whole warpgroup.
  }];
  let parameters = (ins DefaultValuedParameter<"bool", "false">:$orders_tensor_core);
  let assemblyFormat = "(`<` struct($orders_tensor_core)^ `>`)?";
}

class MGPU_PaddedType<string name, string typeMnemonic> : MGPU_ElementType<name, typeMnemonic> {
  let parameters = (ins "::mlir::Type":$element_type);
  let assemblyFormat = "`<` $element_type `>`";
  let genVerifyDecl = 1;
}

def MGPU_B6x16P32 : MGPU_PaddedType<"B6x16P32", "b6x16_p32"> {
  let description = [{
    Elements of 6 bits, with 32 bits of padding after every 16: `!mosaic_gpu.b6x16_p32<f6E2M3FN>`.
  }];
}

def MGPU_P2B6 : MGPU_PaddedType<"P2B6", "p2b6"> {
  let description = [{
    Elements of 6 bits, each padded to a byte: `!mosaic_gpu.p2b6<f6E2M3FN>`.
  }];
}

#endif // MOSAIC_GPU_TYPES_TD
