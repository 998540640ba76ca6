"""Loops, branches and the edges of the function, where a vector becomes its list of vregs."""

from collections.abc import Iterator, Sequence

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import (
    WORDS,
    Node,
    Operand,
    Spec,
    nonzero,
    select,
    vreg_type,
)
from mosaic_opt.passes.tpu.apply.lowering import RULES, Lowered, Lowering, lowers
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.ir_views import Kind, is_vector, shape_of

Layouts = Sequence[VectorLayout | None]


def _copy(
    ctx: Lowering, op: ir.Operation, types: list[str], operands: Sequence[Operand]
) -> list[Node]:
    """The op on other operands and types. It takes the old one's regions."""
    spec, b = Spec(op.name, types, (), 0), ctx.builder
    spec.model = op
    b.effects.append(b.record(spec, operands))
    return b.results(b.effects[-1])


def _carrier(value: ir.Value, layout: VectorLayout) -> str:
    """libtpu carries no masks through a loop, so they travel as integers."""
    element = Kind.of(value).element
    return f"i{layout.bitwidth}" if element == "i1" else element


def _types(values: Sequence[ir.Value], layouts: Layouts) -> list[str]:
    types = []
    for value, layout in zip(values, layouts, strict=True):
        if layout and is_vector(value):
            types += [vreg_type(_carrier(value, layout))] * layout.vreg_count(shape_of(value))
        else:
            types.append(str(value.type))
    return types


def _regrouped(
    ctx: Lowering, old: Sequence[ir.Value], layouts: Layouts, new: Iterator[Operand]
) -> list[Lowered]:
    def one(value: ir.Value, layout: VectorLayout | None) -> Lowered:
        if not layout or not is_vector(value):
            return next(new)
        vregs = [ctx.builder.given(next(new)) for _ in range(layout.vreg_count(shape_of(value)))]
        vector = Vector.in_vregs(ctx.mover, shape_of(value), _carrier(value, layout), layout, vregs)
        return vector.retyped("i1") if Kind.of(value).element == "i1" else vector

    return [one(*pair) for pair in zip(old, layouts, strict=True)]


def _flattened(ctx: Lowering, values: Sequence[ir.Value], layouts: Layouts) -> list[Operand]:
    return [
        each
        for value, layout in zip(values, layouts, strict=True)
        for each in (ctx[value].integers(layout) if layout and is_vector(value) else [value])
    ]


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
    results = [ctx.layouts.of(each) for each in op.results]
    inputs = [None] * 3 + results if op.name == "scf.for" else ctx.layouts.needed(op)
    operands = _flattened(ctx, op.operands, inputs)
    yielded = []
    for number, region in enumerate(op.regions):
        if not len(region.blocks):
            continue
        block, is_while = region.blocks[0], op.name == "scf.while"
        old = list(block.arguments)
        layouts = (results if number else inputs) if is_while else [None, *results][: len(old)]
        types = map(ir.Type.parse, _types(old, layouts))
        added = [block.add_argument(type, op.location) for type in types]
        ctx.stale_arguments.append((block, len(old)))
        ctx.yields.append((inputs if number else [None, *results]) if is_while else results)
        with ctx.inside(block):
            ctx.replace(old, _regrouped(ctx, old, layouts, iter(added)))
        ctx.yields.pop()
        yielded += [each.operands for each in ctx.builder.effects[-1:]]
    new = _copy(ctx, op, _types(op.results, results), operands)
    if op.name == "scf.if":
        new = [_selected(ctx, op, *each) for each in zip(new, *yielded, strict=True)]
    return _regrouped(ctx, op.results, results, iter(new))


def _selected(ctx: Lowering, op: ir.Operation, result: Node, *choices: Node) -> Node:
    """libtpu turns a choice of vregs made outside the branches into a select that it refuses."""
    b, type = ctx.builder, result.spec.type
    if not type.startswith("vector<") or any(
        b.scope is each.place.scope.parent for each in choices
    ):
        return result
    mask = nonzero(b, b.op("arith.extui", "i32", op.operands[0]))
    then, otherwise = b.casts(choices, WORDS)
    return b.cast(select(b, mask, then, otherwise), type)


@lowers("scf.yield", "scf.condition", "tpu.yield")
def leave(op: ir.Operation, ctx: Lowering) -> list[Lowered]:
    if op.parent is None or RULES.get(op.parent.name) is not structured or not ctx.yields:
        raise OpError(op, f"'{op.name}' gives vectors to an op that has no lowering")
    _copy(ctx, op, [], _flattened(ctx, op.operands, ctx.yields[-1]))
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
    layouts = ctx.layouts.needed(op) if op.name == "func.return" else [None] * len(op.operands)
    operands = [
        ctx.rolled(ctx[value], layout) if is_vector(value) else value
        for value, layout in zip(op.operands, layouts, strict=True)
    ]
    new = _copy(ctx, op, [str(each) for each in op.results.types], operands)
    return [ctx.unrolled(each, Kind.of(old)) for each, old in zip(new, op.results, strict=True)]
