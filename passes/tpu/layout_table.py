"""The layouts of a function: those that have been derived, and else what its attributes say."""

from dataclasses import replace

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import is_integer
from mosaic_opt.dialects.tpu.attributes import vector_layout_attribute, vector_layouts
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf, tpu
from mosaic_opt.passes.tpu.accesses import Access
from mosaic_opt.passes.tpu.carried import layout_owner
from mosaic_opt.passes.tpu.limits import check_size

Layouts = list[VectorLayout | None]
"""A layout for each of an op's operands, or of its results. A value that is no vector has None."""


def native_layout(value: ir.Value) -> VectorLayout | None:
    """Returns the layout in which each tile is one whole vreg, at offset 0."""
    type = value.type
    if not isinstance(type, ir.VectorType):
        return None
    return VectorLayout.native(bitwidth(type.element_type), type.rank)


def default_layout(value: ir.Value) -> VectorLayout | None:
    """Returns the native layout, but for a long vector of rank 1, which fills its vregs instead."""
    type = value.type
    if not isinstance(type, ir.VectorType):
        return None
    shape = type.shape
    layout = VectorLayout.native(bitwidth(type.element_type), len(shape))
    if len(shape) == 1 and shape[0] > LANES:
        return replace(layout, tiling=(1, LANES * layout.packing))
    return layout


def _entry(layouts: Layouts, position: int) -> VectorLayout | None:
    """Returns one entry of an attribute, which a user may have left too short."""
    return layouts[position] if position < len(layouts) else None


class LayoutTable:
    """The layout that each value is in, and that each op needs its operands in.

    What `set` has recorded comes first, then the `in_layout` and `out_layout` attributes, and then
    `default_layout`. The table remembers what it has read, so it serves for one pass only.
    """

    def __init__(self) -> None:
        self._needed: dict[ir.Operation, Layouts] = {}
        self._values: dict[ir.Value, VectorLayout | None] = {}
        self._accesses: dict[ir.Operation, Access] = {}
        self._attribute_for: dict[tuple[VectorLayout | None, ...], ir.Attribute] = {}
        self._layouts_in: dict[ir.Attribute, Layouts] = {}
        self._checked: set[tuple[ir.Type, VectorLayout]] = set()

    def attach(self, op: ir.Operation, key: str, layouts: Layouts) -> None:
        """Gives an op the attribute `in_layout` or `out_layout`, unless it has that already."""
        if not layouts or key in op.attributes:
            return
        if (attribute := self._attribute_for.get(tuple(layouts))) is None:
            attribute = ir.ArrayAttr.get([vector_layout_attribute(layout) for layout in layouts])
            self._attribute_for[tuple(layouts)] = attribute
        op.attributes[key] = attribute

    def stated(self, op: ir.Operation, key: str) -> Layouts:
        """Returns an op's `in_layout` or `out_layout`, which is empty if it has none."""
        if (attribute := op.attributes.get(key)) is None:
            return []
        if (layouts := self._layouts_in.get(attribute)) is None:
            layouts = self._layouts_in[attribute] = vector_layouts(attribute)
        return layouts

    def set(self, op: ir.Operation, needed: Layouts, given: Layouts) -> None:
        """Records the layouts that an op needs its operands in, and gives its results in."""
        self._needed[op] = needed
        self._values.update(zip(op.results, given, strict=False))

    def of(self, value: ir.Value) -> VectorLayout | None:
        """Returns the layout that a value is in."""
        if (layout := self._values.get(value)) is not None:
            return layout
        if isinstance(value, ir.OpResult):
            stated = _entry(self.stated(value.owner.operation, "out_layout"), value.result_number)
            layout = self._values[value] = stated or default_layout(value)
            return layout
        argument: ir.BlockArgument = ir.BlockArgument(value)
        loop = argument.owner.owner
        if isinstance(loop, scf.WhileOp) and argument.owner == loop.before.blocks[0]:
            needed = _entry(self._explicitly_needed(loop.operation), argument.arg_number)
            return needed or default_layout(value)
        owner = layout_owner(value)
        return default_layout(value) if owner is value else self.of(owner)

    def of_argument(self, argument: ir.Value) -> VectorLayout | None:
        """Returns the layout that a function's vector arrives in, as `tpu.assume_layout` says."""
        for use in argument.uses:
            if isinstance(user := use.owner, tpu.AssumeLayoutOp):
                return self.of(user.result)
        return self.of(argument)

    def needed(self, op: ir.Operation) -> Layouts:
        """Returns the layouts that an op needs. Where it says nothing, an operand's own will do."""
        explicit = self._explicitly_needed(op)
        return [
            _entry(explicit, position) or self.of(operand)
            for position, operand in enumerate(op.operands)
        ]

    def _explicitly_needed(self, op: ir.Operation) -> Layouts:
        if (needed := self._needed.get(op)) is None:
            needed = self._needed[op] = self.stated(op, "in_layout")
        return needed

    def access(self, op: ir.Operation) -> Access:
        """Returns the block of memory that a load or store touches."""
        if (access := self._accesses.get(op)) is None:
            access = self._accesses[op] = Access.of(op)
        return access

    def check(self, op: ir.Operation) -> None:
        """Raises `OpError` if one of an op's layouts does not suit its vector, or is too large."""
        pairs = list(zip(op.operands, self.needed(op), strict=True))
        pairs += [(result, self.of(result)) for result in op.results]
        for value, layout in pairs:
            if layout is None:
                continue
            type = value.type
            if not isinstance(type, ir.VectorType) or (type, layout) in self._checked:
                continue
            element = type.element_type
            # A mask has the bitwidth of the elements that it is for.
            width_agrees = layout.bitwidth == bitwidth(element) or is_integer(element, 1)
            if not width_agrees or type.rank + len(layout.implicit) < 2:
                raise OpError(op, f"the layout {layout} does not suit {type}")
            check_size(op, type, layout)
            self._checked.add((type, layout))
