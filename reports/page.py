"""A report as one page of HTML, which loads nothing else. The markup is in `page.html`."""

from collections.abc import Iterator, Sequence

from mosaic_opt.core.report import Report
from mosaic_opt.core.sections import Figure, Section
from mosaic_opt.reports.pictures import lay_out_svg
from mosaic_opt.reports.templates import render_template


def render(report: Report) -> str:
    """Returns the page. It has a tab for each chip, and each distinct picture once."""
    sections = report.make_sections()
    distinct = {(figure.type, figure.layout): figure for figure in _figures(sections)}
    page = render_template(
        "page.html",
        name=report.kernel_name,
        sections=sections,
        is_comparison=report.is_comparison,
        picture_ids={key: f"picture-{number}" for number, key in enumerate(distinct)},
        pictures=((figure, lay_out_svg(figure.draw())) for figure in distinct.values()),
    )
    return f"{page}\n"


def _figures(sections: Sequence[Section]) -> Iterator[Figure]:
    """Yields every figure that a button offers, in the order of the page."""
    for section in sections:
        for memory in section.memories:
            for buffer in section.buffers:
                if buffer.memory == memory.name and buffer.figure is not None:
                    yield buffer.figure
        if section.cost is not None:
            for line in section.cost.lines:
                yield from line.figures
