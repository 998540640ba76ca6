"""The peak of live vregs, in an order like that which a scheduler would choose.

Each store's operands are made when it needs them, the longest chain first, and an op runs as soon
as it would free a register. Loads and constants take none, since they can be made again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from mosaic_opt.layout.tpu.targets import REGISTERS, VREG_BYTES, Target
from mosaic_opt.passes.tpu.apply.builder import BITCAST, Builder, Node, reachable
from mosaic_opt.reports.tpu.subject import Record

_ALIASES = (BITCAST, "tpu.roll_vectors")
_REMADE = (
    "tpu.load",
    "arith.constant",
    "tpu.iota",
    "tpu.create_mask",
    "tpu.create_subelement_mask",
)
_DOUBTFUL_BYTES = {"v5e": 3 << 19, "v6e": 5 << 20}
"""Of what the estimate has beyond this, two fifths count as sure; see docs/explain.md."""


def _registers(node: Node) -> int:
    """A matmul or transpose leaves its result in the unit until that is unrolled."""
    spec = node.spec
    return (
        spec.type.startswith("vector<8x128x")
        and spec.name != "tpu.unroll_vectors"
        and not spec.model
    )


def peak_live(builder: Builder) -> int:
    live = reachable(builder.effects)
    stands_for: dict[Node, list[Node]] = {}
    needs: dict[Node, list[Node]] = {}
    users: dict[Node, list[Node]] = defaultdict(list)
    depth: dict[Node, int] = {}
    for node in (each for each in builder.nodes if each in live):
        sources = list(
            dict.fromkeys(each for operand in node.operands for each in stands_for.get(operand, ()))
        )
        is_scalar = node.spec.types and not node.spec.type.startswith("vector") and not sources
        if node.spec.name in _ALIASES:
            stands_for[node] = sources
        elif node.spec.name not in _REMADE and not is_scalar:
            stands_for[node], needs[node] = [node], sorted(sources, key=lambda n: -depth[n])
            depth[node] = 1 + max((depth[each] for each in sources), default=0)
            for each in sources:
                users[each].append(node)

    waiting = Counter({node: len(each) for node, each in needs.items()})
    uses_left = Counter({node: len(each) for node, each in users.items()})
    done: set[Node] = set()
    count = peak = 0

    def frees_a_register(node: Node) -> bool:
        is_pick = node.spec.result_number is not None
        return is_pick or (
            node.spec.name != "tpu.matmul" and any(uses_left[each] == 1 for each in needs[node])
        )

    def run(first: Node) -> None:
        nonlocal count, peak
        ready = [first]
        while ready:
            if (node := ready.pop()) in done:
                continue
            done.add(node)
            uses_left.subtract(needs[node])
            waiting.subtract(users[node])
            count += _registers(node) * bool(users[node])
            count -= sum(_registers(each) for each in needs[node] if not uses_left[each])
            peak = max(peak, count)
            last: Iterable[Node] = (
                user for each in needs[node] if uses_left[each] == 1 for user in users[each]
            )
            ready += [
                each
                for each in (*last, *reversed(users[node]))
                if not waiting[each]
                and each.place.scope is node.place.scope
                and frees_a_register(each)
            ]

    for effect in (each for each in builder.effects if each in needs):
        stack = [(effect, iter(needs[effect]))]
        while stack:
            node, pending = stack[-1]
            if (source := next((each for each in pending if each not in done), None)) is not None:
                stack.append((source, iter(needs[source])))
            else:
                run(stack.pop()[0])
    return peak


def estimate(builder: Builder, target: Target) -> Record:
    peak = peak_live(builder)
    likely = max(peak - REGISTERS, 0) * VREG_BYTES
    least = max(likely - _DOUBTFUL_BYTES.get(target.name, likely), 0) * 2 // 5
    return {"peak_live_vregs": peak, "likely_bytes": likely, "least_bytes": least}
