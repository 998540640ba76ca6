"""A report as one page of HTML, which loads nothing else."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.passes.tpu.ir_views import width_of
from mosaic_opt.reports import pictures
from mosaic_opt.reports.markup import Markup, escaped, tag
from mosaic_opt.reports.terminal import UNIT_NAMES, counts, line_name, relayout, summary, where
from mosaic_opt.reports.tpu.shrinking import dims, size
from mosaic_opt.reports.tpu.subject import Record

_PANELS = 3
_TIMES = "\N{MULTIPLICATION SIGN}"


def _picture(layout: str, type: str) -> pictures.Picture:
    sizes, element = re.findall(r"^(?:vector<)?((?:\d+x)*)(.*?)>?$", type)[0]
    shape = tuple(map(int, re.findall(r"\d+", sizes)))
    if vector := "[" not in layout and VectorLayout.parse(layout):
        return pictures.of_vector(vector, shape, _PANELS)
    return pictures.of_memory(TiledLayout.parse(layout), shape, 32 // width_of(element), _PANELS)


class _Page:
    def __init__(self) -> None:
        self._pictures: dict[tuple[str, str], str] = {}

    def _button(self, label: str, layout: str, type: str) -> Markup:
        key = self._pictures.setdefault((layout, type), f"picture-{len(self._pictures)}")
        return tag("button", label, data_picture=key)

    def templates(self) -> Iterator[Markup]:
        for (layout, type), key in self._pictures.items():
            svg = pictures.as_svg(_picture(layout, type))
            yield tag("template", tag("h3", type), tag("code", layout), svg, id=key)

    def section(self, report: Record) -> Iterator[Markup]:
        yield tag("dl", *(tag("div", tag("dt", a), tag("dd", b)) for a, b in summary(report)))
        if report["refusal"]:
            yield tag("h2", "It cannot be lowered for this chip")
            yield from (tag("p", line) for line in report["refusal"].splitlines())
        if report["advice"]:
            items = (
                tag("li", tag("b", where(each)), " ", each["message"], tag("p", each["remedy"]))
                for each in report["advice"]
            )
            yield from (tag("h2", "Advice"), tag("ul", *items))
        for space in "vmem", "smem":
            yield from self._memory(report["memory"], space)
        if report["cost"]:
            yield from self._cost(report["cost"])

    def _memory(self, memory: Record, space: str) -> Iterator[Markup]:
        buffers = [each for each in memory["buffers"] if each["memory"] == space]
        total, limit = memory[space]["total_bytes"], memory[space]["limit_bytes"]
        spills = memory["spills"]["likely_bytes"] if space == "vmem" and memory["spills"] else 0
        scale = max(limit, total + spills)

        def row(label: str, *detail: str, **parts: int) -> Markup:
            bars = (
                tag("i", class_=kind, style=f"width:{n / scale:.2%}", title=f"{kind}: {size(n)}")
                for kind, n in parts.items()
                if n
            )
            bar = tag("div", *bars, tag("b", style=f"left:{limit / scale:.2%}"))
            last = tag("td", size(sum(parts.values())), class_="n")
            return tag(
                "tr", tag("td", label), tag("td", *detail), tag("td", bar, class_="bar"), last
            )

        rows = []
        for each in buffers:
            type = dims([*each["shape"], each["type"]])
            if each["shape"] and 0 < math.prod(each["shape"]) <= pictures.MAX_ELEMENTS:
                type = type if "?" in each["tiling"] else self._button(type, each["tiling"], type)
            data, copies = each["logical_bytes"] * each["buffers"], f" {_TIMES} {each['buffers']}"
            rows.append(
                row(each["name"], type, copies, data=data, padding=each["total_bytes"] - data)
            )
        if rows:
            rows.append(row(tag("b", "All"), data=total, spills=spills))
            yield tag("h2", f"{space.upper()}: {memory[space]['verdict']} in {size(limit)}")
            yield tag("table", *rows, class_="memory")
            key = (tag("span", tag("i", class_=k), f" {k} ") for k in ("data", "padding", "spills"))
            yield tag("p", *key, "(estimated); the line is the limit", class_="key")

    def _cost(self, cost: Record) -> Iterator[Markup]:
        most = max((each["total"] for each in cost["lines"]), default=1)
        headings = (tag("th", name, class_="n") for name in (*UNIT_NAMES.values(), "padding"))
        rows = [tag("tr", tag("th", "line"), *headings, tag("th", "source, and its values"))]
        for line in cost["lines"]:
            values = (
                self._button(
                    f"{v['op'].partition('.')[2]} {v['type'][7:-1]}", v["layout"], v["type"]
                )
                for v in line["values"]
            )
            cells = (
                tag("td", line_name(line), f" {_TIMES}?" * line["has_unknown_trips"]),
                *(tag("td", text, class_="n") for text in counts(line)),
                tag("td", tag("code", (line["source"] or "").strip()), *values),
            )
            rows.append(tag("tr", *cells, style=f"--heat:{line['total'] / most:.2f}"))
        yield from (tag("h2", "Vreg ops in one grid step"), tag("table", *rows, class_="cost"))
        if cost["relayouts"]:
            yield tag("h2", "Relayouts")
            yield tag("ul", *(tag("li", relayout(each)) for each in cost["relayouts"]))


def rendered(explanation: Record) -> str:
    page, tabs, sections = _Page(), [], []
    for report in explanation["targets"]:
        chip, verdict = report["target"], report["memory"]["verdict"]
        tabs.append(
            tag("button", f"{chip}: {verdict}", data_target=chip, class_=verdict.split()[0])
        )
        sections.append(tag("section", *page.section(report), id=chip))
    return Template(Path(__file__).with_suffix(".html").read_text()).substitute(
        name=escaped(explanation["kernel"]),
        tabs="".join(tabs),
        sections="\n".join(sections),
        pictures="\n".join(page.templates()),
    )
