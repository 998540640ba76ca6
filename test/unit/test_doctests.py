"""The worked examples in the source's docstrings give what they show."""

import doctest
import importlib

import pytest
from support import ROOT

FOLDERS = [path.name for path in (ROOT / "python" / "mosaic_opt").iterdir() if path.is_symlink()]
MODULES = sorted(
    ".".join(["mosaic_opt", *path.relative_to(ROOT).with_suffix("").parts])
    for folder in FOLDERS
    for path in (ROOT / folder).rglob("*.py")
    if ">>> " in path.read_text()
)


def test_the_hardest_modules_have_examples():
    hardest = ["layout.tpu.cells", "passes.tpu.planner.planner", "sim.concurrency.races"]
    assert {f"mosaic_opt.{name}" for name in hardest} <= set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    if ".program" in name:
        pytest.importorskip("jax")
    failed, attempted = doctest.testmod(importlib.import_module(name.removesuffix(".__init__")))
    assert attempted and not failed
