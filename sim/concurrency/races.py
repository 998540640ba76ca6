"""Data races: two accesses to one place, one of them a write, that nothing puts in order.

Each core has a vector clock, which says how far it knows every core to have come. Its own entry
advances when it signals. An access *ends* at a point of some core's clock: a load or store at once,
and a copy's when a wait proves it done. So the verdict does not depend on when a copy really lands.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment, Note
from mosaic_opt.sim.memory.buffer import Addresses, Box

ATOMIC = "atomic"
_FEWEST_STATES, _UNITS_PER_STATE = 1024, 64


@dataclass(eq=False, slots=True)
class Access:
    moment: Moment
    writes: bool
    ends: list[tuple[int, int]] = field(default_factory=list)
    """Cores' numbers and times. It is over for whoever knows of any one."""
    group: Hashable = None
    """Accesses of one group do not race, as atomic additions do not."""
    explain: Callable[[], Iterable[Note]] | None = None
    """What a race with it is told, if it is more than a load or store."""

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"

    def is_over(self, clock: Array) -> bool:
        return any(clock[core] >= time for core, time in self.ends)

    def conflicts_with(self, other: "Access") -> bool:
        is_related = other is self or (self.group is not None and self.group == other.group)
        return (self.writes or other.writes) and not is_related


State = tuple[Access, ...]
"""The accesses to a place that a later one could race with."""


class History:
    """Of one buffer: for each unit, the number of its state."""

    def __init__(self, name: str, first: State) -> None:
        self._name, self._states, self._room = name, [first], _FEWEST_STATES
        self._numbers: Array | None = None

    @property
    def is_empty(self) -> bool:
        return self._numbers is None

    def add(
        self, addresses: Addresses, size: int, access: Access, clock: Array, keep: bool = True
    ) -> None:
        """Fails if the access races with an earlier one. `size` counts the buffer's units."""
        if self._numbers is None:
            self._numbers = np.zeros(size, np.int32)
        elif self._numbers.size < size:
            self._numbers = np.repeat(self._numbers, size // self._numbers.size)
        flat, where = (
            (addresses.of(self._numbers), ...)
            if isinstance(addresses, Box)
            else (self._numbers, addresses)
        )
        if not (under := flat[where]).size:
            return
        first = under.flat[0]
        found = [first] if (under == first).all() else np.unique(under)
        states = [self._after(self._states[each], access, clock) for each in found]
        if not keep:
            return
        numbers = {each: n for n, each in enumerate(dict.fromkeys(states), len(self._states))}
        if len(numbers) == 1:
            flat[where] = len(self._states)
        else:
            flat[where] = np.array([numbers[each] for each in states])[
                np.searchsorted(found, under)
            ]
        self._states += numbers
        if len(self._states) > max(self._room, size // _UNITS_PER_STATE):
            self._forget_unused_states(self._numbers)

    def _after(self, state: State, access: Access, clock: Array) -> State:
        kept = []
        for earlier in state:
            if not earlier.is_over(clock):
                if access.conflicts_with(earlier):
                    raise self._race(earlier, access)
                kept += [earlier] * (earlier is not access)
            elif access.group is not None or (earlier.writes and not access.writes):
                # What races with it need not race with this access, unless they are alike.
                kept += [earlier] * (
                    (earlier.group, earlier.writes) != (access.group, access.writes)
                )
        return (*kept, access)

    def _race(self, earlier: Access, access: Access) -> Fault:
        remedy = "nothing orders the two; put a barrier, or a signal and its wait, between them"
        notes = [earlier.moment.note(f"{earlier.verb} it"), (None, remedy)]
        return access.moment.fault(
            f"{access.verb} {self._name} in a data race",
            [*earlier.explain()] if earlier.explain else notes,
        )

    def _forget_unused_states(self, numbers: Array) -> None:
        is_used = np.zeros(len(self._states), np.bool_)
        is_used[numbers] = True
        self._numbers = (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]
        self._states = [self._states[each] for each in np.flatnonzero(is_used)]
        self._room = max(_FEWEST_STATES, 2 * len(self._states))
