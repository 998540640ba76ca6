"""The cheapest way for each of some nodes to keep its choice or to take a proposal: a minimum cut.

The two graph libraries that have one take longer to import than a whole pass may take.

Here `a` gains 5 by switching, and `b` loses 1. If they disagree, that costs 3:

>>> problem = SwitchingProblem()
>>> problem.add_cost("a", -5), problem.add_cost("b", 1)
(None, None)
>>> problem.add_pair("a", "b", neither=0, first=3, second=3, both=0)
>>> sorted(problem.solve())
['a', 'b']
"""

from collections import defaultdict, deque
from collections.abc import Hashable

_SOURCE, _SINK = object(), object()
_NOTHING = 1e-9


class SwitchingProblem:
    """A node on the source's side of the cut switches."""

    def __init__(self) -> None:
        self._costs: dict[Hashable, float] = defaultdict(float)
        self._capacities: dict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def add_cost(self, node: Hashable, cost: float) -> None:
        """Adds what it costs more if a node switches."""
        self._costs[node] += cost

    def add_pair(
        self, a: Hashable, b: Hashable, *, neither: float, first: float, second: float, both: float
    ) -> None:
        """Adds a cost that goes by which of two nodes switch. A cut cannot reward disagreeing."""
        self.add_cost(b, second - neither)
        self.add_cost(a, both - second)
        self._connect(a, b, first + second - neither - both)

    def _connect(self, start: Hashable, end: Hashable, capacity: float) -> None:
        self._capacities[start][end] = self._capacities[start].get(end, 0) + max(capacity, 0)
        self._capacities[end].setdefault(start, 0)

    def solve(self) -> list[Hashable]:
        """Returns the nodes that switch. It sends flow along shortest paths until none is left."""
        for node, cost in self._costs.items():
            self._connect(*((node, _SINK) if cost > 0 else (_SOURCE, node)), abs(cost))
        while _SINK in (parents := self._reach()):
            path, end = [], _SINK
            while end is not _SOURCE:
                path.append((parents[end], end))
                end = parents[end]
            flow = min(self._capacities[start][end] for start, end in path)
            for start, end in path:
                self._capacities[start][end] -= flow
                self._capacities[end][start] += flow
        return [node for node in parents if node is not _SOURCE]

    def _reach(self) -> dict[Hashable, Hashable]:
        parents: dict[Hashable, Hashable] = {_SOURCE: _SOURCE}
        pending = deque([_SOURCE])
        while pending and _SINK not in parents:
            start = pending.popleft()
            for end, capacity in self._capacities[start].items():
                if capacity > _NOTHING and end not in parents:
                    parents[end] = start
                    pending.append(end)
        return parents
