// Scopes, debugging and the state of the core

include "dialects/tpu/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

class TPU_ScopeOp<string mnemonic, list<Trait> traits = []> : TPU_Op<mnemonic,
    traits # [RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">]> {
  let regions = (region SizedRegion<1>:$region);
}

def TPU_RegionOp : TPU_ScopeOp<"region", [AutomaticAllocationScope]> {
  let summary = "A scope for allocations";
  let description = [{
    Runs its block once and returns what that yields. Buffers and semaphores allocated inside
    end with it, so only scalars and vectors may be yielded.

    ```mlir
    %y = "tpu.region"() ({ tpu.yield %x : f32 }) : () -> f32
    ```
  }];
  let results = (outs Variadic<AnyTypeOf<[AnyInteger, AnyFloat, Index, AnyVectorOfAnyRank]>>:$results);
}

def TPU_TraceOp : TPU_ScopeOp<"trace"> {
  let summary = "A named scope in the profile";
  let description = [{
    Runs its block once and returns what that yields.

    ```mlir
    %y = "tpu.trace"() <{level = 10 : i32, message = "softmax"}> ({ tpu.yield %x : f32 }) : () -> f32
    ```
  }];
  let arguments = (ins StrAttr:$message, I32Attr:$level);
  let results = (outs Variadic<AnyType>:$results);
}

def TPU_YieldOp : TPU_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "End a scope";
  let description = [{
    Its operands become the results of the enclosing `tpu.region` or `tpu.trace`.

    ```mlir
    "tpu.region"() ({ tpu.yield }) : () -> ()
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$results);
  let builders = [OpBuilder<(ins), [{}]>];
  let syntax = "attr-dict ($results^ `:` type($results))?";
}

def TPU_IterationBoundOp : TPU_Op<"iteration_bound"> {
  let summary = "The size of a grid dimension";
  let description = [{
    The only way to read a dynamic bound, which is no argument of the kernel function.

    ```mlir
    %steps = tpu.iteration_bound 0 : i32
    ```
  }];
  let arguments = (ins I32Attr:$dim);
  let results = (outs I32:$result);
  let syntax = "$dim attr-dict `:` type($result)";
}

def TPU_TraceStartOp : TPU_Op<"trace_start"> {
  let summary = "Open a named scope in the profile";
  let description = [{
    The next `tpu.trace_stop` that no later start claims closes it.

    ```mlir
    "tpu.trace_start"() <{level = 10 : i32, message = "softmax"}> : () -> ()
    ```
  }];
  let arguments = (ins StrAttr:$message, I32Attr:$level);
}

def TPU_TraceStopOp : TPU_Op<"trace_stop"> {
  let summary = "Close a scope in the profile";
  let description = [{
    Closes the innermost scope that `tpu.trace_start` opened.

    ```mlir
    "tpu.trace_stop"() : () -> ()
    ```
  }];
}

def TPU_TraceValueOp : TPU_Op<"trace_value"> {
  let summary = "Record a scalar in the profile";
  let description = [{
    The value appears under `label`.

    ```mlir
    tpu.trace_value %x, "loss" : f32
    ```
  }];
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value, StrAttr:$label);
  let syntax = "$value `,` $label attr-dict `:` type($value)";
}

def TPU_LogOp : TPU_Op<"log"> {
  let summary = "Print values";
  let description = [{
    Prints the tag and then the values, or if `formatted`, the tag with values in its slots. JAX
    writes those as `$0`, or as `$s0`, `$u0` and `$f0` for signed, unsigned and float; `{}` takes
    the next value. A SparseCore prints at most one value, unformatted, and its scalar subcore no
    vector.

    ```mlir
    tpu.log "step {} has loss {}" {formatted = true} : [%i, %x] : i32, f32
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, StrAttr:$tag, TPU_Flag<>:$formatted);
  let syntax = "$tag attr-dict (`:` `[` $inputs^ `]` `:` type($inputs))?";
  let hasVerifier = 1;
}

def TPU_LogBufferOp : TPU_Op<"log_buffer"> {
  let summary = "Print a buffer";
  let description = [{
    Prints the tag, and the part of the buffer that `shape` covers.

    ```mlir
    tpu.log_buffer "scores" {shape = array<i64: 5, 100>} : %ref : memref<8x128xf32>
    ```
  }];
  let arguments = (ins AnyMemRef:$input, DenseI64ArrayAttr:$shape, StrAttr:$tag);
  let syntax = "$tag attr-dict `:` $input `:` type($input)";
  let hasVerifier = 1;
}

def TPU_PRNGSeed32Op : TPU_Op<"prng_set_seed_32"> {
  let summary = "Seed the core's random generator";
  let description = [{
    The same seeds give the same bits again.

    ```mlir
    "tpu.prng_set_seed_32"(%a, %b) : (i32, i32) -> ()
    ```
  }];
  let arguments = (ins Variadic<I32>:$seeds);
}

def TPU_PRNGRandomBitsOp : TPU_Op<"prng_random_bits"> {
  let summary = "Draw random bits";
  let description = [{
    Each use gives new bits. The sequence is unspecified.

    ```mlir
    %bits = "tpu.prng_random_bits"() : () -> vector<8x128xi32>
    ```
  }];
  let results = (outs TPU_Vector:$output);
}

def TPU_DelayOp : TPU_Op<"delay"> {
  let summary = "Stall the core";
  let description = [{
    Does nothing for the given number of nanoseconds.

    ```mlir
    tpu.delay %nanos
    ```
  }];
  let arguments = (ins I32:$nanos);
  let syntax = "$nanos attr-dict";
}

def TPU_RequestPStateOp : TPU_Op<"request_p_state"> {
  let summary = "Ask for a clock state";
  let description = [{
    It changes speed and power, never a result.

    ```mlir
    tpu.request_p_state 2
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$p_state);
  let syntax = "$p_state attr-dict";
}
