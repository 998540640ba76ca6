"""Making undefined data, and saying where it came from."""

from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.elements import Array, Element, storage
from mosaic_opt.sim.errors import Fault, Note, Report, Site, raise_fault
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.values import SHADOW, TRACKED_WIDTH, Value, all_bits, choose

FIRST_LABEL = 1 << 24
"""Origins from here on are the marks of `observers/marks.py`, which are no undefined data."""


class Origin(NamedTuple):
    """Where some undefined data was made."""

    description: str
    """A phrase that completes "the undefined data comes from ..."."""
    site: Site | None


class Poison:
    """The source of all of one run's undefined data. It numbers the origins that shadows name.

    >>> poison = Poison(tracks=True, seed=0)
    >>> scratch = poison.fill((2,), 32, Origin("a new buffer", None))
    >>> poison.note(scratch.shadow)
    (None, 'the undefined data comes from a new buffer')

    With `tracks` off, undefined data is random bits, and no value ever has a shadow.
    """

    def __init__(self, tracks: bool, seed: int, report: Report = raise_fault) -> None:
        self.tracks = tracks
        self._report = report
        self._origins: dict[Origin, int] = {}
        """Each origin's number. They count from 1, in the order of the keys."""
        self._rng = np.random.default_rng(seed)

    def reseed(self, seed: int) -> None:
        """Readies it for another run. The origins keep their numbers."""
        self._rng = np.random.default_rng(seed)

    def fill(self, shape: tuple[int, ...], width: int, origin: Origin) -> Value:
        """Returns a value that is undefined throughout."""
        if not self.tracks:
            return Value(self._rng.integers(1 << width, size=shape, dtype=storage(width)))
        shadow = self.shadow_of(origin) | all_bits(width)
        return Value(np.zeros(shape, storage(width)), np.broadcast_to(shadow, shape))

    def mark_unwritten(self, buffer: Buffer, origin: Origin) -> None:
        """Makes all of a buffer undefined, in a way that still shows which parts get written."""
        if self.tracks:
            buffer.mark_unwritten(self.shadow_of(origin))
        else:
            width = buffer.unit_width
            buffer.replace(self.fill((buffer.unit_count,), width, origin), width)

    def shadow_of(self, origin: Origin) -> Array:
        """Returns the high half of the shadows that come from an origin."""
        number = self._origins.setdefault(origin, len(self._origins) + 1)
        return SHADOW(number << TRACKED_WIDTH)

    def garble(self, value: Value, element: Element) -> Array:
        """Returns a value's bits with NaN, or random integers, for its undefined elements."""
        if element.float_type:
            garbage = element.bits(np.nan)
        else:
            garbage = self._rng.integers(
                1 << element.width, size=value.shape, dtype=element.storage
            )
        return np.where(value.full_shadow() != 0, garbage, value.bits)

    def keep(self, defined: Array, value: Value, width: int, origin: Origin) -> Value:
        """Returns `value` where `defined` is true, and undefined data elsewhere."""
        if np.all(defined):
            return value
        return choose(defined, value, self.fill(value.shape, width, origin))

    def note(self, shadow: Array) -> Note:
        """Returns a note that explains the first undefined element of a shadow."""
        flat = np.ravel(shadow)
        number = int(flat[np.argmax(flat != 0)]) >> TRACKED_WIDTH
        if number >= FIRST_LABEL:
            return None, "it is marked"
        origin = list(self._origins)[number - 1]
        return origin.site, f"the undefined data comes from {origin.description}"

    def require(self, value: Value, role: str) -> Array:
        """Returns the bits of a value that must be defined, as it decides an address or a branch.

        `role` completes "uses undefined data as ...".
        """
        if value.shadow is not None and (fault := self.find_undefined(value, role)):
            self._report(fault)
        return value.bits

    def find_undefined(self, value: Value, role: str) -> Fault | None:
        """Returns the fault that `require` would report."""
        if value.shadow is None or not value.shadow.any():
            return None
        notes = [self.note(value.shadow)]
        return Fault(f"uses undefined data as {role}", notes, kind=Kind.UNDEFINED)
