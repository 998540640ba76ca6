"""A Triton kernel that scales rows to a length of 1. This writes its IR, with no GPU."""

import json
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def normalize(x, out, lengths):
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)
    offsets = rows[:, None] * 256 + tl.arange(0, 256)[None, :]
    values = tl.load(x + offsets).to(tl.float32)
    length = tl.sqrt(tl.sum(values * values, 1))
    tl.store(lengths + rows, length)
    tl.store(out + offsets, (values / length[:, None]).to(tl.float16))


if __name__ == "__main__":
    signature = {"x": "*fp16", "out": "*fp16", "lengths": "*fp32"}
    aligned = {(number,): [["tt.divisibility", 16]] for number in range(3)}
    source = triton.compiler.ASTSource(normalize, signature, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    for form in "ttir", "ttgir":
        text = compiled.asm[form].replace(__file__, "normalize.py")
        text = text.replace(str(Path(triton.__file__).parent), "triton")
        Path(f"normalize.{form}").write_text(text)
    settings = {"num_warps": 4, "num_stages": 3, "target": {"backend": "cuda", "arch": 90}}
    Path("normalize.json").write_text(json.dumps(settings) + "\n")
