"""The terminal and the page draw any backend's sections, and users' text stays text."""

import dataclasses
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT

import mosaic_opt
from mosaic_opt.api.explanation import make_report
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.sections import (
    AdviceRow,
    BufferRow,
    Content,
    CostTable,
    Figure,
    LineRow,
    MemoryBar,
    Panel,
    Picture,
    RelayoutRow,
    Section,
    Verdict,
)
from mosaic_opt.reports import page, pictures, terminal

FIELDS = "kernel target label value memory buffer scope type footnote title unit line source relayout position message remedy refusal figure figure_type layout caption panel".split()  # noqa: SIM905
ONLY_IN_THE_TERMINAL = {"scope", "footnote"}
ONLY_ON_THE_PAGE = {"refusal", "figure", "figure_type", "layout", "caption", "panel"}


def label(field, suffix):
    return f"@{field.upper()}{suffix}"


def make_picture(text):
    """A picture of 2 rows by 32 lanes, which is no TPU's vreg."""
    contents = np.full((2, 32), Content.ELEMENT)
    panel = Panel(text["panel"], contents, np.arange(64).reshape(2, 32))
    return Picture(text["caption"], (2, 32), [panel])


def report_with_text(suffix):
    """A report of no real backend, in which each piece of text is the `label` of its field."""
    text = {field: label(field, suffix) for field in FIELDS}
    figure = Figure(text["figure"], text["figure_type"], text["layout"], lambda: make_picture(text))
    buffer = BufferRow(
        name=text["buffer"],
        memory=text["memory"],
        scope=text["scope"],
        type=text["type"],
        logical_bytes=100,
        padded_bytes=128,
        copies=2,
        footnote=text["footnote"],
        figure=None,
    )
    line = LineRow(text["line"], text["source"], [1234], 0.5, False, [figure, figure])
    section = Section(
        target=text["target"],
        verdict=Verdict.MAY_NOT_FIT,
        summary={text["label"]: text["value"]},
        memories=[MemoryBar(text["memory"], Verdict.MAY_NOT_FIT, 256, 768, 512)],
        buffers=[buffer],
        cost=CostTable(text["title"], [text["unit"]], [line], [RelayoutRow(text["relayout"], 3)]),
        refusal=text["refusal"],
        advice=[AdviceRow(text["position"], text["message"], text["remedy"])],
    )
    return Report(
        kernel_name=text["kernel"],
        json={},
        make_sections=lambda: [section],
        refusals=[],
        overfull_targets=[],
    )


class ParsedPage(HTMLParser):
    """A page's tags with the names of their attributes, and its text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("suffix", ["</TITLE><I>", "\" X='&AMP;", "{{ 1 }}{% X %}$NAME"])
def test_markup_in_any_field_is_shown_as_text_on_the_page(suffix):
    parsed = ParsedPage(page.render(report_with_text(suffix)))
    assert parsed.tags == ParsedPage(page.render(report_with_text(""))).tags
    missing = {field for field in FIELDS if label(field, suffix) not in parsed.text}
    assert missing == ONLY_IN_THE_TERMINAL


@pytest.mark.parametrize("suffix", ["[red]", "[/]", ":smile:"])
def test_markup_in_any_field_is_shown_as_text_in_the_terminal(suffix):
    text = terminal.render(report_with_text(suffix), for_terminal=False)
    assert {field for field in FIELDS if label(field, suffix) not in text} == ONLY_ON_THE_PAGE


def test_control_codes_reach_neither_the_terminal_nor_the_page():
    report = report_with_text("\x1b[2J\x00")
    for text in terminal.render(report, for_terminal=False), page.render(report):
        assert "KERNEL?[2J?" in text
        assert text.replace("\n", "").isprintable()


def test_an_svg_is_well_formed_and_keeps_its_text():
    svg = pictures.render_svg(make_picture({"caption": "a < b & c", "panel": "</text>"}))
    texts = [node.text for node in ElementTree.fromstring(svg).findall("{*}text")]
    assert texts == ["a < b & c", "</text>", "0", "[0, 0:32]", "1", "[1, 0:32]"]


def test_bars_are_scaled_to_the_larger_of_the_demand_and_the_limit():
    html = page.render(report_with_text(""))
    widths = re.findall(r'class="(\w+)" style="width:([\d.]+)%', html)
    assert widths == [
        ("data", "19.53"),
        ("padding", "5.47"),
        ("data", "25.00"),
        ("spills", "75.00"),
    ]
    assert 'style="left:50.00%"' in html


def test_a_picture_that_two_buttons_offer_is_drawn_once():
    html = page.render(report_with_text(""))
    assert (html.count('data-picture="picture-0"'), html.count("<svg")) == (2, 1)


@pytest.fixture
def page_of_a_kernel(tmp_path):
    """The page of a real kernel whose name, file and source line look like markup."""
    source = tmp_path / "<b>.py"
    source.write_text("</code><script>document.title = 'ran'</script> {{ name }}\n")
    text = (ROOT / "test" / "lit" / "reports" / "tpu" / "cost.mlir").read_text()
    text = re.sub(r"math.exp %v .*", rf'\g<0> loc("{source}":1:1)', text)
    kernel = dataclasses.replace(mosaic_opt.parse(text), name="<img src=x>")
    return page.render(make_report(kernel, ExplainOptions()))


def test_a_kernels_text_stays_text_and_the_page_loads_nothing(page_of_a_kernel):
    assert "&lt;script&gt;document.title" in page_of_a_kernel
    assert "&lt;b&gt;.py:1" in page_of_a_kernel
    assert page_of_a_kernel.count("<script") == 1
    assert not re.search(r"<[^>]*\b(src|href)=|url\(|@import", page_of_a_kernel)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_buttons_choose_the_chip_and_the_picture(page_of_a_kernel, tmp_path):
    clicks = """<script>
      document.querySelector("[data-target=v6e]").click();
      [...document.querySelectorAll("#v6e .cost button")].find(b => b.textContent == "load 128x128xf32").click();
      const shown = [...document.querySelectorAll("section")].filter(s => s.offsetHeight).map(s => s.id);
      document.body.textContent = [document.title, shown, document.querySelector("aside svg text").textContent].join("|");
    </script>"""
    (file := tmp_path / "page.html").write_text(page_of_a_kernel + clicks)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *flags, "--dump-dom", file.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<body>&lt;img src=x&gt;: mosaic-explain|v6e|16 vregs, 0.0% padding" in dom
