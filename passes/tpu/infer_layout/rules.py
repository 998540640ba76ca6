"""The layouts that each op needs and gives, from those of its operands.

An op that computes has the layout that the search chose for it. Until then it takes that of an
operand whose vregs already exist. An op that only moves elements has one from `suggestions.py`.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from mosaic_opt.core.ir import definition, is_vector
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.carried import carried_into
from mosaic_opt.passes.tpu.infer_layout.suggestions import suggest_layout
from mosaic_opt.passes.tpu.layout_table import (
    Layouts,
    LayoutTable,
    default_layout,
    native_layout,
)
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, NARROWING, REDUCTIONS, WIDENING
from mosaic_opt.passes.tpu.queries import splat_bits
from mosaic_opt.passes.tpu.reductions import reduced_in, reduced_shape_and_dims

_GIVES_VREGS = {
    *ELEMENTWISE,
    *LOADS,
    *WIDENING,
    *NARROWING,
    *("tpu.matmul", "scf.for", "scf.if", "scf.while"),
}
"""The ops whose results exist as vregs in their layout, so that using that layout moves nothing."""
Chosen = Mapping[ir.Value, VectorLayout]
"""The layouts that the search has chosen so far."""


class OpLayouts(NamedTuple):
    """The layouts that an op needs its operands in, and those that it gives its results in."""

    needed: Layouts
    given: Layouts


def derive(op: ir.Operation, table: LayoutTable, chosen: Chosen, stated: OpLayouts) -> None:
    """Records an op's layouts in the table. Those that its attributes have `stated` stay."""
    needed, given = _derive(op, table, chosen, stated)
    table.set(op, stated.needed or needed, stated.given or given)


def _derive(op: ir.Operation, table: LayoutTable, chosen: Chosen, stated: OpLayouts) -> OpLayouts:
    operands, results, name = list(op.operands), list(op.results), op.name
    have = [
        own or table.of(operand)
        for operand, own in zip_longest(operands, stated.needed[: len(operands)])
    ]
    if name in ELEMENTWISE:
        common = next(filter(None, (*stated.given, *stated.needed)), None)
        common = common or _common_layout(operands, have, chosen.get(results[0]))
        return OpLayouts(_for_every_vector(have, common), [common] * len(results))
    if name in LOADS:
        return OpLayouts(have, [table.access(op).natural_layout(default_layout(op.result))])
    if name in STORES:  # The value comes first, and the mask must have its layout.
        return OpLayouts(_for_every_vector(have, have[0]), [])
    if name == "tpu.matmul":
        return OpLayouts(list(map(native_layout, operands)), [native_layout(op.result)])
    if name in REDUCTIONS:
        return _for_reduction(op, have[0])

    given = stated.given or [chosen.get(result) or default_layout(result) for result in results]
    if name == "scf.for":
        return OpLayouts([None, None, None, *given], given)  # The bounds and the step come first.
    if (targets := carried_into(op)) is not None:
        # The table would take the layouts of a while loop's arguments from this very answer.
        layout_of = default_layout if name == "scf.while" else table.of
        needed = [
            None if target is None else chosen.get(target) or layout_of(target)
            for target in targets
        ]
        return OpLayouts(needed, given)
    if len(results) != 1 or given[0] is None or len(op.regions):
        return OpLayouts(have, given)
    return OpLayouts(have, [suggest_layout(op.opview, have[0] if have else None, given[0])])


def _for_every_vector(have: Layouts, layout: VectorLayout | None) -> Layouts:
    return [None if own is None else layout for own in have]


def _common_layout(
    operands: list[ir.Value], have: Layouts, chosen: VectorLayout | None
) -> VectorLayout:
    """Returns the one layout of an elementwise op: `chosen`, or else that of its best operand.

    A splat has no say, as it fits any layout. An axis is replicated only if it is in every operand.
    """
    vectors = [(value, layout) for value, layout in zip(operands, have, strict=True) if layout]
    vectors = [(value, layout) for value, layout in vectors if splat_bits(value) is None] or vectors
    if len(vectors) > 1:
        vectors.sort(key=lambda pair: _preference(*pair))
    layouts = [layout for _, layout in vectors]
    best = chosen or layouts[0]
    offsets = _common_offset(best, layouts, axis=0), _common_offset(best, layouts, axis=1)
    return best if offsets == best.offsets else replace(best, offsets=offsets)


def _preference(operand: ir.Value, layout: VectorLayout) -> tuple[int, bool]:
    """Sorts first the operands that are least replicated, and of those the ones that have vregs."""
    source = definition(operand)
    return layout.offsets.count(None), source is not None and source.name not in _GIVES_VREGS


def _common_offset(best: VectorLayout, layouts: list[VectorLayout], axis: int) -> int | None:
    if all(layout.offsets[axis] is None and layout.implicit == best.implicit for layout in layouts):
        return None
    for layout in (best, *layouts):
        is_alike = layout.implicit == best.implicit and layout.tiling == best.tiling
        if is_alike and layout.offsets[axis] is not None:
            return layout.offsets[axis]
    return 0


def _for_reduction(op: ir.Operation, have: VectorLayout | None) -> OpLayouts:
    """The result is replicated along each reduced minor axis. An accumulator has its layout."""
    (shape, dims), source = reduced_shape_and_dims(op), reduced_in(op, have)
    result = None
    if is_vector(op.result):
        is_reduced = [dim in dims for dim in range(len(shape))]
        *_, along_rows, along_lanes = source.with_implicit(is_reduced, False)
        row, lane = source.offsets
        implicit = set(source.implicit)
        if op.name == "vector.multi_reduction":  # Unlike `tpu.reduce`, it drops the dimensions.
            implicit |= {dim for dim, gone in ((-2, along_rows), (-1, along_lanes)) if gone}
        offsets = None if along_rows else row, None if along_lanes else lane
        result = replace(source, offsets=offsets, implicit=tuple(sorted(implicit)))
    accumulators = [result] * (len(op.operands) - 1)
    return OpLayouts([source, *accumulators], [result])
