#ifndef MOSAIC_TT_TYPES_TD
#define MOSAIC_TT_TYPES_TD

include "dialects/triton/tt/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/CommonTypeConstraints.td"

def TT_Pointer : TypeDef<TT_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "a pointer";
  let description = [{
    A 64-bit address in global memory: `!tt.ptr<f32>`. An `i1` takes a byte there. A number after the
    type names another address space.
  }];
  let parameters = (ins "::mlir::Type":$pointee, DefaultValuedParameter<"int", "1">:$space);
  let assemblyFormat = "`<` $pointee (`,` $space^)? `>`";
}

def TT_Descriptor : TypeDef<TT_Dialect, "Descriptor"> {
  let mnemonic = "tensordesc";
  let summary = "a tensor descriptor";
  let description = [{
    A global array, and the block of it that moves at once: `!tt.tensordesc<tensor<64x64xf16>>`.
    Triton 3.9 writes `!tt.tensordesc<64x64xf16>`, and a type keeps the form that it was read in.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$block, "bool":$is_bare);
  let hasCustomAssemblyFormat = 1;
}

class TT_Like<Type element> : AnyTypeOf<[element, StaticShapeTensorOf<[element]>]>;
def TT_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat, TT_Pointer]>;
def TT_Tensor : StaticShapeTensorOf<[TT_Scalar]>;
def TT_Value : TT_Like<TT_Scalar>;
def TT_Pointers : TT_Like<TT_Pointer>;
def TT_Integers : TT_Like<AnySignlessInteger>;
def TT_Floats : TT_Like<AnyFloat>;
def TT_Mask : TT_Like<I1>;

#endif // MOSAIC_TT_TYPES_TD
