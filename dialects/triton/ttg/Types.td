#ifndef MOSAIC_TTG_TYPES_TD
#define MOSAIC_TTG_TYPES_TD

include "dialects/triton/ttg/Dialect.td"
include "mlir/IR/AttrTypeBase.td"

def TTG_MemDesc : TypeDef<TTG_Dialect, "MemDesc"> {
  let mnemonic = "memdesc";
  let summary = "a view of shared or tensor memory";
  let description = [{
    It has a shape, a shared encoding and a space. Then come `mutable`, if it may be written, and the
    allocation's shape, if that differs: `!ttg.memdesc<3x64x32xf16, #shared, #smem, mutable, 3x64x64>`.
    Every size but the first is a power of two. If the encoding has a dimension fewer than the shape,
    the first counts buffers.
  }];
  // Both tensors have the element type. The first also has the encoding.
  let parameters = (ins "::mlir::RankedTensorType":$view, "::mlir::RankedTensorType":$allocation,
                        "::mlir::Attribute":$space, "bool":$is_mutable);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def TTG_Token : TypeDef<TTG_Dialect, "AsyncToken"> {
  let mnemonic = "async.token";
  let summary = "a token";
  let description = [{
    It keeps ops in order, and holds no data.
  }];
}

#endif // MOSAIC_TTG_TYPES_TD
