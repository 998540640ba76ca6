"""Puts a Triton kernel's report together."""

from collections.abc import Iterator
from pathlib import PurePath

from mosaic_opt.core.diagnostics import MosaicError, locating_errors
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.locations import nearest_location
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.sections import AdviceRow, BufferRow, Listing, MemoryBar, Section, Verdict
from mosaic_opt.dialects.triton.convention import KernelFunction
from mosaic_opt.dialects.triton.encodings import tensor_of
from mosaic_opt.dialects.triton.scratch import number_of
from mosaic_opt.layout.triton.cards import CARDS, Card
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.passes.triton.allocation import Allocation, Frame, Region
from mosaic_opt.reports.formatting import format_bytes
from mosaic_opt.reports.schema import SCHEMA, PlaceJson, place_of
from mosaic_opt.reports.triton import survey
from mosaic_opt.reports.triton.schema import AdviceJson, BufferJson, ReportJson, TargetJson


def explain(kernel: Kernel, options: ExplainOptions) -> Report:
    if options.vmem_limit is not None:
        raise MosaicError.at(kernel.source_name, "--vmem-limit is not for a GPU, which has no VMEM")
    if (warps := number_of(kernel.module, "ttg.num-warps")) is None:
        message = (
            "TTIR has no layouts or shared memory yet; give the .ttgir beside it, "
            "or make one with mosaic-opt --triton-compile"
        )
        raise MosaicError.at(kernel.source_name, message)
    with locating_errors(kernel.module, kernel.source_name):
        allocation = Allocation(kernel.module)
        frame = allocation.frames[KernelFunction(kernel.module).name]
        stated = allocation.total if allocation.is_stated else kernel.config.get("shared")
        stages = kernel.config.get("num_stages")
        cards = [CARDS[options.target]] if options.target else CARDS.values()
        json: ReportJson = {
            "schema": SCHEMA,
            "kernel": kernel.name,
            "num_warps": warps,
            "num_stages": stages,
            "buffers": sorted(
                map(_describe_buffer, frame.regions.values()), key=lambda x: x["offset"]
            ),
            "conversions": list(survey.conversions(kernel.module)),
            "accesses": list(survey.accesses(kernel.module)),
            "targets": [_explain_for(card, frame, stated, stages) for card in cards],
        }
    return Report(
        kernel_name=kernel.name,
        json=json,
        make_sections=lambda: [_make_section(json, card) for card in json["targets"]],
        refusals=[],
        overfull_targets=[
            x["target"] for x in json["targets"] if x["memory"]["verdict"] == Verdict.CANNOT_FIT
        ],
    )


def _describe_buffer(region: Region) -> BufferJson:
    is_buffer = isinstance(region.op, ttg.LocalAllocOp)
    return {
        "op": region.op.operation.name,
        "type": survey.format_type(region.op.result) if is_buffer else "scratch",
        "offset": region.offset,
        "total_bytes": region.size,
        **place_of(nearest_location(region.op)),
    }


def _explain_for(card: Card, frame: Frame, stated: int | None, stages: int | None) -> TargetJson:
    """Unless Triton has stated its total, only buffers that are live together prove a misfit."""
    total, verdict = frame.size if stated is None else stated, Verdict.FITS
    if total > card.shared_bytes:
        is_sure = stated is not None or frame.least_size > card.shared_bytes
        verdict = Verdict.CANNOT_FIT if is_sure else Verdict.MAY_NOT_FIT
    return {
        "target": card.name,
        "card": card.example,
        "memory": {
            "verdict": verdict.value,
            "smem": {
                "verdict": verdict.value,
                "total_bytes": total,
                "limit_bytes": card.shared_bytes,
            },
        },
        "advice": list(_advise(card, frame, total, stages)),
    }


def _advise(card: Card, frame: Frame, total: int, stages: int | None) -> Iterator[AdviceJson]:
    """Each stage has one buffer of every ring, and all memory grows with the blocks."""
    if (excess := total - card.shared_bytes) <= 0:
        return
    rings = {
        op: (tensor_of(op.result).shape[0], region.size)
        for op, region in frame.regions.items()
        if isinstance(op, ttg.LocalAllocOp)
        and any(use.owner.name == "ttg.memdesc_index" for use in op.result.uses)
    }
    remedies = []
    for fewer in range(1, max((depth for depth, _ in rings.values()), default=0)):
        saved = sum(size // depth * min(fewer, depth - 1) for depth, size in rings.values())
        if saved >= excess:
            how = f"num_stages={stages - fewer}" if stages else f"num_stages lower by {fewer}"
            remedies.append(f"use {how}, for about {format_bytes(total - saved)}")
            break
    factor = 1 << (-(-total // card.shared_bytes) - 1).bit_length()
    remedies.append(
        f"use blocks with 1/{factor} of the elements, for about {format_bytes(total / factor)}"
    )
    largest = max(frame.regions.values(), key=lambda region: region.size, default=None)
    yield {
        "kind": "too_large",
        "message": f"it needs {format_bytes(excess)} more shared memory than there is",
        "remedy": "; or ".join(remedies),
        **place_of(nearest_location(largest.op if largest else frame.graph.ops[0])),
    }


def _position(place: PlaceJson) -> str:
    return f"{PurePath(place['file']).name}:{place['line']}" if place["file"] else ""


def _make_section(report: ReportJson, card: TargetJson) -> Section:
    usage, verdict = card["memory"]["smem"], Verdict(card["memory"]["verdict"])
    total, limit = usage["total_bytes"], usage["limit_bytes"]
    return Section(
        target=card["target"],
        verdict=verdict,
        summary={"shared memory": format_bytes(total), "limit": format_bytes(limit)},
        memories=[MemoryBar("smem", verdict, total, 0, limit)],
        buffers=[
            BufferRow(
                name=f"{buffer['op']} at {_position(buffer)}".removesuffix(" at "),
                memory="smem",
                scope=f"from byte {buffer['offset']:,}",
                type=buffer["type"],
                logical_bytes=buffer["total_bytes"],
                padded_bytes=buffer["total_bytes"],
                copies=1,
                footnote=None,
                figure=None,
            )
            for buffer in report["buffers"]
        ],
        cost=None,
        refusal=None,
        advice=[
            AdviceRow(_position(x) or report["kernel"], x["message"], x["remedy"])
            for x in card["advice"]
        ],
        listings=[listing for listing in _listings(report) if listing.rows],
    )


def _listings(report: ReportJson) -> Iterator[Listing]:
    yield Listing(
        "Layout conversions",
        ["line", "type", "cost", "scratch", "laid out for", "needed by"],
        [
            [
                _position(own),
                own["type"],
                own["cost"],
                format_bytes(own["scratch_bytes"]),
                *(f"{end['op']} {_position(end)}" for end in (own["producer"], own["consumer"])),
            ]
            for own in report["conversions"]
        ],
    )
    accesses = (
        (_position(x), x["op"], x["type"], str(x["bits"]), x["reason"]) for x in report["accesses"]
    )
    yield Listing(
        "Global accesses",
        ["line", "op", "type", "bits", "limit"],
        list(dict.fromkeys(accesses)),  # A pipeline has each load several times.
    )
