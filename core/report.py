"""What a backend is asked to explain, and the report that it gives.

A report has two faces. Its JSON is the backend's own. Its sections (`core/sections.py`) are the
same for every backend, so the terminal and the page draw them without knowing which one made them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import ArrayLike

    from mosaic_opt.core.launch import RunOptions
    from mosaic_opt.core.sections import Section


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    """What to explain. These are the keywords of `mosaic_opt.explain`, which describes them."""

    target: str | None = None
    """One of the names in the backend's `targets`, or None for all of them."""
    memory_only: bool = False
    vmem_limit: int | None = None
    operands: Mapping[str, ArrayLike] | None = None
    with_source: bool = True
    profile: RunOptions | None = None
    """How to run it, if it is to be profiled."""


@dataclass(frozen=True, kw_only=True)
class ProfileOptions:
    """The run that is to be profiled."""

    operands: Mapping[str, ArrayLike]
    """All that it needs."""
    run: RunOptions
    source_folder: Path | None
    """Where to look for the text of lines. With None, that is left out."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a backend says of a kernel."""

    kernel_name: str
    json: Mapping[str, object]
    """What `--json` writes. Each backend has a `TypedDict` for it."""
    make_sections: Callable[[], Sequence[Section]]
    """Builds a section for each chip. A caller that wants only the JSON does not pay for them."""
    refusals: Sequence[str]
    """The distinct errors of lowering, which make the command fail."""
    overfull_targets: Sequence[str]
    """The chips on which the kernel cannot fit, which make `--check` fail."""
    is_comparison: bool = False
    """Whether its sections are those of several kernels, and not of several chips."""
