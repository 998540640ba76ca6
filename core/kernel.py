"""The unit that every command works on."""

from dataclasses import dataclass

from mosaic_opt.mlir import ir


@dataclass(frozen=True)
class Kernel:
    """A deserialized Mosaic module. `str()` gives its text."""

    module: ir.Operation
    """The `builtin.module` op."""

    source_name: str
    """What errors call the kernel when an op has no location."""

    def __str__(self) -> str:
        return str(self.module)
