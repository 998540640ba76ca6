"""What the lowering rules share: the vectors so far, and the walk over a block."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, Operand, Scope, vreg_type
from mosaic_opt.passes.tpu.apply.mover import Mover
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.infer_layout.table import LayoutTable
from mosaic_opt.passes.tpu.ir_views import Kind, is_vector, shape_of, trip_count

Lowered = Vector | Node | ir.Value
Rule = Callable[[ir.Operation, "Lowering"], Sequence[Lowered] | Lowered]
"""Returns what stands for each of the op's results."""
RULES: dict[str, Rule] = {}


def lowers(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class Lowering:
    def __init__(
        self,
        first: ir.Operation,
        layouts: LayoutTable,
        target: Target,
        mxu: tuple[int, int],
        scratch_sublanes: int,
    ) -> None:
        self.layouts, self.target, self.mxu = layouts, target, mxu
        self.builder = Builder(first, target.costs)
        self.mover = Mover(self.builder, target, scratch_sublanes)
        self.ops: dict[ir.Block, list[ir.Operation]] = {}
        """Those that are on vectors, or hold ops that are."""
        self.vectors: dict[ir.Value, Vector] = {}
        self.scalars: list[tuple[ir.Value, Node]] = []
        self.replaced: list[ir.Operation] = []
        """They stay until the end, to mark where new ops go."""
        self.yields: list[Sequence[VectorLayout | None]] = []
        """For each enclosing loop or branch, the layouts in which its terminator gives values."""
        self.unaligned: list[tuple[ir.Operation, int, int, int]] = []
        """Accesses that go by a covering block: the dimension, the divisors needed and proved."""
        self.stale_arguments: list[tuple[ir.Block, int]] = []

    def __getitem__(self, value: ir.Value) -> Vector:
        return self.vectors[value]

    def layout(self, value: ir.Value) -> VectorLayout:
        return self.layouts.of(value) or VectorLayout.native(32)

    def placed(
        self, value: ir.Value, vregs: list[Node], layout: VectorLayout | None = None
    ) -> Vector:
        kind = Kind.of(value)
        return Vector.in_vregs(
            self.mover, kind.shape or (), kind.element, layout or self.layout(value), vregs
        )

    def uniform(self, value: ir.Value, vreg: Node) -> Vector:
        """A vector of one repeated element. It has every layout."""
        return Vector.uniform(self.mover, shape_of(value), Kind.of(value).element, vreg)

    def unrolled(self, value: Operand, kind: Kind, layout: VectorLayout | None = None) -> Vector:
        attributes = (("in_layout", f'[#tpu.vpad<"{layout}">]'),) if layout else ()
        b, shape = self.builder, kind.shape or ()
        layout = layout or VectorLayout.native(kind.width, len(shape))
        types = (vreg_type(kind.element, layout.bitwidth),) * layout.vreg_count(shape)
        vregs = b.results(b.record(b.spec("tpu.unroll_vectors", types, attributes), [value]))
        return Vector.in_vregs(self.mover, shape, kind.element, layout, vregs)

    def rolled(self, vector: Vector, layout: VectorLayout | None = None) -> Node:
        """With no layout it is in native tiles, which is how libtpu wants to be told so."""
        attributes = {"out_layout": f'[#tpu.vpad<"{layout}">]'} if layout else {}
        vregs = vector.vregs(layout or vector.native())
        return self.builder.op(
            "tpu.roll_vectors", str(Kind(vector.shape, vector.element)), *vregs, **attributes
        )

    @contextmanager
    def inside(self, block: ir.Block) -> Iterator[None]:
        """Makes the block the place for new ops, and then lowers the ops that it has."""
        scope = Scope(self.builder.scope, trip_count(block.owner.operation))
        scope.before = block.operations[0].operation
        with self.builder.in_scope(scope):
            yield
            for op in self.ops.get(block, ()):
                scope.before = self.builder.origin = op
                if len(op.regions) and not any(map(is_vector, [*op.operands, *op.results])):
                    self._descend(op)
                else:
                    self._lower(op)

    def _descend(self, op: ir.Operation) -> None:
        for block in (block for region in op.regions for block in region.blocks):
            with self.inside(block):
                pass

    def replace(self, old: Sequence[ir.Value], new: Sequence[Lowered]) -> None:
        for value, lowered in zip(old, new, strict=True):
            if isinstance(lowered, Vector):
                self.vectors[value] = lowered
            elif isinstance(lowered, Node):
                self.scalars.append((value, lowered))
                self.builder.effects.append(lowered)
            else:
                value.replace_all_uses_with(lowered)

    def _lower(self, op: ir.Operation) -> None:
        if op.name not in RULES:
            remedy = "if the op is logical, run --tpu-canonicalize-mosaic first"
            raise OpError(op, f"'{op.name}' on vectors has no lowering for a TensorCore; {remedy}")
        self.layouts.check(op)
        self.replaced.append(op)
        self.follow_rule(op)

    def follow_rule(self, op: ir.Operation) -> None:
        results = RULES[op.name](op, self)
        self.replace(op.results, results if isinstance(results, Sequence) else [results])
