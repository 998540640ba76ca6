"""What the lowering rules share: their table, the vectors so far, and the walk over a function."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, Shape, element_type, is_vector, shape_of, vector_ops
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, NodeOrValue, Scope
from mosaic_opt.passes.tpu.apply.emission import emit
from mosaic_opt.passes.tpu.apply.mover import Mover
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.layout_table import LayoutTable
from mosaic_opt.passes.tpu.planner.vreg_ops import vreg_type, width_of
from mosaic_opt.passes.tpu.queries import trip_count, without_layouts

Lowered = Vector | Node | ir.Value
"""What stands for an old value: a `Vector` for a vector, and a node or a new value for a scalar."""
Layouts = Sequence[VectorLayout | None]
"""A layout for each of some values, with None for a value that is no vector."""
Rule = Callable[[Any, "Lowering"], Sequence[Lowered] | Lowered]
"""Takes an op, as its generated class, and returns what stands for each of its results."""
_R = TypeVar("_R", bound=Rule)

RULES: dict[str, Rule] = {}
"""The rule for each op, by name. Importing `apply.rules` fills it."""


def lowers(*names: str) -> Callable[[_R], _R]:
    """Makes a function the rule for the ops with these names. An op can have only one."""

    def register(rule: _R) -> _R:
        for name in names:
            if name in RULES:
                raise ValueError(f"'{name}' has a lowering rule already: {RULES[name].__name__}")
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def not_canonical(op: AnyOp) -> OpError:
    """Returns the error for a form of op that legalization would have rewritten."""
    return OpError(
        op, f"'{op.name}' has no lowering in this form; run --tpu-canonicalize-mosaic first"
    )


def element_key(value: ir.Value) -> str:
    """Returns the type of a value's elements as the text that recorded ops are keyed by."""
    return str(element_type(value))


def attribute_keys(op: AnyOp) -> dict[str, str]:
    """Returns an op's attributes, but for its layouts, as text for recording it on vregs."""
    return {name: str(attribute) for name, attribute in without_layouts(op).items()}


def vector_type(shape: Shape, element: str) -> str:
    """Returns the key of a vector type, such as `vector<16x128xf32>`."""
    return f"vector<{''.join(f'{size}x' for size in shape)}{element}>"


class UnalignedAccess(NamedTuple):
    """A load or store that has to go through a larger, aligned block."""

    op: ir.Operation
    dim: int
    needed: int
    """What the start in that dimension would have to be a multiple of."""
    proven: int
    """What it is known to be a multiple of."""
    may_be_aligned: bool
    """False if the start's arithmetic shows that it is no such multiple."""


class Lowering:
    """The lowering of one function, which every rule gets as `ctx`.

    It holds a `Vector` for each vector value that has been lowered, and the `builder` that the new
    ops are recorded in. Until `commit`, the old ops all stay in the IR, where they mark the places
    of the new ones. Only the bodies of loops change before that: they gain their new arguments.
    """

    def __init__(
        self,
        first: ir.Operation,
        layouts: LayoutTable,
        target: Target,
        mxu: tuple[int, int],
        scratch_sublanes: int,
    ) -> None:
        """Constants go ahead of `first`. `mxu` has the rows and columns of the matrix unit."""
        self.layouts = layouts
        self.target = target
        self.mxu = mxu
        self.builder = Builder(first, target.costs)
        self.mover = Mover(self.builder, target, scratch_sublanes)
        self._vectors: dict[ir.Value, Vector] = {}
        self._ops_to_lower: dict[ir.Block, list[ir.Operation]] = {}
        self._terminator_layouts: dict[ir.Block, Layouts] = {}
        self._unaligned_accesses: list[UnalignedAccess] = []
        # What `commit` has to clean up:
        self._lowered_ops: list[ir.Operation] = []
        self._new_scalars: list[tuple[ir.Value, Node]] = []
        self._old_argument_counts: list[tuple[ir.Block, int]] = []

    @property
    def lowered_ops(self) -> Sequence[ir.Operation]:
        """The old ops that a rule has run on, in program order. `commit` erases them."""
        return self._lowered_ops

    @property
    def unaligned_accesses(self) -> Sequence[UnalignedAccess]:
        return self._unaligned_accesses

    def note_unaligned(self, access: UnalignedAccess) -> None:
        self._unaligned_accesses.append(access)

    # Values.

    def vector(self, value: ir.Value) -> Vector:
        """Returns what stands for a vector value of the old IR."""
        return self._vectors[value]

    def layout(self, value: ir.Value) -> VectorLayout:
        """Returns the layout that was chosen for a vector value."""
        return self.layouts.of(value) or VectorLayout.native(32)

    def in_vregs(self, like: ir.Value, layout: VectorLayout, vregs: list[Node]) -> Vector:
        """Returns the vector that these vregs hold. It has the type of the value `like`."""
        return Vector.in_vregs(self.mover, shape_of(like), element_key(like), layout, vregs)

    def unroll(
        self, whole: NodeOrValue, shape: Shape, element: str, layout: VectorLayout | None = None
    ) -> Vector:
        """Splits a value of a logical vector type into vregs. No layout means native tiles."""
        b = self.builder
        attributes = (("in_layout", _layout_key(layout)),) if layout else ()
        layout = layout or VectorLayout.native(width_of(element), len(shape))
        types = (vreg_type(element, layout.bitwidth),) * layout.vreg_count(shape)
        vregs = b.results(b.record(b.template("tpu.unroll_vectors", types, attributes), [whole]))
        return Vector.in_vregs(self.mover, shape, element, layout, vregs)

    def roll(self, vector: Vector, layout: VectorLayout | None = None) -> Node:
        """Undoes `unroll`. For native tiles, libtpu wants the op to state no layout."""
        attributes = {"out_layout": _layout_key(layout)} if layout else {}
        vregs = vector.vregs(layout or vector.native_layout)
        type = vector_type(vector.shape, vector.element)
        return self.builder.op("tpu.roll_vectors", type, *vregs, **attributes)

    def define(self, old: Sequence[ir.Value], new: Sequence[Lowered]) -> None:
        """Says what stands for each of some old values from now on."""
        for value, lowered in zip(old, new, strict=True):
            if isinstance(lowered, Vector):
                self._vectors[value] = lowered
            elif isinstance(lowered, Node):
                # Ops on scalars are not recorded, so the builder cannot see that they need it.
                self.builder.effects.append(lowered)
                self._new_scalars.append((value, lowered))
            else:
                value.replace_all_uses_with(lowered)

    # The walk.

    def lower_function(self, function: ir.Operation) -> None:
        """Records the vreg ops for a function's body. Its vector arguments keep their types."""
        for op in vector_ops(function):
            self._ops_to_lower.setdefault(op.block, []).append(op)
        body = function.regions[0].blocks[0]

        def unroll_arguments() -> None:
            for argument in filter(is_vector, body.arguments):
                layout = self.layouts.of_argument(argument)
                vector = self.unroll(argument, shape_of(argument), element_key(argument), layout)
                self._vectors[argument] = vector

        self._lower_block(body, on_entry=unroll_arguments)

    def lower_body(
        self,
        block: ir.Block,
        argument_types: Sequence[ir.Type],
        regroup: Callable[[Sequence[ir.Value]], Sequence[Lowered]],
        terminator_layouts: Layouts,
    ) -> None:
        """Lowers a block of a loop or branch that takes or gives vectors.

        The block gets new arguments of these types, and `regroup` turns them into what stands for
        the old ones. Its terminator is to give its values in `terminator_layouts`.
        """
        old, location = list(block.arguments), block.owner.location
        new = [block.add_argument(type, location) for type in argument_types]
        self._old_argument_counts.append((block, len(old)))
        self._terminator_layouts[block] = terminator_layouts
        self._lower_block(block, on_entry=lambda: self.define(old, regroup(new)))

    def terminator_layouts(self, block: ir.Block) -> Layouts | None:
        """Returns what `lower_body` was told for a block, or None if it was not called on it."""
        return self._terminator_layouts.get(block)

    def _lower_block(self, block: ir.Block, on_entry: Callable[[], None] | None = None) -> None:
        """Lowers a block's ops in a scope of its own. What `on_entry` records goes at its start."""
        b = self.builder
        scope = Scope(b.scope, trip_count(block.owner))
        scope.before = block.operations[0].operation
        with b.in_scope(scope):
            if on_entry:
                on_entry()
            for op in self._ops_to_lower.get(block, ()):
                scope.before = b.origin = op
                self._lower_op(op)

    def _lower_op(self, op: ir.Operation) -> None:
        if len(op.regions) and not any(map(is_vector, [*op.operands, *op.results])):
            for region in op.regions:  # The op can stay, as it only holds ops on vectors.
                for block in region.blocks:
                    self._lower_block(block)
            return
        if op.name not in RULES:
            remedy = "if the op is logical, run --tpu-canonicalize-mosaic first"
            raise OpError(op, f"'{op.name}' on vectors has no lowering for a TensorCore; {remedy}")
        self.layouts.check(op)
        self._lowered_ops.append(op)
        self.follow_rule(op)

    def follow_rule(self, op: ir.Operation) -> None:
        """Runs an op's rule, and defines its results as what that returns."""
        results = RULES[op.name](op.opview, self)
        self.define(op.results, results if isinstance(results, Sequence) else [results])

    def commit(self) -> None:
        """Turns the recorded ops into IR, and erases the ops and arguments that they replace."""
        emit(self.builder, self._new_scalars)
        for op in reversed(self._lowered_ops):
            op.erase()
        for block, count in self._old_argument_counts:
            for _ in range(count):
                block.erase_argument(0)


def _layout_key(layout: VectorLayout) -> str:
    return f'[#tpu.vpad<"{layout}">]'
