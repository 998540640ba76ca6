"""A kernel's layout conversions and its accesses to global memory, with what causes each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mosaic_opt.core.ir import definition, nested_ops, shape_of
from mosaic_opt.core.locations import nearest_location
from mosaic_opt.dialects.triton.encodings import fields_of, layout_of, pointee_bytes, tensor_of
from mosaic_opt.dialects.triton.flow import ValueFlow
from mosaic_opt.dialects.triton.scratch import scratch_of
from mosaic_opt.layout.triton.linear import classify_conversion
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg
from mosaic_opt.passes.triton.allocation import reading_encodings
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.reports.formatting import format_shape
from mosaic_opt.reports.schema import place_of
from mosaic_opt.reports.triton.schema import AccessJson, AnchorJson, ConversionJson

_WIDEST_BYTES = 16
_ANCHORS = {
    *("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.dot", "tt.dot_scaled"),
    *("tt.descriptor_load", "tt.descriptor_store", "tt.gather", "tt.histogram", "tt.scan"),
    *("ttg.async_copy_global_to_local", "ttg.local_alloc", "ttg.local_load", "ttg.local_store"),
    *("ttng.warp_group_dot", "ttng.tmem_load", "ttng.tmem_store"),
}
"""The ops whose speed or form decides their layouts. The others take any."""


def format_type(value: ir.Value) -> str:
    type = tensor_of(value)
    element = type.element_type
    return format_shape(
        type.shape, str(element.pointee if isinstance(element, tt.PointerType) else element)
    )


def conversions(module: ir.Operation) -> Iterator[ConversionJson]:
    incoming, outgoing = ValueFlow(module).incoming, dict[ir.Value, list[ir.Value]]()
    for target, sources in incoming.items():
        for source in sources:
            outgoing.setdefault(source, []).append(target)

    def earlier(value: ir.Value) -> Iterator[tuple[ir.OpView | None, Iterable[ir.Value]]]:
        op = definition(value)
        yield (None, incoming[value]) if value in incoming else (op, op.operands if op else ())

    def later(value: ir.Value) -> Iterator[tuple[ir.OpView | None, Iterable[ir.Value]]]:
        yield None, outgoing.get(value, ())
        for user in (use.owner.opview for use in value.uses):
            yield user, (result for result in user.results if result not in incoming)

    for op in (op.opview for op in nested_ops(module)):
        if not isinstance(op, ttg.ConvertLayoutOp):
            continue
        with reading_encodings(op):
            old, new, scratch = layout_of(op.src.type), layout_of(op.result.type), scratch_of(op)
        if old and new:
            yield {
                "type": format_type(op.src),
                "cost": classify_conversion(old, new).value,
                "scratch_bytes": scratch.size if scratch else 0,
                "producer": _nearest_anchor(op, op.src, earlier),
                "consumer": _nearest_anchor(op, op.result, later),
                **place_of(nearest_location(op)),
            }


def _nearest_anchor(
    conversion: ir.OpView,
    start: ir.Value,
    neighbours: Callable[[ir.Value], Iterator[tuple[ir.OpView | None, Iterable[ir.Value]]]],
) -> AnchorJson:
    """Searches through the ops that pass a layout on. With no anchor, it names the nearest op."""
    pending, seen = deque([start]), {start}
    met: list[ir.OpView] = []
    while pending and not any(op.operation.name in _ANCHORS for op in met[-1:]):
        for op, values in neighbours(pending.popleft()):
            met += [op] if op else []
            if op and op.operation.name in _ANCHORS:
                break
            if not isinstance(op, ttg.ConvertLayoutOp):
                new = [value for value in values if shape_of(value) and value not in seen]
                seen.update(new)
                pending += new
    found = next((op for op in met if op.operation.name in _ANCHORS), met[0] if met else conversion)
    return {"op": found.operation.name, **place_of(nearest_location(found))}


def accesses(module: ir.Operation) -> Iterator[AccessJson]:
    """A thread moves the least of what its layout, the pointers and the mask allow."""
    analysis, kinds = AxisAnalysis(module), (tt.LoadOp, tt.StoreOp, ttg.AsyncCopyGlobalToLocalOp)
    for op in (op.opview for op in nested_ops(module)):
        if not isinstance(op, kinds):
            continue
        pointers = op.operands[0]
        with reading_encodings(op):
            layout = layout_of(pointers.type)
        if layout is None or not layout.shape:
            continue
        facts = analysis.of(pointers)
        size = pointee_bytes(pointers)
        dim = max(
            range(len(layout.shape)), key=lambda n: (layout.run_along(n), facts.axes[n].contiguity)
        )
        run, axis = layout.run_along(dim), facts.axes[dim]
        limits: dict[Any, tuple[int, str]] = {
            "hardware": (_WIDEST_BYTES // size, "no access is wider"),
            "contiguity": (
                axis.contiguity,
                f"addresses are known to be adjacent only in runs of {axis.contiguity}",
            ),
            "alignment": (
                max(axis.divisibility // size, 1),
                f"a run is known to be aligned only to {max(axis.divisibility, size)} bytes",
            ),
        }
        if op.mask is not None:
            span = analysis.of(op.mask).axes[dim].constancy
            limits["mask"] = span, f"the mask is known to be constant only in runs of {span}"
        if isinstance(op, ttg.AsyncCopyGlobalToLocalOp):
            fields = fields_of(tensor_of(op.dst).encoding)
            if fields.get("maxPhase", 1) > 1:
                limits["swizzle"] = (
                    fields["vec"],
                    f"the buffer is swizzled in runs of {fields['vec']}",
                )
            limits = {name: (max(n, op.contiguity.value), why) for name, (n, why) in limits.items()}
        limits["layout"] = run, f"a thread holds {run} in a row"
        limit, (count, reason) = min(limits.items(), key=lambda item: item[1][0])
        yield {
            "op": op.operation.name,
            "type": format_type(pointers),
            "bits": 8 * size * count,
            "limit": limit,
            "reason": reason,
            **place_of(nearest_location(op)),
        }
