"""Buffers. Every read and write of simulated memory is a call of `Buffer.read` or `write`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.values import SHADOW, Value, checked, join, split

if TYPE_CHECKING:
    from mosaic_opt.sim.concurrency.races import Access


class Box(NamedTuple):
    """Addresses at regular strides, which need no array to list them."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, flat: Array) -> Array:
        size = flat.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, self.offset * size, strides)

    def listed(self) -> Array:
        grids = np.indices(self.shape, sparse=True)
        terms = (grid * stride for grid, stride in zip(grids, self.strides, strict=True))
        return np.asarray(sum(terms, self.offset))[..., np.newaxis]


Addresses = Box | Array
"""Counted in pieces of some width. An array's last axis lists the pieces of one element."""


class Buffer:
    """Bits with no type. They are held in units as narrow as the narrowest view has been."""

    def __init__(self, name: str, contents: Value, width: int) -> None:
        """Takes over `contents`, and copies it before the first write only if it is read-only."""
        self.name = name
        self.watcher: Callable[[Addresses, int, bool | Access], None] | None = None
        """It gets the units, their number in all, and whether they are written or by what."""
        self._hold(contents, width)

    def replace(self, contents: Value, width: int) -> None:
        """Counts as a write of everything."""
        unit = self._unit
        self._hold(contents, width)
        self.announce(Box(0, (self.capacity(unit),), (1,)), unit, True)

    def discard(self) -> None:
        self.watcher = None
        self._hold(Value(np.zeros(0, np.uint8)), 8)

    def announce(self, addresses: Addresses, width: int, access: "bool | Access") -> Addresses:
        """Tells the watcher, and returns the addresses in units."""
        addresses = self._in_units(addresses, width)
        if self.watcher:
            self.watcher(addresses, self._bits.size, access)
        return addresses

    def _hold(self, contents: Value, width: int) -> None:
        self._unit = width
        self._bits = np.ascontiguousarray(contents.bits).reshape(-1)
        self._shadow = (
            None if contents.shadow is None else np.array(contents.shadow, order="C").reshape(-1)
        )

    def capacity(self, width: int) -> int:
        return int(self._bits.size) * self._unit // width

    def read(self, addresses: Addresses, width: int, final: bool = False) -> Value:
        """With `final`, nothing will write the buffer again, so the result may share its memory."""
        addresses = self.announce(addresses, width, False)
        if isinstance(addresses, Box):
            bits = addresses.of(self._bits)
            shadow = None if self._shadow is None else addresses.of(self._shadow)
            value = checked(bits, shadow)
            return value if final else value.move(np.copy)
        shadow = None if self._shadow is None else self._shadow[addresses]
        return join(checked(self._bits[addresses], shadow), self._unit)

    def write(self, addresses: Addresses, width: int, value: Value) -> None:
        addresses = self.announce(addresses, width, True)
        if not self._bits.flags.writeable:
            self._bits = self._bits.copy()
        if self._shadow is None and value.shadow is not None:
            self._shadow = np.zeros(self._bits.size, SHADOW)
        if not isinstance(addresses, Box):
            value = split(value, self._unit, addresses.shape[-1])
        for flat, new in (self._bits, value.bits), (self._shadow, value.shadow):
            if flat is not None and isinstance(addresses, Box):
                addresses.of(flat)[...] = 0 if new is None else new
            elif flat is not None:
                flat[addresses] = 0 if new is None else new

    def _in_units(self, addresses: Addresses, width: int) -> Addresses:
        if width < self._unit:
            self._hold(split(Value(self._bits, self._shadow), width, self._unit // width), width)
        if width == self._unit:
            return addresses
        count = width // self._unit
        pieces = addresses.listed() if isinstance(addresses, Box) else addresses
        units = pieces[..., np.newaxis] * count + np.arange(count)
        return units.reshape(*pieces.shape[:-1], pieces.shape[-1] * count)
