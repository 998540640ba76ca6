"""The modelled time of one program, for any choice of a function's encodings."""

import math
from collections import Counter
from functools import lru_cache
from itertools import combinations

from mosaic_opt.core.ir import constant_integer, definition, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes, encoding_of
from mosaic_opt.dialects.triton.origins import Origins, may_overlap
from mosaic_opt.layout.triton import costs
from mosaic_opt.layout.triton.distributed import DotOperand, Encoding, lay_out, unsliced
from mosaic_opt.layout.triton.linear import Shape
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf, tt, ttg
from mosaic_opt.passes.triton.accesses import addresses_of
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.relayout.graph import Choices, Edge, LayoutGraph
from mosaic_opt.passes.triton.relayout.nodes import Access, Choice, Node, Reduction

FORBIDDEN = 1e30
_UNKNOWN_TRIPS = 16
_MAX_RUNS = 1 << 20
_ANY_CONVERSION = 0.01
"""Even a free one costs this, so that none is left in for nothing."""


def _trips(op: ir.OpView) -> int:
    if not isinstance(op, scf.ForOp):
        return _UNKNOWN_TRIPS if isinstance(op, scf.WhileOp) else 1
    start, stop, step = map(constant_integer, (op.lowerBound, op.upperBound, op.step))
    if start is None or stop is None or step is None or step <= 0:
        return _UNKNOWN_TRIPS
    return max(-((start - stop) // step), 1)


def _runs(op: ir.Operation | None) -> int:
    """Returns how often the ops inside this one run."""
    count = 1
    while op is not None:
        count, op = count * _trips(op.opview), op.parent
    return min(count, _MAX_RUNS)


def _runs_of_value(value: ir.Value) -> int:
    op = definition(value)
    return _runs(op.operation.parent if op else ir.BlockArgument(value).owner.owner.operation)


def _conversion_events(shape: Shape, size: int, source: Encoding, target: Encoding) -> costs.Events:
    return costs.conversion_events(lay_out(source, shape), lay_out(target, shape), size)


@lru_cache(maxsize=1 << 14)
def _conversion_time(shape: Shape, size: int, source: Encoding, target: Encoding) -> float:
    return costs.nanoseconds(_conversion_events(shape, size, source, target)) + _ANY_CONVERSION


class Prices:
    """Times are in nanoseconds. A dot, and any other pinned op that no layout changes, has none."""

    def __init__(self, graph: LayoutGraph, analysis: AxisAnalysis, origins: Origins) -> None:
        self._graph = graph
        self.present = graph.present_choices()
        self._runs = {node: _runs(node.op.operation.parent) for node in graph.nodes}
        self._runs_of_edges = {id(edge): _runs_of_value(edge.value) for edge in graph.edges}
        self._times: dict[tuple[Node, Encoding], float] = {}
        accesses = [node for node in graph.nodes if isinstance(node, Access)]
        for access in accesses:
            access.addresses = addresses_of(access.op, analysis)

        # Threads of one program that meet in global memory have no barrier. So a kernel that reads
        # or overwrites what it has stored may count on each element's staying with its thread.
        arrays = {node: origins.of(node.op.operands[0]) for node in accesses}
        written = origins.written_by(nested_ops(graph.function))
        meeting = [node for node in accesses if may_overlap(arrays[node], written)]
        self._racing_loads = {node for node in meeting if isinstance(node.op, tt.LoadOp)}
        self._tied = [
            (first, second)
            for first, second in combinations(meeting, 2)
            if may_overlap(arrays[first], arrays[second])
            and first.shape == second.shape
            and self._agree(self.present, first, second)
        ]
        self._repeatable = {
            node for node in accesses if node not in meeting and graph.may_load_again(node.op)
        }

    @staticmethod
    def _agree(choices: Choices, first: Node, second: Node) -> bool:
        a, b = (lay_out(choices[node].before, node.shape) for node in (first, second))
        return (a.lanes, a.warps) == (b.lanes, b.warps)

    def of_node(self, node: Node, choice: Choice) -> float:
        if (time := self._times.get((node, choice.before))) is None:
            layout = lay_out(choice.before, node.shape)
            time = self._runs[node] * costs.nanoseconds(node.events(layout))
            if choice.before == self.present[node].before:
                is_allowed = not (isinstance(node, Reduction) and node.is_miscompiled(choice))
            else:
                is_racy = node in self._racing_loads and layout.has_copies
                is_allowed = node.allows(choice) and not is_racy
            time = self._times[node, choice.before] = time if is_allowed else FORBIDDEN
        return time

    def _of_converting(self, edge: Edge, source: Encoding, target: Encoding) -> float:
        time = _conversion_time(edge.shape, edge.size, source, target)
        return self._runs_of_edges[id(edge)] * time

    def _of_loading(self, edge: Edge, target: Encoding) -> float:
        load, is_for_a_dot = edge.producer, isinstance(unsliced(target), DotOperand)
        if load not in self._repeatable or load.is_pinned or is_for_a_dot:
            return FORBIDDEN
        return self.of_node(load, Choice(target, target))

    def of_move(self, edge: Edge, source: Encoding, target: Encoding) -> float:
        """Returns what it takes to have a tensor in a second encoding."""
        if source == target:
            return 0
        return min(self._of_converting(edge, source, target), self._of_loading(edge, target))

    @staticmethod
    def _targets(edge: Edge, choices: Choices) -> list[Encoding]:
        return list(dict.fromkeys(choices[consumer].before for consumer in edge.consumers))

    def loaded_again(self, choices: Choices) -> set[tuple[ir.Value, Encoding]]:
        return {
            (edge.value, target)
            for edge in self._graph.edges
            for target in self._targets(edge, choices)
            if self._of_loading(edge, target)
            < self._of_converting(edge, choices[edge.producer].after, target)
        }

    def total(self, choices: Choices) -> float:
        if not all(self._agree(choices, *pair) for pair in self._tied):
            return math.inf
        time = sum(self.of_node(node, choice) for node, choice in choices.items())
        for edge in self._graph.edges:
            source = choices[edge.producer].after
            for target in self._targets(edge, choices):
                time += self.of_move(edge, source, target)
        return time

    def present_events(self) -> costs.Events:
        """Returns those of the function as it is, with each conversion that it has."""
        events: costs.Events = Counter()
        for node, choice in self.present.items():
            events += costs.scaled(
                node.events(lay_out(choice.before, node.shape)), self._runs[node]
            )
        for op in (op.opview for op in nested_ops(self._graph.function)):
            if isinstance(op, ttg.ConvertLayoutOp):
                ends = encoding_of(op.src), encoding_of(op.result)
                own = _conversion_events(shape_of(op.src), element_bytes(op.src.type), *ends)
                events += costs.scaled(own, _runs(op.operation.parent))
        return events
