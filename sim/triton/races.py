"""Races between the programs of a grid, in global memory.

Nothing orders two programs but atomics: what one did before a release comes before what another
does after it acquires. All the atomics of one array share a clock, which can hide a race but never
invents one.
"""

from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment

_NOBODY = 0
"""The number of the access that an untouched element has."""


class Access(NamedTuple):
    """One op of one program, between two of that program's releases."""

    moment: Moment
    program: int
    time: int
    verb: str


class Accesses:
    """Numbers the accesses of a run, so that an element needs only a few integers."""

    def __init__(self) -> None:
        self.all: list[Access] = [Access(Moment(None), -1, 0, "")]
        self._numbers: dict[Access, int] = {}
        self._origins = np.array([[-1], [0]])
        """The program and the time of each."""

    def number(self, access: Access) -> int:
        if (number := self._numbers.setdefault(access, len(self.all))) == len(self.all):
            self.all.append(access)
            if number == self._origins.shape[1]:
                self._origins = np.tile(self._origins, 2)
            self._origins[:, number] = access.program, access.time
        return number

    def are_unordered(self, numbers: Array, program: int, clock: Array | None) -> Array:
        """Says of earlier accesses whether they may be at the same time as a program's next."""
        programs = self._origins[0][numbers]
        unordered = (programs != program) & (numbers != _NOBODY)
        return (
            unordered
            if clock is None
            else unordered & (self._origins[1][numbers] > clock[programs])
        )


class History:
    """The last write of each unit of an array, and two of its reads and atomics since then.

    Two are enough to have one that is not the next program's own.
    """

    def __init__(self, name: str, size: int, accesses: Accesses) -> None:
        self._name, self._size, self._accesses = name, size, accesses
        self._last: dict[str, list[Array]] = {}
        """For each verb that has occurred, its one or two arrays of accesses."""

    def refine(self, factor: int) -> None:
        """Cuts each unit into several."""
        self._size *= factor
        self._last = {verb: [x.repeat(factor) for x in own] for verb, own in self._last.items()}

    def note(
        self, units: Array, access: Access, clock: Array | None, changes: Array
    ) -> Fault | None:
        """Records an access. `changes` says where a write has other bits than the last."""
        fault, accesses = None, self._accesses
        for verb, slots in self._last.items():
            if verb == access.verb != "writes":
                continue
            for earlier in (slot[units] for slot in slots):
                races = accesses.are_unordered(earlier, access.program, clock)
                if verb == access.verb:
                    races &= changes
                if fault is None and races.any():
                    fault = self._fault(access, accesses.all[earlier[races].flat[0]])
        if access.verb not in self._last:
            count = 1 if access.verb == "writes" else 2
            self._last[access.verb] = [np.zeros(self._size, np.int32) for _ in range(count)]
        last, *others = self._last[access.verb]
        for before in others:
            replaced = last[units]
            is_kept = accesses.are_unordered(replaced, access.program, clock)
            before[units[is_kept]] = replaced[is_kept]
        last[units] = accesses.number(access)
        return fault

    def _fault(self, access: Access, earlier: Access) -> Fault:
        remedy = "nothing orders two programs but atomics; give each its own elements, or use those"
        notes = [earlier.moment.note(f"{earlier.verb} it"), (None, remedy)]
        return access.moment.fault(f"{access.verb} {self._name} in a data race", notes, Kind.RACE)
