"""The `--mosaic-serde` pass."""

from mosaic_opt.core.registry import option, register_pass
from mosaic_opt.mlir import ir
from mosaic_opt.serde.tpu.format import ENVELOPE, MOSAIC
from mosaic_opt.serde.tpu.versions import LATEST_VERSION

NAME = "mosaic-serde"


@register_pass(NAME)
class Serde:
    """Read a serialized module of any version, or write one for a given version.

    Reading upgrades every op to today's form and strips the `stable_mosaic.` prefix. Writing does
    the reverse, and fails rather than change what an op means. Both keep locations. JAX wants the
    result as `--emit-bytecode --emit-bytecode-version=0`.
    """

    serialize: bool = option(False, "Write the serialized form, instead of reading it")
    target_version: int = option(LATEST_VERSION, "The wire version to write")
    keep_version_attr: bool = option(True, "When reading, leave the version on the module")
    released_only: bool = option(False, "Write no form that only mosaic-opt reads")

    def __post_init__(self) -> None:
        if not 1 <= self.target_version <= LATEST_VERSION:
            raise ValueError(
                f"cannot write version {self.target_version}: the oldest is 1, and the newest "
                f"that this mosaic-opt knows is {LATEST_VERSION}"
            )

    def run(self, op: ir.Operation) -> None:
        if self.serialize:
            MOSAIC.serialize(op, self.target_version, self.released_only)
        else:
            MOSAIC.deserialize(op)
            if not self.keep_version_attr:
                del op.attributes[ENVELOPE.version_attribute]


@register_pass("tpu-deserialize")
class Deserialize:
    """Deserialize the module as `--mosaic-serde` does, unless it is deserialized already.

    The other TPU passes run on each `func.func`, and a serialized module has none. Run this pass or
    `--mosaic-serde` ahead of them; `--tpu-compile` does so itself.
    """

    def run(self, op: ir.Operation) -> None:
        if ENVELOPE.wraps(op):
            Serde().run(op)
