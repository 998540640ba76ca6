"""What a backend is asked for when a kernel is to leave MLIR, as code for its chip."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

CodeForm = Literal["ptx", "cubin", "launcher"]
"""A launcher is a folder, and the others are one file each."""


@dataclass(frozen=True, kw_only=True)
class CodeOptions:
    """What code to generate. docs/gpu-compile.md has the flags."""

    form: CodeForm
    architecture: str
    entry_name: str | None = None
    warn: Callable[[str], None] = print
