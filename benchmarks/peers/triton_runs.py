"""Launches each TTGIR file once on a GPU: triton_runs.py FILE.ttgir ARGS.npz ..."""

import sys

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

TYPES = {"i8": "int8", "i32": "int32", "i64": "int64", "f16": "float16", "f32": "float32"}

for file, data in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    kernel, arrays = triton.compile(file, target=GPUTarget("cuda", 90, 32)), np.load(data)
    types = (TYPES[type.lstrip("*")] for type in kernel.src.signature.values())
    given = [arrays[f"in{number}"].astype(type) for number, type in enumerate(types)]
    kernel[tuple(arrays["grid"].tolist())](
        *(torch.tensor(x).cuda() if x.ndim else x.item() for x in given)
    )
    torch.cuda.synchronize()
