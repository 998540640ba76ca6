"""What the lowering rules share: the vectors so far, and the walk over a block."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.layout.targets import Target
from mosaic_opt.layout.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.apply.builder import Builder, Scope, vreg_type
from mosaic_opt.passes.apply.mover import Mover
from mosaic_opt.passes.apply.vectors import Vector
from mosaic_opt.passes.ir_views import Kind, is_vector, shape_of
from mosaic_opt.passes.vector_layouts import check_layout, layout_of, needed_layouts

Lowered = Vector | ir.Value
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
        self, first: ir.Operation, target: Target, mxu: tuple[int, int], scratch_sublanes: int
    ) -> None:
        self.target, self.mxu = target, mxu
        self.builder = Builder(first)
        self.mover = Mover(self.builder, scratch_sublanes)
        self.vectors: dict[ir.Value, Vector] = {}
        self.replaced: list[ir.Operation] = []
        """They stay until the end, to mark where new ops go."""
        self.yields: list[Sequence[VectorLayout | None]] = []
        """For each enclosing loop or branch, the layouts in which its terminator gives values."""
        self.stale_arguments: list[tuple[ir.Block, int]] = []

    def __getitem__(self, value: ir.Value) -> Vector:
        return self.vectors[value]

    @staticmethod
    def layout(value: ir.Value) -> VectorLayout:
        return layout_of(value) or VectorLayout.native(32)

    def argument_layout(self, argument: ir.Value) -> VectorLayout:
        """A function's vector arrives in the layout that a `tpu.assume_layout` of it states."""
        users = (use.owner.operation for use in argument.uses)
        return self.layout(
            next((op.result for op in users if op.name == "tpu.assume_layout"), argument)
        )

    def operand_vregs(self, op: ir.Operation) -> list[list[ir.Value]]:
        """Each operand in the layout that the op needs. A scalar is a list of one."""
        pairs = zip(op.operands, needed_layouts(op), strict=True)
        return [
            self[value].vregs(layout) if layout and is_vector(value) else [value]
            for value, layout in pairs
        ]

    def placed(
        self, value: ir.Value, vregs: list[ir.Value], layout: VectorLayout | None = None
    ) -> Vector:
        return Vector.in_vregs(
            self.mover, shape_of(value), Kind.of(value).element, layout or self.layout(value), vregs
        )

    def uniform(self, value: ir.Value, vreg: ir.Value) -> Vector:
        """A vector of one repeated element. It has every layout."""
        kind = Kind.of(value)
        return Vector.uniform(self.mover, shape_of(value), kind.element, vreg)

    def vreg_types(self, value: ir.Value, layout: VectorLayout | None = None) -> list[str]:
        layout = layout or self.layout(value)
        return [vreg_type(Kind.of(value).element, layout.bitwidth)] * math.prod(
            layout.vreg_grid(shape_of(value))
        )

    def unrolled(self, value: ir.Value, layout: VectorLayout | None = None) -> Vector:
        attributes = {"in_layout": f'[#tpu.vpad<"{layout}">]'} if layout else {}
        layout = layout or VectorLayout.native(Kind.of(value).width, len(shape_of(value)))
        vregs = self.builder.effect(
            "tpu.unroll_vectors", self.vreg_types(value, layout), [value], **attributes
        )
        return self.placed(value, vregs, layout)

    def rolled(self, vector: Vector, layout: VectorLayout | None = None) -> ir.Value:
        """With no layout it is in native tiles, which is how libtpu wants to be told so."""
        attributes = {"out_layout": f'[#tpu.vpad<"{layout}">]'} if layout else {}
        vregs = vector.vregs(layout or VectorLayout.native(vector.width, len(vector.shape)))
        return self.builder.op(
            "tpu.roll_vectors", str(Kind(vector.shape, vector.element)), *vregs, **attributes
        )

    @contextmanager
    def inside(self, block: ir.Block) -> Iterator[list[ir.Operation]]:
        """Makes the block the place for new ops, and gives the ops that it has."""
        ops = [each.operation for each in block.operations]
        self.builder.scopes.append(Scope(ops[0]))
        yield ops
        self.builder.scopes.pop()

    def lower(self, ops: list[ir.Operation]) -> None:
        for op in ops:
            self.builder.scopes[-1].before, self.builder.location = op, op.location
            if any(map(is_vector, [*op.operands, *op.results])):
                self._lower(op)
                continue
            for block in (block for region in op.regions for block in region.blocks):
                with self.inside(block) as inner:
                    self.lower(inner)

    def replace(self, old: Sequence[ir.Value], new: Sequence[Lowered]) -> None:
        for value, lowered in zip(old, new, strict=True):
            if isinstance(lowered, Vector):
                self.vectors[value] = lowered
            else:
                value.replace_all_uses_with(lowered)

    def _lower(self, op: ir.Operation) -> None:
        if op.name not in RULES:
            remedy = "if the op is logical, run --tpu-canonicalize-mosaic first"
            raise OpError(op, f"'{op.name}' on vectors has no lowering for a TensorCore; {remedy}")
        for value, layout in (
            *zip(op.operands, needed_layouts(op), strict=True),
            *((each, layout_of(each)) for each in op.results),
        ):
            check_layout(op, value, layout)
        self.replaced.append(op)
        results = RULES[op.name](op, self)
        self.replace(op.results, [results] if isinstance(results, Vector | ir.Value) else results)
