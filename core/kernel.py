"""The unit that every command works on."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mosaic_opt.core.backend import Backend
from mosaic_opt.core.call import Call
from mosaic_opt.mlir import ir


@dataclass(frozen=True)
class Kernel:
    """One kernel's deserialized module, and what its call says of it. `str()` gives its text.

    Nothing in the API changes a kernel, so threads may share one. It can also be pickled.
    """

    module: ir.Operation
    """The `builtin.module` op."""

    source_name: str
    """What errors call the kernel when an op has no location."""

    name: str = "kernel"
    """The name of the `pallas_call` that made it."""

    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The `backend_config` of its call, if it came with one. Only its backend knows the fields."""

    call: Call = field(default_factory=Call, repr=False)
    """What is known of its call."""

    backend: Backend | None = field(default=None, repr=False, compare=False)
    """The kind of kernel that it is, which is settled when it is opened."""

    def __str__(self) -> str:
        return str(self.module)

    def __getstate__(self) -> dict[str, Any]:
        bytecode = io.BytesIO()
        self.module.write_bytecode(bytecode)
        return vars(self) | {"module": bytecode.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        module = ir.Module.parse(state["module"], ir.Context()).operation
        vars(self).update(state, module=module)
