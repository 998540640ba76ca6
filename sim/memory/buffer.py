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

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.values import SHADOW, Value, all_bits, join, make_value, split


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


Unchanged = Callable[[], Array]
"""Says of each unit of a write whether the buffer already has there what is to be written."""


class Watcher(Protocol):
    """Hears of each access to a buffer before it is made, and may fail it with a `Fault`."""

    def note_access(
        self, units: Addresses, unit_count: int, writes: bool, unchanged: Unchanged | None
    ) -> None: ...


class Buffer:
    """Bits with no type, and the shadow that says which of them are undefined.

    Both are flat arrays of shape (units,). There is no shadow until undefined data is stored.

    An output that starts undefined also has a flag for each unit that has never been written. Such
    a unit reads as undefined, but can be told from one in which undefined data was stored.
    """

    _bits: Array
    _shadow: Array | None
    _unwritten: Array | None = None
    _unwritten_origin: Array = 0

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

    @property
    def unit_width(self) -> int:
        return self._unit_width

    @property
    def has_unwritten(self) -> bool:
        return self._unwritten is not None

    def mark_unwritten(self, origin: Array) -> None:
        """Flags every unit as never written. `origin` is the high half of their shadow."""
        self._unwritten, self._unwritten_origin = np.ones(self._bits.size, np.bool_), origin

    def forget_unwritten(self) -> None:
        """Lets the units that were never written read as the bits that they hold."""
        self._unwritten = None

    def capacity(self, width: int) -> int:
        """Returns how many pieces of this width it holds."""
        return int(self._bits.size) * self._unit_width // width

    def read(self, addresses: Addresses, width: int, *, is_final: bool = False) -> Value:
        """Returns the elements at these addresses, which count pieces of `width` bits.

        With `is_final`, nothing will write the buffer again, so the result may share its memory.
        """
        units = self._begin_access(addresses, width, writes=False)
        value = self._select(units)
        if isinstance(units, Box):
            return value if is_final else value.move(np.copy)
        return join(value, self._unit_width)

    def _select(self, units: Addresses) -> Value:
        shadow = None if self._shadow is None else _select(self._shadow, units)
        if self._unwritten is not None and (unwritten := _select(self._unwritten, units)).any():
            undefined = self._unwritten_origin | all_bits(self._unit_width)
            shadow = np.where(unwritten, undefined, SHADOW(0) if shadow is None else shadow)
        return make_value(_select(self._bits, units), shadow)

    def holds(self, units: Addresses, value: Value) -> Array:
        """Says of each unit whether it has its part of a value. All undefined data is alike."""
        if not isinstance(units, Box):
            value = split(value, self._unit_width, units.shape[-1])
        held = self._select(units)
        is_undefined = held.full_shadow() != 0
        has_same_bits = is_undefined | (held.bits == value.bits)
        return has_same_bits & (is_undefined == (value.full_shadow() != 0))

    def write(self, addresses: Addresses, width: int, value: Value) -> None:
        """Stores the elements at these addresses, which count pieces of `width` bits."""
        units = self.to_units(addresses, width)
        if self._watcher:
            self._watcher.note_access(
                units, self._bits.size, True, partial(self.holds, units, value)
            )
        if self._unwritten is not None:
            _assign(self._unwritten, units, False)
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
        old_width, self._unwritten = self._unit_width, None
        self._hold(contents, width)
        # Units must never widen again, since the watcher keeps a record for each.
        self._begin_access(Box(0, (self.capacity(old_width),), (1,)), old_width, writes=True)

    def discard(self) -> None:
        """Frees the memory now, though views of the buffer may live on."""
        self._watcher = self._unwritten = None
        self._hold(Value(np.zeros(0, np.uint8)), 8)

    def to_units(self, addresses: Addresses, width: int) -> Addresses:
        """Converts addresses of pieces to those of units. Units that are wider get split first."""
        if width < self._unit_width:
            contents = Value(self._bits, self._shadow)
            count = self._unit_width // width
            self._hold(split(contents, width, count), width)
            if self._unwritten is not None:
                self._unwritten = np.repeat(self._unwritten, count)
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
            self._watcher.note_access(units, self._bits.size, writes, None)
        return units

    def _hold(self, contents: Value, width: int) -> None:
        self._unit_width = width
        self._bits = np.ascontiguousarray(contents.bits).reshape(-1)
        self._shadow = (
            None if contents.shadow is None else np.array(contents.shadow, order="C").reshape(-1)
        )


def _select(flat: Array, units: Addresses) -> Array:
    return units.select(flat) if isinstance(units, Box) else flat[units]


def _assign(flat: Array, units: Addresses, items: Array) -> None:
    if isinstance(units, Box):
        units.select(flat)[...] = items
    else:
        flat[units] = items
