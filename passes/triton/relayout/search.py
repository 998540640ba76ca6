"""Improves a choice of encodings by moves, each of which spreads one encoding through the graph.

A move starts at one node. The encoding *floods* to all the nodes that it can reach, which gives
each a proposal. A minimum cut then says which of them take it, and so puts the conversions where
they are cheapest: on the narrow side of a cast, or on the small side of a broadcast.

Moves start from the encodings that the function has, and from the most promising of all the blocked
ones for its most expensive ops. The work is bounded by a count, so the result is deterministic.
"""

from collections import Counter, deque
from collections.abc import Iterable

from mosaic_opt.layout.triton.costs import count_registers
from mosaic_opt.layout.triton.distributed import (
    Blocked,
    DotOperand,
    Encoding,
    Threads,
    last_dim_first,
    lay_out,
    unsliced,
)
from mosaic_opt.passes.triton.relayout.candidates import candidates
from mosaic_opt.passes.triton.relayout.cut import SwitchingProblem
from mosaic_opt.passes.triton.relayout.graph import Choices, LayoutGraph
from mosaic_opt.passes.triton.relayout.nodes import Access, Choice, Node, Reduction, Scan
from mosaic_opt.passes.triton.relayout.pricing import FORBIDDEN, Prices

_TRIED_CANDIDATES = 3
_LEAST_GAIN = 0.04
"""A new encoding must save this share of the time of the nodes that it reaches."""
_MAX_MORE_REGISTERS = 8
"""A new encoding may give a thread only so many more elements of a tensor, as copies. The table of
costs has only throughputs, and cannot see that a thread short of registers waits for its loads."""
_MAX_RANKED_NODES = 10_000
_MAX_MOVED_NODES = 6_000
"""These two bound the nodes that floods visit. Together they take about a third of a second."""


class Search:
    """Holds the best choices so far."""

    def __init__(self, graph: LayoutGraph, prices: Prices, threads: Threads) -> None:
        self._graph, self._prices, self._threads = graph, prices, threads
        self.choices = dict(prices.present)
        self.time = prices.total(self.choices)
        self._ranked_nodes = self._moved_nodes = 0

    def run(self) -> None:
        self._spread_present_encodings()
        explored: set[tuple[Node, tuple[int, ...]]] = set()
        for seed in self._by_time(self._graph.nodes):
            if seed.is_pinned or not isinstance(seed, Access | Reduction | Scan) or not seed.shape:
                continue
            order = self._order_for(seed)
            if (seed, order) not in explored and self._ranked_nodes < _MAX_RANKED_NODES:
                reached = self._explore(seed, order)
                explored.update((node, order) for node in reached if node.shape == seed.shape)
        self._spread_present_encodings()

    def _by_time(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=lambda node: -self._prices.of_node(node, self.choices[node]))

    def _order_for(self, seed: Node) -> tuple[int, ...]:
        encoding = self.choices[seed].before
        order = encoding.order if isinstance(encoding, Blocked) else last_dim_first(len(seed.shape))
        first = seed.addresses.dim if isinstance(seed, Access) else order[0]
        return (first, *(dim for dim in order if dim != first))

    def _spread_present_encodings(self) -> None:
        tried: set[tuple[Node, Choice]] = set()
        for node in self._by_time(self._graph.nodes):
            choice = self.choices[node]
            if (node, choice) in tried or self._moved_nodes > _MAX_MOVED_NODES:
                continue
            if not any(isinstance(unsliced(encoding), DotOperand) for encoding in choice):
                proposals = self._flood(node, choice)
                tried.update(proposals.items())
                self._move(proposals, least_gain=0)

    def _explore(self, seed: Node, order: tuple[int, ...]) -> Choices:
        """Tries the best candidates for one node, and returns the proposals that reach farthest."""
        encodings = list(candidates(seed.shape, order, self._threads))
        reach = len(self._flood(seed, self.choices[seed]))
        stride = -(-len(encodings) * reach // _MAX_RANKED_NODES)
        floods = []
        for encoding in encodings[:: stride | 1]:  # An odd stride meets every split of the warps.
            if choice := self._forward(seed, encoding):
                floods.append(self._flood(seed, choice))
                self._ranked_nodes += len(floods[-1])
        for proposals in sorted(filter(self._is_lean, floods), key=self._estimate)[
            :_TRIED_CANDIDATES
        ]:
            self._move(proposals, least_gain=_LEAST_GAIN)
        return max(floods, key=len, default={})

    def _is_lean(self, proposals: Choices) -> bool:
        """An access is left out, since it may keep its encoding and convert."""

        def count(node: Node, choice: Choice) -> int:
            return count_registers(lay_out(choice.before, node.shape))

        return all(
            count(node, choice) <= count(node, self.choices[node]) + _MAX_MORE_REGISTERS
            for node, choice in proposals.items()
            if not isinstance(node, Access)
        )

    def _allowed(
        self, node: Node, before: Encoding | None, after: Encoding | None
    ) -> Choice | None:
        if before is None or after is None:
            return None
        choice = Choice(before, after)
        return choice if self._prices.of_node(node, choice) < FORBIDDEN else None

    def _forward(self, node: Node, before: Encoding) -> Choice | None:
        return self._allowed(node, before, node.forward(before))

    def _flood(self, seed: Node, choice: Choice) -> Choices:
        proposals, pending = {seed: choice}, deque([seed])

        def offer(node: Node, encoding: Encoding, *, is_consumer: bool) -> None:
            if node in proposals or node.is_pinned:
                return
            if is_consumer:
                own = self._forward(node, encoding)
            else:
                own = self._allowed(node, node.backward(encoding), encoding)
            if own:
                proposals[node] = own
                pending.append(node)

        while pending:
            before, after = proposals[node := pending.popleft()]
            for edge in self._graph.inputs[node]:
                offer(edge.producer, before, is_consumer=False)
                if edge.producer not in proposals:  # They can share its conversion.
                    for sibling in edge.consumers:
                        offer(sibling, before, is_consumer=True)
            for edge in self._graph.outputs[node]:
                for consumer in edge.consumers:
                    offer(consumer, after, is_consumer=True)
        return proposals

    def _estimate(self, proposals: Choices) -> float:
        """Returns the time if all take their proposals, but for accesses that rather convert."""
        choices, prices = self.choices | proposals, self._prices
        for node, choice in proposals.items():
            if isinstance(node, Access) and (old := self.choices[node]) != choice:
                time = prices.of_node(node, old)
                for edge in self._graph.inputs[node]:
                    time += prices.of_move(edge, choice.before, old.before)
                for edge in self._graph.outputs[node]:
                    time += prices.of_move(edge, old.after, choice.after)
                if time < prices.of_node(node, choice):
                    choices[node] = old
        return prices.total(choices)

    def _move(self, proposals: Choices, least_gain: float) -> None:
        changes = {node: own for node, own in proposals.items() if own != self.choices[node]}
        if not changes:
            return
        self._moved_nodes += len(changes)
        reached = (self._prices.of_node(node, self.choices[node]) for node in changes)
        margin = least_gain * sum(time for time in reached if time < FORBIDDEN)
        trials = [self.choices | changes]
        for shares in False, True:
            switching = self._cut(changes, shares)
            trials.append(
                self.choices | {node: changes[node] for node in changes if node in switching}
            )
        time, best = min(((self._prices.total(x), x) for x in trials), key=lambda pair: pair[0])
        if time + margin < self.time * (1 - 1e-9):
            self.time, self.choices = time, best

    def _cut(self, changes: Choices, shares: bool) -> set[object]:
        """Consumers may share a conversion, which a cut cannot say.

        So each pays all, or a share.
        """
        problem, old, new = SwitchingProblem(), self.choices, self.choices | changes
        for node, choice in changes.items():
            times = (self._prices.of_node(node, own) for own in (choice, old[node]))
            problem.add_cost(node, next(times) - next(times))
        for edge in self._graph.edges:
            producer = edge.producer
            counts = [Counter(own[x].before for x in edge.consumers) for own in (old, new)]
            for consumer in edge.consumers:
                if producer not in changes and consumer not in changes:
                    continue
                neither, second, first, both = (
                    self._prices.of_move(edge, source[producer].after, target[consumer].before)
                    / (count[target[consumer].before] if shares else 1)
                    for source in (old, new)
                    for target, count in zip((old, new), counts, strict=True)
                )
                problem.add_pair(
                    producer, consumer, neither=neither, first=first, second=second, both=both
                )
        return set(problem.solve())
