"""Puts a GPU kernel's report together, from its host function and a survey of its body."""

import math
from collections.abc import Iterator, Sequence

from mosaic_opt.core.diagnostics import InternalError, MosaicError
from mosaic_opt.core.findings import Severity
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.sections import Verdict
from mosaic_opt.dialects.gpu.architecture import choose_target, possible_targets
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu import targets
from mosaic_opt.layout.gpu.launch import CHUNK, PORTABLE_CLUSTER
from mosaic_opt.layout.gpu.targets import MAX_SHARED_BYTES, TMEM_COLUMN_BYTES, TMEM_COLUMNS, Target
from mosaic_opt.passes.gpu import toolkit
from mosaic_opt.passes.gpu.pipelines import compile_to_ptx, for_single_threads
from mosaic_opt.reports.formatting import format_bytes
from mosaic_opt.reports.gpu import survey
from mosaic_opt.reports.gpu.schema import (
    AdviceJson,
    BufferJson,
    DescriptorJson,
    MemoryJson,
    ReportJson,
    TargetJson,
    TensorUsageJson,
)
from mosaic_opt.reports.gpu.sections import make_section
from mosaic_opt.reports.schema import SCHEMA, PlaceJson, UsageJson, place_of
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.gpu.program import Host
from mosaic_opt.sim.sessions import as_errors


def explain(kernel: Kernel, options: ExplainOptions) -> Report:
    """Returns the report. A kernel that breaks a rule of the driver's still gets one.

    So does a dump that cannot be lowered, though it has no descriptors.
    """
    if options.vmem_limit is not None:
        raise MosaicError.at(kernel.source_name, "--vmem-limit is not for a GPU, which has no VMEM")
    try:
        lowered, not_lowered = for_single_threads(kernel), None
    except InternalError:
        raise
    except MosaicError as error:
        lowered, not_lowered = kernel, str(error)
    with as_errors(kernel, FindingLog(kernel.source_name, RunOptions()), lambda: kernel.module):
        cards = possible_targets(kernel.module)
        if options.target is not None or len(cards) == 1:
            cards = [choose_target(kernel.module, options.target)]
        host = Host(lowered, RunOptions())
        as_written = host if lowered is kernel else Host(kernel, RunOptions())
        buffers = [*survey.shared_buffers(as_written), *survey.tensor_buffers(host)]
        refusals = [
            str(MosaicError.of_findings([fault.to_finding(kernel.source_name, Severity.ERROR)]))
            for fault in host.broken_rules(with_memory=False)
        ]
        json: ReportJson = {
            "schema": SCHEMA,
            "kernel": kernel.name,
            "grid": list(host.plan.grid),
            "cluster": list(host.plan.cluster),
            "block": list(host.plan.block),
            "descriptors": list(_descriptors(kernel, host, options)),
            "multicasts": [] if refusals else survey.multicasts(host),
            "targets": [_explain_for(card, host, buffers, refusals) for card in cards],
        }
    for card in json["targets"]:
        if not_lowered:
            card["advice"].append(_not_compiled(not_lowered))
        elif not refusals and toolkit.find_ptxas():
            _add_registers(lowered, card)
    return Report(
        kernel_name=kernel.name,
        json=json,
        make_sections=lambda: [make_section(json, card) for card in json["targets"]],
        refusals=refusals,
        overfull_targets=[
            card["target"]
            for card in json["targets"]
            if card["memory"]["verdict"] == Verdict.CANNOT_FIT
        ],
    )


def _descriptors(kernel: Kernel, host: Host, options: ExplainOptions) -> Iterator[DescriptorJson]:
    operands = HostFunction(kernel.module).signature(kernel.call, options.operands or {}).operands
    names = dict(enumerate(operand.name for operand in operands))
    for descriptor, _, site in host.descriptors:
        yield {
            "operand": names.get(descriptor.buffer, f"buffer {descriptor.buffer}"),
            "type": descriptor.type,
            "sizes": list(descriptor.sizes),
            "strides": list(descriptor.strides),
            "box": list(descriptor.box),
            "box_bytes": descriptor.box_bytes,
            "swizzle": None if descriptor.swizzle == CHUNK else descriptor.swizzle,
            "is_im2col": descriptor.windows is not None,
            **place_of(site.location),
        }


def _usage(total_bytes: int, limit_bytes: int) -> UsageJson:
    verdict = Verdict.FITS if total_bytes <= limit_bytes else Verdict.CANNOT_FIT
    return {"verdict": verdict.value, "total_bytes": total_bytes, "limit_bytes": limit_bytes}


def _explain_for(
    card: Target, host: Host, buffers: list[BufferJson], refusals: Sequence[str]
) -> TargetJson:
    plan = host.plan
    shared = _usage(plan.shared_bytes, MAX_SHARED_BYTES)
    blocks = targets.blocks_per_sm(max(plan.threads, 1), max(plan.shared_bytes, 0))
    verdict, tensor = shared["verdict"], None
    if card.has_tensor_memory:
        size = sum(buffer["total_bytes"] for buffer in buffers if buffer["memory"] == "tmem")
        tensor = TensorUsageJson(
            **_usage(size, TMEM_COLUMNS * TMEM_COLUMN_BYTES),
            columns=size // TMEM_COLUMN_BYTES,
            limit_columns=TMEM_COLUMNS,
        )
        blocks = min(blocks, TMEM_COLUMNS // max(tensor["columns"], 1))
        verdict = verdict if tensor["verdict"] == Verdict.FITS else tensor["verdict"]
    memory: MemoryJson = {"verdict": verdict, "buffers": buffers, "smem": shared, "tmem": tensor}
    return {
        "target": card.name,
        "card": card.card,
        "memory": memory,
        "registers": None,
        "blocks_per_sm": blocks,
        "waves": -(-math.prod(plan.grid) // (blocks * card.sm_count)) if blocks else None,
        "refusal": "\n".join(refusals) or None,
        "advice": list(_advise(host, memory)),
    }


def _advise(host: Host, memory: MemoryJson) -> Iterator[AdviceJson]:
    place = place_of(host.site.location)
    for name, usage in ("shared", memory["smem"]), ("tensor", memory["tmem"]):
        if usage and (excess := usage["total_bytes"] - usage["limit_bytes"]) > 0:
            yield {
                "kind": "too_large",
                "message": f"it needs {format_bytes(excess)} more {name} memory than a block has",
                "remedy": "use smaller tiles or fewer stages, or share memory with plgpu.RefUnion",
                **place,
            }
    if (size := host.plan.cluster_size) > PORTABLE_CLUSTER:
        yield {
            "kind": "non_portable_cluster",
            "message": f"a cluster of {size} blocks is not portable, and some cards refuse it",
            "remedy": f"use at most {PORTABLE_CLUSTER}, or launch it with "
            "CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, as JAX does",
            **place,
        }


def _not_compiled(error: str) -> AdviceJson:
    return {
        "kind": "not_compiled",
        "message": f"its registers are unknown: {error.partition(': error: ')[2].splitlines()[0]}",
        "remedy": "mosaic-translate --compile shows the whole error",
        "file": None,
        "line": None,
    }


def _add_registers(kernel: Kernel, card: TargetJson) -> None:
    """Compiles and assembles the kernel, and adds what ptxas says of it."""
    try:
        ptx = compile_to_ptx(kernel, card["target"]).ptx
        assembled = toolkit.assemble(ptx, card["target"], kernel.source_name)
    except InternalError:
        raise
    except MosaicError as error:
        card["advice"].append(_not_compiled(str(error)))
        return
    card["registers"] = {
        "count": assembled.registers,
        "stack_bytes": assembled.stack_bytes,
        "spill_store_bytes": assembled.spill_store_bytes,
        "spill_load_bytes": assembled.spill_load_bytes,
    }
    nowhere: PlaceJson = {"file": None, "line": None}
    if size := assembled.spill_store_bytes:
        message = f"each thread spills {format_bytes(size)} of registers to local memory"
        remedy = "keep smaller arrays in registers, or share the work among more warpgroups"
        card["advice"].append({"kind": "spills", "message": message, "remedy": remedy, **nowhere})
    for remark in assembled.remarks:
        message, remedy = f"ptxas says: {remark}", "mosaic-translate --emit=ptx shows what it read"
        card["advice"].append({"kind": "ptxas", "message": message, "remedy": remedy, **nowhere})
