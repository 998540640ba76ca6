"""A matmul of 1024x1024x1024 and an attention of 2x512x64, both in f16.

triton_interpreter.py export NAME FOLDER   writes NAME.ttir, NAME.ttgir and NAME.npz, with no GPU
triton_interpreter.py interpret NAME       runs it under TRITON_INTERPRET=1, and prints the seconds
"""

import os
import sys
import time
from pathlib import Path

os.environ["TRITON_INTERPRET"] = str(int(sys.argv[1] == "interpret"))

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.interpreter import GridExecutor


@triton.jit
def matmul(a, b, c, size):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, size, 64):
        inner = start + tl.arange(0, 64)
        left = tl.load(a + rows * size + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total.to(tl.float16))


@triton.jit
def attention(q, k, v, out, length):
    block = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    head = tl.program_id(1) * length * 64
    own = head + tl.program_id(0) * 64 * 64 + block
    queries, total = tl.load(q + own), tl.zeros((64, 64), tl.float32)
    peak, weight = tl.full((64,), -1e30, tl.float32), tl.zeros((64,), tl.float32)
    for start in range(0, length, 64):
        others = head + start * 64 + block
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * 0.125
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total = tl.dot(shares.to(tl.float16), tl.load(v + others), total * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(shares, 1)
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


class Tensor:
    """All that the interpreter asks of a tensor."""

    dtype = "float16"

    def __init__(self, array):
        self.data_ptr = lambda: array.ctypes.data


def main():
    kernel, shape, grid = {
        "matmul": (matmul, (1024, 1024), (8, 8)),
        "attention": (attention, (2, 512, 64), (8, 2)),
    }[name := sys.argv[2]]
    *pointers, size = kernel.arg_names
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype(np.float16) for _ in pointers]
    if sys.argv[1] == "interpret":
        # Without its copies to and from the host, the interpreter needs no PyTorch.
        GridExecutor._init_args_hst = lambda self, *both: both
        GridExecutor._restore_args_dev = lambda *_: None
        tensors, start = list(map(Tensor, arrays)), time.perf_counter()
        kernel[grid](*tensors, shape[1])
        print(time.perf_counter() - start)
        return
    signature = dict.fromkeys(pointers, "*fp16") | {size: "i32"}
    aligned = {(number,): [["tt.divisibility", 16]] for number in range(len(signature))}
    source = triton.compiler.ASTSource(kernel, signature, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    for form in "ttir", "ttgir":
        Path(sys.argv[3], f"{name}.{form}").write_text(compiled.asm[form])
    operands = {f"in{number}": x for number, x in enumerate([*arrays, shape[1]])}
    np.savez(Path(sys.argv[3], f"{name}.npz"), grid=grid, **operands)


main()
