// The matrix unit

include "dialects/tpu/OpBase.td"

class TPU_ContractionOp<string mnemonic>
    : TPU_Op<mnemonic, [Pure, AllTypesMatch<["acc", "result"]>]> {
  let results = (outs TPU_Vector:$result);
  let syntax = [{
    $lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) `,` type($acc) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TPU_MatmulOp : TPU_ContractionOp<"matmul"> {
  let summary = "Multiply matrices and accumulate";
  let description = [{
    Computes `acc + lhs * rhs` in 32 bits. `dimension_numbers`, when present, overrides
    `transpose_rhs`; `transpose_lhs` must be false. `f32` operands may be rounded to `bf16`
    unless `precision` says otherwise. `transpose_lhs_hint` affects only speed, and is false in
    old text that lacks it.

    ```mlir
    %c = tpu.matmul %a, %b, %acc {transpose_lhs_hint = false} : vector<8x128xbf16>, vector<128x256xbf16>, vector<8x256xf32> -> vector<8x256xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$lhs, TPU_Vector:$rhs, TPU_Vector:$acc,
                       TPU_Flag<>:$transpose_lhs, TPU_Flag<>:$transpose_rhs,
                       OptionalAttr<TPU_ContractPrecisionAttr>:$precision,
                       OptionalAttr<TPU_DotDimensionNumbersAttr>:$dimension_numbers,
                       OptionalAttr<BoolAttr>:$transpose_lhs_hint);
  let hasCanonicalizer = 1;
}

def TPU_ConvOp : TPU_ContractionOp<"conv"> {
  let summary = "Convolve and accumulate";
  let description = [{
    Adds the convolution of `lhs` with the kernel `rhs` to `acc`, as XLA defines it. `padding`
    has a low and a high entry for each spatial dimension, and negative entries crop.

    ```mlir
    %y = tpu.conv %x, %k, %acc {dimension_numbers = #tpu.conv_dimension_numbers<0, 2, [1], 1, 2, [0], 0, 2, [1]>, lhs_dilation = array<i64: 1>, padding = array<i64: 0, 0>, rhs_dilation = array<i64: 1>, window_reversal = array<i1: false>, window_strides = array<i64: 1>} : vector<1x16x8xf32>, vector<3x8x4xf32>, vector<1x14x4xf32> -> vector<1x14x4xf32>
    ```
  }];
  let arguments = (ins TPU_Vector:$lhs, TPU_Vector:$rhs, TPU_Vector:$acc,
                       TPU_ConvDimensionNumbersAttr:$dimension_numbers,
                       DenseI64ArrayAttr:$window_strides, DenseI64ArrayAttr:$padding,
                       DenseI64ArrayAttr:$lhs_dilation, DenseI64ArrayAttr:$rhs_dilation,
                       DenseBoolArrayAttr:$window_reversal,
                       DefaultValuedAttr<I64Attr, "1">:$feature_group_count,
                       DefaultValuedAttr<I64Attr, "1">:$batch_group_count,
                       OptionalAttr<TPU_ContractPrecisionAttr>:$precision);
}

def TPU_MatmulPushRhsOp : TPU_Op<"matmul_push_rhs"> {
  let summary = "Stage a right operand in a matrix unit";
  let description = [{
    Puts `rhs`, or its transpose, in one of the unit's staging registers. A later multiplication
    takes it from there with `load_staged_rhs`.

    ```mlir
    tpu.matmul_push_rhs %b {mxu_index = 0 : i32, staging_register = 1 : i32} : vector<256x256xbf16>
    ```
  }];
  let arguments = (ins TPU_Vector:$rhs, I32Attr:$mxu_index,
                       DefaultValuedAttr<I32Attr, "0">:$staging_register, TPU_Flag<>:$transpose);
  let syntax = "$rhs attr-dict `:` type($rhs)";
}

def TPU_MatmulAccLhsOp : TPU_Op<"matmul_acc_lhs"> {
  let summary = "Multiply into a matrix unit's accumulator";
  let description = [{
    Adds `lhs` times the unit's current right operand to the accumulator at `acc`. With
    `load_staged_rhs`, that staging register first becomes the current right operand.

    ```mlir
    tpu.matmul_acc_lhs 0, %a {load_staged_rhs = 1 : i32, mxu_index = 0 : i32} : vector<16x256xbf16>
    ```
  }];
  let arguments = (ins I32Attr:$acc, TPU_Vector:$lhs, I32Attr:$mxu_index,
                       OptionalAttr<I32Attr>:$load_staged_rhs);
  let syntax = "$acc `,` $lhs attr-dict `:` type($lhs)";
}

def TPU_MatmulPopOp : TPU_Op<"matmul_pop"> {
  let summary = "Take a result from a matrix unit's accumulator";
  let description = [{
    Returns the accumulator at `acc`, and leaves it zero.

    ```mlir
    %c = tpu.matmul_pop 0 {mxu_index = 0 : i32} : vector<16x256xf32>
    ```
  }];
  let arguments = (ins I32Attr:$acc, I32Attr:$mxu_index);
  let results = (outs VectorOfRank<[2]>:$result);
  let syntax = "$acc attr-dict `:` type($result)";
}

def TPU_MatmulLhsFifoOp : TPU_Op<"matmul_lhs_fifo"> {
  let summary = "Multiply into a matrix unit's result queue";
  let description = [{
    Like `tpu.matmul_acc_lhs`, but the product joins a queue.

    ```mlir
    tpu.matmul_lhs_fifo %a {load_staged_rhs = 0 : i32, mxu_index = 1 : i32} : vector<16x256xbf16>
    ```
  }];
  let arguments = (ins TPU_Vector:$lhs, I32Attr:$mxu_index,
                       OptionalAttr<I32Attr>:$load_staged_rhs);
  let syntax = "$lhs attr-dict `:` type($lhs)";
}

def TPU_MatmulPopFifoOp : TPU_Op<"matmul_pop_fifo"> {
  let summary = "Take a result from a matrix unit's queue";
  let description = [{
    Returns the oldest rows in the queue of the given unit.

    ```mlir
    %c = tpu.matmul_pop_fifo 1 : vector<16x256xf32>
    ```
  }];
  let arguments = (ins I32Attr:$mxu_index);
  let results = (outs VectorOfRank<[2]>:$result);
  let syntax = "$mxu_index attr-dict `:` type($result)";
}
