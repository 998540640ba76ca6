"""Draws a Triton encoding: which elements each thread holds, or each row of shared memory."""

import math

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.sections import Content, Panel, Picture
from mosaic_opt.dialects.triton.encodings import EncodingError, fields_of, read_layout, read_offsets
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.reports.formatting import format_shape, parse_shape

_MAX_ELEMENTS = 1 << 20
_MAX_BITS = 24
_MOST_DRAWN = 128
_PANEL_ROWS = 32


def draw_from_text(layout_text: str, shape_text: str, max_panels: int) -> Picture:
    shape, context = parse_shape(shape_text), ir.Context()
    if math.prod(shape) > _MAX_ELEMENTS or math.prod(shape).bit_count() != 1:
        raise MosaicError.at("<shape>", "a tensor has a power of two of elements, up to 2^20")
    with raising_errors(context, "<layout>"):
        encoding = ir.Attribute.parse(layout_text.strip(), context)
    try:
        if _rank(encoding, len(shape)) != len(shape):
            raise EncodingError(f"is not for a rank of {len(shape)}")
        if isinstance(encoding, ttg.SwizzledSharedAttr | ttg.NvmmaSharedAttr):
            return _draw_memory(encoding, shape, max_panels)
        layout = read_layout(encoding, shape)
        if len(layout.registers + layout.lanes + layout.warps) > _MAX_BITS:
            raise EncodingError(f"has over 2^{_MAX_BITS} registers in all")
    except EncodingError as error:
        raise MosaicError.at("<layout>", f"this cannot be drawn: it {error}") from None
    table = layout.table
    contents = np.full(table.size, Content.COPY)
    contents[np.unique(table, return_index=True)[1]] = Content.ELEMENT
    panels = [
        _panel(
            f"warp {warp}: a row for each lane", contents.reshape(table.shape)[warp], table[warp]
        )
        for warp in range(min(len(table), max_panels))
    ]
    caption = (
        f"{format_shape(shape)} in {len(table)} warps: each thread has {table.shape[2]} registers"
    )
    return Picture(caption, shape, panels, has_rows_of_slots=True)


def _rank(encoding: ir.Attribute, otherwise: int) -> int:
    fields = fields_of(encoding)
    if "parent" in fields:
        return _rank(fields["parent"], otherwise) - isinstance(encoding, ttg.SliceAttr)
    bases = [basis for level in ("register", "lane", "warp") for basis in fields.get(level, ())]
    return (
        len(fields.get("order") or fields.get("warpsPerCTA") or (bases and bases[0])) or otherwise
    )


def _panel(title: str, contents: np.ndarray, elements: np.ndarray) -> Panel:
    padding = [(0, 0), (0, contents.shape[1] % 2)]
    return Panel(title, *(np.pad(x, padding)[:, :_MOST_DRAWN] for x in (contents, elements)))


def _draw_memory(encoding: ir.Attribute, shape: Shape, max_panels: int) -> Picture:
    """A row is one of the buffer's own, or of a tensor core's strip."""
    fields, offsets = fields_of(encoding), read_offsets(encoding, shape)
    width = shape[fields["order"][0] if "order" in fields else -1]
    if strip := 8 * fields.get("swizzlingByteWidth", 0) // fields.get("elementBitWidth", 8):
        width = min(strip, offsets.size)
    rows = np.argsort(offsets, axis=None).reshape(-1, width)
    panels = [
        _panel(f"from offset {first * width}", np.full_like(own, Content.ELEMENT), own)
        for first in range(0, len(rows), _PANEL_ROWS)[:max_panels]
        if (own := rows[first : first + _PANEL_ROWS]).size
    ]
    caption = f"{format_shape(shape)} in shared memory, in rows of {width}"
    return Picture(caption, shape, panels, has_rows_of_slots=True)
