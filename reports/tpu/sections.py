"""Turns a TPU kernel's report into the sections that the terminal and the page draw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from mosaic_opt.core.sections import (
    MAX_PICTURE_ELEMENTS,
    AdviceRow,
    BufferRow,
    CostTable,
    Figure,
    LineRow,
    MemoryBar,
    Picture,
    RelayoutRow,
    Section,
    Verdict,
)
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.reports.formatting import format_bytes, format_shape
from mosaic_opt.reports.schema import PlaceJson
from mosaic_opt.reports.tpu.buffers import Buffer
from mosaic_opt.reports.tpu.memory import usage_by_space
from mosaic_opt.reports.tpu.schema import CostJson, RelayoutJson, TargetJson

if TYPE_CHECKING:
    from mosaic_opt.reports.tpu.cost import Line, PlacedVector

_UNIT_HEADINGS = {
    "matrix": "matrix",
    "vector": "vector",
    "cross_lane": "x-lane",
    "load": "load",
    "store": "store",
}
_EXCLUDED_BRANCHES = "the totals leave out each branch that a more expensive one excludes"
_PANELS_PER_FIGURE = 3
_MAX_FIGURE_RANK = 32
"""A picture indexes its array with numpy, which has a limit on dimensions."""


def make_section(report: TargetJson, buffers: Sequence[Buffer], lines: Sequence[Line]) -> Section:
    """Returns the section for one chip. `buffers` and `lines` are those of its JSON."""
    memory, cost = report["memory"], report["cost"]
    return Section(
        target=report["target"],
        verdict=Verdict(memory["verdict"]),
        summary=_summarize(report),
        memories=[
            MemoryBar(
                name=space,
                verdict=Verdict(usage["verdict"]),
                buffer_bytes=usage["total_bytes"],
                spill_bytes=spill_bytes,
                limit_bytes=usage["limit_bytes"],
            )
            for space, usage, spill_bytes in usage_by_space(memory)
        ],
        buffers=[_buffer_row(buffer) for buffer in buffers],
        cost=_cost_table(cost, lines) if cost else None,
        refusal=report["refusal"],
        advice=[
            AdviceRow(_format_place(item), item["message"], item["remedy"])
            for item in report["advice"]
        ],
    )


def _format_place(place: PlaceJson) -> str:
    return f"{PurePath(place['file']).name}:{place['line']}" if place["file"] else "no location"


def _summarize(report: TargetJson) -> dict[str, str]:
    memory, cost = report["memory"], report["cost"]
    vmem, smem, spills = memory["vmem"], memory["smem"], memory["spills"]
    summary = {"VMEM buffers": format_bytes(vmem["total_bytes"])}
    if vmem["placed_bytes"]:
        summary["placed in VMEM by the caller"] = format_bytes(vmem["placed_bytes"])
    if spills:
        summary["spills, estimated"] = format_bytes(spills["likely_bytes"])
        summary["peak of live vregs"] = f"{spills['peak_live_vregs']:,}"
    kernel_limit = vmem["kernel_limit_bytes"]
    summary["kernel's limit"] = format_bytes(kernel_limit) if kernel_limit else "none"
    summary["default limit"] = format_bytes(vmem["default_limit_bytes"])
    summary["VMEM capacity"] = format_bytes(vmem["capacity_bytes"])
    summary[f"SMEM, of {format_bytes(smem['limit_bytes'])}"] = format_bytes(smem["total_bytes"])
    if cost:
        traffic = cost["bytes"]
        moved_bytes = traffic["fetched"] + traffic["written"] + traffic["copied"]
        summary["vreg ops a step"] = f"{cost['total']:,}"
        summary["matrix FLOPs a step"] = f"{cost['flops']['matrix']:,}"
        summary["vector FLOPs a step"] = f"{cost['flops']['vector']:,}"
        summary["bytes moved a step"] = format_bytes(moved_bytes)
    return summary


def _buffer_row(buffer: Buffer) -> BufferRow:
    type = format_shape(buffer.shape, str(buffer.memref.operand.element_type))
    return BufferRow(
        name=buffer.name,
        memory=buffer.memref.space,
        scope=buffer.scope,
        type=type,
        logical_bytes=buffer.logical_bytes,
        padded_bytes=buffer.padded_bytes,
        copies=buffer.copies,
        footnote=f"libtpu may do without it: {buffer.doubt}" if buffer.doubt else None,
        figure=_buffer_figure(buffer, type),
    )


def _buffer_figure(buffer: Buffer, type: str) -> Figure | None:
    """Returns the buffer's figure, unless it has no picture or one that takes too long."""
    shape, layout = buffer.shape, buffer.layout
    packing = WORD_BITS // bitwidth(buffer.memref.operand.element_type)
    has_addresses = packing > 0 and None not in layout.strides
    is_in_range = (
        0 < len(shape) <= _MAX_FIGURE_RANK and 0 < math.prod(shape) <= MAX_PICTURE_ELEMENTS
    )
    if not (has_addresses and is_in_range):
        return None

    def draw() -> Picture:
        from mosaic_opt.reports.tpu.layouts import draw_memory  # It needs numpy.

        return draw_memory(layout, shape, packing, _PANELS_PER_FIGURE)

    return Figure(label=type, type=type, layout=str(layout), draw=draw)


def _cost_table(cost: CostJson, lines: Sequence[Line]) -> CostTable:
    is_partial = cost["total"] < sum(line["total"] for line in cost["lines"])
    return CostTable(
        title="Vreg ops in one grid step",
        units=list(_UNIT_HEADINGS.values()),
        lines=[_line_row(line) for line in lines],
        relayouts=[_relayout_row(relayout) for relayout in cost["relayouts"]],
        footnote=_EXCLUDED_BRANCHES if is_partial else None,
    )


def _line_row(line: Line) -> LineRow:
    json = line.json
    return LineRow(
        name=_format_place(json) if json["file"] else json["op"],
        source=(json["source"] or "").strip(),
        counts=[json["ops"][unit] for unit in _UNIT_HEADINGS],
        padding=json["padding"],
        has_unknown_trips=json["has_unknown_trips"],
        figures=[
            _vector_figure(vector)
            for vector in line.vectors
            if len(vector.shape) <= _MAX_FIGURE_RANK
        ],
    )


def _vector_figure(vector: PlacedVector) -> Figure:
    def draw() -> Picture:
        from mosaic_opt.reports.tpu.layouts import draw_vector  # It needs numpy.

        return draw_vector(vector.layout, vector.shape, _PANELS_PER_FIGURE)

    _, _, mnemonic = vector.op_name.partition(".")
    label = f"{mnemonic} {format_shape(vector.shape, vector.element)}"
    return Figure(label=label, type=vector.type, layout=str(vector.layout), draw=draw)


def _relayout_row(relayout: RelayoutJson) -> RelayoutRow:
    source, destination = (
        f"{end['op']} at {_format_place(end)} ({end['layout']})"
        for end in (relayout["from"], relayout["to"])
    )
    count = relayout["ops"]
    description = f"relayout of {relayout['type']}, {count} ops: {source} to {destination}"
    return RelayoutRow(description, count)
