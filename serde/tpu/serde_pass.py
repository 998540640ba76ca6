"""The `--tpu-deserialize` pass."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import is_for_a_gpu
from mosaic_opt.core.registry import NoOptions, register_pass
from mosaic_opt.mlir import ir
from mosaic_opt.serde.tpu import versions  # noqa: F401  # It registers the steps.
from mosaic_opt.serde.tpu.format import ENVELOPE, MOSAIC


@register_pass("tpu-deserialize")
class Deserialize(NoOptions):
    """Deserialize the module as `--mosaic-serde` does, unless it is deserialized already.

    The other TPU passes run on each `func.func`, and a serialized module has none. Run this pass or
    `--mosaic-serde` ahead of them; `--tpu-compile` does so itself.
    """

    def run(self, op: ir.Operation) -> None:
        if is_for_a_gpu(op):
            raise OpError(op, "this is a Mosaic GPU kernel, which the TPU's passes do not take")
        if ENVELOPE.wraps(op):
            MOSAIC.deserialize(op)
