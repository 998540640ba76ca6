"""Rows for loads, stores, allocations and views of memory."""

import numpy as np

from references.row import SUBCORE, UNTOUCHED, Row
from references.values import f32, i8, i16, i32, mask, noise, numbered, split_bits

VMEM, SMEM = "#tpu.memory_space<vmem>", "#tpu.memory_space<smem>"


def stored(shape, where, values):
    """Returns what an output holds after one store."""
    memory = np.full(shape, UNTOUCHED)
    memory[where] = values
    return memory


def _blocks():
    x, block, flags = numbered(6, 9), -numbered(2, 4), noise(2, 4) < 0
    window = np.s_[3:5, 1:5]
    yield Row("vector.load", "%r = vector.load %A[%c3, %c1] : $A, $r", [i8(x)], [i8(x[window])])
    body = "%r = vector.load %A[%c5, %c0] : $A, $r"
    yield Row(
        "vector.load", body, [i8(x)], [i8(block)], "outside", error="out of bounds", lowers=False
    )
    body = "vector.store %a, %R[%c3, %c1] : $R, $a"
    yield Row("vector.store", body, [i8(block)], [i8(stored(x.shape, window, block))])

    body = "%r = tpu.vector_load %A[%c3, %c1] masked %b {strides = array<i32>} : $A, $r, $b"
    yield Row(
        "tpu.vector_load", body, [f32(x), mask(flags)], [f32(x[window]).undefined_where(~flags)]
    )
    body = "%r = tpu.vector_load %A[%c3, %c1] {strides = array<i32>} : $A, $r, loc(unknown)"
    yield Row("tpu.vector_load", body, [i16(x)], [i16(x[window])])
    for add, written in ("false", block), ("true", block + UNTOUCHED):
        body = f"tpu.vector_store %R[%c3, %c1], %a masked %b {{add = {add}, strides = array<i32>}} : $R, $a, $b"
        result = f32(stored(x.shape, window, np.where(flags, written, UNTOUCHED)))
        yield Row("tpu.vector_store", body, [f32(block), mask(flags)], [result], f"add-{add}")

    body = "%r = tpu.strided_load %A[%c1, %c2] {strides = array<i32: 3, 1>} : $A, $r"
    yield Row("tpu.strided_load", body, [f32(x)], [f32(x[1::3, 2:6])])
    body = "%r = tpu.strided_load %A[%c1, %c2] {strides = array<i32: 0, 2>} : $A, $r"
    yield Row("tpu.strided_load", body, [f32(x)], [f32(x[[1, 1], 2::2])], case="repeating")
    body = "tpu.strided_store %R[%c1, %c2], %a {strides = array<i32: 3, 2>} : $R, $a"
    result = f32(stored(x.shape, np.s_[1::3, 2::2], block))
    yield Row("tpu.strided_store", body, [f32(block)], [result])

    line, flags, other = numbered(9), np.array([1, 0, 0, 1]), -numbered(4)
    body = "%r = vector.maskedload %A[%c2], %b, %c : $A, $b, $c into $r"
    result = i32(np.where(flags, line[2:6], other))
    yield Row("vector.maskedload", body, [i32(line), mask(flags), i32(other)], [result])
    body = "vector.maskedstore %R[%c2], %a, %b : $R, $a, $b"
    result = i32(stored(9, [2, 5], other[[0, 3]]))
    yield Row("vector.maskedstore", body, [mask(flags), i32(other)], [result])


def _scattered():
    x, values = numbered(6, 9), -numbered(8)
    rows, columns = np.array([5, 0, 2, 2, 3, 2, 1, 0]), np.array([8, 0, 4, 4, 1, 4, 7, 3])
    flags = np.array([1, 1, 1, 1, 0, 0, 1, 1], bool)
    body = "%r = tpu.vector_load_idx %A[%b, %c] masked %d : $A[$b, $c], $r, $d"
    inputs = [i32(x), i32(rows), i32(columns), mask(flags)]
    result = i32(x[rows, columns]).undefined_where(~flags)
    yield Row("tpu.vector_load_idx", body, inputs, [result], **SUBCORE)

    count = flags.sum()
    for add, kept in ("false", 0), ("true", 1):
        memory = np.full(x.shape, UNTOUCHED)
        for at in np.flatnonzero(flags):
            memory[rows[at], columns[at]] = kept * memory[rows[at], columns[at]] + values[at]
        body = f"tpu.vector_store_idx %R[%b, %c], %a masked %d {{add = {add}}} : $R[$b, $c], $a, $d"
        scatter = [i32(values), *inputs[1:]]
        yield Row("tpu.vector_store_idx", body, scatter, [i32(memory)], f"add-{add}", **SUBCORE)

        packed = i32(stored(16, np.s_[3 : 3 + count], values[flags] + kept * UNTOUCHED))
        for op, dim in [
            ("tpu.vector_compress_store", ", compress_dim = 0 : i32"),
            ("tpu.compress_store_vreg", ""),
        ]:
            body = f"{op} %R[%c3], %a, %b {{add = {add}{dim}}} : $R, $a, $b"
            yield Row(op, body, [i32(values), mask(flags)], [packed], f"add-{add}", **SUBCORE)

    spread = i32(stored(8, flags, numbered(16)[3 : 3 + count])).undefined_where(~flags)
    for op, dim in (
        ("tpu.vector_expand_load", "{expand_dim = 0 : i32}"),
        ("tpu.expand_load_vreg", ""),
    ):
        body = f"%r = {op} %A[%c3], %b {dim} : $A, $r, $b"
        yield Row(op, body, [i32(numbered(16)), mask(flags)], [spread], **SUBCORE)


def _memrefs():
    x = numbered(3, 4)
    table = i32(x).in_space("smem")
    yield Row("memref.load", "%r = memref.load %A[%c2, %c1] : $A", [table], [i32(x[2, 1])])
    result = i32(stored(x.shape, (2, 1), -5)).in_space("smem")
    yield Row("memref.store", "memref.store %a, %R[%c2, %c1] : $R", [i32(-5)], [result])
    yield Row("memref.copy", "memref.copy %A, %R : $A to $R", [i8(x)], [i8(x)], lowers=False)
    body = """%size = memref.dim %A, %c1 : $A
              %r = arith.index_cast %size : index to i32"""
    yield Row("memref.dim", body, [i8(x)], [i32(4)])
    body = "%s = memref.atomic_rmw addi %a, %R[%c0] : (i32, $R) -> i32"
    yield Row("memref.atomic_rmw", body, [i32(-9)], [i32(UNTOUCHED - 9), i32(UNTOUCHED)])

    # Only the first row of each buffer is written, so the others stay undefined.
    partly = i32(x).undefined_where(np.indices(x.shape)[0] > 0)
    use = """vector.store %a, %buffer[%c0, %c0] : $R, $a
             %r = vector.load %buffer[%c0, %c0] : $R, $r"""
    yield Row("memref.alloca", f"%buffer = memref.alloca() : $R\n{use}", [i32(x[:1])], [partly])
    body = f"%buffer = memref.alloc() : $R\n{use}\nmemref.dealloc %buffer : $R"
    yield Row("memref.alloc memref.dealloc", body, [i32(x[:1])], [partly], lowers=False)
    body = """%one = tpu.internal_scratch : $A
              %same = tpu.internal_scratch : $A
              vector.store %a, %one[%c0, %c0] : $A, $a
              %r = vector.load %same[%c0, %c0] : $A, $r"""
    vreg = f32(numbered(8, 128))
    yield Row("tpu.internal_scratch", body, [vreg], [vreg], lowers=False)


def _through(op, view, type, source, seen, **settings):
    """Returns a row that defines a view of the input, and loads all that it sees."""
    start = ", ".join(["%c0"] * seen.values.ndim)
    body = f"%view = {op} {view.format(type)}\n%r = vector.load %view[{start}] : {type}, $r"
    return Row(op, body, [source], [seen], **settings)


def _views():
    x = numbered(16, 256)
    yield _through("tpu.memref_slice", "%A[%n8, %n128] : $A -> {}", "$R", i32(x), i32(x[8:, 128:]))
    body = f"""%view = tpu.memref_slice %A[%n2, %n0] <%b> : $A -> memref<?x256xi32, {VMEM}>
               %rows = memref.dim %view, %c0 : memref<?x256xi32, {VMEM}>
               %r = vector.load %view[%c1, %c0] : memref<?x256xi32, {VMEM}>, $r
               %s = arith.index_cast %rows : index to i32"""
    outputs = [i32(x[3:5]), i32(3)]
    yield Row("tpu.memref_slice", body, [i32(x), i32(3)], outputs, "dynamic", lowers=False)
    whole = "%A : $A -> {}"
    yield _through("tpu.memref_squeeze", whole, "$R", i32(x[None]), i32(x))
    yield _through("tpu.memref_reshape", whole, "$R", i32(x), i32(x.reshape(2, 8, 256)))
    words = noise(8, 128, limit=2**31)
    halves = split_bits(words, 16, 2).transpose(0, 2, 1).reshape(16, 128)
    yield _through("tpu.memref_bitcast", whole, "$R", i32(words), i16(halves))
    seen = i32(x.reshape(32, 128)[2:6])
    yield _through("tpu.reinterpret_cast", "%A %n256 : $A -> {}", "$R", i32(x), seen, lowers=False)

    tiled = i32(x).tiled("(8,128),[2,1]")
    yield _through("tpu.erase_memref_layout", whole, "$R", tiled, i32(x), lowers=False)
    body = "%r = tpu.tile_size %A, 0 : $A\n%s = tpu.tile_size %A, 1 : $A"
    yield Row("tpu.tile_size", body, [tiled], [i32(8), i32(128)], lowers=False)
    padded = f"memref<8x128xi32, #tpu.tiled<(8,128),[1,1]>, {VMEM}>"
    body = f"""%padded = tpu.memref_pad %A : $A -> {padded}
               %plain = tpu.erase_memref_layout %padded : {padded} -> $R
               %r = vector.load %plain[%c0, %c0] : $R, $r"""
    row, column = np.indices((8, 128))
    seen = i32(x[:8, :128]).undefined_where((row >= 5) | (column >= 100))
    yield Row(
        "tpu.memref_pad", body, [i32(x[:5, :100]).tiled("(8,128),[1,1]")], [seen], lowers=False
    )

    x = i32(numbered(3, 4))
    yield _through("tpu.annotate", "%A {{no_store = true}} : {}", "$A", x, x)
    yield _through("memref.assume_alignment", "%A, 4 : {}", "$A", x, x, lowers=False)
    yield _through("memref.cast", "%A : $A to {}", f"memref<?x4xi32, {VMEM}>", x, x)
    yield _through(
        "memref.memory_space_cast", "%A : $A to {}", "memref<3x4xi32>", x, x, lowers=False
    )
    body = """%r = tpu.memref_memory_space_is %A, <vmem> : $A
              %s = tpu.memref_memory_space_is %A, <hbm> : $A
              %t = tpu.memref_memory_space_is %B, <hbm> : $B"""
    answers = [mask(True), mask(False), mask(True)]
    yield Row("tpu.memref_memory_space_is", body, [x, x.in_space("any")], answers)


def rows():
    for family in _blocks, _scattered, _memrefs, _views:
        yield from family()
