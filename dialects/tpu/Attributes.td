#ifndef MOSAIC_TPU_ATTRIBUTES_TD
#define MOSAIC_TPU_ATTRIBUTES_TD

include "dialects/tpu/Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"

// An enum whose cases count up from `first`. Only their names are ever stored.
class TPU_Enum<string name, string summary, list<string> cases, int first = 0>
    : I32Enum<name, summary, !foreach(i, !range(cases),
          I32EnumCase<cases[i], !add(i, first), cases[i]>)> {
  let cppNamespace = "::mosaic::tpu";
}

class TPU_EnumAttr<EnumInfo info, string keyword> : EnumAttr<TPU_Dialect, info, keyword> {
  let assemblyFormat = "`<` $value `>`";
}

class TPU_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<TPU_Dialect, name, traits> {
  let mnemonic = keyword;
}

def TPU_IntList : ArrayRefParameter<"int64_t"> {
  let parser = "parseIntList($_parser)";
  let printer = "printIntList($_printer, $_self)";
}

def TPU_CoreType : TPU_Enum<"CoreType", "core type",
    ["tc", "sc_scalar_subcore", "sc_vector_subcore"]>;
def TPU_CoreTypeAttr : TPU_EnumAttr<TPU_CoreType, "core_type"> {
  let description = [{
    A TensorCore, or one of a SparseCore's two kinds of subcore. An op's *issuer* is the
    `tpu.core_type` of the nearest enclosing op that has one, and `tc` if none does.

    ```mlir
    #tpu.core_type<sc_vector_subcore>
    ```
  }];
}

def TPU_DimensionSemantics : TPU_Enum<"DimensionSemantics", "grid dimension semantics",
    ["parallel", "arbitrary", "core_parallel", "subcore_parallel"]>;
def TPU_DimensionSemanticsAttr : TPU_EnumAttr<TPU_DimensionSemantics, "dimension_semantics"> {
  let description = [{
    How the steps along a grid dimension may run: in any order, in order, or one on each core
    or subcore.

    ```mlir
    #tpu.dimension_semantics<arbitrary>
    ```
  }];
}

def TPU_PipelineMode : TPU_Enum<"PipelineMode", "pipeline mode",
    ["synchronous", "double_buffered"], 1>;
def TPU_PipelineModeAttr : TPU_EnumAttr<TPU_PipelineMode, "pipeline_mode"> {
  let description = [{
    Whether an operand's window has one buffer or two.

    ```mlir
    #tpu.pipeline_mode<double_buffered>
    ```
  }];
}

def TPU_RevisitMode : TPU_Enum<"RevisitMode", "revisit mode", ["immediate", "any"]>;
def TPU_RevisitModeAttr : TPU_EnumAttr<TPU_RevisitMode, "revisit_mode"> {
  let description = [{
    Whether the grid comes back to an output block only in consecutive steps, or at any time.

    ```mlir
    #tpu.revisit_mode<any>
    ```
  }];
}

def TPU_ContractPrecision : TPU_Enum<"ContractPrecision", "contraction precision",
    ["bf16", "fp32", "bf16x3"]>;
def TPU_ContractPrecisionAttr : TPU_EnumAttr<TPU_ContractPrecision, "contract_precision"> {
  let description = [{
    How much of an `f32` operand the matrix unit must use.

    ```mlir
    #tpu.contract_precision<fp32>
    ```
  }];
}

def TPU_PackFormat : TPU_Enum<"PackFormat", "pack format", ["compressed", "interleaved"]>;
def TPU_PackFormatAttr : TPU_EnumAttr<TPU_PackFormat, "pack_format"> {
  let description = [{
    Where packing puts each value. `compressed` stacks the rows of the sources, one source
    after another. `interleaved` leaves every value in its own sublane and lane.

    ```mlir
    #tpu.pack_format<compressed>
    ```
  }];
}

def TPU_RoundingMode : TPU_Enum<"RoundingMode", "rounding mode",
    ["towards_zero", "to_nearest_even"]>;
def TPU_RoundingModeAttr : TPU_EnumAttr<TPU_RoundingMode, "rounding_mode"> {
  let description = [{
    Which neighbour a conversion takes when it cannot be exact.

    ```mlir
    #tpu.rounding_mode<towards_zero>
    ```
  }];
}

def TPU_ReductionKind : TPU_Enum<"ReductionKind", "reduction kind",
    ["sum", "max", "min", "arg_max", "arg_min", "find_first_set",
     "maxf", "minf", "maxsi", "minsi", "maxui", "minui"]>;
def TPU_ReductionKindAttr : TPU_EnumAttr<TPU_ReductionKind, "reduction_kind"> {
  let description = [{
    What a reduction computes. `max` and `min` are the spellings of JAX before 0.12: on
    integers they are unsigned in `tpu.scan` and signed elsewhere.

    ```mlir
    #tpu.reduction_kind<maxf>
    ```
  }];
}

def TPU_MemorySpace : TPU_Enum<"MemorySpace", "memory space",
    ["vmem", "smem", "hbm", "cmem", "semaphore_mem", "vmem_shared", "host", "any"]>;
def TPU_MemorySpaceAttr : TPU_Attr<"MemorySpace", "memory_space"> {
  let summary = "memory space";
  let description = [{
    Where a memref lives: `vmem`, `smem`, `hbm`, `cmem`, `semaphore_mem`, `vmem_shared`, `host`
    or `any`. A core type after it is the *owner*. Every core type can own `smem` and
    `semaphore_mem`, all but a scalar subcore `vmem`, and only a TensorCore `cmem`.

    ```mlir
    #tpu.memory_space<semaphore_mem, sc_vector_subcore>
    ```
  }];
  let parameters = (ins
    EnumParameter<TPU_MemorySpace>:$value,
    OptionalParameter<"std::optional<::mosaic::tpu::CoreType>">:$owner);
  let assemblyFormat = "`<` $value (`,` $owner^)? `>`";
  let genVerifyDecl = 1;
}

def TPU_TiledLayoutAttr : TPU_Attr<"TiledLayout", "tiled",
    [DeclareAttrInterfaceMethods<MemRefLayoutAttrInterface, ["isIdentity", "verifyLayout"]>]> {
  let summary = "tiled memref layout";
  let description = [{
    Zero or more tiles, then one stride for each dimension. The first tile cuts up the minor
    dimensions, and each later tile cuts up the one before. Strides count first-level tiles,
    and may be `?`.

    ```mlir
    #tpu.tiled<(8,128)(2,1),[2,1]>
    ```
  }];
  let parameters = (ins
    ArrayRefParameter<"::mlir::DenseI64ArrayAttr">:$tiles,
    ArrayRefParameter<"int64_t">:$strides);
  let hasCustomAssemblyFormat = 1;
}

def TPU_VectorLayoutAttr : TPU_Attr<"VectorLayout", "vpad"> {
  let summary = "vector layout";
  let description = [{
    Where a vector's elements sit in vregs: the bit width, the offsets of the first element
    (`*` for replicated), the tiling, and optionally the implicit dimensions `-1`, `-2` or
    `-2,-1`. A value that is no vector has `"none"`. Ops list theirs in the discardable
    attributes `in_layout` and `out_layout`.

    ```mlir
    #tpu.vpad<"32,{*,0},(8,128),-2">
    ```
  }];
  let parameters = (ins StringRefParameter<>:$text);
  let assemblyFormat = "`<` $text `>`";
  let genVerifyDecl = 1;
}

def TPU_DotDimensionNumbersAttr : TPU_Attr<"DotDimensionNumbers", "dot_dimension_numbers"> {
  let summary = "matmul dimension numbers";
  let description = [{
    The role of each dimension in a `tpu.matmul`: contracting (left, right), free (left, right),
    the result's order as pairs of operand (0 is left) and dimension, and batch (left, right).

    ```mlir
    #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>
    ```
  }];
  let parameters = (ins
    TPU_IntList:$lhsContracting, TPU_IntList:$rhsContracting,
    TPU_IntList:$lhsFree, TPU_IntList:$rhsFree,
    TPU_IntList:$outputOrder,
    TPU_IntList:$lhsBatch, TPU_IntList:$rhsBatch);
  let assemblyFormat = "`<` params `>`";
}

def TPU_ConvDimensionNumbersAttr : TPU_Attr<"ConvDimensionNumbers", "conv_dimension_numbers"> {
  let summary = "convolution dimension numbers";
  let description = [{
    The role of each dimension in a `tpu.conv`: the input's batch, feature and spatial ones, the
    kernel's input feature, output feature and spatial ones, and the output's like the input's.

    ```mlir
    #tpu.conv_dimension_numbers<0, 2, [1], 1, 2, [0], 0, 2, [1]>
    ```
  }];
  let parameters = (ins
    "int64_t":$inputBatch, "int64_t":$inputFeature, TPU_IntList:$inputSpatial,
    "int64_t":$kernelInput, "int64_t":$kernelOutput, TPU_IntList:$kernelSpatial,
    "int64_t":$outputBatch, "int64_t":$outputFeature, TPU_IntList:$outputSpatial);
  let assemblyFormat = "`<` params `>`";
}

def TPU_ElementWindowAttr : TPU_Attr<"ElementWindow", "element_window"> {
  let summary = "element-indexed window";
  let description = [{
    Marks a window whose index map counts elements, not blocks. It holds the padding before and
    after the operand, for each dimension.

    ```mlir
    #tpu.element_window<[0, 0], [2, 0]>
    ```
  }];
  let parameters = (ins TPU_IntList:$padLow, TPU_IntList:$padHigh);
  let assemblyFormat = "`<` params `>`";
}

#endif // MOSAIC_TPU_ATTRIBUTES_TD
