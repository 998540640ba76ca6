"""Profiles a Triton kernel. In TTGIR, each access is cut into the instructions of its warps."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ProfileOptions
from mosaic_opt.dialects.triton.encodings import element_bytes, layout_of, tensor_of
from mosaic_opt.layout.nvidia import LINE_BYTES, PEAKS, count_bank_conflicts, count_sectors
from mosaic_opt.layout.triton.cards import CARDS
from mosaic_opt.layout.triton.costs import VECTOR_BYTES
from mosaic_opt.layout.triton.linear import LinearLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg, ttng
from mosaic_opt.passes.triton.accesses import addresses_of
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.reports.profile import (
    GPU_UNITS,
    Counts,
    ProfileJson,
    count_by_line,
    summarize,
    weigh_gpu_arithmetic,
)
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.observers.observer import after
from mosaic_opt.sim.observers.profile import Profile
from mosaic_opt.sim.triton.shared_memory import Buffer
from mosaic_opt.sim.triton.simulation import Simulation

_COMBINING = ("tt.reduce", "tt.scan")
_MAX_PATTERNS = 256


def _elements_by_instruction(layout: LinearLayout, *, writes: bool) -> np.ndarray:
    """Returns (warps, lanes, registers), without repeats.

    Of the threads with copies, one stores.
    """
    layout = replace(layout, registers=tuple(filter(any, layout.registers)))
    if writes:
        layout = replace(
            layout, lanes=tuple(filter(any, layout.lanes)), warps=tuple(filter(any, layout.warps))
        )
    return layout.table


def _by_instruction(by_thread: np.ndarray, width: int) -> list[list[int]]:
    """Takes (warps, lanes, registers), and gives what each lane of each instruction starts at."""
    firsts = by_thread[..., ::width].swapaxes(1, 2)
    listed: list[list[int]] = firsts.reshape(-1, firsts.shape[-1]).tolist()
    return listed


class _AccessProfile(Profile):
    def __init__(self, module: ir.Operation) -> None:
        super().__init__()
        self._analysis = AxisAnalysis(module)

    def wrap(self, op: Op, compute: Compute) -> Compute:
        view, compute = op.view, super().wrap(op, compute)
        if isinstance(view, tt.LoadOp | tt.StoreOp | ttg.AsyncCopyGlobalToLocalOp):
            layout = layout_of(view.operands[0].type)
            return self._count_global(op, layout, compute) if layout and layout.shape else compute
        if isinstance(view, ttg.LocalLoadOp):
            count = self._shared_counter(op, view.result, "load")
            return after(compute, lambda frame, operands, results: count(operands[0]))
        if isinstance(view, ttg.LocalAllocOp) and view.src is not None:
            count = self._shared_counter(op, view.src, "store")
            return after(compute, lambda frame, operands, results: count(results[0]))
        if isinstance(view, ttg.LocalStoreOp):
            count = self._shared_counter(op, view.src, "store")
            return lambda frame, value, buffer: (count(buffer), compute(frame, value, buffer))[1]
        return compute

    def _count_global(self, op: Op, layout: LinearLayout, compute: Compute) -> Compute:
        writes, addresses = isinstance(op.view, tt.StoreOp), addresses_of(op.view, self._analysis)
        table = _elements_by_instruction(layout, writes=writes)
        width = min(addresses.widest, layout.run_along(addresses.dim))
        position = None if op.view.mask is None else list(op.source.operands).index(op.view.mask)
        known: dict[bytes, Counts] = {}

        def counted(frame: Frame, *operands: Any) -> Any:
            pointers = operands[0].bits.view(np.int64).ravel()
            offsets = pointers - (int(pointers.min()) & -LINE_BYTES)
            if position is not None:
                offsets[operands[position].bits.ravel() == 0] = -1
            if (counts := known.get(key := offsets.tobytes())) is None:
                counts = Counter()
                for lanes in _by_instruction(offsets[table], width):
                    sectors, wasted = count_sectors(
                        (x for x in lanes if x >= 0), width * addresses.size
                    )
                    counts.update(
                        {
                            "store" if writes else "load": 1,
                            "sectors": sectors,
                            "wasted_sectors": wasted,
                        }
                    )
                if len(known) < _MAX_PATTERNS:
                    known[key] = counts
            self.counts[op.site].update(counts)
            return compute(frame, *operands)

        return counted

    def _shared_counter(self, op: Op, tensor: ir.Value, verb: str) -> Any:
        """All that an op's buffers differ in is where they start, which changes no conflict."""
        layout, size, counts = layout_of(tensor.type), element_bytes(tensor.type), Counter[str]()

        def count(buffer: Buffer) -> None:
            if layout and not counts:
                offsets = buffer.units[..., 0].ravel() * buffer.memory.unit
                offsets = offsets[_elements_by_instruction(layout, writes=False)]
                width = min(VECTOR_BYTES // size, offsets.shape[2])
                while (np.diff(offsets.reshape(-1, width)) != size).any():
                    width //= 2
                for lanes in _by_instruction(offsets, width):
                    conflicts = count_bank_conflicts(enumerate(lanes), width * size)
                    counts.update({verb: 1, "bank_conflicts": conflicts})
            self.counts[op.site].update(counts)

        return count


def _weigh(op: Op) -> Counts:
    """The ops inside a reduction run on whole arrays here, so the reduction answers for them."""
    if isinstance(op.view, tt.DotOp | ttng.WarpGroupDotOp):
        left = tensor_of(op.view.a)
        flops = 2 * left.shape[-1] * math.prod(op.result.shape)
        return Counter({"matrix": 1, f"matrix_flops{8 * element_bytes(left)}": flops})
    if op.name in _COMBINING:
        steps = math.prod(op.operands[0].shape)
        steps -= steps // op.operands[0].shape[op.view.axis.value]
        body = [x for x in nested_ops(op.source) if x.name.startswith(("arith.", "math."))]
        floats = sum(
            isinstance(x.results[0].type, ir.FloatType) and x.name != "arith.select" for x in body
        )
        narrow = floats if op.operands[0].element.width < 32 else 0
        return Counter(
            vector=len(body) * -(-steps // 32),
            vector_flops=floats * steps,
            narrow_flops=narrow * steps,
        )
    is_inside = op.source.parent is not None and op.source.parent.name in _COMBINING
    return Counter() if is_inside else weigh_gpu_arithmetic(op)


def profile(
    kernel: Kernel, targets: Sequence[str], options: ProfileOptions
) -> dict[str, ProfileJson]:
    with kernel.module.context:
        counts = _AccessProfile(kernel.module)
    run = options.run.counted_by(counts)
    Simulation(kernel, run).run(options.operands)
    lines = count_by_line(counts, _weigh)
    return {
        name: summarize(
            lines,
            PEAKS[CARDS[name].example],
            units=GPU_UNITS,
            hbm_bytes=counts.footprint,
            source_folder=options.source_folder,
        )
        for name in targets
    }
