#ifndef MOSAIC_TPU_TYPES_TD
#define MOSAIC_TPU_TYPES_TD

include "dialects/tpu/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"

class TPU_Type<string name, string keyword, list<Trait> traits>
    : TypeDef<TPU_Dialect, name, traits> {
  let mnemonic = keyword;
}

def TPU_Semaphore : TPU_Type<"Semaphore", "semaphore", [MemRefElementTypeInterface]> {
  let summary = "semaphore";
  let description = [{
    A counter that kernels signal and wait on. It is only ever a memref's element.

    ```mlir
    !tpu.semaphore
    ```
  }];
}

def TPU_DMASemaphore : TPU_Type<"DMASemaphore", "dma_semaphore", [MemRefElementTypeInterface]> {
  let summary = "DMA semaphore";
  let description = [{
    A counter that copies signal as they finish. It is only ever a memref's element.

    ```mlir
    !tpu.dma_semaphore
    ```
  }];
}

def TPU_Float8EXMY : TPU_Type<"Float8EXMY", "float8_exmy",
    [DeclareTypeInterfaceMethods<FloatTypeInterface>]> {
  let summary = "small float in a byte";
  let description = [{
    Another float type, kept in the low bits of a byte. The rules of `tpu` ops count it as 8
    bits wide.

    ```mlir
    !tpu.float8_exmy<f6E3M2FN>
    ```
  }];
  let parameters = (ins "::mlir::FloatType":$underlyingType);
  let assemblyFormat = "`<` $underlyingType `>`";
}

#endif // MOSAIC_TPU_TYPES_TD
