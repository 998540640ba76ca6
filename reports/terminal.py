"""A report as text."""

from collections.abc import Iterator
from pathlib import PurePath

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from mosaic_opt.reports.source import printable
from mosaic_opt.reports.tpu.memory import CANNOT_FIT, FITS, MAY_NOT_FIT
from mosaic_opt.reports.tpu.shrinking import dims, size
from mosaic_opt.reports.tpu.subject import Record

_COLOURS = {FITS: "bold green", MAY_NOT_FIT: "bold yellow", CANNOT_FIT: "bold red"}
_MOST_ROWS = 12
UNIT_NAMES = {
    "matrix": "matrix",
    "vector": "vector",
    "cross_lane": "x-lane",
    "load": "load",
    "store": "store",
}


def where(record: Record) -> str:
    return f"{PurePath(record['file']).name}:{record['line']}" if record["file"] else "no location"


def line_name(line: Record) -> str:
    return where(line) if line["file"] else str(line["op"])


def counts(line: Record) -> list[str]:
    """The ops of each unit, and the padding."""
    ops = [f"{line['ops'][unit]:,}" if line["ops"][unit] else "" for unit in UNIT_NAMES]
    return [*ops, f"{line['padding']:.0%}" if line["padding"] else ""]


def _table(headings: list[str], rows: list[list[object]], words: tuple[int, ...] = (0,)) -> Table:
    """Columns hold numbers, but for those in `words`."""
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for number, heading in enumerate(headings):
        is_source = heading == "source"
        table.add_column(
            heading,
            justify="left" if number in words else "right",
            overflow="fold",
            no_wrap=not is_source,
        )
    for row in rows:
        table.add_row(
            *(each if isinstance(each, Text) else Text(printable(str(each))) for each in row)
        )
    return table


def _verdict(word: str) -> Text:
    return Text(word, _COLOURS[word])


def summary(report: Record) -> Iterator[tuple[str, str]]:
    memory, cost = report["memory"], report["cost"]
    vmem, smem, spills = memory["vmem"], memory["smem"], memory["spills"]
    yield "VMEM buffers", size(vmem["total_bytes"])
    if spills:
        yield "spills, estimated", size(spills["likely_bytes"])
        yield "peak of live vregs", f"{spills['peak_live_vregs']:,}"
    yield (
        "kernel's limit",
        size(vmem["kernel_limit_bytes"]) if vmem["kernel_limit_bytes"] else "none",
    )
    yield "default limit", size(vmem["default_limit_bytes"])
    yield "VMEM capacity", size(vmem["capacity_bytes"])
    yield f"SMEM, of {size(smem['limit_bytes'])}", size(smem["total_bytes"])
    if cost:
        yield "vreg ops a step", f"{cost['total']:,}"
        yield "matrix FLOPs a step", f"{cost['flops']['matrix']:,}"
        yield "vector FLOPs a step", f"{cost['flops']['vector']:,}"
        yield "bytes moved a step", size(sum(cost["bytes"].values()))


def _buffers(memory: Record) -> Iterator[RenderableType]:
    rows: list[list[object]] = [
        [
            each["name"] + "*" * bool(each["doubt"]),
            f"{each['memory']}, {each['scope']}",
            dims([*each["shape"], each["type"]]),
            size(each["logical_bytes"]),
            size(each["padded_bytes"]),
            each["buffers"],
            size(each["total_bytes"]),
        ]
        for each in memory["buffers"]
    ]
    yield _table(["buffer", "scope", "shape", "logical", "padded", "x", "total"], rows, (0, 1, 2))
    for doubt in dict.fromkeys(each["doubt"] for each in memory["buffers"] if each["doubt"]):
        yield Text(f"* libtpu may do without it: {doubt}")


def _lines(cost: Record) -> Iterator[RenderableType]:
    dearest = sorted(cost["lines"], key=lambda each: -each["total"])[:_MOST_ROWS]
    rows: list[list[object]] = [
        [
            line_name(each) + "+" * each["has_unknown_trips"],
            *counts(each),
            (each["source"] or "").strip()[:80],
        ]
        for each in cost["lines"]
        if each in dearest
    ]
    yield _table(["line", *UNIT_NAMES.values(), "padding", "source"], rows, (0, 7))
    if more := len(cost["lines"]) - len(dearest):
        yield Text(f"{more} cheaper lines are in --json and --html")
    if any(each["has_unknown_trips"] for each in dearest):
        yield Text("+ in a loop of unknown length, which counts as one trip")
    for each in sorted(cost["relayouts"], key=lambda each: -each["ops"])[:_MOST_ROWS]:
        yield Text(printable(relayout(each)))


def relayout(record: Record) -> str:
    ends = (
        f"{end['op']} at {where(end)} ({end['layout']})" for end in (record["from"], record["to"])
    )
    return f"relayout of {record['type']}, {record['ops']} ops: {' to '.join(ends)}"


def rendered(explanation: Record) -> Iterator[RenderableType]:
    """With several targets, the details are those of the first that has them."""
    reports = explanation["targets"]
    yield Text(printable(explanation["kernel"]), "bold")
    columns = [dict(summary(each)) for each in reports]
    rows: list[list[object]] = [
        ["memory", *(_verdict(each["memory"]["verdict"]) for each in reports)]
    ]
    rows += [[label, *(each.get(label, "") for each in columns)] for label in max(columns, key=len)]
    yield _table(["", *(each["target"] for each in reports)], rows)
    yield Text()
    yield from _buffers(reports[0]["memory"])
    if detailed := next((each for each in reports if each["cost"]), None):
        yield Text(f"\nVreg ops in one grid step, on {detailed['target']}", "bold")
        yield from _lines(detailed["cost"])
    chips: dict[tuple[str, str, str], list[str]] = {}
    for report in reports:
        for each in report["advice"]:
            chips.setdefault((where(each), each["message"], each["remedy"]), []).append(
                report["target"]
            )
    for (position, message, remedy), names in chips.items():
        only = f" [{', '.join(names)}]" * (len(names) < len(reports))
        yield Text.assemble(
            "\n",
            (printable(f"{position}:{only} "), "bold"),
            printable(message),
            f"\n  {printable(remedy)}",
        )
