"""Records vreg ops as a graph of nodes. `emission.py` turns those that are needed into IR.

Recording is cheap and leaves no trace in the IR. So a rule can record several ways to the same
vregs and take the one that costs least, and layout inference can price a layout by lowering with
it. Equal pure ops are recorded once, and an op that no effect needs is never emitted:

>>> from mosaic_opt.layout.tpu.targets import TARGETS
>>> with ir.Context(), ir.Location.unknown():
...     builder = Builder(ir.Module.create().operation, TARGETS["v5e"].costs)
>>> x = builder.placeholder(WORDS)
>>> double = builder.op("arith.addi", WORDS, x, x)
>>> double is builder.op("arith.addi", WORDS, x, x)
True
>>> unused = builder.op("arith.muli", WORDS, double, x)
>>> builder.effects.append(double)
>>> len(builder.nodes), builder.total_cost()
(2, 1.0)

Types and attributes are text here; `planner/vreg_ops.py` says why. A large kernel records hundreds
of thousands of nodes, so the methods that take a list of vregs are the ones to use in a loop.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from mosaic_opt.layout.tpu.costs import Costs
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    BITCAST,
    WORDS,
    Attributes,
    scalar_constant,
)

_ASSUMED_TRIPS = 8
"""How often a loop whose bounds are not constants is taken to run, when its ops are priced."""
_COST_DIGITS = 6
"""Sums of costs are rounded to this, so that the order of a set cannot decide a tie."""
_FREE_EFFORT = 128
"""An alternative that takes no more effort is always tried. A unit takes about a millisecond."""
_EFFORT_PER_SAVED_OP = 0.5
"""What the other alternatives may take together, for each op that the best of all would save."""


class Scope:
    """A block of the IR that ops go into."""

    def __init__(self, parent: "Scope | None", trips: int | None = 1) -> None:
        self.parent = parent
        self.trips = trips
        """How often it runs each time that its parent does, or None if that is not known."""
        priced_trips = _ASSUMED_TRIPS if trips is None else max(trips, 1)
        self.weight: int = priced_trips * (parent.weight if parent else 1)
        """How many times the cost of each of its ops counts."""
        self.visible: set[Scope] = {self, *(parent.visible if parent else ())}
        """The scopes whose values can be used here: this one and those around it."""
        self.before: ir.Operation | None = None
        """The op of the block that is being lowered. New ops go ahead of it."""


class Place(NamedTuple):
    """Where a node's op will go, and what it is there for."""

    scope: Scope
    before: ir.Operation | None
    """The op that it goes ahead of."""
    origin: ir.Operation
    """The logical op that it is part of. That gives it a location, and is charged with its cost."""


class OpTemplate:
    """All of an op but its operands and its place, which the ops on a vector's vregs share."""

    def __init__(
        self,
        name: str,
        types: Sequence[str],
        attributes: Attributes = (),
        cost: float = 0,
        *,
        model: ir.Operation | None = None,
        result_number: int | None = None,
    ) -> None:
        self.name = name
        """The op's name, or "" for a node that is no op of its own."""
        self.types = types
        """The types of the results."""
        self.type = types[0] if types else ""
        self.attributes = attributes
        self.cost = cost
        self.model = model
        """An op of the IR whose attributes the new op copies, and whose regions it takes over."""
        self.result_number = result_number
        """If it is set, the node only stands for this result of its one operand."""
        self.operand_count: int | None = None
        """If it is set, a node's further operands are not the op's, and only have to run first."""
        self.pure_nodes: dict[tuple[Node, ...], Node] = {}
        """The latest pure op of this template on each list of operands."""


@lru_cache(maxsize=4096)
def _result_template(number: int, type: str) -> OpTemplate:
    return OpTemplate("", (type,), result_number=number)


class Node:
    """A recorded op. As an operand, it stands for its first result."""

    __slots__ = ("is_tentative", "operands", "place", "template")

    def __init__(
        self, template: OpTemplate, operands: tuple["Node", ...], place: Place, is_tentative: bool
    ) -> None:
        self.template = template
        self.operands = operands
        self.place = place
        self.is_tentative = is_tentative
        """Whether only alternatives that `Builder.cheapest` has not chosen have asked for it."""


NodeOrValue = Node | ir.Value


class Alternative(NamedTuple):
    """One way to make some vregs."""

    record: Callable[[], list[Node]]
    """Records the ops, and returns the vregs."""
    effort: int = 0
    """About how many moves of one vreg the planner must look at, over all its patterns."""


def _easy_ones_first(alternatives: Iterable[Alternative]) -> Iterator[Alternative]:
    """Yields those that take little effort in their own order, and then the others by effort."""
    hard = []
    for alternative in alternatives:
        if alternative.effort <= _FREE_EFFORT:
            yield alternative
        else:
            hard.append(alternative)
    yield from sorted(hard, key=lambda alternative: alternative.effort)


def reachable(roots: Iterable[Node], only_tentative: bool = False) -> set[Node]:
    """Returns the roots and all that they depend on. `only_tentative` stops at any other node."""
    seen: set[Node] = set()
    level = set(roots)
    while level:
        if only_tentative:
            level = {node for node in level if node.is_tentative}
        seen |= level
        level = {operand for node in level for operand in node.operands} - seen
    return seen


class Builder:
    """The ops recorded for one function, and the place where the next one goes.

    | To record | One | Many |
    |---|---|---|
    | A pure op, or reuse an equal one that is visible | `op`, `record_pure` | `map` |
    | An op that must not be merged, such as a load | `record` | `record_all` |
    | A change of a vreg's type | `cast` | `cast_all` |

    `nodes` is in the order of recording, so each node comes after its operands.
    """

    def __init__(self, first_op: ir.Operation, costs: Costs) -> None:
        self.top = Scope(None)
        """The scope of constants, which go ahead of the function's first op."""
        self.top.before = first_op
        self.scope = self.top
        self.origin = first_op
        """The logical op that new nodes are part of."""
        self.nodes: list[Node] = []
        self.effects: list[Node] = []
        """The nodes that must be emitted, such as stores. Others are only if these need them."""
        self.value_nodes: dict[ir.Value, Node] = {}
        """The nodes that stand for values of the IR."""
        self._costs = costs
        self._open_choices = 0
        """How many calls of `cheapest` are under way."""
        self._templates: dict[tuple[str, tuple[str, ...], Attributes], OpTemplate] = {}
        self._result_nodes: dict[Node, list[Node]] = {}
        self._index_nodes: dict[int, Node] = {}
        self._outside = Place(Scope(None), None, first_op)
        """The place of the nodes that are not emitted, as they stand for values of the IR."""

    @property
    def place(self) -> Place:
        """Where an op that is recorded now will go."""
        return Place(self.scope, self.scope.before, self.origin)

    @contextmanager
    def in_scope(self, scope: Scope, origin: ir.Operation | None = None) -> Iterator[None]:
        """Records into another scope for a while, and as part of another logical op if given.

        In an enclosing scope, ops go ahead of the op whose region is being lowered.
        """
        outer_scope, outer_origin = self.scope, self.origin
        self.scope, self.origin = scope, origin or outer_origin
        try:
            yield
        finally:
            self.scope, self.origin = outer_scope, outer_origin

    def template(
        self, name: str, types: tuple[str, ...], attributes: Attributes = ()
    ) -> OpTemplate:
        """Returns the one template of the ops with this name, result types and attributes."""
        key = name, types, attributes
        template = self._templates.get(key)
        if template is None:
            # An op with no result, a store, is priced as an op on a vreg.
            cost = self._costs.of(name, types[0] if types else WORDS, dict(attributes))
            template = self._templates[key] = OpTemplate(name, types, attributes, cost)
        return template

    def node_for(self, value: NodeOrValue) -> Node:
        """Returns the node that stands for a value of the IR. A node is returned as it is."""
        if isinstance(value, Node):
            return value
        node = self.value_nodes.get(value)
        if node is None:
            node = self.value_nodes[value] = self.placeholder(str(value.type))
        return node

    def placeholder(self, type: str) -> Node:
        """Returns a new node that costs nothing, for a value that is made elsewhere."""
        return Node(OpTemplate("", (type,)), (), self._outside, is_tentative=False)

    def index(self, value: int) -> Node:
        """Returns a constant of type `index`."""
        node = self._index_nodes.get(value)
        if node is None:
            node = self._index_nodes[value] = scalar_constant(self, value, "index")
        return node

    def op(self, name: str, type: str, *operands: NodeOrValue, **attributes: str) -> Node:
        """Records a pure op with one result."""
        if name == BITCAST:
            return self.cast(self.node_for(operands[0]), type)
        template = self.template(name, (type,), tuple(attributes.items()))
        return self.record_pure(template, tuple(map(self.node_for, operands)))

    def record_pure(self, template: OpTemplate, operands: tuple[Node, ...]) -> Node:
        """Records a pure op. If all its operands are constants, it goes among the constants."""
        node = template.pure_nodes.get(operands)
        if node is None or node.place.scope not in self.scope.visible:
            is_constant = all(operand.place.scope is self.top for operand in operands)
            place = Place(self.top, self.top.before, self.origin) if is_constant else None
            [node] = self.record_all(template, [operands], place)
            template.pure_nodes[operands] = node
        return node

    def map(self, template: OpTemplate, *columns: Iterable[Node]) -> list[Node]:
        """Records a pure op for each row of operands. `columns[i]` has each op's operand `i`."""
        # This loop records most nodes, so it looks up nothing that it can keep in a local.
        pure_nodes, nodes, visible = template.pure_nodes, self.nodes, self.scope.visible
        place, is_tentative = self.place, self._open_choices > 0
        results = []
        for operands in zip(*columns, strict=False):
            node = pure_nodes.get(operands)
            if node is None or node.place.scope not in visible:
                node = pure_nodes[operands] = Node(template, operands, place, is_tentative)
                nodes.append(node)
            results.append(node)
        return results

    def record(
        self, template: OpTemplate, operands: Iterable[NodeOrValue], place: Place | None = None
    ) -> Node:
        """Records an op whether or not there is an equal one."""
        return self.record_all(template, [tuple(map(self.node_for, operands))], place)[0]

    def record_all(
        self, template: OpTemplate, rows: Iterable[tuple[Node, ...]], place: Place | None = None
    ) -> list[Node]:
        """Records an op for each row of operands, whether or not there are equal ones."""
        place, is_tentative = place or self.place, self._open_choices > 0
        nodes = [Node(template, operands, place, is_tentative) for operands in rows]
        self.nodes += nodes
        return nodes

    def results(self, node: Node) -> list[Node]:
        """Returns a node for each result of an op that may have several."""
        results = self._result_nodes.get(node)
        if results is None:
            results = self._result_nodes[node] = [
                Node(_result_template(number, type), (node,), node.place, node.is_tentative)
                for number, type in enumerate(node.template.types)
            ]
            self.nodes += results
        return results

    def cast(self, vreg: Node, type: str) -> Node:
        """Returns a vreg's bits as a vreg of another type."""
        return self.cast_all([vreg], type)[0]

    def cast_all(self, vregs: Sequence[Node], type: str) -> list[Node]:
        """Returns each vreg's bits as a vreg of this type. A cast of a cast skips the first."""
        originals = {
            vreg: vreg.operands[0] if vreg.template.name == BITCAST else vreg
            for vreg in dict.fromkeys(vregs)
            if vreg.template.type != type
        }
        if not originals:
            return list(vregs)
        template = self.template(BITCAST, (type,))
        to_cast = [vreg for vreg in originals.values() if vreg.template.type != type]
        if len(to_cast) == 1:  # It may be a constant, which only `record_pure` looks for.
            casts = [self.record_pure(template, (to_cast[0],))]
        else:
            casts = self.map(template, to_cast)
        cast_of = dict(zip(to_cast, casts, strict=True))
        new = {vreg: cast_of.get(original, original) for vreg, original in originals.items()}
        return [new.get(vreg, vreg) for vreg in vregs]

    def cheapest(self, alternatives: Iterable[Alternative], floor: float) -> list[Node]:
        """Records alternatives, and returns the nodes of the first one that costs least.

        An alternative pays only for tentative nodes, as the others are needed anyway. Once one
        costs no more than `floor`, the least that any could, the rest are not tried. Calls may
        nest, and only the outermost makes its choice final.

        Alternatives that take much effort come last, and get no more of it than they might save in
        ops. So the time of the search grows with the code that it emits.
        """
        best_cost = float("inf")
        best_results: list[Node] = []
        best_new_nodes: set[Node] = set()
        spent = 0
        self._open_choices += 1
        for alternative in _easy_ones_first(alternatives):
            if alternative.effort > _FREE_EFFORT:
                spent += alternative.effort
                if spent > _FREE_EFFORT + _EFFORT_PER_SAVED_OP * (best_cost - floor):
                    break
            results = alternative.record()
            new_nodes = reachable(results, only_tentative=True)
            cost = round(sum(node.template.cost for node in new_nodes), _COST_DIGITS)
            if cost < best_cost:
                best_cost, best_results, best_new_nodes = cost, results, new_nodes
            if cost <= round(floor, _COST_DIGITS):
                break
        self._open_choices -= 1
        if not self._open_choices:
            for node in best_new_nodes:
                node.is_tentative = False
        return best_results

    def total_cost(self) -> float:
        """Returns the cost of all that the effects need, with a loop's ops once for each trip."""
        needed = reachable(self.effects)
        total = sum(node.template.cost * node.place.scope.weight for node in needed)
        return round(total, _COST_DIGITS)
