"""Whether a kernel's buffers and spills fit in VMEM and SMEM."""

from collections.abc import Iterable, Sequence

from mosaic_opt.core.sections import Verdict
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.passes import SCRATCH_SUBLANES
from mosaic_opt.reports.formatting import MIB
from mosaic_opt.reports.schema import UsageJson
from mosaic_opt.reports.tpu.buffers import Buffer
from mosaic_opt.reports.tpu.schema import MemoryJson, SpillsJson
from mosaic_opt.reports.tpu.subject import Subject

VMEM_RESERVE = SCRATCH_SUBLANES * LANES * 4
"""The bytes of a TensorCore's limit that libtpu keeps as its own scratch."""
_LEAST_RESERVE = 1
"""How much libtpu keeps of other memories is not known, but buffers cannot fill them exactly."""


def judge_memory(
    subject: Subject,
    buffers: Sequence[Buffer],
    target: Target,
    kernel_limit: int | None,
    spills: SpillsJson | None,
) -> MemoryJson:
    """Returns the verdict on each memory. `kernel_limit` is the kernel's `vmem_limit_bytes`."""
    capacity, default_limit = target.vmem_mib * MIB, target.scoped_vmem_mib * MIB
    reserve = VMEM_RESERVE
    if subject.is_on_sparse_core and target.sparse_cores:
        capacity = default_limit = target.sparse_cores.vmem_bytes
        kernel_limit, reserve = None, _LEAST_RESERVE
    # The caller's own buffers are outside the kernel's limit, but take from the same capacity.
    placed = sum(buffer.total_bytes for buffer in buffers if buffer.is_placed)
    vmem_limit = max(min(kernel_limit or default_limit, capacity - placed), 0)
    sure_vmem, vmem = _sure_and_likely_bytes(buffers, "vmem")
    sure_smem, smem = _sure_and_likely_bytes(buffers, "smem")
    vmem_verdict = _verdict(
        sure=sure_vmem + (spills["least_bytes"] if spills else 0),
        likely=vmem + (spills["likely_bytes"] if spills else 0) + reserve,
        limit=vmem_limit,
    )
    if max(kernel_limit or 0, placed) > capacity:
        vmem_verdict = Verdict.CANNOT_FIT
    smem_verdict = _verdict(sure=sure_smem, likely=smem, limit=target.smem_bytes - _LEAST_RESERVE)
    return {
        "verdict": worst_verdict(vmem_verdict, smem_verdict),
        "buffers": [buffer.to_json() for buffer in buffers],
        "vmem": {
            "verdict": vmem_verdict.value,
            "total_bytes": vmem,
            "limit_bytes": vmem_limit,
            "capacity_bytes": capacity,
            "default_limit_bytes": default_limit,
            "kernel_limit_bytes": kernel_limit,
            "placed_bytes": placed,
        },
        "smem": {
            "verdict": smem_verdict.value,
            "total_bytes": smem,
            "limit_bytes": target.smem_bytes,
        },
        "spills": spills,
    }


def worst_verdict(*verdicts: str) -> str:
    return max(map(Verdict, verdicts), key=list(Verdict).index).value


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
    in_space = [buffer for buffer in buffers if buffer.counts_in(space)]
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
