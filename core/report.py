"""What a backend is asked to explain, and the report that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ExplainOptions:
    """What to explain. These are the keywords of `mosaic_opt.explain`, which describes them."""

    target: str | None = None
    """One of the names in the backend's `targets`, or None for all of them."""
    memory_only: bool = False
    vmem_limit: int | None = None
    operands: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Report:
    """What a backend says of a kernel."""

    json: dict[str, Any]
