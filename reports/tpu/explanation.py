"""Explaining a kernel. Only the full report imports numpy and the lowering."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mosaic_opt.core.diagnostics import MosaicError, OpError, locating_errors
from mosaic_opt.core.kernel import Call, Kernel
from mosaic_opt.core.pipelines import copy_kernel, run_in_place, run_pipeline
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.dialects.tpu.attributes import CoreType
from mosaic_opt.dialects.tpu.convention import KernelFunction, find_kernel
from mosaic_opt.layout.tpu.targets import TARGETS, Target
from mosaic_opt.passes.tpu.passes import stages

if TYPE_CHECKING:
    from mosaic_opt.reports.tpu.analysis import Analysis
    from mosaic_opt.reports.tpu.subject import Record, Subject

SCHEMA = 1
_VMEM = 1
"""Its number among the memory spaces of a `backend_config`."""


def explain(kernel: Kernel, options: ExplainOptions) -> Report:
    target, memory_only = options.target, options.memory_only
    vmem_limit, operands = options.vmem_limit, options.operands
    chips = TARGETS.values() if target is None else [TARGETS[target]]
    limit, simple = vmem_limit or _own_limit(kernel), copy_kernel(kernel)
    subject = _subject(simple, _call(operands) or kernel.call)
    with locating_errors(simple.module, kernel.source_name):
        analysis = None
        if not memory_only:
            from mosaic_opt.reports.tpu.analysis import Analysis

            analysis = Analysis(subject, operands or {}, kernel.source_name)
        reports = [_report(simple, subject, analysis, each, limit) for each in chips]
    return Report(
        {
            "schema": SCHEMA,
            "kernel": kernel.name,
            "grid": list(subject.signature.grid),
            "targets": reports,
        }
    )


def _own_limit(kernel: Kernel) -> int | None:
    """XLA's own JSON has 64-bit numbers as strings."""
    entries = kernel.config.get("scoped_memory_configs")
    for each in entries if isinstance(entries, list) else ():
        if isinstance(each, dict) and str(each.get("memory_space")) == str(_VMEM):
            return int(size) if re.fullmatch(r"\d{1,18}", size := str(each.get("size"))) else None
    return None


def _call(operands: Mapping[str, Any] | None) -> Call | None:
    """If there are outputs among them, they are taken to be all."""
    if not operands or "out0" not in operands:
        return None
    from numpy import shape

    def shapes(prefix: str) -> list[tuple[int, ...]]:
        names = (f"{prefix}{number}" for number in range(len(operands)))
        return [shape(operands[name]) for name in names if name in operands]

    return Call(shapes("in"), shapes("out"))


def _subject(kernel: Kernel, call: Call | None) -> Subject:
    """Simplifies the kernel in place."""
    from mosaic_opt.reports.tpu.subject import Subject, fix_single_steps, operands_of

    with locating_errors(kernel.module, kernel.source_name):
        signature = KernelFunction.of(function := find_kernel(kernel.module))
        if CoreType.of(function.attributes.get("tpu.core_type")) not in (
            None,
            CoreType.TENSOR_CORE,
        ):
            raise OpError(
                function, "this is a SparseCore kernel; only a TensorCore's can be explained"
            )
        fix_single_steps(kernel.module, signature)
    run_in_place(kernel, "canonicalize")
    with locating_errors(kernel.module, kernel.source_name):
        return Subject(kernel.module, signature, operands_of(kernel.module, signature, call))


def _report(
    kernel: Kernel, subject: Subject, analysis: Analysis | None, target: Target, limit: int | None
) -> Record:
    from mosaic_opt.reports.tpu import memory, shrinking

    spills = cost = refusal = None
    items: list[Record] = []
    if analysis is not None:
        items += analysis.advice
        try:
            laid_out = run_pipeline(kernel, f"func.func({','.join(stages(target)[:-1])})")
            with locating_errors(laid_out.module, kernel.source_name):
                spills, cost, more = analysis.on(target, find_kernel(laid_out.module))
            items += more
        except MosaicError as error:
            refusal = str(error)
    buffers = memory.buffers(subject, target)
    table = memory.report(buffers, target, limit, spills)
    items = [*shrinking.to_fit(buffers, table), *shrinking.padding(buffers), *items]
    return {
        "target": target.name,
        "memory": table,
        "cost": cost,
        "refusal": refusal,
        "advice": list({tuple(each.values()): each for each in items}.values()),
    }
