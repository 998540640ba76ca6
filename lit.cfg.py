"""Lets `lit -v test/lit/FILE` run from the checkout. `--param=build=DIR` names another build."""

import importlib.util
import os
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).parent.resolve()
build = Path(lit_config.params.get("build", root / "build")).resolve()
if not (build / "bin" / "mosaic-opt").exists():
    lit_config.fatal(f"there is no build in {build}; run `make` first")

config.name = "mosaic"
config.test_format = lit.formats.ShTest()
config.suffixes = {".mlir", ".test"}
config.excludes = {"Inputs", "benchmarks", "build", "examples", "kernels", "unit"}
config.test_source_root = str(root)
config.test_exec_root = str(build / "lit")

# `filecheck` is beside lit, or in the Makefile's environment.
folders = [build / "bin", Path(sys.executable).parent, root / ".venv" / "bin", os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(map(str, folders))
config.recursiveExpansionLimit = 3
config.substitutions += [
    (r"\bFileCheck\b", "filecheck"),
    ("%examples", str(root / "examples")),
    ("%write-gpu-kernels", f"{sys.executable} {root / 'test' / 'unit' / 'gpu_text.py'} %s %t"),
    ("%write-triton-kernels", f"{sys.executable} {root / 'test/unit/triton_text.py'} %s %t"),
    ("%kernels", str(root / "test" / "kernels")),
]
if importlib.util.find_spec("jax"):
    config.available_features.add("jax")
if any(Path(packages, "nvidia", "cu13", "bin", "ptxas").exists() for packages in sys.path):
    config.available_features.add("ptxas")
