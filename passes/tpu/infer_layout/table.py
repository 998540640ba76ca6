"""The layouts of a function: those that have been chosen, and else what its attributes say."""

import math
from dataclasses import replace

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.dialects.tpu.attributes import vector_layouts
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import Access
from mosaic_opt.passes.tpu.ir_views import Kind

Layouts = list[VectorLayout | None]
MAX_BYTES = 128 << 20
"""The most VMEM that any chip has."""
MAX_VREGS = 1 << 18
"""Eight times as much, as padding can be in vregs that are never all live."""


def default_layout(value: ir.Value) -> VectorLayout | None:
    """Native tiles at offset 0. A long vector of rank 1 fills its vregs."""
    kind = Kind.of(value)
    if kind.shape is None:
        return None
    layout = VectorLayout.native(kind.width, len(kind.shape))
    is_long = len(kind.shape) == 1 and kind.shape[0] > LANES
    return replace(layout, tiling=(1, LANES * layout.packing)) if is_long else layout


def check_size(op: ir.Operation, kind: Kind, layout: VectorLayout | None = None) -> None:
    shape, bits = kind.shape or (), 1 if kind.element == "i1" else kind.width
    if math.prod(shape) * bits > MAX_BYTES * 8 or (layout and layout.vreg_count(shape) > MAX_VREGS):
        raise OpError(op, f"{kind} is larger than any chip's VMEM; use smaller blocks")


class LayoutTable:
    def __init__(self) -> None:
        self._inputs: dict[ir.Operation, Layouts] = {}
        self._values: dict[ir.Value, VectorLayout | None] = {}
        self._accesses: dict[ir.Operation, Access] = {}
        self._attributes: dict[tuple[VectorLayout | None, ...], ir.Attribute] = {}
        self._parsed: dict[ir.Attribute, Layouts] = {}
        self._checked: set[tuple[Kind, VectorLayout]] = set()

    def attach(self, op: ir.Operation, key: str, layouts: Layouts) -> None:
        if layouts and key not in op.attributes:
            if (attribute := self._attributes.get(tuple(layouts))) is None:
                entries = ", ".join(f'#tpu.vpad<"{layout or "none"}">' for layout in layouts)
                attribute = self._attributes[tuple(layouts)] = ir.Attribute.parse(f"[{entries}]")
            op.attributes[key] = attribute

    def stated(self, op: ir.Operation, key: str) -> Layouts:
        if (attribute := op.attributes.get(key)) is None:
            return []
        if (layouts := self._parsed.get(attribute)) is None:
            layouts = self._parsed[attribute] = vector_layouts(attribute)
        return layouts

    def set(self, op: ir.Operation, needed: Layouts, given: Layouts) -> None:
        self._inputs[op] = needed
        self._values.update(zip(op.results, given, strict=False))

    def _stated_inputs(self, op: ir.Operation) -> Layouts:
        if (stated := self._inputs.get(op)) is None:
            stated = self._inputs[op] = self.stated(op, "in_layout")
        return stated

    def of(self, value: ir.Value) -> VectorLayout | None:
        if (layout := self._values.get(value)) is not None:
            return layout
        if isinstance(value, ir.OpResult):
            stated = self.stated(value.owner.operation, "out_layout")[value.result_number :]
            layout = self._values[value] = (stated and stated[0]) or default_layout(value)
            return layout
        argument: ir.BlockArgument = ir.BlockArgument(value)
        op, position = argument.owner.owner.operation, argument.arg_number
        if op.name == "scf.while" and argument.owner == op.regions[0].blocks[0]:
            stated = self._stated_inputs(op)[position:]
            return (stated and stated[0]) or default_layout(value)
        position -= op.name == "scf.for"
        has_result = 0 <= position < len(op.results)
        return self.of(op.results[position]) if has_result else default_layout(value)

    def of_argument(self, argument: ir.Value) -> VectorLayout | None:
        """A function's vector arrives in the layout that a `tpu.assume_layout` of it states."""
        users = (use.owner.operation for use in argument.uses)
        return self.of(
            next((op.result for op in users if op.name == "tpu.assume_layout"), argument)
        )

    def needed(self, op: ir.Operation) -> Layouts:
        stated = self._stated_inputs(op)
        return [
            (stated[i] if i < len(stated) else None) or self.of(each)
            for i, each in enumerate(op.operands)
        ]

    def access(self, op: ir.Operation) -> Access:
        if (access := self._accesses.get(op)) is None:
            access = self._accesses[op] = Access.of(op)
        return access

    def check(self, op: ir.Operation) -> None:
        given = ((each, self.of(each)) for each in op.results)
        for value, layout in (*zip(op.operands, self.needed(op), strict=True), *given):
            if (
                layout is None
                or (kind := Kind.of(value)).shape is None
                or (kind, layout) in self._checked
            ):
                continue
            has_another_width = layout.bitwidth != kind.width and kind.element != "i1"
            if has_another_width or len(kind.shape) + len(layout.implicit) < 2:
                raise OpError(op, f"the layout {layout} does not suit {kind}")
            check_size(op, kind, layout)
            self._checked.add((kind, layout))
