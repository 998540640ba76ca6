"""Draws a `Picture`, as text or as SVG. A backend has worked out where each element sits."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.sections import Content, Panel, Picture

_GLYPHS = {Content.ELEMENT: "█", Content.COPY: "▒", Content.PADDING: "·"}
_LANES_PER_GLYPH = 2
_MAX_LABELS_PER_ROW = 3

# The measures of the SVG, in pixels.
_SVG_WIDTH = 580
_LEFT_MARGIN = 24
_BOTTOM_MARGIN = 4
_HEADING_HEIGHT = 20
_LANE_WIDTH = 3
_TALL_ROW, _SHORT_ROW = 12, 6
_MAX_TALL_ROWS = 16
"""A panel with more rows than this has short ones, and labels only every other."""

_PADDING_FILL = "#e4e4e4"
_HUES = (205, 217, 229, 241)
"""The array's rows take these blues in turn, so that one can be followed from panel to panel."""
_LIGHTNESS = {Content.ELEMENT: "48%", Content.COPY: "80%"}


class Span(NamedTuple):
    """Neighbouring lanes of one row that have the same `Content`."""

    first_lane: int
    lane_count: int
    content: Content
    label: str
    """The elements that they hold, such as `[3, 0:128]`."""


def _find_spans(picture: Picture, panel: Panel, row: int) -> list[Span]:
    spans, lane = [], 0
    runs = np.zeros(panel.contents.shape[1], int)
    if picture.has_rows_of_slots:
        elements = panel.elements[row]
        runs[1:] = np.cumsum((np.diff(elements) != 1) | (elements[1:] % picture.shape[-1] == 0))
        runs[panel.contents[row] == Content.PADDING] = -1
    for (code, _), run in groupby(zip(panel.contents[row].tolist(), runs.tolist(), strict=True)):
        content, count = Content(code), len(list(run))
        first_and_last = panel.elements[row, [lane, lane + count - 1]]
        spans.append(Span(lane, count, content, _label(content, first_and_last, picture.shape)))
        lane += count
    return spans


def _label(content: Content, first_and_last: np.ndarray, shape: tuple[int, ...]) -> str:
    """Names the elements between two row-major indices, as a numpy index does.

    >>> _label(Content.ELEMENT, np.array([600, 727]), (10, 200))
    '[3, 0:128]'
    """
    if content == Content.PADDING:
        return "padding"
    ends_by_dim = np.unravel_index(first_and_last, shape or (1,))
    index = ", ".join(
        str(first) if first == last else f"{first}:{last + 1}" for first, last in ends_by_dim
    )
    return f"copies of [{index}]" if content == Content.COPY else f"[{index}]"


def _unit(picture: Picture) -> str:
    return "slots" if picture.has_rows_of_slots else "lanes"


def _element_labels(spans: list[Span]) -> list[str]:
    return [span.label for span in spans if span.content != Content.PADDING]


def render_text(picture: Picture) -> str:
    """Draws each row of each panel as a bar, followed by the elements that it holds."""
    key = "  ".join(f"{glyph} {content.name.lower()}" for content, glyph in _GLYPHS.items())
    lines = [picture.caption, f"{key}; a character is {_LANES_PER_GLYPH} {_unit(picture)}"]
    for panel in picture.panels:
        lines += ["", panel.title]
        for row, contents in enumerate(panel.contents):
            bar = "".join(map(_glyph, contents.reshape(-1, _LANES_PER_GLYPH).tolist()))
            labels = _element_labels(_find_spans(picture, panel, row))
            if len(labels) > _MAX_LABELS_PER_ROW:
                labels[_MAX_LABELS_PER_ROW:] = ["..."]
            lines.append(f"{row:>4} {bar} {', '.join(labels)}".rstrip())
    return "\n".join(lines)


def _glyph(lanes: list[int]) -> str:
    """Returns the character for a few lanes. An element hides a copy, and a copy hides padding."""
    return next(glyph for content, glyph in _GLYPHS.items() if content in lanes)


class SvgBox(NamedTuple):
    """The rectangle of one `Span`."""

    left: int
    width: int
    fill: str
    hint: str
    """What the browser shows under the pointer."""


class SvgRow(NamedTuple):
    """One row of a panel."""

    top: int
    boxes: list[SvgBox]
    label: str | None
    """Its first elements, or None if the row has no room for text."""


class SvgPanel(NamedTuple):
    """A title, and the rows beneath it."""

    title: str
    top: int
    right: int
    row_height: int
    rows: list[SvgRow]


class Svg(NamedTuple):
    """A picture in pixels, ready for the template `picture.html`."""

    caption: str
    left: int
    width: int
    height: int
    panels: list[SvgPanel]


def render_svg(picture: Picture) -> str:
    """Returns the picture as a file of SVG."""
    from mosaic_opt.reports.templates import render_template  # A picture in text needs no Jinja2.

    return render_template("picture.html", svg=lay_out_svg(picture))


def lay_out_svg(picture: Picture) -> Svg:
    """Stacks the picture's panels under its caption."""
    panels, top = [], _HEADING_HEIGHT
    for panel in picture.panels:
        row_count, lane_count = panel.contents.shape
        row_height = _TALL_ROW if row_count <= _MAX_TALL_ROWS else _SHORT_ROW
        panels.append(
            SvgPanel(
                title=panel.title,
                top=top,
                right=_LEFT_MARGIN + lane_count * _LANE_WIDTH,
                row_height=row_height,
                rows=list(_lay_out_rows(picture, panel, top + _HEADING_HEIGHT, row_height)),
            )
        )
        top += _HEADING_HEIGHT + row_count * row_height
    return Svg(
        caption=picture.caption,
        left=_LEFT_MARGIN,
        width=_SVG_WIDTH,
        height=top + _BOTTOM_MARGIN,
        panels=panels,
    )


def _lay_out_rows(picture: Picture, panel: Panel, top: int, row_height: int) -> Iterator[SvgRow]:
    array_columns = picture.shape[-1] if picture.shape else 1
    for row in range(len(panel.contents)):
        spans, boxes = _find_spans(picture, panel, row), []
        for span in spans:
            array_row = int(panel.elements[row, span.first_lane]) // array_columns
            last_lane = span.first_lane + span.lane_count - 1
            places = f"{_unit(picture)} {span.first_lane} to {last_lane}"
            boxes.append(
                SvgBox(
                    left=_LEFT_MARGIN + span.first_lane * _LANE_WIDTH,
                    width=span.lane_count * _LANE_WIDTH,
                    fill=_fill(span.content, array_row),
                    hint=f"row {row}, {places}: {span.label}",
                )
            )
        label = None
        if row_height == _TALL_ROW or row % 2 == 0:
            label = next(iter(_element_labels(spans)), "")
        yield SvgRow(top + row * row_height, boxes, label)


def _fill(content: Content, array_row: int) -> str:
    if content == Content.PADDING:
        return _PADDING_FILL
    return f"hsl({_HUES[array_row % len(_HUES)]},60%,{_LIGHTNESS[content]})"
