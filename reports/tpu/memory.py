"""Whether a kernel's buffers and spills fit in VMEM and SMEM."""

from collections.abc import Iterable, Sequence

from mosaic_opt.core.sections import Verdict
from mosaic_opt.layout.tpu.targets import SMEM_BYTES, Target
from mosaic_opt.mlir import ir
from mosaic_opt.reports.formatting import MIB
from mosaic_opt.reports.tpu.buffers import Buffer
from mosaic_opt.reports.tpu.schema import MemoryJson, SpillsJson, UsageJson

_USABLE_SMEM_BYTES = SMEM_BYTES - 1
"""libtpu needs some SMEM itself, so buffers that fill it exactly do not fit."""


def judge_memory(
    buffers: Sequence[Buffer], target: Target, kernel_limit: int | None, spills: SpillsJson | None
) -> MemoryJson:
    """Returns the verdict on each memory. `kernel_limit` is the kernel's `vmem_limit_bytes`."""
    capacity, default_limit = target.vmem_mib * MIB, target.scoped_vmem_mib * MIB
    vmem_limit = min(kernel_limit or default_limit, capacity)
    sure_vmem, vmem = _sure_and_likely_bytes(buffers, "vmem")
    sure_smem, smem = _sure_and_likely_bytes(buffers, "smem")
    vmem_verdict = _verdict(
        sure=sure_vmem + (spills["least_bytes"] if spills else 0),
        likely=vmem + (spills["likely_bytes"] if spills else 0),
        limit=vmem_limit,
    )
    smem_verdict = _verdict(sure=sure_smem, likely=smem, limit=_USABLE_SMEM_BYTES)
    return {
        "verdict": max(vmem_verdict, smem_verdict, key=list(Verdict).index).value,
        "buffers": [buffer.to_json() for buffer in buffers],
        "vmem": {
            "verdict": vmem_verdict.value,
            "total_bytes": vmem,
            "limit_bytes": vmem_limit,
            "capacity_bytes": capacity,
            "default_limit_bytes": default_limit,
            "kernel_limit_bytes": kernel_limit,
        },
        "smem": {"verdict": smem_verdict.value, "total_bytes": smem, "limit_bytes": SMEM_BYTES},
        "spills": spills,
    }


def usage_by_space(memory: MemoryJson) -> list[tuple[str, UsageJson, int]]:
    """Returns the name of each memory, its usage, and the bytes likely to spill into it."""
    spill_bytes = memory["spills"]["likely_bytes"] if memory["spills"] else 0
    return [("vmem", memory["vmem"], spill_bytes), ("smem", memory["smem"], 0)]


def _verdict(*, sure: int, likely: int, limit: int) -> Verdict:
    if sure > limit:
        return Verdict.CANNOT_FIT
    return Verdict.MAY_NOT_FIT if likely > limit else Verdict.FITS


def _sure_and_likely_bytes(buffers: Iterable[Buffer], space: str) -> tuple[int, int]:
    """Returns the peak use of one memory, without and with the buffers that are in doubt."""
    in_space = [buffer for buffer in buffers if buffer.memref.space == space]
    return _peak_bytes([buffer for buffer in in_space if not buffer.doubt]), _peak_bytes(in_space)


def _peak_bytes(buffers: Sequence[Buffer]) -> int:
    """Returns the most bytes that are live at once. Regions side by side share their memory."""

    def live_bytes(enclosing_ops: tuple[ir.Operation, ...]) -> int:
        return sum(
            buffer.total_bytes
            for buffer in buffers
            if buffer.enclosing_ops == enclosing_ops[: len(buffer.enclosing_ops)]
        )

    return max(map(live_bytes, {buffer.enclosing_ops for buffer in buffers}), default=0)
