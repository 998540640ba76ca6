"""A report as text."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple, TypeVar

from rich.console import Console
from rich.text import Text

from mosaic_opt.core.report import Report
from mosaic_opt.core.sections import AdviceRow, BufferRow, CostTable, Listing, Section, Verdict
from mosaic_opt.reports.formatting import format_bytes, format_line_cells, printable_line
from mosaic_opt.reports.tables import fit_tables

_VERDICT_STYLES = {
    Verdict.FITS: "bold green",
    Verdict.MAY_NOT_FIT: "bold yellow",
    Verdict.CANNOT_FIT: "bold red",
}
_MAX_ROWS = 12
"""How many lines, and how many relayouts, are listed: the most expensive ones."""
_MAX_SOURCE_WIDTH = 80
_FILE_WIDTH = 160
"""The width of the tables in a file or a pipe, which has none of its own."""


class _Table(NamedTuple):
    """The columns that `text_columns` does not name hold numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Text]]
    text_columns: Container[str]


_Block = _Table | Text
_Row = TypeVar("_Row")


def render(report: Report, *, for_terminal: bool) -> str:
    """Returns the report's text. Only for a terminal is it coloured, and its prose wrapped."""
    console = Console() if for_terminal else Console(width=_FILE_WIDTH, color_system=None)
    with console.capture() as captured:
        for block in _report_blocks(report):
            if isinstance(block, Text):
                console.print(block, soft_wrap=not for_terminal)
                continue
            headings = list(map(_plain, block.headings))
            rows = [[x if isinstance(x, Text) else _plain(x) for x in row] for row in block.rows]
            tables = fit_tables(headings, rows, block.text_columns, console.width)
            for number, table in enumerate(tables):
                if number:
                    console.line()
                console.print(table)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _report_blocks(report: Report) -> Iterator[_Block]:
    """Summarizes the chips side by side. The details are those of the first chip that has them."""
    sections = report.make_sections()
    yield _plain(report.kernel_name, "bold")
    yield _summary_table(sections)
    for section in sections if report.is_comparison else sections[:1]:
        if section.buffers:
            yield Text()
            if report.is_comparison:
                yield _plain(f"The buffers of {section.target}", "bold")
            yield from _buffer_blocks(section.buffers)
        for listing in section.listings:
            yield Text()
            title = (
                f"{section.target[0]}: {listing.title}" if report.is_comparison else listing.title
            )
            yield _plain(title, "bold")
            yield from _listing_blocks(listing)
    costed = [(section.target, section.cost) for section in sections if section.cost]
    for target, cost in costed if report.is_comparison else costed[:1]:
        yield Text()
        yield _plain(f"{cost.title}, {'for' if report.is_comparison else 'on'} {target}", "bold")
        yield from _cost_blocks(cost)
    yield from _advice_blocks(sections)


def _listing_blocks(listing: Listing) -> Iterator[_Block]:
    shown = _pick_most_expensive(listing.rows, listing.shares) if listing.shares else listing.rows
    yield _Table(listing.headings, shown, set(listing.headings) - set(listing.numbers))
    yield from _mention_hidden(len(listing.rows) - len(shown))


def _pick_most_expensive(rows: Sequence[_Row], costs: Sequence[float]) -> list[_Row]:
    """Returns as many of the most expensive rows as we show, in their own order."""
    by_cost = sorted(range(len(rows)), key=lambda number: -costs[number])
    return [rows[number] for number in sorted(by_cost[:_MAX_ROWS])]


def _mention_hidden(line_count: int) -> Iterator[_Block]:
    if line_count:
        yield Text(f"{line_count} cheaper lines are in --json and --html")


def _plain(text: str, style: str = "") -> Text:
    """Wraps text so that neither rich nor the terminal finds a command in it."""
    return Text(printable_line(text), style)


def _summary_table(sections: Sequence[Section]) -> _Table:
    verdicts = [_plain(section.verdict, _VERDICT_STYLES[section.verdict]) for section in sections]
    rows: list[Sequence[str | Text]] = [["memory", *verdicts]]
    # A chip for which the kernel was not lowered has only some of the labels.
    summaries = sorted((section.summary for section in sections), key=len, reverse=True)
    for label in dict.fromkeys(label for summary in summaries for label in summary):
        rows.append([label, *(section.summary.get(label, "") for section in sections)])
    return _Table(["", *(section.target for section in sections)], rows, text_columns={""})


def _buffer_blocks(buffers: Sequence[BufferRow]) -> Iterator[_Block]:
    rows = [
        [
            f"{buffer.name}*" if buffer.footnote else buffer.name,
            f"{buffer.memory}, {buffer.scope}",
            buffer.type,
            format_bytes(buffer.logical_bytes),
            format_bytes(buffer.padded_bytes),
            str(buffer.copies),
            format_bytes(buffer.total_bytes),
        ]
        for buffer in buffers
    ]
    headings = ["buffer", "scope", "shape", "logical", "padded", "x", "total"]
    yield _Table(headings, rows, text_columns={"buffer", "scope", "shape"})
    for footnote in dict.fromkeys(buffer.footnote for buffer in buffers if buffer.footnote):
        yield _plain(f"* {footnote}")


def _cost_blocks(cost: CostTable) -> Iterator[_Block]:
    """Lists the most expensive lines in the order of the source, and then the relayouts."""
    shown = _pick_most_expensive(cost.lines, [line.total for line in cost.lines])
    rows = [
        [
            f"{line.name}+" if line.has_unknown_trips else line.name,
            *format_line_cells(line),
            line.source[:_MAX_SOURCE_WIDTH],
        ]
        for line in shown
    ]
    yield _Table(["line", *cost.units, "padding", "source"], rows, text_columns={"line", "source"})
    yield from _mention_hidden(len(cost.lines) - len(shown))
    if any(line.has_unknown_trips for line in shown):
        yield Text("+ in a loop of unknown length, which counts as one trip")
    if cost.footnote:
        yield Text(cost.footnote)
    for relayout in sorted(cost.relayouts, key=lambda relayout: -relayout.op_count)[:_MAX_ROWS]:
        yield _plain(relayout.description)


def _advice_blocks(sections: Sequence[Section]) -> Iterator[_Block]:
    """Gives each item of advice once, with the chips that it is for unless that is all of them."""
    targets_of: dict[AdviceRow, list[str]] = defaultdict(list)
    for section in sections:
        for advice in section.advice:
            targets_of[advice].append(section.target)
    for advice, targets in targets_of.items():
        heading = f"{advice.position}: "
        if len(targets) < len(sections):
            heading += f"[{', '.join(targets)}] "
        yield Text.assemble(
            "\n", _plain(heading, "bold"), _plain(advice.message), "\n  ", _plain(advice.remedy)
        )
