"""Rewriting the program around the kernels. JAX is imported on first use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.from_jax import require_hooked_jax
from mosaic_opt.api.kernels import open_bytes
from mosaic_opt.api.translation import Translation
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.serde.hosts.host import Host

if TYPE_CHECKING:
    from mosaic_opt.programs.stored import Program


def parse_sizes(text: str) -> dict[str, int]:
    """Reads the value of `--sizes`.

    >>> parse_sizes("b=64, k=8")
    {'b': 64, 'k': 8}
    """
    sizes: dict[str, int] = {}
    for part in text.split(","):
        found = re.fullmatch(r"\s*([A-Za-z_]\w*)\s*=\s*(\d{1,9})\s*", part, re.ASCII)
        if not found:
            raise MosaicError.at("--sizes", f"give sizes as in b=64,k=8, not '{part}'")
        if found[1] in sizes:
            raise MosaicError.at("--sizes", f"'{found[1]}' is given twice")
        sizes[found[1]] = int(found[2])
    return sizes


@dataclass(frozen=True, kw_only=True)
class ProgramEdit:
    """What to do to a program, in the order of the fields. docs/programs.md has the flags."""

    platform: str | None = None
    sizes: Mapping[str, int] | None = None
    propagates_memory_kinds: bool = False

    @property
    def changes(self) -> bool:
        return self != ProgramEdit()

    def rewrite(self, host: Host) -> bytes:
        """Returns the file with its program edited, in the form that it had."""
        require_hooked_jax(host.file.name)
        from mosaic_opt.programs.stored import edit_program

        return edit_program(host, self._edit)

    def _edit(self, program: Program) -> None:
        from mosaic_opt.api.kernel_calls import find_kernel_calls
        from mosaic_opt.programs import narrowing

        if self.platform is not None:
            narrowing.keep_platform(program, self.platform)
        if self.sizes is not None:
            narrowing.fix_sizes(program, self.sizes)
            for call in find_kernel_calls(program.module):
                _fix_sizes_of_kernel(call, program.name)
        if self.propagates_memory_kinds:
            narrowing.propagate_memory_kinds(program)


def _fix_sizes_of_kernel(call: Any, name: str) -> None:
    """Settles a kernel's symbolic sizes by its call, whose shapes are static by now."""
    import numpy as np
    from jaxlib.mlir import ir

    from mosaic_opt.programs import hlo

    # Only the shapes count, and the values of the bounds of the grid.
    operands = {
        f"in{number}": np.broadcast_to(hlo.constant_integer(operand) or 0, operand.type.shape)
        for number, operand in enumerate(call.operands)
    }

    def with_sizes(kernel: Kernel) -> Kernel:
        return backend_of(kernel).with_sizes_of(replace(kernel, source_name=name), operands)

    host = open_bytes(call.attributes["backend_config"].value_bytes, name)
    call.attributes["backend_config"] = ir.StringAttr.get(
        Translation(edit=with_sizes).rewrite(host)
    )
