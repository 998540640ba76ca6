"""Writes small GPU kernels for tests, by putting a host function around a body.

A body is MLIR, in which a line may also be `ptx INSTRUCTION`. That names values with `%`, and
defines those that no earlier line has. A value's name gives its type: `%is_...` is an `i1`, `%pN`,
`%gN`, `%dN` and `%wide...` are `i64`s, and the rest are `i32`s. A body starts with these:

| Value | Meaning |
|---|---|
| `%tid`, `%warp`, `%block` | The thread's and the warp's place in the block, and the block's along x |
| `%is_first`, `%is_warp0`, `%is_block0` | Whether those are 0 |
| `%bN`, `%pN`, `%gN` | Buffer N as a memref, its address, and that of the thread's own word in it |
| `%smem`, `%own`, `%bar` | Shared addresses: the first, the thread's own word, and room for mbarriers |
| `%smem_ptr`, `%bar_ptr` | Two of those as pointers |
| `%dN` | The address of descriptor N |

It may also use the aliases of `gpu_dumps.py`, such as `#smem`.

As a program, `gpu_text.py FILE FOLDER` writes FOLDER/NAME.mlir for each `// kernel NAME(KEYWORDS)`
of a lit test. That heading is line 1 of its file, and may call the functions of `gpu_dumps.py`.
"""

import re
import sys
from pathlib import Path

import gpu_dumps

BARRIERS_AT = 16384
TYPE_CODES = {"u8": 1, "f16": 5, "f32": 6, "s32": 9}
_MAKE_DESCRIPTOR = "(!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()"
_CONSTRAINTS = {"i1": "b", "i32": "r", "i64": "l"}


def _type_of(name):
    if name.startswith("is_"):
        return "i1"
    return "i64" if re.fullmatch(r"[pgd]\d|wide\w*", name) else "i32"


def _inline_ptx(text, earlier):
    names = list(dict.fromkeys(re.findall(r"(?<!%)%(\w+)", text)))
    results = [name for name in names if not re.search(rf"%{name}\b", earlier)]
    operands = [name for name in names if name not in results]
    numbers = {name: f"${n}" for n, name in enumerate([*results, *operands])}
    constraints = [f"={_CONSTRAINTS[_type_of(name)]}" for name in results]
    constraints += [_CONSTRAINTS[_type_of(name)] for name in operands]
    assembly = re.sub(r"(?<!%)%(\w+)", lambda found: numbers[found[1]], text).replace("%%", "%")
    op = (
        f'llvm.inline_asm has_side_effects "{assembly};", "{",".join(constraints)}" '
        f"{', '.join(f'%{name}' for name in operands)} : ({', '.join(map(_type_of, operands))})"
    )
    if len(results) < 2:
        return f"%{results[0]} = {op} -> {_type_of(results[0])}" if results else f"{op} -> ()"
    struct, whole = f"!llvm.struct<({', '.join(map(_type_of, results))})>", f"%all_{results[0]}"
    fields = (f"%{x} = llvm.extractvalue {whole}[{n}] : {struct}" for n, x in enumerate(results))
    return " ".join([f"{whole} = {op} -> {struct}", *fields])


def _buffer(number, type):
    rank = type.count("x")
    struct = f"!llvm.struct<(ptr, ptr, i64, array<{rank} x i64>, array<{rank} x i64>)>"
    return f"""
    %entry{number} = llvm.getelementptr %table[{number}] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
    %ptr{number} = llvm.load %entry{number} : !llvm.ptr -> !llvm.ptr
    %empty{number} = llvm.mlir.undef : {struct}
    %based{number} = llvm.insertvalue %ptr{number}, %empty{number}[1] : {struct}
    %struct{number} = llvm.insertvalue %wide_0, %based{number}[2] : {struct}
    %b{number} = builtin.unrealized_conversion_cast %struct{number} : {struct} to memref<{type}>
    %p{number} = llvm.ptrtoint %ptr{number} : !llvm.ptr to i64"""


def _descriptor(number, *, sizes, strides, box, buffer=0, type="s32", swizzle=16, at=None, start=0):
    name = f"%made{number}"
    numbers = {"type": TYPE_CODES[type], "rank": len(sizes), "swizzle": swizzle}
    lines = [f"{name}_{key} = arith.constant {value} : i64" for key, value in numbers.items()]
    for key, values in {"sizes": sizes, "strides": strides, "box": box}.items():
        lines.append(f"{name}_{key} = llvm.alloca %wide_8 x i64 : (i64) -> !llvm.ptr")
        for n, value in enumerate(values):
            item = f"{name}_{key}{n}"
            lines += [
                f"{item} = arith.constant {value} : i64",
                f"{item}_at = llvm.getelementptr {name}_{key}[{n}] : (!llvm.ptr) -> !llvm.ptr, i64",
                f"llvm.store {item}, {item}_at : i64, !llvm.ptr",
            ]
    offset = 128 * number if at is None else at
    keys = "base", "type", "rank", "sizes", "strides", "swizzle", "box"
    operands = ", ".join([name, *(f"{name}_{key}" for key in keys)])
    return f"""{" ".join(lines)}
    {name} = llvm.getelementptr %descriptors[{offset}] : (!llvm.ptr) -> !llvm.ptr, i8
    {name}_base = llvm.getelementptr %ptr{buffer}[{start}] : (!llvm.ptr) -> !llvm.ptr, i8
    func.call @mosaic_gpu_init_tma_desc({operands}) : {_MAKE_DESCRIPTOR}
    %d{number} = llvm.ptrtoint {name} : !llvm.ptr to i64"""


def gpu_kernel(
    body,
    buffers=("32xi32", "32xi32"),
    *,
    grid=1,
    cluster=1,
    threads=32,
    shared=BARRIERS_AT + 64,
    descriptors=(),
    cluster_y=1,
    before="",
):
    """Returns a module's text. All that comes before the body is on the body's first line."""
    numbers = {
        "grid": grid,
        "cluster": cluster,
        "threads": threads,
        "rows": cluster_y,
        "one": 1,
        "zero": 0,
    }
    own_words = (f"%g{n} = arith.addi %p{n}, %wide_offset : i64" for n in range(len(buffers)))
    text = f"""
    {gpu_dumps.ALIASES}
    module @test {{
    func.func private @mosaic_gpu_init_tma_desc{_MAKE_DESCRIPTOR}
    func.func @test_mosaic_gpu(%stream: !llvm.ptr, %table: !llvm.ptr) {{
    {" ".join(f"%{name} = arith.constant {value} : index" for name, value in numbers.items())}
    {" ".join(f"%wide_{n} = arith.constant {n} : i64" for n in (0, 8))}
    {" ".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 2, 4, 32, BARRIERS_AT))}
    %shared = arith.constant {shared} : i32
    {" ".join(_buffer(number, type) for number, type in enumerate(buffers))}
    %descriptors = llvm.alloca %wide_8 x !llvm.array<128 x i8> : (i64) -> !llvm.ptr
    {" ".join(_descriptor(number, **fields) for number, fields in enumerate(descriptors))}
    gpu.launch clusters(%cx, %cy, %cz) in (%nx = %cluster, %ny = %rows, %nz = %one)
      blocks(%bx, %by, %bz) in (%gx = %grid, %gy = %rows, %gz = %one)
      threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one)
      dynamic_shared_memory_size %shared {{
    %thread = gpu.thread_id x
    %block_index = gpu.block_id x
    %tid = arith.index_cast %thread : index to i32
    %block = arith.index_cast %block_index : index to i32
    %warp = arith.divui %tid, %c32 : i32
    %is_first = arith.cmpi eq, %tid, %c0 : i32
    %is_warp0 = arith.cmpi eq, %warp, %c0 : i32
    %is_block0 = arith.cmpi eq, %block, %c0 : i32
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %first_byte = memref.extract_aligned_pointer_as_index %bytes
      : memref<?xi8, #gpu.address_space<workgroup>> -> index
    %smem = arith.index_cast %first_byte : index to i32
    %offset = arith.muli %tid, %c4 : i32
    %wide_offset = arith.extui %offset : i32 to i64
    %own = arith.addi %smem, %offset : i32
    %bar = arith.addi %smem, %c{BARRIERS_AT} : i32
    %smem_ptr = llvm.inttoptr %smem : i32 to !llvm.ptr<3>
    %bar_ptr = llvm.inttoptr %bar : i32 to !llvm.ptr<3>
    {" ".join(own_words)}
    {before}
    """
    text = " ".join(text.split()) + " "
    for line in body.split("\n"):
        instruction = re.fullmatch(r"\s*ptx (.*)", line)
        if instruction:
            line = _inline_ptx(instruction[1], re.sub("//.*", "", text))
        text += f"{line}\n"
    return f"{text}gpu.terminator }} return }} }}\n"


def _write_kernels(test, folder):
    text = test.read_text()
    headings = list(re.finditer(r"^// kernel (\w+)\((.*)\)$", text, re.MULTILINE))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "log").unlink(missing_ok=True)
    for heading, end in zip(headings, [*(x.start() for x in headings[1:]), None], strict=True):
        kernel = gpu_kernel(
            text[heading.end() : end], **eval(f"dict({heading[2]})", vars(gpu_dumps))
        )
        (folder / f"{heading[1]}.mlir").write_text(kernel)


if __name__ == "__main__":
    _write_kernels(*map(Path, sys.argv[1:]))
