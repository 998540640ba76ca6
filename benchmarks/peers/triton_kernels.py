"""Ten kernels that the table of costs was not made with. This writes their IR, with no GPU.

triton_kernels.py FOLDER    writes NAME.ttir, NAME.ttgir and NAME.json, as triton_times.py reads it
"""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

KERNELS = []


def kernel(programs, *arguments, warps=4):
    """An argument is a number, or a pointer's type, its array's size, and perhaps a bound."""

    def add(function):
        KERNELS.append((triton.jit(function), programs, arguments, warps))

    return add


@triton.jit
def tile(rows: tl.constexpr, columns: tl.constexpr):
    own = tl.program_id(0) * rows + tl.arange(0, rows)
    return own, own[:, None] * columns + tl.arange(0, columns)[None, :]


@kernel(8192, ("bf16", 1 << 25), ("bf16", 4096), ("bf16", 1 << 25), warps=8)
def rms_norm(x, weights, out):
    columns = tl.arange(0, 4096)
    values = tl.load(x + tl.program_id(0) * 4096 + columns).to(tl.float32)
    scaled = values * tl.rsqrt(tl.sum(values * values) / 4096 + 1e-6) * tl.load(weights + columns)
    tl.store(out + tl.program_id(0) * 4096 + columns, scaled.to(tl.bfloat16))


@kernel(8192, ("fp16", 1 << 25), ("fp16", 1 << 25), ("fp32", 512), ("fp16", 1 << 25))
def add_and_norm(x, residual, weights, out):
    _, offsets = tile(8, 512)
    values = tl.load(x + offsets).to(tl.float32) + tl.load(residual + offsets)
    tl.store(residual + offsets, values.to(tl.float16))
    scales = tl.rsqrt(tl.sum(values * values, 1) / 512 + 1e-6)[:, None]
    scaled = values * scales * tl.load(weights + tl.arange(0, 512))[None, :]
    tl.store(out + offsets, scaled.to(tl.float16))


@kernel(4096, ("fp32", 1 << 25), ("fp32", 1 << 20))
def column_sums(x, out):
    sums = tl.sum(tl.load(x + tile(32, 256)[1]), 0)
    tl.store(out + tl.program_id(0) * 256 + tl.arange(0, 256), sums)


@kernel(8192, ("fp16", 1 << 25), ("i32", 1 << 19, 64), ("fp32", 1 << 19))
def cross_entropy(logits, labels, losses):
    rows, offsets = tile(64, 64)
    values = tl.load(logits + offsets).to(tl.float32)
    shifted = values - tl.max(values, 1)[:, None]
    is_label = tl.arange(0, 64)[None, :] == tl.load(labels + rows)[:, None]
    chosen = tl.sum(tl.where(is_label, shifted, 0), 1)
    tl.store(losses + rows, tl.log(tl.sum(tl.exp(shifted), 1)) - chosen)


@kernel(4096, ("fp32", 1 << 24), ("fp32", 1 << 24))
def row_cumsum(x, out):
    _, offsets = tile(8, 512)
    tl.store(out + offsets, tl.cumsum(tl.load(x + offsets), 1))


@kernel(8192, ("fp16", 1 << 25), ("fp16", 1 << 25))
def transpose_tiles(x, out):
    _, offsets = tile(64, 64)
    tl.store(out + offsets, tl.trans(tl.load(x + offsets)))


@kernel(8192, ("bf16", 1 << 25), ("fp32", 1 << 19), ("fp32", 1 << 19), ("bf16", 1 << 25))
def rotary(x, cosines, sines, out):
    _, offsets = tile(32, 128)
    even, odd = tl.split(tl.reshape(tl.load(x + offsets).to(tl.float32), (32, 64, 2)))
    angles = tl.program_id(0) * 64 + tl.arange(0, 64)
    cosine, sine = tl.load(cosines + angles)[None, :], tl.load(sines + angles)[None, :]
    pairs = tl.join(even * cosine - odd * sine, even * sine + odd * cosine)
    tl.store(out + offsets, tl.reshape(pairs, (32, 128)).to(tl.bfloat16))


@kernel(1024, ("fp16", 1 << 25), ("fp16", 2048), ("fp32", 1 << 14), 2048)
def matrix_times_vector(matrix, vector, out, length):
    rows, sums = tl.program_id(0) * 16 + tl.arange(0, 16), tl.zeros((16,), tl.float32)
    for start in range(0, length, 256):
        columns = start + tl.arange(0, 256)
        block = tl.load(matrix + rows[:, None] * length + columns[None, :]).to(tl.float32)
        sums += tl.sum(block * tl.load(vector + columns)[None, :], 1)
    tl.store(out + rows, sums)


@kernel(8192, ("fp16", 1 << 24), ("i32", 1 << 18, 1 << 17), ("fp16", 1 << 20))
def embedding_bag(table, indices, out):
    chosen, columns = tl.load(indices + tile(32, 128)[0]), tl.arange(0, 128)
    rows = tl.load(table + chosen[:, None] * 128 + columns[None, :]).to(tl.float32)
    tl.store(out + tl.program_id(0) * 128 + columns, (tl.sum(rows, 0) / 32).to(tl.float16))


@kernel(8192, ("bf16", 1 << 24), ("bf16", 1 << 24), ("i8", 1 << 24), ("fp32", 1 << 14), warps=2)
def gate_and_quantize(gates, ups, out, scales):
    rows, offsets = tile(2, 1024)
    gate = tl.load(gates + offsets).to(tl.float32)
    values = gate * tl.sigmoid(gate) * tl.load(ups + offsets)
    scale = tl.max(tl.abs(values), 1) / 127
    tl.store(scales + rows, scale)
    tl.store(out + offsets, (values / scale[:, None]).to(tl.int8))


def describe(argument):
    if isinstance(argument, int):
        return "i32", argument
    type, size, *bound = argument
    return f"*{type}", {"shape": [size]} | ({"below": bound[0]} if bound else {})


for function, programs, arguments, warps in KERNELS:
    types, specs = zip(*map(describe, arguments), strict=True)
    aligned = {(number,): [["tt.divisibility", 16]] for number in range(len(types))}
    signature = dict(zip(function.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(function, signature, attrs=aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps})
    stem = Path(sys.argv[1], function.__name__)
    for form in "ttir", "ttgir":
        stem.with_suffix(f".{form}").write_text(compiled.asm[form])
    stem.with_suffix(".json").write_text(json.dumps({"grid": [programs], "args": specs}))
