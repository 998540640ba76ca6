"""Turns a GPU kernel's JSON into what the terminal and the page draw."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from mosaic_opt.core.sections import AdviceRow, BufferRow, Listing, MemoryBar, Section, Verdict
from mosaic_opt.reports.formatting import format_bytes, format_shape
from mosaic_opt.reports.gpu.schema import BufferJson, ReportJson, TargetJson
from mosaic_opt.reports.schema import PlaceJson


def make_section(report: ReportJson, card: TargetJson) -> Section:
    memory = card["memory"]
    shared, tensor = memory["smem"], memory["tmem"]
    summary = {
        "shared memory": " of ".join(
            map(format_bytes, (shared["total_bytes"], shared["limit_bytes"]))
        ),
        "tensor memory": f"{tensor['columns']} of {tensor['limit_columns']} columns"
        if tensor
        else "none",
        "grid": format_shape(report["grid"]),
        "cluster": format_shape(report["cluster"]),
        "threads": format_shape(report["block"]),
        "blocks per SM": f"at most {card['blocks_per_sm']}",
        "waves": f"at least {card['waves']:,}" if card["waves"] else "",
    }
    if registers := card["registers"]:
        summary["registers"] = f"{registers['count']} for each thread"
        spilled = registers["spill_store_bytes"]
        summary["spills"] = format_bytes(spilled) if spilled else "none"
    return Section(
        target=card["target"],
        verdict=Verdict(memory["verdict"]),
        summary=summary,
        memories=[
            MemoryBar(
                name, Verdict(usage["verdict"]), usage["total_bytes"], 0, usage["limit_bytes"]
            )
            for name, usage in (("smem", shared), ("tmem", tensor))
            if usage
        ],
        buffers=list(map(_buffer_row, memory["buffers"])),
        cost=None,
        refusal=card["refusal"],
        advice=[
            AdviceRow(_position(advice) or report["kernel"], advice["message"], advice["remedy"])
            for advice in card["advice"]
        ],
        listings=[listing for listing in _listings(report) if listing.rows],
    )


def _position(place: PlaceJson) -> str:
    return f"{PurePath(place['file']).name}:{place['line']}" if place["file"] else ""


def _buffer_row(buffer: BufferJson) -> BufferRow:
    return BufferRow(
        name="allocation" if buffer["offset"] is None else f"at byte {buffer['offset']:,}",
        memory=buffer["memory"],
        scope="block",
        type=buffer["type"],
        logical_bytes=buffer["total_bytes"],
        padded_bytes=buffer["total_bytes"],
        copies=1,
        footnote=None,
        figure=None,
    )


def _listings(report: ReportJson) -> Iterator[Listing]:
    yield Listing(
        "TMA descriptors",
        ["line", "operand", "type", "sizes", "strides", "box", "swizzle", "one copy"],
        [
            [
                _position(descriptor),
                descriptor["operand"],
                descriptor["type"],
                format_shape(descriptor["sizes"]),
                ",".join(map(str, descriptor["strides"])),
                format_shape(descriptor["box"]) + " im2col" * descriptor["is_im2col"],
                str(descriptor["swizzle"] or "none"),
                format_bytes(descriptor["box_bytes"]),
            ]
            for descriptor in report["descriptors"]
        ],
    )
    yield Listing(
        "Multicasts",
        ["line", "instruction", "from each block", "masks, by rank"],
        [
            [
                _position(multicast),
                multicast["instruction"],
                _by_rank(multicast["bytes"], format_bytes),
                _by_rank(multicast["masks"], hex),
            ]
            for multicast in report["multicasts"]
        ],
    )


def _by_rank(numbers: Sequence[int | None], format: Callable[[int], str]) -> str:
    """Lists a number for each rank, or one if all are alike."""
    shown = numbers if len(set(numbers)) > 1 else numbers[:1]
    return " ".join("?" if number is None else format(number) for number in shown)
