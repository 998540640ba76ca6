"""What some ops would cost in the layouts that they have now. The IR stays as it is."""

from collections.abc import Container, Sequence

from mosaic_opt.core.ir import is_vector, shape_of
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import STORES
from mosaic_opt.passes.tpu.apply import rules  # noqa: F401  # Importing them registers them.
from mosaic_opt.passes.tpu.apply.builder import Scope
from mosaic_opt.passes.tpu.apply.lowering import Lowering, element_key
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.layout_table import LayoutTable
from mosaic_opt.passes.tpu.op_classes import ELEMENTWISE, FOLLOWERS, REDUCTIONS
from mosaic_opt.passes.tpu.planner.vreg_ops import vreg_type
from mosaic_opt.passes.tpu.queries import trip_count

_ALWAYS_LOWERED = frozenset((*FOLLOWERS, *REDUCTIONS, *STORES))


class _Trial(Lowering):
    """A lowering of a few ops out of a function, which is never committed.

    A vector that comes from any other op is taken to be in the vregs of its layout, at no cost.
    """

    def __init__(
        self, first: ir.Operation, layouts: LayoutTable, target: Target, scratch_sublanes: int
    ) -> None:
        super().__init__(first, layouts, target, (target.mxu_size,) * 2, scratch_sublanes)
        self._scopes: dict[ir.Block, Scope] = {}

    def scope_of(self, block: ir.Block) -> Scope:
        """Returns a block's scope, which weighs its ops by the trips of the loops around it."""
        if block not in self._scopes:
            owner = block.owner.operation
            outer = self.builder.top if owner.name == "func.func" else self.scope_of(owner.block)
            self._scopes[block] = Scope(outer, trip_count(owner))
        return self._scopes[block]

    def vector(self, value: ir.Value) -> Vector:
        if (vector := self._vectors.get(value)) is None:
            vector = self._vectors[value] = self._placeholder(value)
        return vector

    def _placeholder(self, value: ir.Value) -> Vector:
        shape, element, layout = shape_of(value), element_key(value), self.layout(value)
        type = vreg_type(element, layout.bitwidth)
        vregs = [self.builder.placeholder(type) for _ in range(layout.vreg_count(shape))]
        owner = value.owner
        block = owner if isinstance(owner, ir.Block) else owner.operation.block
        with self.builder.in_scope(self.scope_of(block)):
            return Vector.in_vregs(self.mover, shape, element, layout, vregs)


def cost_of(
    ops: Sequence[ir.Operation],
    members: Container[ir.Operation],
    layouts: LayoutTable,
    target: Target,
    scratch_sublanes: int,
    *,
    to_beat: float,
) -> float:
    """Returns the cost of the vreg ops that `ops`, in program order, would become.

    The arithmetic in `members` is lowered, and so are all moves, reductions and stores. Any other
    op costs only what it takes to bring its operands into the layouts that it needs.

    The cost only grows, so this stops with the cost so far once that has reached `to_beat`.
    """
    trial = _Trial(ops[0], layouts, target, scratch_sublanes)
    b = trial.builder
    priced_effects = 0
    for op in ops:
        if len(b.effects) > 2 * priced_effects:  # Pricing after every op would take quadratic time.
            priced_effects = len(b.effects)
            if (cost := b.total_cost()) >= to_beat:
                return cost
        b.scope, name = trial.scope_of(op.block), op.name
        layouts.check(op)
        if name in _ALWAYS_LOWERED or (name in ELEMENTWISE and op in members):
            trial.follow_rule(op)
            continue
        for value, layout in zip(op.operands, layouts.needed(op), strict=True):
            if layout and is_vector(value):
                b.effects += trial.vector(value).vregs(layout)
    return b.total_cost()
