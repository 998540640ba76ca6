"""Rows for the ops on vregs, which lowering emits. A vreg is [sublane, lane] or, if it is packed,
[sublane, lane, subelement]."""

from dataclasses import replace

import numpy as np

from references.row import UNTOUCHED, Row
from references.values import bf16, f32, i8, i16, i32, mask, noise, numbered, split_bits, unsigned

ENABLED = np.array([1, 1, 0, 1, 1, 1, 1, 0], bool)
"""The sublanes that the loads and stores here access."""
TILING = "(8,128),[2,1]"
"""The tiling of their memory, which is 16x256."""


def to_sublanes(memory):
    """Returns the (32, 128) sublanes of tiled memory in the order of their addresses, tile by tile."""
    return memory.reshape(2, 8, 2, 128).transpose(0, 2, 1, 3).reshape(32, 128)


def from_sublanes(sublanes):
    return sublanes.reshape(2, 2, 8, 128).transpose(0, 2, 1, 3).reshape(16, 256)


def pack_rows(rows, packing):
    """Returns the vreg whose sublane s holds rows s * packing, s * packing + 1, and so on."""
    return rows.reshape(8, packing, 128).transpose(0, 2, 1)


def _accesses():
    x, vreg, flags = numbered(16, 256), -numbered(8, 128), noise(8, 128) < 0
    enabled = ", ".join(map(str, ENABLED)).lower()
    offsets = np.array([7, 0, 3, 12, 1, 9, 4, 2])
    shuffled = f"{{sublane_mask = array<i1: {enabled}>, sublane_offsets = array<i32: {', '.join(map(str, offsets))}>}}"
    strided = f"sublanes [{enabled}] sublane_stride 3"
    first = 9  # Element (1, 128) is in the second sublane of the second tile.

    for op, how, steps in [
        ("tpu.load", strided, 3 * np.arange(8)),
        ("tpu.shuffled_load", shuffled, offsets),
    ]:
        loaded = i32(to_sublanes(x)[first + steps]).undefined_where(~ENABLED[:, None])
        yield Row(op, f"%r = {op} %A[%c1, %c128] {how} : $A, $r", [i32(x).tiled(TILING)], [loaded])
    body = f"%r = tpu.load %A[%c0, %c0] sublanes [{', '.join(['true'] * 8)}] : $A, $r"
    rows = numbered(16, 128)
    inputs = [i16(rows).tiled("(16,128)(2,1),[1,1]")]
    yield Row("tpu.load", body, inputs, [i16(pack_rows(rows, 2))])

    def after_storing(values, steps):
        sublanes = np.full((32, 128), UNTOUCHED)
        sublanes[first + steps[ENABLED]] = values[ENABLED]
        return i32(from_sublanes(sublanes)).tiled(TILING)

    for add, written in ("false", vreg), ("true", vreg + UNTOUCHED):
        body = f"tpu.store %R[%c1, %c128], %a masked %b {strided} {{add = {add}}} : $R, $a, $b"
        result = after_storing(np.where(flags, written, UNTOUCHED), 3 * np.arange(8))
        yield Row("tpu.store", body, [i32(vreg), mask(flags)], [result], case=f"add-{add}")
    body = f"tpu.shuffled_store %R[%c1, %c128], %a {shuffled} : $R, $a"
    yield Row("tpu.shuffled_store", body, [i32(vreg)], [after_storing(vreg, offsets)])


def _moves():
    x, y = numbered(8, 128), -numbered(8, 128)
    pattern = [0, 8, 15, 3, 3, 9, 7, 1]
    body = f"%r = tpu.sublane_shuffle %a, %b, {pattern} : $a, $b -> $r"
    yield Row("tpu.sublane_shuffle", body, [i32(x), i32(y)], [i32(np.vstack([x, y])[pattern])])

    lanes = 123 + np.arange(8)[:, None]
    column = i32(np.broadcast_to(x[0, lanes % 128], x.shape)).undefined_where(lanes >= 128)
    body = "%r = tpu.broadcast_in_sublanes %a, 123 : $a -> $r"
    yield Row("tpu.broadcast_in_sublanes", body, [i32(np.broadcast_to(x[0], x.shape))], [column])

    words = noise(8, 128, limit=2**31)
    body = "%r = tpu.bitcast_vreg %a : $a -> $r"
    yield Row("tpu.bitcast_vreg", body, [i32(words)], [i8(split_bits(words, 8, 4))])
    yield Row("tpu.bitcast_vreg", body, [i16(split_bits(words, 16, 2))], [i32(words)])

    # At offsets (3, 5), a 9x100 vector lies in two vregs, one above the other.
    layout, window = '[#tpu.vpad<"32,{3,5},(8,128)">]', np.s_[3:12, 5:105]
    both, is_padding = np.vstack([x, y]), np.ones((16, 128), bool)
    is_padding[window] = False
    body = f"%r = tpu.roll_vectors %a, %b {{out_layout = {layout}}} : $a, $b -> $r"
    yield Row("tpu.roll_vectors", body, [i32(x), i32(y)], [i32(both[window])])
    body = f"%r, %s = tpu.unroll_vectors %a {{in_layout = {layout}}} : $a -> $r, $s"
    vregs = [i32(x).undefined_where(is_padding[:8]), i32(y).undefined_where(is_padding[8:])]
    yield Row("tpu.unroll_vectors", body, [i32(both[window])], vregs)


def _masks():
    sublane, lane = np.indices((8, 128))
    box = (sublane >= 2) & (sublane < 5) & (lane >= 7) & (lane < 100)
    body = "%r = tpu.create_mask[%c2, %c7] [%c5, %c100] : $r"
    yield Row("tpu.create_mask", body, [], [mask(box)])
    doubled = np.stack([box, box], -1)
    yield Row("tpu.create_mask", body, [], [mask(doubled)], case="packed")

    row = pack_rows(np.indices((16, 128))[0], 2)
    for start, end, flags in (3, 10, (row >= 3) & (row < 10)), (13, 2, (row >= 13) | (row < 2)):
        body = f"%r = tpu.create_subelement_mask {start}, {end} : $r"
        yield Row("tpu.create_subelement_mask", body, [], [mask(flags)], case=f"{start}to{end}")

    body, flags = "%r = tpu.mask_cast %a : $a -> $r", noise(8, 128, 2) < 0
    yield Row("tpu.mask_cast", body, [mask(box)], [mask(doubled)], case="finer")
    merged = mask(flags[..., 0]).undefined_where(flags[..., 0] != flags[..., 1])
    yield Row("tpu.mask_cast", body, [mask(flags)], [merged], case="coarser")

    body = "%r = tpu.pack_vmsk %a, %b {positions = array<i32: 1, 0>} : $a, $b -> $r"
    packed = pack_rows(np.vstack([flags[..., 0], box]), 2)
    yield Row("tpu.pack_vmsk", body, [mask(box), mask(flags[..., 0])], [mask(packed)])


def _packing():
    x, y = noise(8, 128, limit=2**20), noise(8, 128, seed=1, limit=2**20)
    pack = "%r = tpu.pack_subelements %a, %b {{pack_format = #tpu.pack_format<{}>, positions = array<i32: {}>}} : $a, $b -> $r"
    unpack = "%r = tpu.unpack_subelements %a, 1 {{pack_format = #tpu.pack_format<{}>{}}} : $a -> $r"
    formats = {"compressed": pack_rows(np.vstack([x, y]), 2), "interleaved": np.stack([x, y], -1)}
    for format, packed in formats.items():
        for narrow, wide in (bf16, f32), (i16, i32):
            body = pack.format(format, "0, 1")
            yield Row("tpu.pack_subelements", body, [wide(x), wide(y)], [narrow(packed)], format)
            second = wide(narrow(y).values)
            yield Row(
                "tpu.unpack_subelements",
                unpack.format(format, ""),
                [narrow(packed)],
                [second],
                format,
            )
    body = unpack.format("interleaved", ", unsigned_integers = true")
    inputs = [i16(formats["interleaved"])]
    yield Row("tpu.unpack_subelements", body, inputs, [i32(unsigned(y, 16))], case="unsigned")

    is_empty = pack_rows(np.isin(np.indices((32, 128))[0] // 8, [0, 2]), 4)
    packed = i8(pack_rows(np.vstack([x, y, x, x]), 4)).undefined_where(is_empty)
    body = pack.format("compressed", "3, 1")
    yield Row("tpu.pack_subelements", body, [i32(x), i32(y)], [packed], case="empty-slots")


def rows():
    for family in _accesses, _moves, _masks, _packing:
        for row in family():
            yield replace(row, lowers=False)

    # These two are on logical vectors. They say where the elements sit, and change no value.
    x = f32(numbered(3, 200))
    native, shifted = '[#tpu.vpad<"32,{0,0},(8,128)">]', '[#tpu.vpad<"32,{0,5},(1,128)">]'
    body = f"%r = tpu.assume_layout %a {{out_layout = {native}}} : $a -> $r"
    yield Row("tpu.assume_layout", body, [x], [x])
    body = f"%r = tpu.relayout %a {{in_layout = {native}, out_layout = {shifted}}} : $a -> $r"
    yield Row("tpu.relayout", body, [x], [x])
