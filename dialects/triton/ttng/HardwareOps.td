// Hopper's tensor cores, mbarriers and TMA, and Blackwell's tensor memory

include "dialects/triton/ttg/Types.td"
include "dialects/triton/ttng/Attributes.td"
include "dialects/triton/tt/OpBase.td"

class TTNG_Op<string mnemonic, list<Trait> traits = []> : Op<TTNG_Dialect, mnemonic, traits>;

def TTNG_Operand : AnyTypeOf<[TT_Tensor, TTG_MemDesc]>;

def TTNG_WarpGroupDotOp : TTNG_Op<"warp_group_dot", [AllTypesMatch<["c", "d"]>]> {
  let summary = "Multiply matrices on Hopper's tensor cores";
  let description = [{
    It is `tt.dot`, with `b` in shared memory. If `useC` is false, `c` counts as zero. With
    `isAsync`, it reads its operands until a wait retires it.

    ```mlir
    %d = ttng.warp_group_dot %a, %b, %c {isAsync = true} : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> * !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TTNG_Operand:$a, TTG_MemDesc:$b, TT_Tensor:$c, Optional<I1>:$useC,
                       TT_DefaultPrecision:$inputPrecision,
                       DefaultValuedAttr<I32Attr, "0">:$maxNumImpreciseAcc, TT_Flag<>:$isAsync);
  let results = (outs TT_Tensor:$d);
  let assemblyFormat = [{
    $a `,` $b `,` $c (`,` $useC^)? attr-dict `:` type($a) `*` qualified(type($b)) `->` type($d)
  }];
  let hasVerifier = 1;
}

def TTNG_WarpGroupDotWaitOp : TTNG_Op<"warp_group_dot_wait",
    [RangedTypesMatchWith<"it gives its operands", "inputs", "outputs", "$_self">]> {
  let summary = "Wait for multiplications";
  let description = [{
    It retires all but the latest `pendings` of the warpgroup's, and gives its operands.

    ```mlir
    %done = ttng.warp_group_dot_wait %d {pendings = 0 : i32} : tensor<8x8xf32>
    ```
  }];
  let arguments = (ins Variadic<TTNG_Operand>:$inputs,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$pendings);
  let results = (outs Variadic<TTNG_Operand>:$outputs);
  let assemblyFormat = "$inputs attr-dict `:` type($inputs)";
}

def TTNG_FenceAsyncSharedOp : TTNG_Op<"fence_async_shared"> {
  let summary = "Show stores to the tensor cores and to TMA";
  let description = [{
    It is no barrier.

    ```mlir
    ttng.fence_async_shared {bCluster = false}
    ```
  }];
  let arguments = (ins BoolAttr:$bCluster);
  let assemblyFormat = "attr-dict";
}

def TTNG_InitBarrierOp : TTNG_Op<"init_barrier"> {
  let summary = "Initialize an mbarrier";
  let description = [{
    Each of its phases takes `count` arrivals, and the bytes that it expects.

    ```mlir
    ttng.init_barrier %barrier, 1 : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$alloc, ConfinedAttr<I32Attr, [IntPositive]>:$count);
  let assemblyFormat = "$alloc `,` $count attr-dict `:` qualified(type($alloc))";
}

def TTNG_InvalBarrierOp : TTNG_Op<"inval_barrier"> {
  let summary = "End the life of an mbarrier";
  let description = [{
    Its bytes may then be used for anything.

    ```mlir
    ttng.inval_barrier %barrier : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$alloc);
  let assemblyFormat = "$alloc attr-dict `:` qualified(type($alloc))";
}

def TTNG_BarrierExpectOp : TTNG_Op<"barrier_expect"> {
  let summary = "Arrive on an mbarrier, and have it expect bytes";
  let description = [{
    One thread does so, if `pred` is true.

    ```mlir
    ttng.barrier_expect %barrier, 256, %true : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$alloc, I32Attr:$size, I1:$pred);
  let assemblyFormat = "$alloc `,` $size attr-dict `,` $pred `:` qualified(type($alloc))";
}

def TTNG_ArriveBarrierOp : TTNG_Op<"arrive_barrier"> {
  let summary = "Arrive on an mbarrier";
  let description = [{
    One thread does so, `count` times.

    ```mlir
    ttng.arrive_barrier %barrier, 1 : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$alloc, ConfinedAttr<I32Attr, [IntPositive]>:$count,
                       Optional<I1>:$pred);
  let assemblyFormat = "$alloc `,` $count (`,` $pred^)? attr-dict `:` qualified(type($alloc))";
}

def TTNG_WaitBarrierOp : TTNG_Op<"wait_barrier", [AttrSizedOperandSegments]> {
  let summary = "Wait for a phase of an mbarrier";
  let description = [{
    It returns once the phase of that parity has ended. `deps` only keeps buffers alive.

    ```mlir
    ttng.wait_barrier %barrier, %parity : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$alloc, I32:$phase, Optional<I1>:$pred,
                       Variadic<TTG_MemDesc>:$deps);
  let assemblyFormat = [{
    $alloc `,` $phase (`,` $pred^)? (`deps` $deps^)? attr-dict `:` qualified(type($alloc)) (`,`
    type($deps)^)?
  }];
}

def TTNG_TensormapCreateOp : TTNG_Op<"tensormap_create", [AttrSizedOperandSegments]> {
  let summary = "Write a TMA descriptor to global memory";
  let description = [{
    The lists have the minor dimension first. The strides count bytes, and leave the minor one out.

    ```mlir
    ttng.tensormap_create %map, %base, [%box], [%size], [], [%one] {elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 0 : i32} : (!tt.ptr<i8>, !tt.ptr<f32>, i32, i32, i32) -> ()
    ```
  }];
  let arguments = (ins TT_Pointer:$desc_ptr, TT_Pointer:$global_address, Variadic<I32>:$box_dim,
                       Variadic<I32>:$global_dim, Variadic<I64>:$global_stride,
                       Variadic<I32>:$element_stride, I32Attr:$elem_type,
                       I32Attr:$interleave_layout, I32Attr:$swizzle_mode, I32Attr:$fill_mode);
  let assemblyFormat = [{
    $desc_ptr `,` $global_address `,` `[` $box_dim `]` `,` `[` $global_dim `]` `,` `[`
    $global_stride `]` `,` `[` $element_stride `]` attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def TTNG_TensormapFenceproxyAcquireOp : TTNG_Op<"tensormap_fenceproxy_acquire"> {
  let summary = "Show a new descriptor to TMA";
  let description = [{
    It comes between a `tensormap_create` and the first use.

    ```mlir
    ttng.tensormap_fenceproxy_acquire %map : !tt.ptr<i8>
    ```
  }];
  let arguments = (ins TT_Pointer:$desc_ptr);
  let assemblyFormat = "$desc_ptr attr-dict `:` qualified(type($desc_ptr))";
}

def TTNG_ReinterpretTensorDescriptorOp : TTNG_Op<"reinterpret_tensor_descriptor", [Pure]> {
  let summary = "Take a pointer as a descriptor";
  let description = [{
    It points to what `tensormap_create` wrote.

    ```mlir
    %d = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !tt.tensordesc<tensor<8x8xf32>>
    ```
  }];
  let arguments = (ins TT_Pointer:$rawDesc);
  let results = (outs TT_Descriptor:$result);
  let assemblyFormat = [{
    $rawDesc attr-dict `:` qualified(type($rawDesc)) `to` qualified(type($result))
  }];
}

def TTNG_AsyncTMACopyGlobalToLocalOp : TTNG_Op<"async_tma_copy_global_to_local"> {
  let summary = "Start a load by TMA";
  let description = [{
    It counts the block's bytes on the barrier. What lies outside the array is the descriptor's
    padding.

    ```mlir
    ttng.async_tma_copy_global_to_local %d[%i, %j] %buffer, %barrier, %true : !tt.tensordesc<tensor<8x8xf32>>, !ttg.memdesc<1xi64, #flat, #smem, mutable> -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TT_Descriptor:$desc, Variadic<I32>:$coord, TTG_MemDesc:$barrier,
                       TTG_MemDesc:$dst, I1:$pred, TT_DefaultCache:$cache,
                       TT_DefaultEviction:$evict, TT_Flag<>:$isVolatile);
  let assemblyFormat = [{
    $desc `[` $coord `]` $dst `,` $barrier `,` $pred oilist(`cacheModifier` `=` $cache |
    `evictionPolicy` `=` $evict) attr-dict `:` qualified(type($desc)) `,` qualified(type($barrier))
    `->` qualified(type($dst))
  }];
  let hasVerifier = 1;
}

def TTNG_AsyncTMACopyLocalToGlobalOp : TTNG_Op<"async_tma_copy_local_to_global"> {
  let summary = "Start a store by TMA";
  let description = [{
    It reads the buffer until its wait.

    ```mlir
    ttng.async_tma_copy_local_to_global %d[%i, %j] %buffer : !tt.tensordesc<tensor<8x8xf32>>, !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TT_Descriptor:$desc, Variadic<I32>:$coord, TTG_MemDesc:$src);
  let assemblyFormat = [{
    $desc `[` $coord `]` $src attr-dict `:` qualified(type($desc)) `,` qualified(type($src))
  }];
  let hasVerifier = 1;
}

def TTNG_AsyncTMAReduceOp : TTNG_Op<"async_tma_reduce"> {
  let summary = "Start a store by TMA that combines, atomically";
  let description = [{
    It reads the buffer until its wait.

    ```mlir
    ttng.async_tma_reduce add, %d[%i, %j] %buffer : !tt.tensordesc<tensor<8x8xf32>>, !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TT_Reduction:$kind, TT_Descriptor:$desc, Variadic<I32>:$coord,
                       TTG_MemDesc:$src);
  let assemblyFormat = [{
    $kind `,` $desc `[` $coord `]` $src attr-dict `:` qualified(type($desc)) `,`
    qualified(type($src))
  }];
  let hasVerifier = 1;
}

def TTNG_TMAStoreWaitOp : TTNG_Op<"async_tma_store_wait"> {
  let summary = "Wait for stores by TMA";
  let description = [{
    All but the latest `pendings` have then read their buffers.

    ```mlir
    ttng.async_tma_store_wait {pendings = 0 : i32}
    ```
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pendings);
  let assemblyFormat = "attr-dict";
}

def TTNG_TMEMAllocOp : TTNG_Op<"tmem_alloc"> {
  let summary = "Allocate tensor memory";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    %cells = ttng.tmem_alloc : () -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins Optional<TT_Tensor>:$src);
  let results = (outs TTG_MemDesc:$result, Optional<TTG_Token>:$token);
  let assemblyFormat = "($src^)? attr-dict `:` functional-type(operands, results)";
}

def TTNG_TMEMLoadOp : TTNG_Op<"tmem_load"> {
  let summary = "Load from tensor memory";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    %x = ttng.tmem_load %cells : !ttg.memdesc<8x8xf32, #shared, #smem, mutable> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$src, Optional<TTG_Token>:$dep);
  let results = (outs TT_Tensor:$result, Optional<TTG_Token>:$token);
  let assemblyFormat = [{
    $src `` custom<Token>($dep, type($token)) attr-dict `:` qualified(type($src)) `->` type($result)
  }];
}

def TTNG_TMEMStoreOp : TTNG_Op<"tmem_store"> {
  let summary = "Store to tensor memory";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    ttng.tmem_store %x, %cells, %true : tensor<8x8xf32> -> !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$dst, Optional<TTG_Token>:$dep, TT_Tensor:$src, I1:$pred);
  let results = (outs Optional<TTG_Token>:$token);
  let assemblyFormat = [{
    $src `,` $dst `` custom<Token>($dep, type($token)) `,` $pred attr-dict `:` type($src) `->`
    qualified(type($dst))
  }];
}

def TTNG_TCGen5MMAOp : TTNG_Op<"tc_gen5_mma", [AttrSizedOperandSegments]> {
  let summary = "Multiply matrices on Blackwell's tensor cores";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    ttng.tc_gen5_mma %a, %b, %cells, %true, %true : !ttg.memdesc<8x8xf32, #shared, #smem, mutable>, !ttg.memdesc<8x8xf32, #shared, #smem, mutable>, !ttg.memdesc<8x8xf32, #shared, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$a, TTG_MemDesc:$b, TTG_MemDesc:$d, Optional<TTG_Token>:$dep,
                       I1:$useD, I1:$pred, Variadic<TTG_MemDesc>:$barriers,
                       Variadic<I1>:$barrier_preds, UnitAttr:$is_async, UnitAttr:$two_ctas);
  let results = (outs Optional<TTG_Token>:$token);
  let assemblyFormat = [{
    $a `,` $b `,` $d `` custom<Token>($dep, type($token)) `,` $useD `,` $pred ``
    custom<Barriers>($barriers, $barrier_preds) attr-dict `:` qualified(type($a)) `,`
    qualified(type($b)) `,` qualified(type($d)) (`,` qualified(type($barriers))^)?
  }];
}

def TTNG_TCGen5CommitOp : TTNG_Op<"tc_gen5_commit"> {
  let summary = "Arrive on an mbarrier when Blackwell's tensor cores are done";
  let description = [{
    It is read and written, but not simulated.

    ```mlir
    ttng.tc_gen5_commit %barrier : !ttg.memdesc<1xi64, #flat, #smem, mutable>
    ```
  }];
  let arguments = (ins TTG_MemDesc:$barrier, Optional<I1>:$pred, UnitAttr:$two_ctas);
  let assemblyFormat = "$barrier (`,` $pred^)? attr-dict `:` qualified(type($barrier))";
}
