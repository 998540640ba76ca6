"""The `--gpu-deserialize` pass."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import is_for_a_gpu
from mosaic_opt.core.registry import NoOptions, register_pass
from mosaic_opt.mlir import ir
from mosaic_opt.serde.gpu.versions import MOSAIC_GPU


@register_pass("gpu-deserialize")
class Deserialize(NoOptions):
    """Deserialize a Mosaic GPU kernel as `--mosaic-serde` does, unless it is deserialized."""

    def run(self, op: ir.Operation) -> None:
        if not is_for_a_gpu(op):
            raise OpError(op, "this is no Mosaic GPU kernel; --tpu-compile takes a TPU's")
        if MOSAIC_GPU.envelope.wraps(op):
            MOSAIC_GPU.deserialize(op)
