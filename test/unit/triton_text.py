"""Writes small TTGIR kernels for tests, by putting a function around a body.

Tensors have 256 `i32`s, in one of two layouts. In `a`, thread 0 holds elements 0 and 128, and in `b`
it holds 0 and 1. A body starts with these:

| Name | Meaning |
|---|---|
| `!a`, `!pa`, `!ma`, and the same with `b` | Tensors of numbers, of pointers and of flags |
| `!buffer`, `!half`, `!ring`, `!mbarrier` | Shared memory for 256, 128 and 2x256 numbers, and an mbarrier |
| `%x`, `%y`, `%n` | The arguments: two pointers and a number |
| `%ra`, `%xa`, `%ya`, and the same with `b` | The numbers from 0 to 255, and pointers to those elements |
| `%c0`, `%c1`, `%c2`, `%c256`, `%true` | Constants |

As a program, `triton_text.py FILE FOLDER` writes FOLDER/NAME.ttgir for each `// kernel NAME(KEYWORDS)`
of a lit test. That heading is line 1 of its file.
"""

import re
import sys
from pathlib import Path

_ALIASES = """
#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#c = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#scattered = #ttg.linear<{register = [], lane = [[1, 0], [0, 1], [2, 0], [0, 2], [4, 0]],
                          warp = [[0, 4], [0, 8]], block = []}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#smem = #ttg.shared_memory
!buffer = !ttg.memdesc<256xi32, #shared, #smem, mutable>
!half = !ttg.memdesc<128xi32, #shared, #smem, mutable, 256>
!ring = !ttg.memdesc<2x256xi32, #shared, #smem, mutable>
!mbarrier = !ttg.memdesc<1xi64, #shared, #smem, mutable>
"""
_TYPES = """
!L = tensor<256xi32, #L> !pL = tensor<256x!tt.ptr<i32>, #L> !mL = tensor<256xi1, #L>
"""
_VALUES = """
%rL = tt.make_range {start = 0 : i32, end = 256 : i32} : !L
%x_baseL = tt.splat %x : !tt.ptr<i32> -> !pL %xL = tt.addptr %x_baseL, %rL : !pL, !L
%y_baseL = tt.splat %y : !tt.ptr<i32> -> !pL %yL = tt.addptr %y_baseL, %rL : !pL, !L
"""


def _in_both_layouts(text):
    return text.replace("L", "a") + text.replace("L", "b")


def kernel_text(body, shared=None, target="cuda:90"):
    """With `shared`, the module has that many bytes assigned, and so has all of its barriers."""
    total = "" if shared is None else f", ttg.shared = {shared} : i32"
    aligned = "{tt.divisibility = 16 : i32}"
    head = [
        _ALIASES + _in_both_layouts(_TYPES),
        f'module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "{target}"{total}}} {{',
        f"tt.func public @kernel(%x: !tt.ptr<i32> {aligned}, %y: !tt.ptr<i32> {aligned}, %n: i32) {{",
        *(f"%c{number} = arith.constant {number} : i32" for number in (0, 1, 2, 256)),
        "%true = arith.constant true",
        _in_both_layouts(_VALUES),
    ]
    return " ".join(" ".join(head).split()) + f"\n{body.strip()}\ntt.return }} }}\n"


def matrix_kernel(shape, encoding, body):
    """Loads `%v`, a `!matrix` of `i32`s, from its first argument, and stores `%result` to its second.

    `!lineN` is a matrix reduced along N, and `!keptN` the same with a size of 1 there.
    """
    rows, columns = shape
    return f"""
        !matrix = tensor<{rows}x{columns}xi32, {encoding}>
        !pointers = tensor<{rows}x{columns}x!tt.ptr<i32>, {encoding}>
        !line0 = tensor<{columns}xi32, #ttg.slice<{{dim = 0, parent = {encoding}}}>>
        !line1 = tensor<{rows}xi32, #ttg.slice<{{dim = 1, parent = {encoding}}}>>
        !kept0 = tensor<1x{columns}xi32, {encoding}>
        !kept1 = tensor<{rows}x1xi32, {encoding}>
        module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"}} {{
        tt.func @kernel(%x: !tt.ptr<i32> {{tt.divisibility = 16 : i32}},
                        %y: !tt.ptr<i32> {{tt.divisibility = 16 : i32}}) {{
          %stride = arith.constant dense<{columns}> : !matrix
          %i = tt.make_range {{start = 0 : i32, end = {rows} : i32}} : !line1
          %j = tt.make_range {{start = 0 : i32, end = {columns} : i32}} : !line0
          %i1 = tt.expand_dims %i {{axis = 1 : i32}} : !line1 -> !kept1
          %j1 = tt.expand_dims %j {{axis = 0 : i32}} : !line0 -> !kept0
          %row = tt.broadcast %i1 : !kept1 -> !matrix
          %column = tt.broadcast %j1 : !kept0 -> !matrix
          %start = arith.muli %row, %stride : !matrix
          %index = arith.addi %start, %column : !matrix
          %x_base = tt.splat %x : !tt.ptr<i32> -> !pointers
          %y_base = tt.splat %y : !tt.ptr<i32> -> !pointers
          %xs = tt.addptr %x_base, %index : !pointers, !matrix
          %ys = tt.addptr %y_base, %index : !pointers, !matrix
          %v = tt.load %xs : !pointers
          {body}
          tt.store %ys, %result : !pointers
          tt.return
        }} }}"""


def _write_kernels(test, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "log").unlink(missing_ok=True)
    for name, keywords, body in re.findall(
        r"// kernel (\w+)\((.*)\)\n((?:.+\n)+)", test.read_text()
    ):
        lines = [line for line in body.splitlines() if not line.lstrip().startswith("//")]
        text = kernel_text("\n".join(lines), **eval(f"dict({keywords})"))
        (folder / f"{name}.ttgir").write_text(text)


if __name__ == "__main__":
    _write_kernels(*map(Path, sys.argv[1:]))
