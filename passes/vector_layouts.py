"""Choosing a layout for every vector, and making the disagreements visible.

Ops that only move elements cost nothing until some other op needs their vregs, so their layouts
are suggestions. An op that computes takes the layout of an operand whose vregs already exist.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.dialects.tpu.attributes import vector_layouts
from mosaic_opt.layout.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge
from mosaic_opt.passes.accesses import LOADS, STORES, Access
from mosaic_opt.passes.ir_views import Kind, attribute, definition, is_vector, shape_of, splat_bits
from mosaic_opt.passes.op_classes import ELEMENTWISE, NARROWING, WIDENING

Layouts = list[VectorLayout | None]
MAX_VREGS = 1 << 15
"""128 MiB, the most VMEM that any chip has."""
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


def default_layout(value: ir.Value) -> VectorLayout | None:
    """Native tiles at offset 0. A long vector of rank 1 fills its vregs."""
    if not is_vector(value):
        return None
    shape, width = shape_of(value), Kind.of(value).width
    layout = VectorLayout.native(width, len(shape))
    return (
        replace(layout, tiling=(1, LANES * layout.packing))
        if len(shape) == 1 and shape[0] > LANES
        else layout
    )


def _native(value: ir.Value) -> VectorLayout | None:
    return (
        VectorLayout.native(Kind.of(value).width, len(shape_of(value)))
        if is_vector(value)
        else None
    )


def layout_of(value: ir.Value) -> VectorLayout | None:
    """What the attributes say that a value's layout is."""
    if isinstance(value, ir.OpResult):
        stated, position = (
            vector_layouts(value.owner.attributes.get("out_layout")),
            value.result_number,
        )
    else:
        argument: ir.BlockArgument = ir.BlockArgument(value)
        op, position = argument.owner.owner.operation, argument.arg_number
        is_before = op.name == "scf.while" and argument.owner == op.regions[0].blocks[0]
        stated = vector_layouts(op.attributes.get("in_layout" if is_before else "out_layout"))
        position -= op.name == "scf.for"
    return (stated[position] if 0 <= position < len(stated) else None) or default_layout(value)


def needed_layouts(op: ir.Operation) -> Layouts:
    stated = vector_layouts(op.attributes.get("in_layout"))
    return [
        (stated[i] if i < len(stated) else None) or layout_of(each)
        for i, each in enumerate(op.operands)
    ]


def check_layout(op: ir.Operation, value: ir.Value, layout: VectorLayout | None) -> None:
    if not is_vector(value) or layout is None:
        return
    kind, shape = Kind.of(value), shape_of(value)
    if (layout.bitwidth != kind.width and kind.element != "i1") or len(shape) + len(
        layout.implicit
    ) < 2:
        raise OpError(op, f"the layout {layout} does not suit {kind}")
    if math.prod(layout.vreg_grid(shape)) > MAX_VREGS * 8:
        raise OpError(op, f"{kind} is larger than any chip's VMEM; use smaller blocks")


def _attach(op: ir.Operation, key: str, layouts: Sequence[VectorLayout | None]) -> None:
    if layouts and key not in op.attributes:
        entries = ", ".join(f'#tpu.vpad<"{layout or "none"}">' for layout in layouts)
        op.attributes[key] = ir.Attribute.parse(f"[{entries}]")


def infer_layouts(function: ir.Operation) -> None:
    for op in _bridge.nested_ops(function):
        vectors = [each for each in (*op.operands, *op.results) if is_vector(each)]
        for each in vectors:
            if Kind.of(each).width not in (2, 4, 8, 16, 32) or Kind.of(each).element == "index":
                raise OpError(
                    op,
                    f"no TPU has vectors of {Kind.of(each).element}; use a type of at most 32 bits",
                )
        if vectors:
            needed, given = _choose(op)
            _attach(op, "in_layout", needed)
            _attach(op, "out_layout", given)


def _choose(op: ir.Operation) -> tuple[Layouts, Layouts]:
    operands, results, name = list(op.operands), list(op.results), op.name
    have = needed_layouts(op)
    plain = [default_layout(each) for each in results]
    if name in ELEMENTWISE:
        stated = [
            each
            for key in ("out_layout", "in_layout")
            for each in vector_layouts(op.attributes.get(key))
            if each
        ]
        common = stated[0] if stated else _common(operands, have)
        return [common if is_vector(each) else None for each in operands], [common] * len(results)
    if name in LOADS:
        return have, [Access.of(op).natural_layout(plain[0])]
    if name in STORES:
        return [have[0] if is_vector(each) else None for each in operands], []
    if name in ("scf.for", "scf.while", "tpu.matmul"):
        choose = _native if name == "tpu.matmul" else default_layout
        given = vector_layouts(op.attributes.get("out_layout")) or [
            choose(each) for each in results
        ]
        return [None] * 3 + given if name == "scf.for" else [
            choose(each) for each in operands
        ], given
    if name.endswith((".yield", ".condition")) and (parent := op.parent) is not None:
        if parent.name == "scf.while" and name == "scf.yield":
            return needed_layouts(parent), []
        return [None] * (name == "scf.condition") + [layout_of(each) for each in parent.results], []
    if name in ("tpu.reduce", "vector.multi_reduction"):
        return _reduction(op, have[0])
    if len(results) != 1 or plain[0] is None:
        return have, plain
    return have, [_suggest(op, have[0] if have else None, plain[0])]


def _common(operands: list[ir.Value], have: Layouts) -> VectorLayout:
    def rank(pair: tuple[ir.Value, VectorLayout]) -> tuple[bool, int, bool]:
        source = definition(pair[0])
        is_constant = splat_bits(pair[0]) is not None
        return (
            is_constant,
            pair[1].offsets.count(None),
            source is not None and source.name not in _HAS_VREGS,
        )

    pairs = sorted(
        ((value, layout) for value, layout in zip(operands, have, strict=True) if layout), key=rank
    )
    best = pairs[0][1]
    others = [layout for value, layout in pairs if splat_bits(value) is None] or [best]
    alike = all(
        (layout.implicit, layout.tiling) == (best.implicit, best.tiling) for layout in others
    )

    def offset(axis: int) -> int | None:
        """Replicated only if every operand is."""
        return (
            next((each.offsets[axis] for each in others if each.offsets[axis] is not None), None)
            if alike
            else best.offsets[axis] or 0
        )

    return replace(best, offsets=(offset(0), offset(1)))


def _reduction(op: ir.Operation, have: VectorLayout | None) -> tuple[Layouts, Layouts]:
    shape = shape_of(op.operands[0])
    dims = attribute(op, "dimensions", attribute(op, "reduction_dims"))
    source = reduced_in(have, len(shape))
    *_, rows, lanes = source.with_implicit([dim in dims for dim in range(len(shape))], False)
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


def reduced_in(have: VectorLayout | None, rank: int) -> VectorLayout:
    """A reduction needs native tiles, and a real position for every element."""
    native = VectorLayout.native(32, rank)
    if have is None or have.tiling != native.tiling:
        return native
    return replace(have, offsets=(have.offsets[0] or 0, have.offsets[1] or 0))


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


def insert_relayouts(function: ir.Operation) -> None:
    for op in _bridge.nested_ops(function):
        if op.name == "tpu.relayout" or "in_layout" not in op.attributes:
            continue
        for position, (value, needed) in enumerate(
            zip(list(op.operands), needed_layouts(op), strict=True)
        ):
            have = layout_of(value)
            if is_vector(value) and have and needed and not have.generalizes(needed):
                relayout = ir.Operation.create(
                    "tpu.relayout", [value.type], [value], loc=op.location, ip=ir.InsertionPoint(op)
                )
                _attach(relayout, "in_layout", [have])
                _attach(relayout, "out_layout", [needed])
                op.operands[position] = relayout.result
