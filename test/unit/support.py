"""Paths that tests share."""

from pathlib import Path

import mosaic_opt

ROOT = Path(__file__).parents[2]
KERNELS = sorted((ROOT / "test" / "kernels").glob("*.mlirbc"))
SOFTMAX = ROOT / "examples" / "softmax.mlirbc"
PYTHON_PATH = Path(mosaic_opt.__file__).parents[1]
BUILD = PYTHON_PATH.parent
