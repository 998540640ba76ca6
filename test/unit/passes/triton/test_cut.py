"""The cut finds the cheapest of all ways to switch."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from mosaic_opt.passes.triton.relayout.cut import SwitchingProblem

NODES = st.integers(0, 4)
COSTS = st.integers(0, 9)


@given(
    st.lists(st.integers(-9, 9), min_size=5, max_size=5),
    st.lists(st.tuples(NODES, NODES, COSTS, COSTS, COSTS), max_size=8),
)
def test_no_choice_is_cheaper(costs, pairs):
    pairs = [(a, b, min(x, y + z), y, z) for a, b, x, y, z in pairs if a != b]
    problem = SwitchingProblem()
    for node, cost in enumerate(costs):
        problem.add_cost(node, cost)
    for a, b, neither, first, second in pairs:
        problem.add_pair(a, b, neither=neither, first=first, second=second, both=0)

    def total(switches):
        own = sum(cost for cost, does in zip(costs, switches, strict=True) if does)
        return own + sum([[x, z], [y, 0]][switches[a]][switches[b]] for a, b, x, y, z in pairs)

    switching = problem.solve()
    best = min(map(total, product([False, True], repeat=5)))
    assert total([node in switching for node in range(5)]) == best
