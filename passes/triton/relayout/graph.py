"""A function's tensors as a graph. Wherever two nodes disagree on an encoding, one is converted."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mosaic_opt.core.ir import nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes, encoding_of, is_tensor
from mosaic_opt.layout.triton.linear import Shape
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import cf, scf, tt, ttg
from mosaic_opt.passes.triton.kinds import is_elementwise
from mosaic_opt.passes.triton.loops import BOUNDS, terminator
from mosaic_opt.passes.triton.relayout.nodes import NODE_CLASSES, Choice, Elementwise, Node, Use
from mosaic_opt.passes.triton.relayout.recomputation import (
    find_recomputed,
    tensor_operands,
    unconverted,
)

Choices = dict[Node, Choice]


class Edge(NamedTuple):
    """A tensor that is not recomputed, with the nodes at its ends."""

    value: ir.Value
    shape: Shape
    size: int
    """The bytes of an element."""
    producer: Node
    consumers: list[Node]


def _uses(op: ir.OpView, start: int = 0, stop: int | None = None) -> list[Use]:
    return [Use(op, number) for number in range(len(op.operands))[start:stop]]


def _last_op(region: ir.Region) -> ir.OpView:
    return list(region.blocks[0])[-1]


def _passing_nodes(op: ir.OpView) -> Iterator[Node]:
    """Yields a node for each value that a structured op passes through its regions."""
    groups: list[tuple[list[list[Use]], list[list[ir.Value]]]] = []
    results = list(op.results)
    if isinstance(op, scf.ForOp):
        sources = [_uses(op, BOUNDS), _uses(terminator(op))]
        groups = [(sources, [list(op.body.arguments)[1:], results])]
    elif isinstance(op, scf.WhileOp):
        before, after = (list(region.blocks[0].arguments) for region in op.regions)
        groups = [
            ([_uses(op), _uses(_last_op(op.regions[1]))], [before]),
            ([_uses(_last_op(op.regions[0]), 1)], [after, results]),
        ]
    elif results:
        groups = [([_uses(_last_op(region)) for region in op.regions], [results])]
    for sources, targets in groups:
        for uses, values in zip(
            zip(*sources, strict=True), zip(*targets, strict=True), strict=True
        ):
            yield Node(op, uses, values)


def _branch_nodes(ops: list[ir.OpView]) -> Iterator[Node]:
    incoming: dict[ir.Value, list[Use]] = defaultdict(list)
    for op in ops:
        if isinstance(op, cf.BranchOp | cf.CondBranchOp):
            arguments = [argument for block in op.successors for argument in block.arguments]
            uses = _uses(op, len(op.operands) - len(arguments))
            for argument, use in zip(arguments, uses, strict=True):
                incoming[argument].append(use)
    for argument, uses in incoming.items():
        yield Node(uses[0].op, uses, [argument])


def _pinned(op: ir.OpView, uses: list[Use], results: list[ir.Value]) -> Node:
    node = Node(op, uses, results)
    node.is_pinned = True
    return node


def _nodes_of(op: ir.OpView) -> Iterator[Node]:
    if isinstance(op, scf.ForOp | scf.WhileOp | scf.IfOp):
        yield from _passing_nodes(op)
        return
    passing = ttg.ConvertLayoutOp, scf.YieldOp, scf.ConditionOp, cf.BranchOp, cf.CondBranchOp
    uses = [use for use in _uses(op) if is_tensor(use.value)]
    results = list(filter(is_tensor, op.results))
    if isinstance(op, passing) or not (uses or results):
        return
    name = op.operation.name
    if name in NODE_CLASSES:
        yield NODE_CLASSES[name](op, uses, results)
    elif is_elementwise(op) or isinstance(op, tt.SplatOp | tt.MakeRangeOp):
        yield Elementwise(op, uses, results)
    else:
        yield from (_pinned(op, [use], []) for use in uses)
        yield from (_pinned(op, [], [result]) for result in results)


class LayoutGraph:
    """The nodes and edges of one function, of TTIR or TTGIR. Making it changes nothing."""

    def __init__(self, function: ir.Operation) -> None:
        self.function = function
        self.recomputed = find_recomputed(function)
        ops = [op.opview for op in nested_ops(function)]
        arguments = function.regions[0].blocks[0].arguments
        nodes = [_pinned(function.opview, [], [argument]) for argument in arguments]
        nodes += [*(node for op in ops for node in _nodes_of(op)), *_branch_nodes(ops)]
        self.nodes = [
            node
            for node in nodes
            if all(is_tensor(x) and x not in self.recomputed for x in node.results)
        ]
        edges = {
            value: Edge(value, shape_of(value), element_bytes(value.type), node, [])
            for node in self.nodes
            for value in node.results
        }
        self.inputs: dict[Node, list[Edge]] = {}
        self.outputs = {node: [edges[value] for value in node.results] for node in self.nodes}
        for node in self.nodes:
            sources = dict.fromkeys(unconverted(use.value) for use in node.uses)
            self.inputs[node] = [edges[source] for source in sources if source in edges]
            for edge in self.inputs[node]:
                edge.consumers.append(node)
        self.edges = list(edges.values())
        self._stored = {
            (math.prod(shape_of(op.value)), op.value.type.element_type)
            for op in ops
            if isinstance(op, tt.StoreOp) and is_tensor(op.value)
        }

    def present_choices(self) -> Choices:
        """Returns the encodings that the IR has now."""
        choices = {}
        for node in self.nodes:
            ends = [*(use.value for use in node.uses[:1]), *node.results[:1]]
            choices[node] = Choice(encoding_of(ends[0]), encoding_of(ends[-1]))
        return choices

    def may_load_again(self, op: ir.OpView) -> bool:
        """Says whether an op is a load that may be repeated beside itself, in another layout.

        A store of as many such elements may be to the same array, passed as another argument. One
        thread could then store an element before another has loaded it again.
        """
        if not isinstance(op, tt.LoadOp) or op.isVolatile.value:
            return False
        if (math.prod(shape_of(op.result)), op.result.type.element_type) in self._stored:
            return False
        return all(operand in self.recomputed for operand in tensor_operands(op))
