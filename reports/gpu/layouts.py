"""Draws where a GPU's layout puts the elements of a vector, or of a matrix in tensor memory."""

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.sections import Content, Panel, Picture
from mosaic_opt.dialects.gpu.layouts import read_layout
from mosaic_opt.layout.gpu.cells import Cells
from mosaic_opt.layout.gpu.pieces import first_holders
from mosaic_opt.layout.gpu.registers import THREADS, LayoutError, Table, TiledLayout
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.reports.formatting import format_shape, parse_shape

_MOST_DRAWN = 128
"""The elements of one thread or lane that are drawn."""


def draw_from_text(layout_text: str, shape_text: str, max_panels: int) -> Picture:
    """A shape stands for a vector. Tensor memory is given as the type of its memref."""
    context, width = ir.Context(), None
    if "," in shape_text.partition("memref<")[2]:
        shape, width = _parse_tensor(shape_text, context)
    else:
        shape = parse_shape(shape_text)
    with raising_errors(context, "<layout>"):
        attribute = ir.Attribute.parse(layout_text.strip(), context)
    try:
        layout = read_layout(attribute)
        if width is None:
            table = layout.table(shape)
            held = f"each thread has {table.shape[1]} registers of {table.shape[2]}"
            return _draw(f"in registers: {held}", table, shape, "threads", max_panels)
        if not isinstance(layout, TiledLayout):
            raise LayoutError("tensor memory needs a TiledLayout")
        cells = Cells.of(layout, shape, bits=width)
    except LayoutError as error:
        problem = f"the layout does not suit {format_shape(shape)}: {error}"
        raise MosaicError.at("<layout>", problem) from None
    held = f"{cells.columns} columns, with {cells.packing} in each cell"
    return _draw(f"in tensor memory: {held}", cells.table, shape, "lanes", max_panels)


def _parse_tensor(text: str, context: ir.Context) -> tuple[Shape, int]:
    with raising_errors(context, "<shape>"):
        type = ir.Type.parse(text.strip(), context)
    if isinstance(type, ir.MemRefType) and isinstance(type.memory_space, mosaic_gpu.TmemAttr):
        element = type.element_type
        if type.has_static_shape and isinstance(element, ir.IntegerType | ir.FloatType):
            return tuple(type.shape), element.width
    raise MosaicError.at("<shape>", "write a memref as in memref<128x64xf32, #mosaic_gpu.tmem>")


def _draw(where: str, table: Table, shape: Shape, rows_are: str, max_panels: int) -> Picture:
    """Each panel has the 32 rows that one warp reaches."""
    held = table.reshape(THREADS, -1)
    contents = np.where(first_holders(held), Content.ELEMENT, Content.COPY)
    caption = f"{format_shape(shape)} {where}"
    if held.shape[1] > _MOST_DRAWN:
        caption += f"; a row shows its first {_MOST_DRAWN} elements"
    padding = [(0, 0), (0, held.shape[1] % 2)]
    contents, held = (np.pad(array, padding)[:, :_MOST_DRAWN] for array in (contents, held))
    panels = []
    for warp in range(min(WARPGROUP, max_panels)):
        own = slice(warp * LANES, (warp + 1) * LANES)
        title = f"warp {warp}: {rows_are} {own.start} to {own.stop - 1}"
        panels.append(Panel(title, contents[own], held[own]))
    return Picture(caption, shape, panels, has_rows_of_slots=True)
