"""The unit that every command works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mosaic_opt.core.backend import Backend
from mosaic_opt.mlir import ir


class Call(NamedTuple):
    """The whole shapes of a call's arrays. Dynamic grid bounds and prefetch are inputs too."""

    inputs: Sequence[tuple[int, ...]]
    outputs: Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Kernel:
    """One kernel's deserialized module, and what its call says of it. `str()` gives its text."""

    module: ir.Operation
    """The `builtin.module` op."""

    source_name: str
    """What errors call the kernel when an op has no location."""

    name: str = "kernel"
    """The name of the `pallas_call` that made it."""

    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The `backend_config` of its call, if it came with one. Only its backend knows the fields."""

    call: Call | None = None
    """The shapes of its call's arrays, if it came from a program's text."""

    backend: Backend | None = field(default=None, repr=False, compare=False)
    """The kind of kernel that it is, which is settled when it is opened."""

    def __str__(self) -> str:
        return str(self.module)
