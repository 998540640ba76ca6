"""The layouts that each op needs and gives, from those of its operands.

Ops that only move elements cost nothing until some other op needs their vregs, so their layouts
are suggestions. An op that computes has the layout that the search chose for it. Until then it
takes that of an operand whose vregs already exist.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.infer_layout.table import Layouts, LayoutTable, default_layout
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    attribute,
    definition,
    is_vector,
    shape_of,
    splat_bits,
)
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, NARROWING, REDUCTIONS, WIDENING

_HAS_VREGS = {
    *ELEMENTWISE,
    *LOADS,
    *WIDENING,
    *NARROWING,
    "tpu.matmul",
    "scf.for",
    "scf.if",
    "scf.while",
}
_CASTS = ("vector.shape_cast", "tpu.reshape")
Chosen = Mapping[ir.Value, VectorLayout]


def _native(value: ir.Value) -> VectorLayout | None:
    kind = Kind.of(value)
    return None if kind.shape is None else VectorLayout.native(kind.width, len(kind.shape))


def carried_into(op: ir.Operation) -> Sequence[ir.Value | None] | None:
    """For an op that enters or leaves a loop or branch: the value that each operand becomes."""
    name = op.name
    if name == "scf.for":
        return [None, None, None, *op.results]
    if name == "scf.while":
        return list(op.regions[0].blocks[0].arguments)
    if name.endswith((".yield", ".condition")) and (parent := op.parent) is not None:
        if parent.name == "scf.while" and name == "scf.yield":
            return carried_into(parent)
        return [*[None] * (name == "scf.condition"), *parent.results]
    return None


def derive(op: ir.Operation, table: LayoutTable, chosen: Chosen, stated: Sequence[Layouts]) -> None:
    """`stated` has the op's own attributes, which stay."""
    needed, given = _layouts(op, table, chosen, stated)
    table.set(op, stated[0] or needed, stated[1] or given)


def _layouts(
    op: ir.Operation, table: LayoutTable, chosen: Chosen, stated: Sequence[Layouts]
) -> tuple[Layouts, Layouts]:
    operands, results, name = list(op.operands), list(op.results), op.name
    have = [
        own or table.of(each) for each, own in zip_longest(operands, stated[0][: len(operands)])
    ]
    if name in ELEMENTWISE:
        common = next(filter(None, (*stated[1], *stated[0])), None)
        common = common or _common(operands, have, chosen.get(results[0]))
        return [each and common for each in have], [common] * len(results)
    if name in LOADS:
        return have, [table.access(op).natural_layout(default_layout(results[0]))]
    if name in STORES:
        return [each and have[0] for each in have], []
    if name == "tpu.matmul":
        return [*map(_native, operands)], [*map(_native, results)]
    if name in REDUCTIONS:
        return _reduction(op, have[0])
    plain = stated[1] or [chosen.get(each) or default_layout(each) for each in results]
    if name == "scf.for":
        return [None] * 3 + plain, plain
    if (targets := carried_into(op)) is not None:
        layout_of = default_layout if name == "scf.while" else table.of
        return [each and (chosen.get(each) or layout_of(each)) for each in targets], plain
    if len(results) != 1 or plain[0] is None or len(op.regions):
        return have, plain
    return have, [_suggest(op, have[0] if have else None, plain[0])]


def _common(operands: list[ir.Value], have: Layouts, chosen: VectorLayout | None) -> VectorLayout:
    pairs = [(value, layout) for value, layout in zip(operands, have, strict=True) if layout]
    pairs = [pair for pair in pairs if splat_bits(pair[0]) is None] or pairs

    def rank(pair: tuple[ir.Value, VectorLayout]) -> tuple[int, bool]:
        source = definition(pair[0])
        return pair[1].offsets.count(None), source is not None and source.name not in _HAS_VREGS

    layouts = [layout for _, layout in (sorted(pairs, key=rank) if len(pairs) > 1 else pairs)]
    best = chosen or layouts[0]

    def offset(axis: int) -> int | None:
        """Replicated only if every operand is."""
        if all(each.offsets[axis] is None and each.implicit == best.implicit for each in layouts):
            return None
        alike = (
            each
            for each in (best, *layouts)
            if (each.implicit, each.tiling) == (best.implicit, best.tiling)
        )
        return next((each.offsets[axis] for each in alike if each.offsets[axis] is not None), 0)

    offsets = offset(0), offset(1)
    return best if offsets == best.offsets else replace(best, offsets=offsets)


def reduced_dims(op: ir.Operation) -> list[int]:
    return list(attribute(op, "dimensions", attribute(op, "reduction_dims")))


def _reduction(op: ir.Operation, have: VectorLayout | None) -> tuple[Layouts, Layouts]:
    rank, dims, source = len(shape_of(op.operands[0])), reduced_dims(op), reduced_in(op, have)
    *_, rows, lanes = source.with_implicit([dim in dims for dim in range(rank)], False)
    result = None
    if is_vector(op.result):
        offsets = None if rows else source.offsets[0], None if lanes else source.offsets[1]
        dropped = [
            dim for dim, gone in ((-2, rows), (-1, lanes)) if gone and op.name != "tpu.reduce"
        ]
        result = replace(
            source, offsets=offsets, implicit=tuple(sorted({*source.implicit, *dropped}))
        )
    return [source, *[result] * (len(op.operands) - 1)], [result]


def reduced_in(op: ir.Operation, have: VectorLayout | None) -> VectorLayout:
    """Every element needs a real position, and a vreg may hold only one result along its lanes."""
    shape, dims = shape_of(op.operands[0]), reduced_dims(op)
    native = VectorLayout.native(32, len(shape))
    if have is None or have.bitwidth != 32:
        return native
    gone = have.with_implicit([dim in dims and n > 1 for dim, n in enumerate(shape)], False)
    is_wide = have.with_implicit(shape, 1)[-1] > native.tiling[1]
    fits = have.tiling == native.tiling or (is_wide and (have.tiling[0] == 1 or all(gone[-2:])))
    return have.concrete() if fits or not any(gone[-2:]) else native


def _suggest(op: ir.Operation, have: VectorLayout | None, plain: VectorLayout) -> VectorLayout:
    """For an op that moves or converts: the layout in which its result most likely is already."""
    name, shape = op.name, shape_of(op.result)
    if splat_bits(op.result) is not None or (name == "vector.broadcast" and have is None):
        return replace(plain, offsets=(None, None))
    if name == "tpu.iota" and len(shape) > 1:
        dims = attribute(op, "dimensions", range(len(shape)))
        return replace(
            plain,
            offsets=(0 if len(shape) - 2 in dims else None, 0 if len(shape) - 1 in dims else None),
        )
    if have is None:
        return plain
    old, is_native = (
        shape_of(op.operands[0]),
        have.tiling == VectorLayout.native(have.bitwidth).tiling,
    )
    if name in (*WIDENING, *NARROWING, "tpu.bitcast") and is_native:
        row, native = have.offsets[0], VectorLayout.native(plain.bitwidth)
        if name == "tpu.bitcast" and have.bitwidth != plain.bitwidth:
            scaled, inside = divmod((row or 0) * have.bitwidth, plain.bitwidth)
            return (
                plain
                if have.implicit
                else replace(plain, offsets=(0 if inside else scaled, have.offsets[1]))
            )
        return replace(
            native,
            offsets=(row and row % native.tiling[0], have.offsets[1]),
            implicit=have.implicit,
        )
    if name == "vector.extract_strided_slice":
        start = have.with_implicit([*attribute(op, "offsets"), *[0] * len(shape)][: len(shape)], 0)[
            -2:
        ]
        row, lane = (
            None if offset is None else (offset + first) % window
            for offset, first, window in zip(have.offsets, start, have.window, strict=True)
        )
        return replace(have, offsets=(row, lane))
    if name in _CASTS:
        minor = have.with_implicit(old, 1)[-2:]
        for implicit in (), (-2,), (-1,), (-2, -1):
            kept = replace(have, implicit=implicit)
            if (
                len(shape) + len(implicit) >= 2
                and kept.with_implicit(shape, 1)[-2:] == minor
                and (len(shape) < 2 or not implicit or None in have.offsets)
            ):
                return kept
    if name == "vector.broadcast" and len(shape) > 1:
        follows = is_native and have.implicit in ((), (-2,)) and (len(old) < 2 or not have.implicit)
        row, lane = (
            None if size == 1 else offset if follows else 0
            for size, offset in zip((1, 1, *old)[-2:], have.offsets, strict=True)
        )
        return replace(plain, offsets=(row, lane))
    return plain
