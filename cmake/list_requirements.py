"""Prints everything that pyproject.toml needs to build, run and test the project."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
print(*project["build-system"]["requires"], sep="\n")
print(*project["project"]["dependencies"], sep="\n")
print(*project["dependency-groups"]["dev"], sep="\n")
