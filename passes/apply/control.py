"""Loops, branches and the edges of the function, where a vector becomes its list of vregs."""

from collections.abc import Iterator, Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.apply.builder import vreg_type
from mosaic_opt.passes.apply.lowering import RULES, Lowered, Lowering, lowers
from mosaic_opt.passes.apply.vectors import Vector
from mosaic_opt.passes.ir_views import Kind, is_vector, shape_of
from mosaic_opt.passes.vector_layouts import layout_of, needed_layouts

Layouts = Sequence[VectorLayout | None]


def _copy(op: ir.Operation, types: list[ir.Type], operands: list[ir.Value]) -> ir.Operation:
    attributes = {key: value for key, value in op.attributes.items() if not key.endswith("_layout")}
    return ir.Operation.create(
        op.name,
        types,
        operands,
        attributes,
        regions=len(op.regions),
        loc=op.location,
        ip=ir.InsertionPoint(op),
    )


def _carrier(value: ir.Value, layout: VectorLayout) -> str:
    """libtpu carries no masks through a loop, so they travel as integers."""
    element = Kind.of(value).element
    return f"i{layout.bitwidth}" if element == "i1" else element


def _types(ctx: Lowering, values: Sequence[ir.Value], layouts: Layouts) -> list[ir.Type]:
    types = []
    for value, layout in zip(values, layouts, strict=True):
        if layout and is_vector(value):
            vreg = ctx.builder.type(vreg_type(_carrier(value, layout)))
            types += [vreg] * len(ctx.vreg_types(value, layout))
        else:
            types.append(value.type)
    return types


def _regrouped(
    ctx: Lowering, old: Sequence[ir.Value], layouts: Layouts, new: Iterator[ir.Value]
) -> list[Lowered]:
    def one(value: ir.Value, layout: VectorLayout | None) -> Lowered:
        if not layout or not is_vector(value):
            return next(new)
        vregs = [next(new) for _ in ctx.vreg_types(value, layout)]
        vector = Vector.in_vregs(ctx.mover, shape_of(value), _carrier(value, layout), layout, vregs)
        return vector.as_mask() if Kind.of(value).element == "i1" else vector

    return [one(*pair) for pair in zip(old, layouts, strict=True)]


def _flattened(ctx: Lowering, values: Sequence[ir.Value], layouts: Layouts) -> list[ir.Value]:
    def one(value: ir.Value, layout: VectorLayout | None) -> list[ir.Value]:
        if not layout or not is_vector(value):
            return [value]
        if Kind.of(value).element != "i1":
            return ctx[value].vregs(layout)
        mask = ctx.placed(value, ctx[value].vregs(layout), layout)
        return mask.with_cells(mask.cells, _carrier(value, layout)).vregs(layout)

    return [each for pair in zip(values, layouts, strict=True) for each in one(*pair)]


@lowers(
    "scf.for",
    "scf.while",
    "scf.if",
    "scf.index_switch",
    "scf.execute_region",
    "tpu.region",
    "tpu.trace",
)
def structured(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    results = [layout_of(each) for each in op.results]
    inputs = [None] * 3 + results if op.name == "scf.for" else needed_layouts(op)
    new = _copy(op, _types(ctx, op.results, results), _flattened(ctx, op.operands, inputs))
    ctx.builder.scopes[-1].before = new
    for number, (region, new_region) in enumerate(zip(op.regions, new.regions, strict=True)):
        if not len(region.blocks):
            continue
        block, is_while = region.blocks[0], op.name == "scf.while"
        old = list(block.arguments)
        layouts = (results if number else inputs) if is_while else [None, *results][: len(old)]
        block.append_to(new_region)
        added = [block.add_argument(type, op.location) for type in _types(ctx, old, layouts)]
        ctx.stale_arguments.append((block, len(old)))
        ctx.yields.append((inputs if number else [None, *results]) if is_while else results)
        with ctx.inside(block) as ops:
            ctx.replace(old, _regrouped(ctx, old, layouts, iter(added)))
            ctx.lower(ops)
        ctx.yields.pop()
    ctx.builder.scopes[-1].before = op
    return _regrouped(ctx, op.results, results, iter(new.results))


@lowers("scf.yield", "scf.condition", "tpu.yield")
def leave(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    if op.parent is None or RULES.get(op.parent.name) is not structured or not ctx.yields:
        raise OpError(op, f"'{op.name}' gives vectors to an op that has no lowering")
    _copy(op, [], _flattened(ctx, op.operands, ctx.yields[-1]))
    return []


@lowers(
    "func.return",
    "tpu.log",
    "tpu.matmul_push_rhs",
    "tpu.matmul_acc_lhs",
    "tpu.matmul_lhs_fifo",
    "tpu.matmul_pop",
    "tpu.matmul_pop_fifo",
)
def on_whole_vectors(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    """These take or give a vector rolled out of its vregs."""
    layouts = needed_layouts(op) if op.name == "func.return" else [None] * len(op.operands)
    operands = [
        ctx.rolled(ctx[value], layout) if is_vector(value) else value
        for value, layout in zip(op.operands, layouts, strict=True)
    ]
    new = _copy(op, list(op.results.types), operands)
    return [ctx.unrolled(each) for each in new.results]
