"""What each kind of op allows of its encodings, and what it costs in them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mosaic_opt.core.ir import nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes
from mosaic_opt.layout.triton import costs, rearranging
from mosaic_opt.layout.triton.distributed import Blocked, Encoding, Linear, Slice, lay_out, unsliced
from mosaic_opt.layout.triton.linear import LinearLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.passes.triton.kinds import event_of

_BURST_BYTES = 64
"""HBM moves this many at once. A copy in pieces of 32 bytes takes up to 30% longer."""


class Use(NamedTuple):
    """One operand of an op."""

    op: ir.OpView
    number: int

    @property
    def value(self) -> ir.Value:
        return self.op.operands[self.number]


class Choice(NamedTuple):
    """The encoding of a node's operands, and that of its results."""

    before: Encoding
    after: Encoding


class Node:
    """Some tensors that come in with one encoding, and some that go out with one.

    As it is, it stands for what only passes tensors on, such as one value that a loop carries.
    """

    def __init__(self, op: ir.OpView, uses: Sequence[Use], results: Sequence[ir.Value]) -> None:
        self.op, self.uses, self.results = op, uses, results
        self.shape = shape_of(uses[0].value if uses else results[0])
        self.result_shape = shape_of(results[0]) if results else self.shape
        self.is_pinned = False
        """Whether the search must leave its encodings as they are."""

    def forward(self, before: Encoding) -> Encoding | None:
        """Returns the results' encoding, or None if the operands cannot have this one."""
        return before

    def backward(self, after: Encoding) -> Encoding | None:
        return after

    def allows(self, choice: Choice) -> bool:
        """Says whether the search may move it to a choice that `forward` or `backward` gave."""
        return True

    def events(self, layout: LinearLayout) -> costs.Events:
        """Returns those of one run, given the operands' layout."""
        return Counter()


class Elementwise(Node):
    """Arithmetic, which takes an instruction for each register."""

    def __init__(self, op: ir.OpView, uses: Sequence[Use], results: Sequence[ir.Value]) -> None:
        super().__init__(op, uses, results)
        self._event = event_of(op)

    def events(self, layout: LinearLayout) -> costs.Events:
        count = costs.count_registers(layout) * costs.count_warps(layout)
        return Counter({self._event: count} if self._event else {})


class Access(Node):
    """A load or a store."""

    addresses: costs.Addresses

    def allows(self, choice: Choice) -> bool:
        """It stays coalesced: the first neighbours, in a thread or else in lanes, are adjacent.

        The table of costs was measured on such layouts alone.
        """
        layout, dim = lay_out(choice.before, self.shape), self.addresses.dim
        nearest = next(filter(any, layout.lanes), None)
        is_coalesced = layout.run_along(dim) > 1 or nearest is None or nearest[dim] > 0
        return self.shape[dim] == 1 or (is_coalesced and self._fills_bursts(layout))

    def _fills_bursts(self, layout: LinearLayout) -> bool:
        """Says whether each warp moves whole bursts at once, if the tile is large enough to."""
        size, dim = self.addresses.size, self.addresses.dim
        threads = costs.count_warps(layout) << len(layout.lanes)
        if (
            self.addresses.stride != 1
            or math.prod(self.shape) * size < threads * costs.VECTOR_BYTES
        ):
            return True
        adjacent, steps = layout.run_along(dim), {basis[dim] for basis in layout.lanes}
        while adjacent in steps:
            adjacent *= 2
        return adjacent == self.shape[dim] or adjacent * size >= _BURST_BYTES

    def events(self, layout: LinearLayout) -> costs.Events:
        verb = "load" if isinstance(self.op, tt.LoadOp) else "store"
        return costs.access_events(verb, layout, self.addresses)


class Broadcast(Node):
    """A linear encoding has bases for one shape, so it can shrink but not grow."""

    def forward(self, before: Encoding) -> Encoding | None:
        return None if isinstance(unsliced(before), Linear) else before


def _parent(encoding: Encoding, axis: int) -> Encoding | None:
    return encoding.parent if isinstance(encoding, Slice) and encoding.dim == axis else None


class Expansion(Node):
    """A `tt.expand_dims`."""

    op: tt.ExpandDimsOp

    def forward(self, before: Encoding) -> Encoding | None:
        return _parent(before, self.op.axis.value)

    def backward(self, after: Encoding) -> Encoding | None:
        return Slice(self.op.axis.value, after)


class _Combining(Node):
    def __init__(self, op: ir.OpView, uses: Sequence[Use], results: Sequence[ir.Value]) -> None:
        super().__init__(op, uses, results)
        body = Counter(filter(None, (event_of(inner.opview) for inner in nested_ops(op))))
        sizes = [element_bytes(use.value.type) for use in uses]
        self.combining = costs.Combining(ir.IntegerAttr(op.attributes["axis"]).value, sizes, body)


class Reduction(_Combining):
    """A `tt.reduce`. From rank 1 it gives scalars, and so no results."""

    def forward(self, before: Encoding) -> Encoding | None:
        return Slice(self.combining.axis, before)

    def backward(self, after: Encoding) -> Encoding | None:
        return _parent(after, self.combining.axis)

    def allows(self, choice: Choice) -> bool:
        return not isinstance(unsliced(choice.before), Linear) and not self.is_miscompiled(choice)

    def is_miscompiled(self, choice: Choice) -> bool:
        """Triton 3.6 takes the bits of the lanes along the axis to be adjacent."""
        layout = lay_out(choice.before, self.shape)
        bits = layout.bits_along(layout.lanes, self.combining.axis)
        return bool(bits) and bits[-1] - bits[0] >= len(bits)

    def events(self, layout: LinearLayout) -> costs.Events:
        return costs.reduction_events(layout, self.combining)


class Scan(_Combining):
    """Triton scans only blocked layouts."""

    def allows(self, choice: Choice) -> bool:
        layout = lay_out(choice.before, self.shape)
        has_copies = not all(map(any, layout.registers + layout.lanes + layout.warps))
        return isinstance(choice.before, Blocked) and not has_copies

    def events(self, layout: LinearLayout) -> costs.Events:
        return costs.scan_events(layout, self.combining)


class Transposition(Node):
    """A `tt.trans`."""

    op: tt.TransOp

    def forward(self, before: Encoding) -> Encoding | None:
        return rearranging.transposed(before, self.shape, tuple(self.op.order))

    def backward(self, after: Encoding) -> Encoding | None:
        order = list(self.op.order)
        return rearranging.transposed(
            after, self.result_shape, tuple(map(order.index, sorted(order)))
        )


class Reshape(Node):
    """A `tt.reshape`, which keeps the order of its elements even where it need not."""

    def forward(self, before: Encoding) -> Encoding | None:
        return rearranging.reshaped(before, self.shape, self.result_shape)

    def backward(self, after: Encoding) -> Encoding | None:
        return rearranging.reshaped(after, self.result_shape, self.shape)


class Join(Node):
    """A `tt.join`."""

    def forward(self, before: Encoding) -> Encoding | None:
        return rearranging.joined(before)

    def backward(self, after: Encoding) -> Encoding | None:
        return rearranging.split(after)


class Split(Node):
    """A `tt.split`."""

    def forward(self, before: Encoding) -> Encoding | None:
        return rearranging.split(before)

    def backward(self, after: Encoding) -> Encoding | None:
        return rearranging.joined(after)


NODE_CLASSES: dict[str, type[Node]] = {
    "tt.atomic_cas": Node,
    "tt.atomic_rmw": Node,
    "tt.broadcast": Broadcast,
    "tt.expand_dims": Expansion,
    "tt.join": Join,
    "tt.load": Access,
    "tt.reduce": Reduction,
    "tt.reshape": Reshape,
    "tt.scan": Scan,
    "tt.split": Split,
    "tt.store": Access,
    "tt.trans": Transposition,
}
"""Besides these, an op is `Elementwise`, or else each of its tensors is a pinned node by itself."""
