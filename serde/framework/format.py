"""The framework that takes a module between wire versions, one step at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeVar

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework import envelope
from mosaic_opt.serde.framework.serialized_op import Route, SerializedOp

Rule = Callable[[SerializedOp], None]


class Step(Protocol):
    def upgrade(self, op: SerializedOp) -> None: ...
    def downgrade(self, op: SerializedOp) -> None: ...


S = TypeVar("S", bound=Step)


class TooNew(Exception):
    """Raised by a downgrade that would change the meaning. The framework adds the versions."""

    def __init__(self, what: str, remedy: str = "") -> None:
        super().__init__(what)
        self.remedy = f"; {remedy}" if remedy else ""


class _Respelling(NamedTuple):
    rule: Rule
    having: str | None

    def concerns(self, op: ir.Operation) -> bool:
        return self.having is None or self.having in op.attributes


class Format:
    """The history of one dialect's wire format."""

    def __init__(self) -> None:
        self.latest = 1
        self._steps: dict[str, dict[int, list[Step]]] = defaultdict(lambda: defaultdict(list))
        self._on_reading: dict[str, list[_Respelling]] = defaultdict(list)
        self._on_writing: dict[str, list[_Respelling]] = defaultdict(list)

    def version(self, number: int) -> None:
        """Declares a version that changes no op's form."""
        self.latest = max(self.latest, number)

    def step(self, *names: str, since: int) -> Callable[[type[S]], type[S]]:
        """Registers the change that version `since` made to these ops."""

        def register(cls: type[S]) -> type[S]:
            self.version(since)
            for name in names:
                self._steps[name][since].append(cls())
            return cls

        return register

    def respell(
        self, *names: str, having: str | None = None, reading: bool = True, writing: bool = True
    ) -> Callable[[Rule], Rule]:
        """Registers a rule that gives ops today's form, whatever version they come from.

        It runs after the upgrades and before the downgrades, on ops that have `having`.
        """

        def register(rule: Rule) -> Rule:
            for table in [self._on_reading] * reading + [self._on_writing] * writing:
                for name in names:
                    table[name].append(_Respelling(rule, having))
            return rule

        return register

    def deserialize(self, module: ir.Operation) -> None:
        route = Route(envelope.read_version(module, self.latest), self.latest)
        envelope.check_prefixes(module)
        versions = range(route.source + 1, self.latest + 1)
        for op in self._concerned(module, route, versions, self._on_reading):
            for version in versions:
                for step in self._steps[op.name].get(version, ()):
                    step.upgrade(op)
            self._respell(op, self._on_reading)
            op.commit()
        envelope.strip_prefixes(module)

    def serialize(self, module: ir.Operation, target: int, released_only: bool) -> None:
        route = Route(self.latest, target, released_only)
        envelope.add_prefixes(module)
        versions = range(self.latest, target, -1)
        for op in self._concerned(module, route, versions, self._on_writing):
            self._respell(op, self._on_writing)
            for version in versions:
                try:
                    for step in reversed(self._steps[op.name].get(version, ())):
                        step.downgrade(op)
                except TooNew as what:
                    message = f"{what} needs version {version}, but the target is {target}"
                    raise op.error(message + what.remedy) from None
            op.commit()
        version_type = ir.IntegerType.get_signless(64)
        module.attributes[envelope.VERSION_ATTRIBUTE] = ir.IntegerAttr.get(version_type, target)

    def _concerned(
        self,
        module: ir.Operation,
        route: Route,
        versions: range,
        respellings: dict[str, list[_Respelling]],
    ) -> Iterator[SerializedOp]:
        """The ops that some rule applies to. The others are left alone, which is most."""
        stepped = {
            name for name, steps in self._steps.items() if not steps.keys().isdisjoint(versions)
        }
        found = [
            op
            for op in nested_ops(module)
            if (name := op.name.removeprefix(envelope.PREFIX)) in stepped
            or (name in respellings and any(each.concerns(op) for each in respellings[name]))
        ]
        return (SerializedOp(op, route) for op in found)

    @staticmethod
    def _respell(op: SerializedOp, respellings: dict[str, list[_Respelling]]) -> None:
        for rule, having in respellings.get(op.name, ()):
            if having is None or having in op:
                rule(op)


MOSAIC = Format()
step, respell = MOSAIC.step, MOSAIC.respell
