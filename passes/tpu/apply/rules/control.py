"""Loops, branches and the edges of the function, where a vector becomes its list of vregs.

Values are *flattened* on their way into or out of a region: each vector is replaced by its vregs,
in a layout that both sides agree on. On the other side they are *regrouped* into vectors.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import is_vector, shape_of
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import func, scf
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, NodeOrValue, OpTemplate
from mosaic_opt.passes.tpu.apply.lowering import Layouts, Lowered, Lowering, element_key, lowers
from mosaic_opt.passes.tpu.apply.vectors import MASK, Vector
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, scalar_to_mask, select, vreg_type


@lowers("scf.for")
def lower_for(op: scf.ForOp, ctx: Lowering) -> list[Lowered]:
    carried = _result_layouts(ctx, op)
    operands = [op.lowerBound, op.upperBound, op.step, *_flatten(ctx, op.initArgs, carried)]
    _lower_body(ctx, op.body, takes=[None, *carried], gives=carried)  # The counter comes first.
    return _replace_region_op(ctx, op, operands)


@lowers("scf.while")
def lower_while(op: scf.WhileOp, ctx: Lowering) -> list[Lowered]:
    inputs, results = ctx.layouts.needed(op.operation), _result_layouts(ctx, op)
    operands = _flatten(ctx, op.inits, inputs)
    _lower_body(ctx, op.before.blocks[0], takes=inputs, gives=[None, *results])  # With a condition.
    _lower_body(ctx, op.after.blocks[0], takes=results, gives=inputs)
    return _replace_region_op(ctx, op, operands)


@lowers("scf.if")
def lower_if(op: scf.IfOp, ctx: Lowering) -> list[Lowered]:
    """Lowers an `scf.if` that gives vectors, and so has both branches."""
    b, layouts = ctx.builder, _result_layouts(ctx, op)
    yielded = []
    for region in op.thenRegion, op.elseRegion:
        _lower_body(ctx, region.blocks[0], takes=[], gives=layouts)
        yielded.append(b.effects[-1].operands)  # The last effect is the branch's new terminator.
    results = _record_copy(b, op, _flat_types(op.results, layouts), [op.condition])
    results = [
        _select_if_made_outside(b, op.condition, result, choices)
        for result, *choices in zip(results, *yielded, strict=True)
    ]
    return _regroup(ctx, op.results, layouts, results)


def _select_if_made_outside(
    b: Builder, condition: ir.Value, result: Node, choices: list[Node]
) -> Node:
    """Returns a result of an `scf.if`, or a select by a mask if neither branch makes that vreg.

    libtpu would turn such a result into a select by a scalar, which it then refuses.
    """
    type = result.template.type
    is_made_inside = any(choice.place.scope.parent is b.scope for choice in choices)
    if is_made_inside or not type.startswith("vector<"):
        return result
    mask = scalar_to_mask(b, b.op("arith.extui", "i32", condition))
    then, otherwise = b.cast_all(choices, WORDS)
    return b.cast(select(b, mask, then, otherwise), type)


@lowers("scf.index_switch", "scf.execute_region", "tpu.region", "tpu.trace")
def lower_region_op(op: ir.OpView, ctx: Lowering) -> list[Lowered]:
    """Lowers an op whose regions take nothing, and give its results."""
    layouts = _result_layouts(ctx, op)
    for region in op.regions:
        for block in region.blocks:
            _lower_body(ctx, block, takes=[], gives=layouts)
    return _replace_region_op(ctx, op, list(op.operands))


@lowers("scf.yield", "scf.condition", "tpu.yield")
def lower_terminator(op: ir.OpView, ctx: Lowering) -> list[Lowered]:
    layouts = ctx.terminator_layouts(op.operation.block)
    if layouts is None:
        raise OpError(op, f"'{op.name}' gives vectors to an op that has no lowering")
    _record_copy(ctx.builder, op, [], _flatten(ctx, op.operands, layouts))
    return []


@lowers("func.return")
def lower_return(op: func.ReturnOp, ctx: Lowering) -> list[Lowered]:
    """Rolls each vector back out of its vregs, since the function keeps its type."""
    operands = _roll_vectors(ctx, op.operands, ctx.layouts.needed(op.operation))
    _record_copy(ctx.builder, op, [], operands)
    return []


@lowers(
    "tpu.log",
    "tpu.matmul_push_rhs",
    "tpu.matmul_acc_lhs",
    "tpu.matmul_lhs_fifo",
    "tpu.matmul_pop",
    "tpu.matmul_pop_fifo",
)
def lower_op_on_whole_vectors(op: ir.OpView, ctx: Lowering) -> list[Lowered]:
    """Keeps an op that libtpu wants to see on whole vectors, rolled out of native vregs."""
    operands = _roll_vectors(ctx, op.operands, [None] * len(op.operands))
    results = _record_copy(ctx.builder, op, [str(type) for type in op.results.types], operands)
    return [
        ctx.unroll(new, shape_of(old), element_key(old))
        for new, old in zip(results, op.results, strict=True)
    ]


def _roll_vectors(ctx: Lowering, values: Sequence[ir.Value], layouts: Layouts) -> list[NodeOrValue]:
    return [
        ctx.roll(ctx.vector(value), layout) if is_vector(value) else value
        for value, layout in zip(values, layouts, strict=True)
    ]


def _result_layouts(ctx: Lowering, op: ir.OpView) -> Layouts:
    return [ctx.layouts.of(result) for result in op.results]


def _lower_body(ctx: Lowering, block: ir.Block, takes: Layouts, gives: Layouts) -> None:
    """Lowers a block, given the layouts of its arguments and of its terminator's operands."""
    arguments = list(block.arguments)
    types = [ir.Type.parse(type) for type in _flat_types(arguments, takes)]
    ctx.lower_body(block, types, partial(_regroup, ctx, arguments, takes), gives)


def _replace_region_op(
    ctx: Lowering, op: ir.OpView, operands: Sequence[NodeOrValue]
) -> list[Lowered]:
    """Records the op again with flattened results, and returns them regrouped."""
    layouts = _result_layouts(ctx, op)
    results = _record_copy(ctx.builder, op, _flat_types(op.results, layouts), operands)
    return _regroup(ctx, op.results, layouts, results)


def _record_copy(
    b: Builder, op: ir.OpView, types: list[str], operands: Sequence[NodeOrValue]
) -> list[Node]:
    """Records an op as an effect, on other operands and types. It takes the old one's regions."""
    template = OpTemplate(op.name, types, attributes=(), cost=0)
    template.model = op.operation
    node = b.record(template, operands)
    b.effects.append(node)
    return b.results(node)


def _carried_element(value: ir.Value, layout: VectorLayout) -> str:
    """Returns the element type of a flattened vector. libtpu carries masks only as integers."""
    element = element_key(value)
    return f"i{layout.bitwidth}" if element == MASK else element


def _flat_types(values: Sequence[ir.Value], layouts: Layouts) -> list[str]:
    """Returns the types of what `_flatten` gives."""
    types = []
    for value, layout in zip(values, layouts, strict=True):
        if layout and is_vector(value):
            types += [vreg_type(_carried_element(value, layout))] * layout.vreg_count(
                shape_of(value)
            )
        else:
            types.append(str(value.type))
    return types


def _flatten(ctx: Lowering, values: Sequence[ir.Value], layouts: Layouts) -> list[NodeOrValue]:
    flat: list[NodeOrValue] = []
    for value, layout in zip(values, layouts, strict=True):
        if layout and is_vector(value):
            flat += ctx.vector(value).movable_vregs(layout)
        else:
            flat.append(value)
    return flat


def _regroup(
    ctx: Lowering, old: Sequence[ir.Value], layouts: Layouts, flat: Sequence[NodeOrValue]
) -> list[Lowered]:
    """Undoes `_flatten`: returns what stands for each of the old values."""
    remaining = iter(flat)
    regrouped: list[Lowered] = []
    for value, layout in zip(old, layouts, strict=True):
        if not layout or not is_vector(value):
            regrouped.append(next(remaining))
            continue
        shape = shape_of(value)
        vregs = list(map(ctx.builder.node_for, islice(remaining, layout.vreg_count(shape))))
        vector = Vector.in_vregs(ctx.mover, shape, _carried_element(value, layout), layout, vregs)
        regrouped.append(vector.retype(MASK) if element_key(value) == MASK else vector)
    return regrouped
