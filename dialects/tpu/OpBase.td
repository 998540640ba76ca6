#ifndef MOSAIC_TPU_OP_BASE_TD
#define MOSAIC_TPU_OP_BASE_TD

include "dialects/common/Traits.td"
include "dialects/tpu/Attributes.td"
include "dialects/tpu/Types.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// An op gives its `syntax`, with `attr-dict` where the attributes go. It then prints them as the
// classic dictionary, and reads both that and the `<key = value>` list of JAX 0.12.1.
class TPU_Op<string mnemonic, list<Trait> traits = []> : Op<TPU_Dialect, mnemonic, traits> {
  string syntax = "";
  let assemblyFormat = !if(!empty(syntax), ?, !subst("attr-dict",
      "attr-dict `` custom<KeyValueList>(ref(attr-dict), \"getOperationName()\")", syntax));
}

def TPU_Vector : VectorOfNonZeroRankOf<[AnyType]>;
class TPU_VectorOf<list<Type> elements> : VectorOfNonZeroRankOf<elements>;
def TPU_Mask : VectorOfNonZeroRankOf<[I1]>;
def TPU_RowMask : VectorOfRankAndType<[1], [I1]>;

def TPU_AnySemaphores : MemRefOf<[TPU_Semaphore, TPU_DMASemaphore]>;
def TPU_OneSemaphore : MemRefRankOf<[TPU_Semaphore], [0]>;
def TPU_OneDMASemaphore : MemRefRankOf<[TPU_DMASemaphore], [0]>;
def TPU_OneAnySemaphore : MemRefRankOf<[TPU_Semaphore, TPU_DMASemaphore], [0]>;

class TPU_Flag<string initial = "false"> : DefaultValuedAttr<BoolAttr, initial>;

#endif // MOSAIC_TPU_OP_BASE_TD
