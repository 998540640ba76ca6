"""Tables that fit a terminal of any width, and never cut a number."""

from collections.abc import Container, Iterator, Sequence

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

_GAP = 2
_LONGEST_WORD = 32
"""A longer word in a column of text may be folded."""
_LEAST_PROSE = 16


def fit_tables(
    headings: Sequence[Text],
    rows: Sequence[Sequence[Text]],
    text_columns: Container[str],
    width: int,
) -> Iterator[Table]:
    """Wraps text between its words. If that is too little, the columns go into several tables.

    Each of those starts with the first column. Those that `text_columns` does not name hold
    numbers.
    """
    columns = list(zip(headings, *rows, strict=True))
    is_text = [heading.plain in text_columns for heading in headings]
    natural = [max(cell.cell_len for cell in column) for column in columns]
    least = [
        _least_width(column, own) if wraps else own
        for column, own, wraps in zip(columns, natural, is_text, strict=True)
    ]
    groups = [[0]]
    for number in range(1, len(columns)):
        if len(groups[-1]) > 1 and sum(least[n] + _GAP for n in groups[-1]) + least[number] > width:
            groups.append([0])
        groups[-1].append(number)
    for group in groups:
        table = Table(box=None, pad_edge=False, padding=(0, _GAP // 2))
        spare = width + _GAP - sum(least[number] + _GAP for number in group)
        widths = {}
        for number in sorted(group, key=lambda number: natural[number] - least[number]):
            widths[number] = min(natural[number], least[number] + max(spare, 0))
            spare -= widths[number] - least[number]
        for number in group:
            table.add_column(
                headings[number],
                justify="left" if is_text[number] else "right",
                overflow="fold",
                width=widths[number],
            )
        for row in rows:
            table.add_row(*(row[number] for number in group))
        yield table


def _least_width(column: Sequence[Text], natural: int) -> int:
    longest = max((cell_len(word) for cell in column for word in cell.plain.split()), default=0)
    return min(natural, max(min(longest, _LONGEST_WORD), _LEAST_PROSE))
