"""`explain` and its JSON. The advice and the terminal's text have lit tests."""

import base64
import json
import os
import re
import subprocess
import sys
import typing

import numpy as np
import pytest
from support import PYTHON_PATH, ROOT, SOFTMAX

import mosaic_opt
from mosaic_opt.api.explanation import make_report
from mosaic_opt.core.report import ExplainOptions
from mosaic_opt.reports import page
from mosaic_opt.reports.tpu.schema import AdviceKind, ReportJson

LIT = ROOT / "test" / "lit" / "reports" / "tpu"
MATMUL = ROOT / "benchmarks" / "kernels" / "matmul.v9.mlirbc"


def report(kernel, target="v5e", **options):
    return mosaic_opt.explain(kernel, target, **options)["targets"][0]


def check_type(value, annotation, seen_fields):
    """Asserts that a value of JSON has exactly this type, and collects the names of its fields."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if typing.is_typeddict(annotation):
        fields = typing.get_type_hints(annotation)
        assert value.keys() == fields.keys()
        seen_fields.update(fields)
        for name, field in fields.items():
            check_type(value[name], field, seen_fields)
    elif origin is list:
        for item in value:
            check_type(item, arguments[0], seen_fields)
    elif origin is dict:
        seen_fields.update(value)
        for item in value.values():
            check_type(item, arguments[1], seen_fields)
    elif origin is typing.Literal:
        assert value in arguments
    elif type(None) in arguments:
        if value is not None:
            check_type(value, arguments[0], seen_fields)
    else:
        assert type(value) is annotation


def test_the_json_has_its_declared_type_and_every_field_is_documented():
    fields = set()
    check_type(mosaic_opt.explain(LIT / "advice" / "relayout.mlir"), ReportJson, fields)
    assert {"from", "remedy", "vregs", "doubt"} <= fields  # No list was empty.
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "explain.md").read_text()))
    assert {*fields, *typing.get_args(AdviceKind)} - documented == set()


def test_spills_decide_a_matmul_whose_buffers_just_fit():
    """libtpu refuses it for v5e, and compiles it for v6e."""
    assert report(MATMUL, "v5e", memory_only=True)["memory"]["verdict"] == "may not fit"
    assert report(MATMUL, "v5e")["memory"]["verdict"] == "cannot fit"
    assert report(MATMUL, "v6e")["memory"]["verdict"] == "fits"


@pytest.mark.parametrize(
    ("headroom", "verdict"), [(-1, "cannot fit"), (0, "may not fit"), (1 << 20, "fits")]
)
def test_buffers_fit_only_with_headroom(headroom, verdict):
    total = report(SOFTMAX, memory_only=True)["memory"]["vmem"]["total_bytes"]
    limited = report(SOFTMAX, memory_only=True, vmem_limit=total + headroom)
    assert limited["memory"]["verdict"] == verdict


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
    with pytest.raises(mosaic_opt.MosaicError, match="no chip 'v9'; there are: v2"):
        mosaic_opt.explain(SOFTMAX, "v9")


@pytest.mark.parametrize(
    ("flags", "libraries"),
    [
        (["--memory-only", "--json"], []),
        (["--memory-only"], ["rich"]),
        (["--json"], ["numpy"]),
        (["--html"], ["jinja2", "numpy"]),
    ],
)
def test_each_output_imports_only_the_libraries_that_it_needs(flags, libraries, tmp_path):
    script = """
import sys
from mosaic_opt.tools.explain import main
assert main() == 0
print(*sorted({"jinja2", "numpy", "rich"} & sys.modules.keys()))
"""
    command = [
        sys.executable,
        "-c",
        script,
        SOFTMAX,
        "--target=v5e",
        *flags,
        "-o",
        tmp_path / "out",
    ]
    environment = os.environ | {"PYTHONPATH": str(PYTHON_PATH)}
    assert subprocess.check_output(command, env=environment, text=True).split() == libraries


@pytest.mark.parametrize(
    ("type", "layout"),
    [("8x128xi64", ", #tpu.tiled<(8,128),[1,1]>"), ("1x" * 68 + "8x128xf32", "")],
    ids=["wider than a word", "rank 70"],
)
def test_a_buffer_that_cannot_be_drawn_is_listed_with_no_picture(type, layout):
    kernel = mosaic_opt.parse(f"func.func @main(%x: memref<{type}{layout}>) {{ return }}")
    html = page.render(make_report(kernel, ExplainOptions(target="v5e", memory_only=True)))
    assert f"<td>{type} &times; 1</td>" in html


def test_a_bug_in_the_lowering_is_an_internal_error_and_leaves_the_buffers(monkeypatch):
    monkeypatch.setattr("mosaic_opt.reports.tpu.analysis.record_lowering", lambda *_: 1 / 0)
    result = report(SOFTMAX)
    assert "error: internal error while lowering for v5e: ZeroDivisionError" in result["refusal"]
    assert [buffer["name"].split()[0] for buffer in result["memory"]["buffers"]] == ["in0", "out0"]


def test_an_array_named_grid_is_no_operand_of_a_tpu_kernel():
    with pytest.warns(mosaic_opt.MosaicWarning, match="are not used: grid"):
        mosaic_opt.explain(SOFTMAX, "v5e", memory_only=True, operands={"grid": np.array([2])})
