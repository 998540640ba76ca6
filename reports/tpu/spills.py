"""Estimates spills, from the peak of live vregs in an order like a scheduler's.

The recorded ops come in the order of the source, which would keep whole vectors live. A scheduler
does better, and so does `_Schedule`: it makes each store's operands only when the store needs them,
the longest chain first, and runs an op as soon as that would free a register. For `out = exp(x)`
on 100 vregs the order is load, exp, store, load, exp, store..., and the peak is 1, not 100.

Loads and constants take no register, since they can be made again where they are used.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache

from mosaic_opt.layout.tpu.targets import REGISTERS, VREG_BYTES, Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, OpTemplate, reachable
from mosaic_opt.reports.formatting import KIB, MIB
from mosaic_opt.reports.tpu.schema import SpillsJson

_RENAMING_OPS = ("tpu.bitcast_vreg", "tpu.roll_vectors")
"""These ops give their operands' registers another type, and take none of their own."""
_REMADE_OPS = (
    "tpu.load",
    "arith.constant",
    "tpu.iota",
    "tpu.create_mask",
    "tpu.create_subelement_mask",
)

# Of what the estimate has beyond a chip's doubtful bytes, this share counts as sure. On other chips
# nothing does. Both were fitted to libtpu: see "The least spills" in docs/performance.md.
_DOUBTFUL_BYTES = {"v5e": 1536 * KIB, "v6e": 5 * MIB}
_SURE_PERCENT = 40


def estimate_spills(builder: Builder, target: Target) -> SpillsJson:
    """Returns the spills of a recorded lowering. It needs the kernel's MLIR context."""
    peak = _Schedule(builder).find_peak()
    likely = max(peak - REGISTERS, 0) * VREG_BYTES
    least = 0
    if target.name in _DOUBTFUL_BYTES:
        least = max(likely - _DOUBTFUL_BYTES[target.name], 0) * _SURE_PERCENT // 100
    return {"peak_live_vregs": peak, "likely_bytes": likely, "least_bytes": least}


def _result_type(template: OpTemplate) -> ir.Type | None:
    return ir.Type.parse(template.type) if template.types else None


def _gives_a_scalar(template: OpTemplate) -> bool:
    type = _result_type(template)
    return type is not None and not isinstance(type, ir.VectorType)


def _takes_a_register(template: OpTemplate) -> bool:
    """Says whether the op's result is one vreg.

    An op with many results, such as a loop, is not charged for them: the nodes that name them are.
    A matmul or transpose leaves its result in its unit until that is unrolled.
    """
    if template.name == "tpu.unroll_vectors" or template.model is not None:
        return False
    type = _result_type(template)
    return isinstance(type, ir.VectorType) and type.shape[:2] == [SUBLANES, LANES]


class _Schedule:
    """Runs the recorded ops in order, and counts the vregs that are made and still needed."""

    def __init__(self, builder: Builder) -> None:
        self._effects = builder.effects
        self._takes_a_register = cache(_takes_a_register)
        self._inputs = _find_inputs(builder)
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node, inputs in self._inputs.items():
            for source in inputs:
                self._users[source].append(node)
        self._inputs_left = Counter({node: len(inputs) for node, inputs in self._inputs.items()})
        self._users_left = Counter({node: len(users) for node, users in self._users.items()})
        self._done: set[Node] = set()
        self._live = self._peak = 0

    def find_peak(self) -> int:
        """Runs every effect, and returns the most vregs that were live at once."""
        for effect in self._effects:
            if effect in self._inputs:
                self._run_after_inputs(effect)
        return self._peak

    def _run_after_inputs(self, effect: Node) -> None:
        """Walks depth first. It keeps its own stack, as a chain may be thousands of ops long."""
        stack = [(effect, iter(self._inputs[effect]))]
        while stack:
            node, inputs = stack[-1]
            missing = next((source for source in inputs if source not in self._done), None)
            if missing is None:
                stack.pop()
                self._run_eagerly(node)
            else:
                stack.append((missing, iter(self._inputs[missing])))

    def _run_eagerly(self, first: Node) -> None:
        """Runs an op, and then every op of its block that is ready and would free a register."""
        ready = [first]
        while ready:
            node = ready.pop()
            if node in self._done:
                continue
            self._run(node)
            ready += [
                follower
                for follower in self._followers(node)
                if not self._inputs_left[follower]
                and follower.place.scope is node.place.scope
                and self._frees_a_register(follower)
            ]

    def _run(self, node: Node) -> None:
        self._done.add(node)
        self._users_left.subtract(self._inputs[node])
        self._inputs_left.subtract(self._users[node])
        if self._users[node] and self._takes_a_register(node.template):
            self._live += 1
        for source in self._inputs[node]:
            if not self._users_left[source] and self._takes_a_register(source.template):
                self._live -= 1
        self._peak = max(self._peak, self._live)

    def _followers(self, node: Node) -> Iterator[Node]:
        """Yields the ops that running `node` may have made ready, or made a value's last user."""
        for source in self._inputs[node]:
            if self._users_left[source] == 1:
                yield from self._users[source]
        yield from reversed(self._users[node])

    def _frees_a_register(self, node: Node) -> bool:
        """Says whether to run an op early. One that only names a result of another always is."""
        if node.template.result_number is not None:
            return True
        if node.template.name == "tpu.matmul":
            return False
        return any(self._users_left[source] == 1 for source in self._inputs[node])


def _find_inputs(builder: Builder) -> dict[Node, list[Node]]:
    """Returns each op that has to be scheduled, with those that it waits for, the deepest first."""
    needed, gives_a_scalar = reachable(builder.effects), cache(_gives_a_scalar)
    inputs: dict[Node, list[Node]] = {}
    depth: dict[Node, int] = {}
    holders: dict[Node, list[Node]] = {}  # The scheduled ops whose registers hold a node's value.
    for node in builder.nodes:
        if node not in needed or node.template.name in _REMADE_OPS:
            continue
        sources = list(
            dict.fromkeys(holder for value in node.operands for holder in holders.get(value, ()))
        )
        if node.template.name in _RENAMING_OPS:
            holders[node] = sources
        elif sources or not gives_a_scalar(node.template):
            holders[node] = [node]
            inputs[node] = sorted(sources, key=lambda source: -depth[source])
            depth[node] = 1 + max((depth[source] for source in sources), default=0)
    return inputs
