"""Making undefined data, and saying where it came from."""

from typing import NamedTuple

import numpy as np

from mosaic_opt.sim.elements import Array, storage
from mosaic_opt.sim.errors import Fault, Note, Site
from mosaic_opt.sim.values import SHADOW, Value, all_bits, choose


class Origin(NamedTuple):
    description: str
    """Completes "it comes from ..."."""
    site: Site | None


class Poison:
    """With `tracks` off, undefined data is random bits, and no value ever has a shadow."""

    def __init__(self, tracks: bool, seed: int) -> None:
        self.tracks = tracks
        self._origins: dict[Origin, int] = {}
        self._random = np.random.default_rng(seed)

    def fill(self, shape: tuple[int, ...], width: int, origin: Origin) -> Value:
        if not self.tracks:
            return Value(self._random.integers(1 << width, size=shape, dtype=storage(width)))
        number = self._origins.setdefault(origin, len(self._origins) + 1)
        shadow = SHADOW(number << 32) | all_bits(width)
        return Value(np.zeros(shape, storage(width)), np.broadcast_to(shadow, shape))

    def keep(self, defined: Array, value: Value, width: int, origin: Origin) -> Value:
        """`value` where `defined` is true, and undefined elsewhere."""
        if np.all(defined):
            return value
        return choose(defined, value, self.fill(value.shape, width, origin))

    def note(self, shadow: Array) -> Note:
        """Explains the first undefined element of a shadow."""
        flat = np.ravel(shadow)
        origin = list(self._origins)[(int(flat[np.argmax(flat != 0)]) >> 32) - 1]
        return origin.site, f"the undefined data comes from {origin.description}"

    def require(self, value: Value, role: str) -> Array:
        """The bits of a value that decides an address or a branch."""
        if value.shadow is not None and value.shadow.any():
            raise Fault(f"uses undefined data as {role}", [self.note(value.shadow)])
        return value.bits
