"""Profiles a TPU kernel.

It runs once, as it was written, and each chip's lowering is weighed by that.
"""

import math
from collections import Counter
from collections.abc import Sequence

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ProfileOptions
from mosaic_opt.layout.tpu.targets import PEAKS, TARGETS
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.reports.profile import (
    Counts,
    ProfileJson,
    count_by_line,
    line_of,
    summarize,
    vector_flops,
)
from mosaic_opt.reports.tpu.analysis import lowering_for
from mosaic_opt.reports.tpu.cost import UNITS, count_vreg_ops
from mosaic_opt.reports.tpu.runs import CallRuns
from mosaic_opt.reports.tpu.subject import prepare_subjects
from mosaic_opt.reports.tpu.work import COUNTED_VECTOR_OPS, contracted_size
from mosaic_opt.sim.interpreter import Op
from mosaic_opt.sim.tpu.simulation import Simulation
from mosaic_opt.sim.tpu.sizes import with_sizes_of


def _weigh(op: Op) -> Counts:
    view = op.view
    if isinstance(view, tpu.MatmulOp | tpu.ConvOp):
        lhs, rhs = op.operands[:2]
        if isinstance(view, tpu.MatmulOp):
            depth = contracted_size(view)
        else:
            features = rhs.shape[tpu.ConvDimensionNumbersAttr(view.dimension_numbers).kernel_output]
            depth = math.prod(rhs.shape) // features
        width = max(lhs.element.width, rhs.element.width)
        return Counter({f"matrix_flops{width}": 2 * depth * math.prod(op.result.shape)})
    if op.name in COUNTED_VECTOR_OPS and op.operands[0].shape:
        return vector_flops(op, math.prod(op.operands[0].shape))
    return Counter()


def profile(
    kernel: Kernel, targets: Sequence[str], options: ProfileOptions
) -> dict[str, ProfileJson]:
    """A chip for which the kernel cannot be lowered has FLOPs and bytes, but no ops."""
    subject = prepare_subjects(with_sizes_of(kernel, options.operands, options.run.devices), {})[0]
    runs = CallRuns(subject.kernel.module)
    run = options.run.counted_by(runs.profile)
    Simulation(subject.kernel, run).run(options.operands)
    work, profiles = count_by_line(runs.profile, _weigh), {}
    for name in targets:
        lines = {line: Counter(counts) for line, counts in work.items()}
        if TARGETS[name].can_be_lowered_for and not subject.is_on_sparse_core:
            try:
                with lowering_for(subject, TARGETS[name]) as (_, lowering):
                    for (op, block, unit), count in count_vreg_ops(lowering).items():
                        lines.setdefault(line_of(op), Counter())[unit] += count * runs.of(block)
            except MosaicError:  # The report has this as its refusal.
                lines = work
        profiles[name] = summarize(
            lines,
            PEAKS[name],
            units=UNITS,
            devices=run.devices or 1,
            source_folder=options.source_folder,
        )
    return profiles
