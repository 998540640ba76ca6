"""The part of a report that needs the kernel lowered, and its grid walked."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.driver import finish, recorded
from mosaic_opt.passes.tpu.ir_views import width_of
from mosaic_opt.passes.tpu.passes import SCRATCH_SUBLANES
from mosaic_opt.reports.source import line_of
from mosaic_opt.reports.tpu import advice, cost, spills
from mosaic_opt.reports.tpu.grid import Grid
from mosaic_opt.reports.tpu.subject import Record, Subject
from mosaic_opt.sim.errors import Fault


class Analysis:
    """What is the same for every chip is worked out once."""

    def __init__(self, subject: Subject, given: Mapping[str, Any], source_name: str) -> None:
        self.subject, self._folder = subject, Path(source_name).parent
        try:
            grid = Grid(subject, given)
            self.advice = [*advice.unused_operands(subject), *grid.advice()]
            moved = {"input": 0.0, "output": 0.0}
            for each in subject.operands:
                if each.role in moved and each.space in ("vmem", "smem"):
                    shape = (
                        each.window.shape if each.window else [max(n, 1) for n in each.type.shape]
                    )
                    size = math.prod(shape) * width_of(str(each.type.element_type)) / 8
                    moved[each.role] += size * grid.copies_per_step(each)
        except Fault as fault:
            raise fault.to_error(source_name) from None
        self._bytes = {
            "fetched": round(moved["input"]),
            "written": round(moved["output"]),
            "copied": cost.copied_bytes(subject.signature),
        }
        self._flops = cost.flops(subject.signature)

    def on(self, target: Target, function: ir.Operation) -> tuple[Record, Record, list[Record]]:
        """The spills, the cost and the advice. `function` has its layouts, and is used up."""
        tally = cost.Tally(recorded(function, target, (target.mxu_size,) * 2, SCRATCH_SUBLANES))
        lines: list[Record] = [
            each | {"source": line_of(each["file"], each["line"], self._folder)}
            for each in tally.lines()
        ]
        totals = {unit: sum(each["ops"][unit] for each in lines) for unit in cost.UNITS}
        counts = {
            "ops": totals,
            "total": sum(totals.values()),
            "flops": self._flops,
            "bytes": self._bytes,
            "lines": lines,
            "relayouts": [record for _, record in tally.relayouts()],
        }
        items = [
            *advice.widened_types(self.subject, target),
            *advice.unproven_alignments(tally),
            *advice.hidden_moves(self.subject, tally),
        ]
        estimate = spills.estimate(tally.ctx.builder, target)
        finish(function, tally.ctx)  # It refuses the copies that the chip cannot make.
        return estimate, counts, items
