"""Recording vreg ops. They become IR at the end, and only if an effect needs them.

Equal ops are recorded once. As recording is cheap and leaves no trace in the IR, a rule can try
several ways to the same vregs, and take the one that costs least.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from mosaic_opt.layout.tpu.costs import Costs
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import dense_array, width_of

WORDS, FLAGS = f"vector<{SUBLANES}x{LANES}xi32>", f"vector<{SUBLANES}x{LANES}xi1>"
Attributes = tuple[tuple[str, str], ...]
BITCAST = "tpu.bitcast_vreg"
_USUAL_TRIPS = 8
"""For weighing the ops of a loop whose bounds are not constants."""


@lru_cache
def vreg_type(element: str, width: int | None = None) -> str:
    packing = 32 // (width or width_of(element))
    return f"vector<{SUBLANES}x{LANES}x{f'{packing}x' if packing > 1 else ''}{element}>"


class Emitter(Protocol):
    """A `Builder`, or a `Plan` that one will later follow."""

    def op(self, name: str, type: str, *operands: Any, **attributes: str) -> Any: ...


def number(e: Emitter, value: int, type: str = "i32") -> Any:
    return e.op("arith.constant", type, value=f"{value} : {type}")


def splat(e: Emitter, word: int) -> Any:
    signed = (word + (1 << 31)) % (1 << 32) - (1 << 31)
    return e.op("arith.constant", WORDS, value=f"dense<{signed}> : {WORDS}")


def iota(e: Emitter, dim: int) -> Any:
    return e.op("tpu.iota", WORDS, dimensions=dense_array([dim]))


def rotate(e: Emitter, vreg: Any, amount: int, dim: int, type: str = WORDS) -> Any:
    return (
        e.op("tpu.dynamic_rotate", type, vreg, number(e, amount), dimension=f"{dim} : si32")
        if amount
        else vreg
    )


def select(e: Emitter, mask: Any, chosen: Any, other: Any, type: str = WORDS) -> Any:
    return e.op("arith.select", type, mask, chosen, other)


def nonzero(e: Emitter, word: Any) -> Any:
    """A scalar condition as a mask. libtpu has no select of vregs by a scalar."""
    words = e.op("vector.broadcast", WORDS, word)
    return e.op("arith.cmpi", FLAGS, words, splat(e, 0), predicate="1")


def arithmetic(e: Emitter, name: str, word: Any, constant: int) -> Any:
    return e.op(f"arith.{name}", "i32", word, number(e, constant))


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


class Spec:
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
def _result(position: int, type: str) -> Spec:
    spec = Spec("", (type,), (), 0)
    spec.result_number = position
    return spec


class Place(NamedTuple):
    scope: Scope
    before: ir.Operation | None
    origin: ir.Operation
    """The logical op that it is part of."""


class Node:
    """An op, and its first result."""

    __slots__ = ("is_tentative", "operands", "place", "spec", "value")

    def __init__(
        self, spec: Spec, operands: tuple["Node", ...], place: Place, is_tentative: bool
    ) -> None:
        self.spec, self.operands, self.place = spec, operands, place
        self.is_tentative = is_tentative
        self.value: Any = None


Operand = Node | ir.Value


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
        self._specs: dict[Hashable, Spec] = {}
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

    def spec(self, name: str, types: tuple[str, ...], attributes: Attributes = ()) -> Spec:
        if (spec := self._specs.get((name, types, attributes))) is None:
            cost = self._costs.of(name, types[0] if types else WORDS, dict(attributes))
            spec = self._specs[name, types, attributes] = Spec(name, types, attributes, cost)
        return spec

    def given(self, value: Operand) -> Node:
        """A value that is in the IR already."""
        if isinstance(value, Node):
            return value
        if (node := self._given.get(value)) is None:
            node = self._given[value] = self.unknown(str(value.type))
            node.value = value
        return node

    def unknown(self, type: str) -> Node:
        return Node(Spec("", (type,), (), 0), (), self._outside, False)

    def index(self, value: int) -> Node:
        if (node := self._indices.get(value)) is None:
            node = self._indices[value] = number(self, value, "index")
        return node

    def record(self, spec: Spec, operands: Iterable[Operand], place: Place | None = None) -> Node:
        """Records an op whether or not there is an equal one."""
        return self.records(spec, [tuple(map(self.given, operands))], place)[0]

    def records(
        self, spec: Spec, rows: Iterable[tuple[Node, ...]], place: Place | None = None
    ) -> list[Node]:
        place, is_tentative = place or self.place, self._trials > 0
        nodes = [Node(spec, operands, place, is_tentative) for operands in rows]
        self.nodes += nodes
        return nodes

    def map(self, spec: Spec, *columns: Iterable[Node]) -> list[Node]:
        """One pure op for each row of operands."""
        known, nodes, place, is_tentative = spec.known, self.nodes, self.place, self._trials > 0
        visible, results = self.scope.visible, []
        for operands in zip(*columns, strict=False):
            node = known.get(operands)
            if node is None or node.place[0] not in visible:
                node = known[operands] = Node(spec, operands, place, is_tentative)
                nodes.append(node)
            results.append(node)
        return results

    def op(self, name: str, type: str, *operands: Operand, **attributes: str) -> Node:
        if name == BITCAST:
            return self.casts([self.given(operands[0])], type)[0]
        spec, nodes = self.spec(name, (type,), tuple(attributes.items())), map(self.given, operands)
        return self.one(spec, tuple(nodes))

    def one(self, spec: Spec, operands: tuple[Node, ...]) -> Node:
        """A pure op. It is a constant if its operands are."""
        node = spec.known.get(operands)
        if node is None or node.place[0] not in self.scope.visible:
            is_constant = all(each.place[0] is self.top for each in operands)
            place = Place(self.top, self.top.before, self.origin) if is_constant else None
            (node,) = self.records(spec, [operands], place)
            spec.known[operands] = node
        return node

    def results(self, node: Node) -> list[Node]:
        """Of an op that has any number of them."""
        if (picks := self._results.get(node)) is None:
            picks = self._results[node] = [
                Node(_result(position, type), (node,), node.place, node.is_tentative)
                for position, type in enumerate(node.spec.types)
            ]
            self.nodes += picks
        return picks

    def casts(self, vregs: Sequence[Node], type: str) -> list[Node]:
        others = [each for each in dict.fromkeys(vregs) if each.spec.type != type]
        if not others:
            return list(vregs)
        spec = self.spec(BITCAST, (type,))
        new = {each: each.operands[0] if each.spec.name == BITCAST else each for each in others}
        sources = [each for each in new.values() if each.spec.type != type]
        made = [self.one(spec, (sources[0],))] if len(sources) == 1 else self.map(spec, sources)
        cast = dict(zip(sources, made, strict=True))
        new = {old: cast.get(source, source) for old, source in new.items()}
        return list(map(new.get, vregs, vregs))

    def cast(self, vreg: Node, type: str) -> Node:
        return self.casts([vreg], type)[0]

    def cheapest(self, ways: Iterable[Callable[[], list[Node]]], floor: float) -> list[Node]:
        """Tries each way, until one costs at most `floor`."""
        best: tuple[float, list[Node], set[Node]] = float("inf"), [], set()
        self._trials += 1
        for way in ways:
            new = reachable(nodes := way(), only_tentative=True)
            if (cost := round(sum(each.spec.cost for each in new), 6)) < best[0]:
                best = cost, nodes, new
            if cost <= round(floor, 6):
                break
        self._trials -= 1
        for node in () if self._trials else best[2]:
            node.is_tentative = False
        return best[1]

    def total_cost(self) -> float:
        live = reachable(self.effects)
        return round(sum(each.spec.cost * each.place.scope.weight for each in live), 6)
