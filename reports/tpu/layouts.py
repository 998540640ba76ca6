"""Where the elements of a TPU layout sit: in the sublanes and lanes of vregs, or of memory.

A panel has a row for each subelement of each sublane, so a vreg of `bf16` has 16 rows.
"""

import math

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.sections import MAX_PICTURE_ELEMENTS, Content, Panel, Picture
from mosaic_opt.dialects.tpu.attributes import tiled_layout, vector_layouts
from mosaic_opt.dialects.tpu.types import WORD_BITS
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.reports.formatting import parse_shape


def padding_share(layout: VectorLayout, shape: Shape) -> float:
    """Returns how much of a vector's vregs holds no element. Replicated copies are no padding.

    >>> padding_share(VectorLayout.native(32), (2, 128))
    0.75
    """
    *leading, rows, columns = layout.with_implicit(shape, 1)
    filled = math.prod(leading)
    for size, offset, covered in zip(
        (rows, columns), layout.offsets, layout.vreg_slice, strict=True
    ):
        filled *= covered if offset is None else size
    return 1 - filled / (layout.vreg_count(shape) * math.prod(layout.vreg_slice))


def draw_vector(layout: VectorLayout, shape: Shape, max_panels: int) -> Picture:
    """Draws the vregs that hold a vector."""
    grid = layout.vreg_grid(shape)
    count = math.prod(grid)
    panels = [
        _draw_vreg(layout, shape, [int(i) for i in np.unravel_index(number, grid)])
        for number in _choose_panels(count, max_panels)
    ]
    caption = _caption(_plural(count, "vreg"), padding_share(layout, shape), count, max_panels)
    return Picture(caption, shape, panels)


def _draw_vreg(layout: VectorLayout, shape: Shape, vreg_index: list[int]) -> Panel:
    """Draws the vreg at this index of the layout's `vreg_grid`."""
    full_shape = layout.with_implicit(shape, 1)
    # Each of these arrays has the shape of the rows and columns that one vreg covers.
    rows, columns = np.indices(layout.vreg_slice)
    is_element = np.ones(layout.vreg_slice, np.bool_)
    is_copy = np.zeros(layout.vreg_slice, np.bool_)
    minor_index = []
    for dim, within in (-2, rows), (-1, columns):
        offset = layout.offsets[dim]
        if offset is None:
            position = np.zeros_like(within)
            is_copy |= within > 0
        else:
            position = vreg_index[dim] * layout.vreg_slice[dim] + within - offset
        is_element &= (position >= 0) & (position < full_shape[dim])
        minor_index.append(position)

    sublane, lane, subelement = layout.locate(rows, columns)
    in_panel = sublane * layout.packing + subelement, lane
    contents, elements = np.zeros((2, SUBLANES * layout.packing, LANES), np.int64)
    held = np.where(is_copy, Content.COPY, Content.ELEMENT)
    contents[in_panel] = np.where(is_element, held, Content.PADDING)
    index = [*map(np.asarray, vreg_index[:-2]), *minor_index]
    elements[in_panel] = np.ravel_multi_index(index, full_shape, mode="clip")
    return Panel(f"vreg {vreg_index}", contents, elements)


def draw_memory(layout: TiledLayout, shape: Shape, packing: int, max_panels: int) -> Picture:
    """Draws tiled memory, eight sublanes to a panel. A word holds `packing` elements."""
    extent, per_sublane = layout.extent(shape), LANES * packing
    per_panel = SUBLANES * per_sublane
    sublane_count, panel_count = -(-extent // per_sublane), -(-extent // per_panel)
    # The address of each element, in row-major order.
    addresses = np.broadcast_to(layout.address(np.indices(shape, sparse=True)), shape).ravel()
    panels = []
    for number in _choose_panels(panel_count, max_panels):
        first_sublane = number * SUBLANES
        sublanes = min(sublane_count - first_sublane, SUBLANES)
        held = np.flatnonzero(addresses // per_panel == number)
        word, subelement = divmod(addresses[held] % per_panel, packing)
        in_panel = word // LANES * packing + subelement, word % LANES
        contents, elements = np.zeros((2, sublanes * packing, LANES), np.int64)
        contents[in_panel] = Content.ELEMENT
        elements[in_panel] = held
        title = f"sublanes {first_sublane} to {first_sublane + sublanes - 1}"
        panels.append(Panel(title, contents, elements))
    padding = max(1 - math.prod(shape) / extent, 0)  # Strides may make elements overlap.
    subject = f"{_plural(sublane_count, 'sublane')} in eights"
    return Picture(_caption(subject, padding, panel_count, max_panels), shape, panels)


def _choose_panels(count: int, max_panels: int) -> list[int]:
    """Returns the numbers of the first panels and of the last, which is where padding is."""
    return [*range(min(count, max_panels) - 1), count - 1]


def _caption(subject: str, padding: float, panel_count: int, max_panels: int) -> str:
    caption = f"{subject}, {padding:.1%} padding"
    if panel_count > max_panels:
        caption += f"; the first {max_panels - 1} and the last are shown"
    return caption


def _plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def draw_from_text(layout_text: str, shape_text: str, max_panels: int) -> Picture:
    """Draws a layout and a shape as a user typed them. Raises `MosaicError` if either is bad."""
    shape = parse_shape(shape_text)
    layout = _parse_layout(layout_text, shape)
    if isinstance(layout, VectorLayout):
        if len(shape) + len(layout.implicit) < 2:
            message = "a vector of rank 1 needs an implicit dimension; end the layout with ,-2"
            raise MosaicError.at("<layout>", message)
        return draw_vector(layout, shape, max_panels)

    # No element type is given, but a last tile such as (2,1) says how many share a word.
    is_packed = len(layout.tiles) > 1 and layout.tiles[-1][-1] == 1
    packing = layout.tiles[-1][0] if is_packed else 1
    if any(stride is None or stride < 0 for stride in layout.strides) or packing > WORD_BITS:
        raise MosaicError.at("<layout>", "it has no picture: give strides of 0 or more, and no ?")
    if math.prod(shape) > MAX_PICTURE_ELEMENTS:
        message = f"it has more than {MAX_PICTURE_ELEMENTS} elements, which is the limit"
        raise MosaicError.at("<shape>", message)
    return draw_memory(layout, shape, packing, max_panels)


def _parse_layout(text: str, shape: Shape) -> VectorLayout | TiledLayout:
    """Has MLIR read and check a layout. Its `#tpu.vpad<>` or `#tpu.tiled<>` may be left out."""
    text = text.strip()
    if not text.startswith("#"):
        unquoted = text.strip('"')
        text = f"#tpu.tiled<{text}>" if "[" in text else f'#tpu.vpad<"{unquoted}">'
    context = ir.Context()
    layout: VectorLayout | TiledLayout | None
    with raising_errors(context, "<layout>"), context, ir.Location.unknown():
        attribute = ir.Attribute.parse(text)
        if isinstance(attribute, tpu.TiledLayoutAttr):
            # Making a memref of it checks that it suits the shape.
            layout = tiled_layout(ir.MemRefType.get(shape, ir.F32Type.get(), attribute))
        else:
            layout = next(iter(vector_layouts(attribute)), None)
    if layout is None:
        raise MosaicError.at("<layout>", "give a #tpu.vpad of a vector, or a #tpu.tiled")
    return layout
