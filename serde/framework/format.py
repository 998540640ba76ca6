"""Takes a module between the wire versions of one envelope, a step at a time.

A `Format` holds two kinds of rule, both registered by the names of the ops that they change:

- A *step* is what one version changed. It has an upgrade and a downgrade.
- A *respelling* gives an op today's form, whatever version it comes from. It serves for changes
  that came with no version number.

With steps at versions 2 and 5, and 6 as the latest, an op goes through these:

    reading version 1:  upgrade to 2, upgrade to 5, respell, strip the prefix
    writing version 3:  add the prefix, respell, downgrade from 5

Rules run while the op is inside the envelope, so it may have any form between two of them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, Protocol, TypeVar

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework.envelope import Envelope
from mosaic_opt.serde.framework.serialized_op import Route, SerializedOp

Rule = Callable[[SerializedOp], None]


class Step(Protocol):
    """The change that one wire version made to an op, in both directions."""

    def upgrade(self, op: SerializedOp) -> None:
        """Gives an op of the version before the form of this one."""

    def downgrade(self, op: SerializedOp) -> None:
        """Does the reverse. Raises `TooNew` if the older form cannot mean the same."""


StepT = TypeVar("StepT", bound=Step)


class TooNew(Exception):
    """Raised by a downgrade that would change the meaning.

    `what` follows the op's name in the error, and the format adds the versions: `TooNew("with a
    core_id")` gives "'tpu.sem_signal' with a core_id needs version 2, but the target is 1".
    """

    def __init__(self, what: str, remedy: str = "") -> None:
        super().__init__(what)
        self.remedy = remedy


class _Respelling(NamedTuple):
    """A rule, and the attribute that an op must have for it to run, if there is one."""

    rule: Rule
    having: str | None

    def applies(self, attributes: ir.OpAttributeMap | dict[str, ir.Attribute]) -> bool:
        return self.having is None or self.having in attributes


_Respellings = dict[str, list[_Respelling]]
"""The respellings of each op, by its name, in the order in which they run."""


class Format:
    """The history of the ops inside one envelope. Its versions count from 1 to `latest`.

    `helper_ops` names the ops that rules emit only to give another op an operand. One of those is
    erased when a rule takes away its last use.
    """

    def __init__(self, envelope: Envelope, helper_ops: Collection[str] = ()) -> None:
        self.envelope = envelope
        self.latest = 1
        self._helper_ops = helper_ops
        self._steps: dict[str, dict[int, list[Step]]] = defaultdict(lambda: defaultdict(list))
        """The steps of each op, by its name and then by their version."""
        self._on_reading: _Respellings = defaultdict(list)
        self._on_writing: _Respellings = defaultdict(list)

    def version(self, number: int) -> None:
        """Declares a version that changes no op's form."""
        self.latest = max(self.latest, number)

    def step(self, *names: str, since: int) -> Callable[[type[StepT]], type[StepT]]:
        """Registers a class as the change that version `since` made to the named ops."""

        def register(cls: type[StepT]) -> type[StepT]:
            self.version(since)
            for name in names:
                self._steps[name][since].append(cls())
            return cls

        return register

    def respell(
        self, *names: str, having: str | None = None, reading: bool = True, writing: bool = True
    ) -> Callable[[Rule], Rule]:
        """Registers a rule that gives the named ops today's form, whatever their version.

        It runs after the upgrades and before the downgrades, on the ops that have the attribute
        `having`, or on all. `reading` and `writing` say in which directions.
        """

        def register(rule: Rule) -> Rule:
            for name in names:
                if reading:
                    self._on_reading[name].append(_Respelling(rule, having))
                if writing:
                    self._on_writing[name].append(_Respelling(rule, having))
            return rule

        return register

    def edit(self, op: ir.Operation, route: Route) -> SerializedOp:
        """Returns an op of this envelope in the form that rules change."""
        return SerializedOp(op, route, self.envelope, self._helper_ops)

    def deserialize(self, module: ir.Operation) -> None:
        """Upgrades a module of any version in place, and takes it out of the envelope."""
        route = Route(source=self.envelope.read_version(module, self.latest), target=self.latest)
        self.envelope.check_prefixes(module)
        versions = range(route.source + 1, self.latest + 1)
        for op in self._ops_with_rules(module, route, versions, self._on_reading):
            for version in versions:
                # A step may rename the op. Later versions' steps are those of its new name.
                for step in self._steps[op.name].get(version, ()):
                    step.upgrade(op)
            _respell(op, self._on_reading)
            op.commit()
        self.envelope.strip_prefixes(module)

    def serialize(self, module: ir.Operation, target: int, released_only: bool) -> None:
        """Puts a module into the envelope in place, and downgrades it to the version `target`."""
        route = Route(source=self.latest, target=target, released_only=released_only)
        self.envelope.add_prefixes(module)
        versions = range(self.latest, target, -1)
        for op in self._ops_with_rules(module, route, versions, self._on_writing):
            _respell(op, self._on_writing)
            for version in versions:
                self._downgrade(op, version)
            op.commit()
        self.envelope.write_version(module, target)

    def _downgrade(self, op: SerializedOp, version: int) -> None:
        """Takes an op from `version` to the one before."""
        try:
            for step in reversed(self._steps[op.name].get(version, ())):
                step.downgrade(op)
        except TooNew as refusal:
            message = f"{refusal} needs version {version}, but the target is {op.route.target}"
            if refusal.remedy:
                message += f"; {refusal.remedy}"
            raise op.error(message) from None

    def _ops_with_rules(
        self, module: ir.Operation, route: Route, versions: range, respellings: _Respellings
    ) -> Iterator[SerializedOp]:
        """Yields the ops that some rule applies to. Most have none, and are left alone."""
        with_steps = {
            name for name, steps in self._steps.items() if not steps.keys().isdisjoint(versions)
        }
        prefix, found = self.envelope.prefix, []
        for op in nested_ops(module):
            name = op.name.removeprefix(prefix)
            if name in with_steps or (
                name in respellings
                and any(respelling.applies(op.attributes) for respelling in respellings[name])
            ):
                found.append(op)
        # An op's operands are read only now, since committing an earlier op may replace them.
        for op in found:
            yield self.edit(op, route)


def _respell(op: SerializedOp, respellings: _Respellings) -> None:
    for respelling in respellings.get(op.name, ()):
        if respelling.applies(op.attributes):
            respelling.rule(op)
