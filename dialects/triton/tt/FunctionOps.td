// Functions, the grid, and debugging

include "dialects/triton/tt/OpBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/CallInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"

def TT_FuncOp : TT_Op<"func",
    [AutomaticAllocationScope, FunctionOpInterface, IsolatedFromAbove,
     HasParent<"::mlir::ModuleOp">]> {
  let summary = "Define a function";
  let description = [{
    The public one is the kernel, which each program of the grid runs. A tensor in it has a power of
    two of elements, up to 2^20. In TTGIR each also has a distributed encoding that fits the
    module's warps.

    ```mlir
    tt.func public @kernel(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
      tt.return
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region AnyRegion:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Region *getCallableRegion() { return isExternal() ? nullptr : &getBody(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
  }];
}

def TT_ReturnOp : TT_Op<"return", [Pure, ReturnLike, Terminator, HasParent<"FuncOp">]> {
  let summary = "Leave a function";
  let description = [{
    Its operands are the function's results.

    ```mlir
    tt.func private @same(%x: f32) -> f32 {
      tt.return %x : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$srcs);
  let assemblyFormat = "attr-dict ($srcs^ `:` type($srcs))?";
  let hasVerifier = 1;
}

def TT_CallOp : TT_Op<"call", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Call a function";
  let description = [{
    Triton inlines all functions but those that are marked `noinline`. The callee's offsets in
    shared memory count from the call's `allocation.offset`.

    ```mlir
    tt.func private @again(%x: f32) {
      tt.call @again(%x) : (f32) -> ()
      tt.return
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def TT_GetProgramIdOp : TT_Op<"get_program_id", [Pure]> {
  let summary = "Give the program's place in the grid";
  let description = [{
    It counts from 0.

    ```mlir
    %row = tt.get_program_id x : i32
    ```
  }];
  let arguments = (ins TT_Axis:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}

def TT_GetNumProgramsOp : TT_Op<"get_num_programs", [Pure]> {
  let summary = "Give a size of the grid";
  let description = [{
    It counts programs.

    ```mlir
    %rows = tt.get_num_programs x : i32
    ```
  }];
  let arguments = (ins TT_Axis:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}

def TT_AssertOp : TT_Op<"assert"> {
  let summary = "Stop unless a condition holds";
  let description = [{
    Every element must be true.

    ```mlir
    tt.assert %is_valid, "too short" : tensor<4xi1>
    ```
  }];
  let arguments = (ins TT_Mask:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def TT_PrintOp : TT_Op<"print"> {
  let summary = "Print some values";
  let description = [{
    Each comes after the prefix. `isSigned` has a flag for each.

    ```mlir
    tt.print " x: " {hex = false, isSigned = array<i32: 0>} : %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$prefix, BoolAttr:$hex, Variadic<TT_Value>:$args,
                       DenseI32ArrayAttr:$isSigned);
  let assemblyFormat = "$prefix attr-dict (`:` $args^ `:` type($args))?";
  let hasVerifier = 1;
}
