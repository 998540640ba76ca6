"""Where the elements of a layout sit: in the sublanes and lanes of vregs, or of memory."""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.dialects.tpu.attributes import tiled_layout, vector_layouts
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.reports.markup import tag
from mosaic_opt.reports.source import printable

MAX_ELEMENTS = 1 << 24
"""Of a tiled shape, whose every address is computed."""
PADDING, ELEMENT, COPY = range(3)
_GLYPHS, _LANES_PER_GLYPH = "·█▒", 2


class Panel(NamedTuple):
    """For each row and lane of one vreg: what is there, and the flat index of its element."""

    title: str
    kinds: np.ndarray
    elements: np.ndarray


class Picture(NamedTuple):
    caption: str
    shape: tuple[int, ...]
    panels: list[Panel]

    def spans(self, panel: Panel, row: int) -> Iterator[tuple[int, int, int, str]]:
        """Runs of lanes: the first, the count, the kind, and the elements."""
        lane = 0
        for kind, run in groupby(panel.kinds[row].tolist()):
            count = len(list(run))
            ends = np.unravel_index(
                panel.elements[row, [lane, lane + count - 1]], self.shape or (1,)
            )
            index = ", ".join(str(a) if a == b else f"{a}:{b + 1}" for a, b in ends)
            yield (
                lane,
                count,
                kind,
                "padding" if kind == PADDING else f"{'copies of ' * (kind == COPY)}[{index}]",
            )
            lane += count


def _shown(count: int, most: int) -> list[int]:
    """The first ones and the last, which is where padding is."""
    return [*range(min(count, most) - 1), count - 1]


def _caption(count: int, what: str, share: float, most: int) -> str:
    shown = f"; the first {most - 1} and the last are shown" * (count > most)
    return f"{what}, {share:.1%} padding{shown}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def of_vector(layout: VectorLayout, shape: tuple[int, ...], most: int) -> Picture:
    grid, full = layout.vreg_grid(shape), layout.with_implicit(shape, 1)
    window = np.indices(layout.window)
    sublane, lane, subelement = layout.place(*window)
    panels = []
    for number in _shown(math.prod(grid), most):
        *leading, down, across = place = [int(each) for each in np.unravel_index(number, grid)]
        is_real, is_copy, index = (
            np.ones(layout.window, np.bool_),
            np.zeros(layout.window, np.bool_),
            [],
        )
        for within, tile, size, extent, offset in zip(
            window, (down, across), layout.window, full[-2:], layout.offsets, strict=True
        ):
            position = within * 0 if offset is None else tile * size + within - offset
            is_real &= (position >= 0) & (position < extent)
            is_copy |= (within > 0) & (offset is None)
            index.append(position)
        kinds, elements = np.zeros((2, SUBLANES * layout.packing, LANES), np.int64)
        at = sublane * layout.packing + subelement, lane
        kinds[at] = is_real * (ELEMENT + is_copy)
        elements[at] = np.ravel_multi_index((*leading, *index), full, mode="clip")
        panels.append(Panel(f"vreg {place}", kinds, elements))
    sides = (
        w if offset is None else n
        for n, w, offset in zip(full[-2:], layout.window, layout.offsets, strict=True)
    )
    share = 1 - math.prod((*full[:-2], *sides)) / math.prod((*grid, *layout.window))
    return Picture(
        _caption(math.prod(grid), _counted(math.prod(grid), "vreg"), share, most), shape, panels
    )


def of_memory(layout: TiledLayout, shape: tuple[int, ...], packing: int, most: int) -> Picture:
    size, extent = SUBLANES * LANES * packing, layout.extent(shape)
    addresses = np.broadcast_to(layout.address(np.indices(shape, sparse=True)), shape).ravel()
    panels = []
    for number in _shown(-(-extent // size), most):
        here = np.flatnonzero(addresses // size == number)
        word, subelement = divmod(addresses[here] % size, packing)
        count = -(-min(extent - number * size, size) // (LANES * packing))
        kinds, elements = np.zeros((2, count * packing, LANES), np.int64)
        at = word // LANES * packing + subelement, word % LANES
        kinds[at], elements[at] = ELEMENT, here
        panels.append(
            Panel(
                f"sublanes {number * SUBLANES} to {number * SUBLANES + count - 1}", kinds, elements
            )
        )
    share = max(1 - math.prod(shape) / extent, 0)
    sublanes = _counted(-(-extent // (LANES * packing)), "sublane")
    return Picture(
        _caption(-(-extent // size), f"{sublanes} in eights", share, most), shape, panels
    )


def parsed(layout: str, shape: str, most: int) -> Picture:
    """MLIR checks the layout. Its `#tpu.vpad<...>` or `#tpu.tiled<...>` may be left out."""
    found = re.fullmatch(
        r"(?:\w+<)?(\d{1,9}(?:[x,]\d{1,9}){0,11})(?:x[a-z]+(\d+)\w*)?>?", shape.replace(" ", "")
    )
    sizes = tuple(map(int, re.split("[x,]", found[1]))) if found else ()
    if not found or not 0 < math.prod(sizes) < 1 << 40:
        raise MosaicError.at("<shape>", f"'{printable(shape)}' is no shape; write one as in 5x200")
    if not (layout := layout.strip()).startswith("#"):
        layout = (
            f"#tpu.tiled<{layout}>" if "[" in layout else f'#tpu.vpad<"{layout.strip(chr(34))}">'
        )
    with raising_errors(context := ir.Context(), "<layout>"), context, ir.Location.unknown():
        attribute = ir.Attribute.parse(layout)
        is_tiled = str(attribute).startswith("#tpu.tiled<")
        tiled = (
            tiled_layout(ir.MemRefType.get(sizes, ir.F32Type.get(), attribute))
            if is_tiled
            else None
        )
    if tiled is not None:
        packing = tiled.tiles[-1][0] if len(tiled.tiles) > 1 and tiled.tiles[-1][-1] == 1 else 1
        if None in tiled.strides or min(each or 0 for each in tiled.strides) < 0 or packing > 32:
            raise MosaicError.at(
                "<layout>", "it has no picture: give strides of 0 or more, and no ?"
            )
        if math.prod(sizes) > MAX_ELEMENTS:
            raise MosaicError.at(
                "<shape>", f"it has more than {MAX_ELEMENTS} elements, which is the limit"
            )
        return of_memory(tiled, sizes, packing, most)
    vector = next(iter(vector_layouts(attribute)), None)
    if vector is None:
        raise MosaicError.at("<layout>", "give a #tpu.vpad of a vector, or a #tpu.tiled")
    if len(sizes) + len(vector.implicit) < 2:
        raise MosaicError.at(
            "<layout>", "a vector of rank 1 needs an implicit dimension; end the layout with ,-2"
        )
    return of_vector(vector, sizes, most)


def as_text(picture: Picture) -> Iterator[str]:
    yield picture.caption
    key = f"{_GLYPHS[ELEMENT]} element  {_GLYPHS[COPY]} copy  {_GLYPHS[PADDING]} padding"
    yield f"{key}; a character is {_LANES_PER_GLYPH} lanes"
    for panel in picture.panels:
        yield f"\n{panel.title}"
        for row, kinds in enumerate(panel.kinds):
            groups = kinds.reshape(-1, _LANES_PER_GLYPH).tolist()
            bar = "".join(_GLYPHS[ELEMENT if ELEMENT in each else max(each)] for each in groups)
            labels = [label for *_, kind, label in picture.spans(panel, row) if kind != PADDING]
            yield f"{row:>4} {bar} {', '.join(labels[:3])}{', ...' * (len(labels) > 3)}".rstrip()


def as_svg(picture: Picture) -> str:
    """Rows of the array have colours in turn, so that one can be followed from vreg to vreg."""
    left, lane_width, top = 24, 3, 20
    columns = picture.shape[-1] if picture.shape else 1
    parts = [tag("text", picture.caption, x=left, y=12, font_weight="bold")]
    for panel in picture.panels:
        height = 12 if len(panel.kinds) <= 16 else 6
        parts.append(tag("text", panel.title, x=left, y=top + 14))
        top += 20
        for row in range(len(panel.kinds)):
            spans = list(picture.spans(panel, row))
            for lane, count, kind, label in spans:
                hue = 205 + int(panel.elements[row, lane]) // columns % 4 * 12
                fill = ("#e4e4e4", f"hsl({hue},60%,48%)", f"hsl({hue},60%,80%)")[kind]
                hint = tag("title", f"row {row}, lanes {lane} to {lane + count - 1}: {label}")
                x, width = left + lane * lane_width, count * lane_width
                parts.append(
                    tag("rect", hint, x=x, y=top, width=width, height=height - 1, fill=fill)
                )
            label = next((label for *_, kind, label in spans if kind != PADDING), "")
            if height > 6 or row % 2 == 0:
                parts.append(tag("text", row, x=left - 4, y=top + 9, text_anchor="end"))
                parts.append(tag("text", label, x=left + LANES * lane_width + 6, y=top + 9))
            top += height
    return tag(
        "svg",
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 580 {top + 4}",
        width=580,
        height=top + 4,
        font_family="monospace",
        font_size=10,
    )
