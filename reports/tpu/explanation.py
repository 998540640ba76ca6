"""Puts a TPU kernel's report together.

Autotuners ask for the buffers alone, many times over. So numpy, the simulator and the lowering are
imported only for the full report.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mosaic_opt.core.diagnostics import InternalError, MosaicError, OpError, locating_errors
from mosaic_opt.core.ir import Shape
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.sections import Verdict
from mosaic_opt.core.signature import is_operand_name
from mosaic_opt.dialects.tpu.symbolic import placeholders
from mosaic_opt.layout.tpu.targets import (
    MAIN_TARGETS,
    TARGETS,
    Target,
    describe_lack_of_sparse_cores,
)
from mosaic_opt.reports.schema import SCHEMA
from mosaic_opt.reports.tpu.buffers import Buffer, find_buffers
from mosaic_opt.reports.tpu.memory import judge_memory, worst_verdict
from mosaic_opt.reports.tpu.schema import AdviceJson, ReportJson, TargetJson
from mosaic_opt.reports.tpu.sections import make_section
from mosaic_opt.reports.tpu.shrinking import advise_on_limit, advise_on_padding, advise_on_size
from mosaic_opt.reports.tpu.subject import Subject, prepare_subjects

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
    given = options.operands or {}
    if placeholders(kernel.module):
        from mosaic_opt.sim.tpu.sizes import with_sizes_of

        kernel = with_sizes_of(kernel, given)
    subjects = prepare_subjects(kernel, _shapes_of(given))
    subject = subjects[0]
    with locating_errors(subject.kernel.module, kernel.source_name):
        analysis = None
        if not options.memory_only and not subject.is_on_sparse_core:
            from mosaic_opt.reports.tpu.analysis import Analysis

            analysis = Analysis(subject, given, with_source=options.with_source)
        targets = _choose_targets(subjects, options.target)
        chips = [_explain_for(target, subjects, analysis, options) for target in targets]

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


def _shapes_of(given: Mapping[str, ArrayLike]) -> dict[str, Shape]:
    if not given:
        return {}
    import numpy as np

    return {name: np.shape(given[name]) for name in given if is_operand_name(name)}


def _choose_targets(subjects: Sequence[Subject], name: str | None) -> list[Target]:
    """Returns the named chip, or else those of the main five that have the cores."""
    sparse = next((subject for subject in subjects if subject.is_on_sparse_core), None)
    if name is None:
        return [chip for chip in MAIN_TARGETS if sparse is None or chip.sparse_cores]
    if sparse is not None and TARGETS[name].sparse_cores is None:
        raise OpError(sparse.function, describe_lack_of_sparse_cores(TARGETS[name]))
    return [TARGETS[name]]


def _explain_for(
    target: Target, subjects: Sequence[Subject], analysis: Analysis | None, options: ExplainOptions
) -> _ChipReport:
    """Reports on the first subject. The others count for the verdict and the advice on size."""
    subject, vmem_limit = subjects[0], options.vmem_limit or subjects[0].kernel.call.memory_limit
    lowered = refusal = None
    if analysis is not None and target.can_be_lowered_for:
        try:
            lowered = analysis.lower_for(target)
        except MosaicError as error:
            refusal = str(error)
        except Exception as error:  # The last stage runs outside a pass, which would catch this.
            activity = f"lowering for {target.name}"
            refusal = str(InternalError.during(subject.kernel.source_name, activity, error))
    buffers = find_buffers(subject, target)
    spills = lowered.spills if lowered else None
    memory = judge_memory(subject, buffers, target, vmem_limit, spills)
    advice = [*advise_on_size(subject, buffers, memory), *advise_on_padding(buffers)]
    for other in subjects[1:]:
        its_buffers = find_buffers(other, target)
        its_memory = judge_memory(other, its_buffers, target, vmem_limit, spills=None)
        memory["verdict"] = worst_verdict(memory["verdict"], its_memory["verdict"])
        advice += advise_on_size(other, its_buffers, its_memory)
    if limit_advice := advise_on_limit(subject, memory, target):
        advice.append(limit_advice)
        if options.target is not None:  # Among several chips, it is only that one's verdict.
            refusal = refusal or str(
                MosaicError.at(subject.kernel.source_name, limit_advice["message"])
            )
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
