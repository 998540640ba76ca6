"""Puts a TPU kernel's report together.

Autotuners ask for the buffers alone, many times over. So numpy, the simulator and the lowering are
imported only for the full report.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mosaic_opt.core.diagnostics import InternalError, MosaicError, locating_errors
from mosaic_opt.core.kernel import Call, Kernel
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.sections import Verdict
from mosaic_opt.layout.tpu.targets import TARGETS, Target
from mosaic_opt.reports.tpu.buffers import Buffer, find_buffers
from mosaic_opt.reports.tpu.memory import judge_memory
from mosaic_opt.reports.tpu.schema import SCHEMA, AdviceJson, ReportJson, TargetJson
from mosaic_opt.reports.tpu.sections import make_section
from mosaic_opt.reports.tpu.shrinking import advise_on_padding, advise_on_size
from mosaic_opt.reports.tpu.subject import Subject, prepare_subject
from mosaic_opt.serde.tpu import payload

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.reports.tpu.analysis import Analysis
    from mosaic_opt.reports.tpu.cost import Line


class _ChipReport(NamedTuple):
    """The JSON for one chip, with the objects from which its pictures are drawn."""

    json: TargetJson
    buffers: Sequence[Buffer]
    lines: Sequence[Line]


def explain(kernel: Kernel, options: ExplainOptions) -> Report:
    """Returns the report. A chip that the kernel cannot be lowered for still gets its memory."""
    targets = TARGETS.values() if options.target is None else [TARGETS[options.target]]
    vmem_limit = options.vmem_limit or payload.vmem_limit(kernel.config)
    given = options.operands or {}
    subject = prepare_subject(kernel, _call_of(given) or kernel.call)
    with locating_errors(subject.kernel.module, kernel.source_name):
        analysis = None
        if not options.memory_only:
            from mosaic_opt.reports.tpu.analysis import Analysis

            analysis = Analysis(subject, given)
        chips = [_explain_for(target, subject, analysis, vmem_limit) for target in targets]

    json: ReportJson = {
        "schema": SCHEMA,
        "kernel": kernel.name,
        "grid": list(subject.signature.grid),
        "targets": [chip.json for chip in chips],
    }
    refusals = (chip["refusal"] for chip in json["targets"])
    return Report(
        kernel_name=kernel.name,
        json=json,
        make_sections=lambda: [make_section(chip.json, chip.buffers, chip.lines) for chip in chips],
        refusals=list(dict.fromkeys(refusal for refusal in refusals if refusal)),
        overfull_targets=[
            chip["target"]
            for chip in json["targets"]
            if chip["memory"]["verdict"] == Verdict.CANNOT_FIT
        ],
    )


def _call_of(given: Mapping[str, ArrayLike]) -> Call | None:
    """Takes arrays that include an output for all those of the call, and returns their shapes."""
    if "out0" not in given:
        return None
    import numpy as np

    def shapes(prefix: str) -> list[tuple[int, ...]]:
        names = (f"{prefix}{number}" for number in range(len(given)))
        return [np.shape(given[name]) for name in names if name in given]

    return Call(inputs=shapes("in"), outputs=shapes("out"))


def _explain_for(
    target: Target, subject: Subject, analysis: Analysis | None, vmem_limit: int | None
) -> _ChipReport:
    lowered = refusal = None
    if analysis is not None:
        try:
            lowered = analysis.lower_for(target)
        except MosaicError as error:
            refusal = str(error)
        except Exception as error:  # The last stage runs outside a pass, which would catch this.
            activity = f"lowering for {target.name}"
            refusal = str(InternalError.during(subject.kernel.source_name, activity, error))
    buffers = find_buffers(subject, target)
    memory = judge_memory(buffers, target, vmem_limit, lowered.spills if lowered else None)
    advice = [*advise_on_size(buffers, memory), *advise_on_padding(buffers)]
    if analysis is not None:
        advice += analysis.advice
    if lowered is not None:
        advice += lowered.advice
    json: TargetJson = {
        "target": target.name,
        "memory": memory,
        "cost": lowered.cost if lowered else None,
        "refusal": refusal,
        "advice": _without_repeats(advice),
    }
    return _ChipReport(json, buffers, lowered.lines if lowered else ())


def _without_repeats(advice: Iterable[AdviceJson]) -> list[AdviceJson]:
    """Keeps one of equal items, such as those of a line that was unrolled or inlined."""
    return list({tuple(item.values()): item for item in advice}.values())
