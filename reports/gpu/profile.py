"""Profiles a Mosaic GPU kernel. The simulator's rules count its accesses and its tensor cores."""

from collections.abc import Sequence

from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ProfileOptions
from mosaic_opt.layout.gpu.targets import TARGETS
from mosaic_opt.layout.nvidia import PEAKS
from mosaic_opt.passes.gpu.pipelines import for_single_threads
from mosaic_opt.reports.profile import (
    GPU_UNITS,
    ProfileJson,
    count_by_line,
    summarize,
    weigh_gpu_arithmetic,
)
from mosaic_opt.sim.gpu.simulation import Simulation
from mosaic_opt.sim.observers.profile import Profile


def profile(
    kernel: Kernel, targets: Sequence[str], options: ProfileOptions
) -> dict[str, ProfileJson]:
    counts = Profile()
    run = options.run.counted_by(counts)
    Simulation(for_single_threads(kernel), run).run(options.operands)
    lines = count_by_line(counts, weigh_gpu_arithmetic)
    return {
        name: summarize(
            lines,
            PEAKS[TARGETS[name].card.split()[1]],
            units=GPU_UNITS,
            hbm_bytes=counts.footprint,
            source_folder=options.source_folder,
        )
        for name in targets
    }
