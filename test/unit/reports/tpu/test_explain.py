"""`explain`, its JSON and its page. The advice and the terminal's text have lit tests."""

import base64
import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import PYTHON_PATH, ROOT, SOFTMAX

import mosaic_opt
from mosaic_opt.api.explanation import make_report
from mosaic_opt.core.report import ExplainOptions
from mosaic_opt.reports import page

LIT = ROOT / "test" / "lit" / "reports" / "tpu"
MATMUL = ROOT / "benchmarks" / "kernels" / "matmul.v9.mlirbc"


def report(kernel, target="v5e", **options):
    return mosaic_opt.explain(kernel, target, **options)["targets"][0]


def keys(value):
    if isinstance(value, dict):
        return {*value, *keys(list(value.values()))}
    return {key for each in value for key in keys(each)} if isinstance(value, list) else set()


def test_every_field_is_documented():
    explanation = json.loads(json.dumps(mosaic_opt.explain(LIT / "advice" / "relayout.mlir")))
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "explain.md").read_text()))
    assert keys(explanation) - documented == set()


def test_spills_decide_a_matmul_whose_buffers_fit():
    """libtpu refuses it for v5e, and compiles it for v6e."""
    assert report(MATMUL, "v5e", memory_only=True)["memory"]["verdict"] == "fits"
    assert report(MATMUL, "v5e")["memory"]["verdict"] == "cannot fit"
    assert report(MATMUL, "v6e")["memory"]["verdict"] == "fits"


def test_an_accumulator_shrinks_with_its_window():
    (item,) = report(MATMUL, memory_only=True, vmem_limit=12 << 20)["advice"]
    assert re.search(r"shrink dimension . of .*, and with it .*out0.*", item["remedy"])
    assert "scratch0" in item["remedy"]


def test_the_limit_comes_from_the_backend_config():
    config = {
        "custom_call_config": {"body": base64.b64encode(SOFTMAX.read_bytes()).decode()},
        "scoped_memory_configs": [{"memory_space": 1, "offset": 0, "size": 8192}],
    }
    vmem = report(json.dumps(config).encode())["memory"]["vmem"]
    assert (vmem["kernel_limit_bytes"], vmem["verdict"]) == (8192, "cannot fit")


def test_whole_shapes_show_blocks_that_are_never_written():
    operands = {"in0": np.zeros((48, 128)), "out0": np.zeros((48, 128))}
    assert report(SOFTMAX)["advice"] == []
    (item,) = report(SOFTMAX, operands=operands)["advice"]
    assert "never writes 2 of the 6 blocks" in item["message"]


def test_an_unknown_chip_is_refused():
    with pytest.raises(mosaic_opt.MosaicError, match="no chip 'v9'; there are: v4"):
        mosaic_opt.explain(SOFTMAX, "v9")


def test_the_buffer_table_needs_no_numpy():
    script = f"import sys, mosaic_opt as m; m.explain({str(SOFTMAX)!r}, memory_only=True); print('numpy' in sys.modules)"
    environment = os.environ | {"PYTHONPATH": str(PYTHON_PATH)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"False\n"


@pytest.fixture
def hostile_page(tmp_path):
    source = tmp_path / "<b>.py"
    source.write_text("</code><script>document.title = 'ran'</script> $name\n")
    text = re.sub(r"math.exp %v .*", rf'\g<0> loc("{source}":1:1)', (LIT / "cost.mlir").read_text())
    kernel = dataclasses.replace(mosaic_opt.parse(text), name="<img src=x>")
    return page.render(make_report(kernel, ExplainOptions()))


def test_text_stays_text_and_the_page_loads_nothing(hostile_page):
    assert "&lt;script&gt;document.title" in hostile_page
    assert "&lt;b&gt;.py:1" in hostile_page
    assert hostile_page.count("<script") == 1
    assert not re.search(r"<[^>]*\b(src|href)=|url\(|@import", hostile_page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_buttons_choose_the_chip_and_the_picture(hostile_page, tmp_path):
    clicks = """<script>
      document.querySelector("[data-target=v6e]").click();
      [...document.querySelectorAll("#v6e .cost button")].find(b => b.textContent == "load 128x128xf32").click();
      const shown = [...document.querySelectorAll("section")].filter(s => s.offsetHeight).map(s => s.id);
      document.body.textContent = [document.title, shown, document.querySelector("aside svg text").textContent].join("|");
    </script>"""
    (file := tmp_path / "page.html").write_text(hostile_page + clicks)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *flags, "--dump-dom", file.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<body>&lt;img src=x&gt;: mosaic-explain|v6e|16 vregs, 0.0% padding" in dom
