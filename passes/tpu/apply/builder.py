"""Recording vreg ops. They become IR at the end, and only if an effect needs them.

Equal ops are recorded once. As recording is cheap and leaves no trace in the IR, a rule can try
several ways to the same vregs, and take the one that costs least.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from mosaic_opt.layout.tpu.costs import Costs
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    BITCAST,
    FLAGS,
    WORDS,
    Attributes,
    iota,
    rotate,
    scalar_constant,
    scalar_op,
    scalar_to_mask,
    select,
    splat,
    vreg_type,
)

_USUAL_TRIPS = 8
"""For weighing the ops of a loop whose bounds are not constants."""


class Scope:
    """A block that ops go into."""

    def __init__(self, parent: "Scope | None", trips: int | None = 1) -> None:
        """`trips` is how often it runs each time that its parent does, if that is known."""
        self.parent, self.trips = parent, trips
        self.weight: int = (_USUAL_TRIPS if trips is None else trips or 1) * (
            parent.weight if parent else 1
        )
        self.visible: set[Scope] = {self, *(parent.visible if parent else ())}
        self.before: ir.Operation | None = None


class OpTemplate:
    """What ops of one kind share: all but their operands and their place."""

    def __init__(self, name: str, types: Sequence[str], attributes: Attributes, cost: float):
        self.name, self.types, self.attributes, self.cost = name, types, attributes, cost
        self.type = types[0] if types else ""
        self.known: dict[tuple[Node, ...], Node] = {}
        self.operand_count: int | None = None
        """If it is given, any further operands only have to come first."""
        self.model: ir.Operation | None = None
        """An op that gives its attributes and regions."""
        self.result_number: int | None = None
        """Of a node that only names one result of its operand."""


@lru_cache(maxsize=4096)
def _result(position: int, type: str) -> OpTemplate:
    template = OpTemplate("", (type,), (), 0)
    template.result_number = position
    return template


class Place(NamedTuple):
    scope: Scope
    before: ir.Operation | None
    origin: ir.Operation
    """The logical op that it is part of."""


class Node:
    """An op, and its first result."""

    __slots__ = ("is_tentative", "operands", "place", "template", "value")

    def __init__(
        self, template: OpTemplate, operands: tuple["Node", ...], place: Place, is_tentative: bool
    ) -> None:
        self.template, self.operands, self.place = template, operands, place
        self.is_tentative = is_tentative
        self.value: Any = None

    @property
    def spec(self) -> OpTemplate:  # TRANSITIONAL
        return self.template


NodeOrValue = Node | ir.Value


def reachable(roots: Iterable[Node], only_tentative: bool = False) -> set[Node]:
    seen: set[Node] = set()
    level = set(roots)
    while level:
        if only_tentative:
            level = {each for each in level if each.is_tentative}
        seen |= level
        level = {operand for each in level for operand in each.operands} - seen
    return seen


class Builder:
    def __init__(self, first: ir.Operation, costs: Costs) -> None:
        self.scope = self.top = Scope(None)
        """Constants go in the top scope, at the start of the function."""
        self.top.before = self.origin = first
        self.nodes: list[Node] = []
        self.effects: list[Node] = []
        self._costs, self._trials = costs, 0
        self._specs: dict[Hashable, OpTemplate] = {}
        self._given: dict[ir.Value, Node] = {}
        self._results: dict[Node, list[Node]] = {}
        self._indices: dict[int, Node] = {}
        self._outside = Place(Scope(None), None, self.origin)

    @property
    def place(self) -> Place:
        return Place(self.scope, self.scope.before, self.origin)

    @contextmanager
    def in_scope(self, scope: Scope, origin: ir.Operation | None = None) -> Iterator[None]:
        """In an enclosing block, that is ahead of the op whose region is being lowered."""
        outer, self.scope, self.origin = (self.scope, self.origin), scope, origin or self.origin
        try:
            yield
        finally:
            self.scope, self.origin = outer

    def template(
        self, name: str, types: tuple[str, ...], attributes: Attributes = ()
    ) -> OpTemplate:
        if (template := self._specs.get((name, types, attributes))) is None:
            cost = self._costs.of(name, types[0] if types else WORDS, dict(attributes))
            template = self._specs[name, types, attributes] = OpTemplate(
                name, types, attributes, cost
            )
        return template

    def node_for(self, value: NodeOrValue) -> Node:
        """A value that is in the IR already."""
        if isinstance(value, Node):
            return value
        if (node := self._given.get(value)) is None:
            node = self._given[value] = self.placeholder(str(value.type))
            node.value = value
        return node

    def placeholder(self, type: str) -> Node:
        return Node(OpTemplate("", (type,), (), 0), (), self._outside, False)

    def index(self, value: int) -> Node:
        if (node := self._indices.get(value)) is None:
            node = self._indices[value] = scalar_constant(self, value, "index")
        return node

    def record(
        self, template: OpTemplate, operands: Iterable[NodeOrValue], place: Place | None = None
    ) -> Node:
        """Records an op whether or not there is an equal one."""
        return self.record_all(template, [tuple(map(self.node_for, operands))], place)[0]

    def record_all(
        self, template: OpTemplate, rows: Iterable[tuple[Node, ...]], place: Place | None = None
    ) -> list[Node]:
        place, is_tentative = place or self.place, self._trials > 0
        nodes = [Node(template, operands, place, is_tentative) for operands in rows]
        self.nodes += nodes
        return nodes

    def map(self, template: OpTemplate, *columns: Iterable[Node]) -> list[Node]:
        """One pure op for each row of operands."""
        known, nodes, place, is_tentative = template.known, self.nodes, self.place, self._trials > 0
        visible, results = self.scope.visible, []
        for operands in zip(*columns, strict=False):
            node = known.get(operands)
            if node is None or node.place[0] not in visible:
                node = known[operands] = Node(template, operands, place, is_tentative)
                nodes.append(node)
            results.append(node)
        return results

    def op(self, name: str, type: str, *operands: NodeOrValue, **attributes: str) -> Node:
        if name == BITCAST:
            return self.cast_all([self.node_for(operands[0])], type)[0]
        template, nodes = (
            self.template(name, (type,), tuple(attributes.items())),
            map(self.node_for, operands),
        )
        return self.record_pure(template, tuple(nodes))

    def record_pure(self, template: OpTemplate, operands: tuple[Node, ...]) -> Node:
        """A pure op. It is a constant if its operands are."""
        node = template.known.get(operands)
        if node is None or node.place[0] not in self.scope.visible:
            is_constant = all(each.place[0] is self.top for each in operands)
            place = Place(self.top, self.top.before, self.origin) if is_constant else None
            (node,) = self.record_all(template, [operands], place)
            template.known[operands] = node
        return node

    def results(self, node: Node) -> list[Node]:
        """Of an op that has any number of them."""
        if (picks := self._results.get(node)) is None:
            picks = self._results[node] = [
                Node(_result(position, type), (node,), node.place, node.is_tentative)
                for position, type in enumerate(node.template.types)
            ]
            self.nodes += picks
        return picks

    def cast_all(self, vregs: Sequence[Node], type: str) -> list[Node]:
        others = [each for each in dict.fromkeys(vregs) if each.template.type != type]
        if not others:
            return list(vregs)
        template = self.template(BITCAST, (type,))
        new = {each: each.operands[0] if each.template.name == BITCAST else each for each in others}
        sources = [each for each in new.values() if each.template.type != type]
        made = (
            [self.record_pure(template, (sources[0],))]
            if len(sources) == 1
            else self.map(template, sources)
        )
        cast = dict(zip(sources, made, strict=True))
        new = {old: cast.get(source, source) for old, source in new.items()}
        return list(map(new.get, vregs, vregs))

    def cast(self, vreg: Node, type: str) -> Node:
        return self.cast_all([vreg], type)[0]

    def cheapest(self, ways: Iterable[Callable[[], list[Node]]], floor: float) -> list[Node]:
        """Tries each way, until one costs at most `floor`."""
        best: tuple[float, list[Node], set[Node]] = float("inf"), [], set()
        self._trials += 1
        for way in ways:
            new = reachable(nodes := way(), only_tentative=True)
            if (cost := round(sum(each.template.cost for each in new), 6)) < best[0]:
                best = cost, nodes, new
            if cost <= round(floor, 6):
                break
        self._trials -= 1
        for node in () if self._trials else best[2]:
            node.is_tentative = False
        return best[1]

    def total_cost(self) -> float:
        live = reachable(self.effects)
        return round(sum(each.template.cost * each.place.scope.weight for each in live), 6)

    spec, given, one, records = template, node_for, record_pure, record_all  # TRANSITIONAL
    casts, unknown = cast_all, placeholder  # TRANSITIONAL


Spec = OpTemplate  # TRANSITIONAL
Operand = NodeOrValue  # TRANSITIONAL
number, nonzero, arithmetic = scalar_constant, scalar_to_mask, scalar_op  # TRANSITIONAL
__all__ = [
    "BITCAST",
    "FLAGS",
    "WORDS",
    "iota",
    "rotate",
    "select",
    "splat",
    "vreg_type",
]  # TRANSITIONAL
