"""The part of a report that needs the kernel lowered, and its grid walked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import locating_errors
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.dialects.tpu.convention import find_kernel
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.driver import finish_lowering, record_lowering
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.passes import SCRATCH_SUBLANES, stages
from mosaic_opt.reports.tpu import advice
from mosaic_opt.reports.tpu.cost import UNITS, Line, Tally
from mosaic_opt.reports.tpu.grid import Grid
from mosaic_opt.reports.tpu.runs import StepRuns
from mosaic_opt.reports.tpu.schema import AdviceJson, CostJson, SpillsJson
from mosaic_opt.reports.tpu.spills import estimate_spills
from mosaic_opt.reports.tpu.subject import Subject
from mosaic_opt.reports.tpu.work import count_flops, count_traffic
from mosaic_opt.sim.errors import Fault


class LoweringResult(NamedTuple):
    """What lowering a kernel for one chip shows."""

    spills: SpillsJson
    cost: CostJson
    lines: list[Line]
    advice: list[AdviceJson]


@contextmanager
def lowering_for(subject: Subject, target: Target) -> Iterator[tuple[ir.Operation, Lowering]]:
    """Lowers a copy.

    Its vreg ops can be read inside the block, while the logical ones still stand.
    """
    *choosing_layouts, _ = stages(target)
    kernel = run_pipeline(subject.kernel, f"func.func({','.join(choosing_layouts)})")
    with locating_errors(kernel.module, kernel.source_name):
        function, mxu = find_kernel(kernel.module), (target.mxu_size, target.mxu_size)
        yield function, (lowering := record_lowering(function, target, mxu, SCRATCH_SUBLANES))
        finish_lowering(function, lowering)  # It refuses copies that the chip cannot make.


class Analysis:
    """Works out once what holds on every chip, and then lowers the kernel for any of them.

    `given` may hold the dynamic grid bounds and the prefetched arrays, by the names of `--args`.
    """

    def __init__(
        self, subject: Subject, given: Mapping[str, ArrayLike], *, with_source: bool
    ) -> None:
        self._subject = subject
        self._source_folder = Path(subject.kernel.source_name).parent if with_source else None
        try:
            grid = Grid(subject, given)
            self.advice = [*advice.advise_on_unused_operands(subject), *grid.advise_on_outputs()]
            self.advice += grid.advise_on_ranges()
            """The advice that holds on every chip."""
            self._bounds, self._given = grid.bounds, given
            runs = StepRuns(subject.function, subject, grid.bounds, given)
            self._traffic = count_traffic(subject, grid, runs)
        except Fault as fault:
            raise fault.to_error(subject.kernel.source_name) from None
        self._flops = count_flops(subject.function, runs)

    def lower_for(self, target: Target) -> LoweringResult:
        """Lowers a copy of the kernel. Raises `MosaicError` if the chip cannot have it."""
        with lowering_for(self._subject, target) as (function, lowering):
            runs = StepRuns(function, self._subject, self._bounds, self._given)
            return self._read_lowering(lowering, runs, target)

    def _read_lowering(self, lowering: Lowering, runs: StepRuns, target: Target) -> LoweringResult:
        tally = Tally(lowering, runs)
        lines = tally.lines(self._source_folder)
        relayouts = tally.relayouts()
        return LoweringResult(
            spills=estimate_spills(lowering.builder, target),
            cost={
                "ops": {unit: tally.totals[unit] for unit in UNITS},
                "total": tally.totals.total(),
                "flops": self._flops,
                "bytes": self._traffic,
                "lines": [line.json for line in lines],
                "relayouts": [relayout.json for relayout in relayouts],
            },
            lines=lines,
            advice=[
                *advice.advise_on_widening(self._subject, target),
                *advice.advise_on_alignment(lowering),
                *advice.advise_on_movement(self._subject, tally, relayouts),
            ],
        )
