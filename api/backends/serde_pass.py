"""The `--mosaic-serde` pass, which serves every backend that has an envelope."""

from collections.abc import Callable

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.registry import option, register_pass
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework.wire_format import SERDE_PASS, WireFormat


def register(find_wire_format: Callable[[ir.Operation], WireFormat], newest: int) -> None:
    """Registers the pass. `newest` is the highest wire version of any backend."""

    @register_pass(SERDE_PASS)
    class Serde:
        """Read a serialized module of any version, or write one for a given version.

        Reading upgrades every op to today's form and strips its prefix, which is `stable_mosaic.`
        or `stable_mosaic_gpu.`. Writing does the reverse, and fails rather than change what an op
        means. Both keep locations. JAX wants the result as
        `--emit-bytecode --emit-bytecode-version=0`.
        """

        serialize: bool = option(False, "Write the serialized form, instead of reading it")
        target_version: int | None = option(None, "The wire version to write, or else the newest")
        keep_version_attr: bool = option(True, "When reading, leave the version on the module")
        released_only: bool = option(False, "Write no form that only mosaic-opt reads")

        def __post_init__(self) -> None:
            if self.target_version is not None and not 1 <= self.target_version <= newest:
                raise ValueError(_describe_range(self.target_version, newest))

        def run(self, op: ir.Operation) -> None:
            wire = find_wire_format(op)
            version = self.target_version or wire.latest_version
            if not self.serialize:
                wire.format.deserialize(op)
                if not self.keep_version_attr:
                    del op.attributes[wire.envelope.version_attribute]
            elif version > wire.latest_version:
                kind = f"for a module of {wire.envelope.dialect}"
                raise OpError(op, f"{_describe_range(version, wire.latest_version)}, {kind}")
            else:
                wire.format.serialize(op, version, self.released_only)


def _describe_range(version: int, newest: int) -> str:
    known = f"the newest that this mosaic-opt knows is {newest}"
    return f"cannot write version {version}: the oldest is 1, and {known}"
