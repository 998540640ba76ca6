#ifndef MOSAIC_GPU_OP_BASE_TD
#define MOSAIC_GPU_OP_BASE_TD

include "dialects/common/Traits.td"
include "dialects/gpu/Attributes.td"
include "dialects/gpu/Types.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Most ops have only the generic form, as in JAX. One that gives a `syntax` prints its attributes
// as the classic dictionary, and reads both that and the `<key = value>` list of JAX 0.12.1.
class MGPU_Op<string mnemonic, list<Trait> traits = []> : Op<MGPU_Dialect, mnemonic, traits> {
  string syntax = "";
  let assemblyFormat = !if(!empty(syntax), ?, !subst("attr-dict",
      "attr-dict `` custom<KeyValueList>(ref(attr-dict), \"getOperationName()\")", syntax));
}

class MGPU_In<Type memref, string test, string memory> : ConfinedType<memref,
    [CPred<"::mosaic::mgpu::" # test # "($_self)">], memref.summary # " in " # memory,
    "::mlir::MemRefType">;
class MGPU_InShared<Type memref> : MGPU_In<memref, "isShared", "shared memory">;

def MGPU_Global : MGPU_In<AnyMemRef, "isGlobal", "global memory">;
def MGPU_Shared : MGPU_InShared<AnyMemRef>;
def MGPU_Tensor : MGPU_In<MemRefRankOf<[AnyType], [2]>, "isTensor", "tensor memory">;
def MGPU_OneBarrier : MGPU_InShared<MemRefRankOf<[MGPU_Barrier], [0]>>;
def MGPU_Vector : VectorOfAnyRankOf<[AnyType]>;
def MGPU_Matrix : VectorOfRank<[2]>;

class MGPU_Flag<string initial = "false"> : DefaultValuedAttr<BoolAttr, initial>;

class MGPU_SameData<string a, string b>
    : TraitList<[AllShapesMatch<[a, b]>, AllElementTypesMatch<[a, b]>]>;

#endif // MOSAIC_GPU_OP_BASE_TD
