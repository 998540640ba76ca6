"""Buffers. Every read and write of simulated memory is a call of `Buffer.read` or `write`.

Three sizes meet here. An *element* is what the kernel sees. An address counts *pieces* of a width
that the caller states; an element is one piece, or several if a bitcast has joined rows that lie
apart. A buffer holds *units*, which are as narrow as the narrowest piece has been.

>>> buffer = Buffer("words", Value(np.array([0x11223344, 0x55667788], np.uint32)), 32)
>>> hex(buffer.read(np.array([[0, 2]]), 16).bits[0])  # One element, of pieces 0 and 2.
'0x77883344'
>>> buffer.unit_count  # That read has split the words.
4
"""

from typing import NamedTuple, Protocol

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.values import SHADOW, Value, join, make_value, split


class Box(NamedTuple):
    """Addresses at regular strides, which need no array to list them. Each is a whole element.

    >>> Box(offset=1, shape=(2, 2), strides=(4, 1)).select(np.arange(8)).tolist()
    [[1, 2], [5, 6]]
    """

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def select(self, flat: Array) -> Array:
        """Returns the items of a flat array at these addresses. The result shares its memory."""
        size = flat.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, self.offset * size, strides)

    def to_array(self) -> Array:
        """Returns the addresses as an array of shape (*shape, 1)."""
        grids = np.indices(self.shape, sparse=True)
        terms = (grid * stride for grid, stride in zip(grids, self.strides, strict=True))
        return np.asarray(sum(terms, self.offset))[..., np.newaxis]


Addresses = Box | Array
"""Where some elements are. An array has the shape (*elements, pieces), lowest piece first."""


class Watcher(Protocol):
    """Hears of each access to a buffer before it is made, and may fail it with a `Fault`."""

    def note_access(self, units: Addresses, unit_count: int, writes: bool) -> None: ...


class Buffer:
    """Bits with no type, and the shadow that says which of them are undefined.

    Both are flat arrays of shape (units,). There is no shadow until undefined data is stored.
    """

    _bits: Array
    _shadow: Array | None

    def __init__(self, name: str, contents: Value, width: int) -> None:
        """Takes over `contents`, and copies it before the first write only if it is read-only."""
        self.name = name
        self._watcher: Watcher | None = None
        self._hold(contents, width)

    @property
    def watcher(self) -> Watcher | None:
        return self._watcher

    def watch(self, watcher: Watcher) -> None:
        self._watcher = watcher

    @property
    def unit_count(self) -> int:
        return int(self._bits.size)

    def capacity(self, width: int) -> int:
        """Returns how many pieces of this width it holds."""
        return int(self._bits.size) * self._unit_width // width

    def read(self, addresses: Addresses, width: int, *, is_final: bool = False) -> Value:
        """Returns the elements at these addresses, which count pieces of `width` bits.

        With `is_final`, nothing will write the buffer again, so the result may share its memory.
        """
        units = self._begin_access(addresses, width, writes=False)
        if isinstance(units, Box):
            shadow = None if self._shadow is None else units.select(self._shadow)
            value = make_value(units.select(self._bits), shadow)
            return value if is_final else value.move(np.copy)
        shadow = None if self._shadow is None else self._shadow[units]
        return join(make_value(self._bits[units], shadow), self._unit_width)

    def write(self, addresses: Addresses, width: int, value: Value) -> None:
        """Stores the elements at these addresses, which count pieces of `width` bits."""
        units = self._begin_access(addresses, width, writes=True)
        if not self._bits.flags.writeable:
            self._bits = self._bits.copy()
        if self._shadow is None and value.shadow is not None:
            self._shadow = np.zeros(self._bits.size, SHADOW)
        if not isinstance(units, Box):
            value = split(value, self._unit_width, units.shape[-1])
        _assign(self._bits, units, value.bits)
        if self._shadow is not None:
            _assign(self._shadow, units, 0 if value.shadow is None else value.shadow)

    def replace(self, contents: Value, width: int) -> None:
        """Takes over new contents of the same size. That counts as a write of everything."""
        old_width = self._unit_width
        self._hold(contents, width)
        # Units must never widen again, since the watcher keeps a record for each.
        self._begin_access(Box(0, (self.capacity(old_width),), (1,)), old_width, writes=True)

    def discard(self) -> None:
        """Frees the memory now, though views of the buffer may live on."""
        self._watcher = None
        self._hold(Value(np.zeros(0, np.uint8)), 8)

    def to_units(self, addresses: Addresses, width: int) -> Addresses:
        """Converts addresses of pieces to those of units. Units that are wider get split first."""
        if width < self._unit_width:
            contents = Value(self._bits, self._shadow)
            self._hold(split(contents, width, self._unit_width // width), width)
        if width == self._unit_width:
            return addresses
        units_per_piece = width // self._unit_width
        pieces = addresses.to_array() if isinstance(addresses, Box) else addresses
        units = pieces[..., np.newaxis] * units_per_piece + np.arange(units_per_piece)
        return units.reshape(*pieces.shape[:-1], pieces.shape[-1] * units_per_piece)

    def _begin_access(self, addresses: Addresses, width: int, writes: bool) -> Addresses:
        """Tells the watcher, and returns the addresses in units."""
        units = self.to_units(addresses, width)
        if self._watcher:
            self._watcher.note_access(units, self._bits.size, writes)
        return units

    def _hold(self, contents: Value, width: int) -> None:
        self._unit_width = width
        self._bits = np.ascontiguousarray(contents.bits).reshape(-1)
        self._shadow = (
            None if contents.shadow is None else np.array(contents.shadow, order="C").reshape(-1)
        )


def _assign(flat: Array, units: Addresses, items: Array) -> None:
    if isinstance(units, Box):
        units.select(flat)[...] = items
    else:
        flat[units] = items
