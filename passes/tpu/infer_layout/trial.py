"""What some ops would cost in the layouts that they have now. The IR stays as it is."""

from collections.abc import Container, Sequence

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import STORES
from mosaic_opt.passes.tpu.apply import driver  # noqa: F401  # The rules.
from mosaic_opt.passes.tpu.apply.builder import Scope, vreg_type
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.infer_layout.table import LayoutTable
from mosaic_opt.passes.tpu.ir_views import Kind, is_vector, trip_count
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, FOLLOWERS, REDUCTIONS


class _Trial(Lowering):
    """A vector from an op outside the trial is in the vregs of its layout, at no cost."""

    scopes: dict[ir.Block, Scope]

    def scope_of(self, block: ir.Block) -> Scope:
        if block not in self.scopes:
            owner = block.owner.operation
            outer = self.builder.top if owner.name == "func.func" else self.scope_of(owner.block)
            self.scopes[block] = Scope(outer, trip_count(owner))
        return self.scopes[block]

    def __getitem__(self, value: ir.Value) -> Vector:
        if value not in self.vectors:
            kind, layout, owner = Kind.of(value), self.layout(value), value.owner
            type = vreg_type(kind.element, layout.bitwidth)
            vregs = [self.builder.unknown(type) for _ in range(layout.vreg_count(kind.shape or ()))]
            block = owner if isinstance(owner, ir.Block) else owner.operation.block
            with self.builder.in_scope(self.scope_of(block)):
                self.vectors[value] = self.placed(value, vregs)
        return self.vectors[value]


def cost_of(
    ops: Sequence[ir.Operation],
    members: Container[ir.Operation],
    layouts: LayoutTable,
    target: Target,
    scratch_sublanes: int,
) -> float:
    """Of the members, moves and stores among `ops`, and of the operands that the others need."""
    ctx = _Trial(ops[0], layouts, target, (target.mxu_size, target.mxu_size), scratch_sublanes)
    ctx.scopes, b = {}, ctx.builder
    for op in ops:
        b.scope, name = ctx.scope_of(op.block), op.name
        layouts.check(op)
        if name in (*FOLLOWERS, *REDUCTIONS, *STORES) or (name in ELEMENTWISE and op in members):
            ctx.follow_rule(op)
            continue
        for value, layout in zip(op.operands, layouts.needed(op), strict=True):
            if layout and is_vector(value):
                b.effects += ctx[value].vregs(layout)
    return b.total_cost()
