"""Compiles each TTGIR file that is named, with no GPU, and prints its bytes of shared memory."""

import re
import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

for name in sys.argv[1:]:
    backend, arch = re.search(r'ttg\.target = "(\w+):(\w+)"', Path(name).read_text()).groups()
    lanes = 64 if arch.startswith("gfx9") else 32
    target = GPUTarget(backend, int(arch) if backend == "cuda" else arch, lanes)
    print(triton.compile(name, target=target).metadata.shared)
