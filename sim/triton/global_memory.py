"""The arrays that pointers point into. Array n starts at the address (n + 1) * 2^44."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.sim.elements import Array, storage
from mosaic_opt.sim.errors import Fault, Moment, expect, format_index
from mosaic_opt.sim.triton.races import History
from mosaic_opt.sim.values import SHADOW, Value, make_value, spread, without_repeats

_SHIFT = 44
_HALF = 1 << _SHIFT - 1


class GlobalArray:
    """One argument's bytes. Undefined data and races are followed in units of `unit` bytes."""

    def __init__(self, name: str, bits: Array, history: History | None) -> None:
        self.name, self.history = name, history
        self.element_bytes = self.unit = bits.itemsize
        self.size = bits.nbytes
        self._bytes = np.zeros(-(-self.size // 8) * 8, np.uint8)
        self._bytes[: self.size] = np.ravel(bits).view(np.uint8)
        self.shadow: Array | None = None
        self.spoiled_by: Moment | None = None
        """The last op that stored undefined data."""
        self.clock: Array | None = None
        """What its atomics have released."""

    def elements(self, size: int) -> Array:
        """Returns its contents as writable elements of some bytes each."""
        return self._bytes.view(storage(8 * size))[: self.size // size]

    def units(self, indices: Array, size: int) -> Array:
        """Returns the units of each element: (*indices, units)."""
        if size < self.unit:
            factor, self.unit = self.unit // size, size
            self.shadow = None if self.shadow is None else self.shadow.repeat(factor)
            if self.history:
                self.history.refine(factor)
        count = size // self.unit
        return (
            indices[..., np.newaxis] if count == 1 else np.add.outer(indices * count, range(count))
        )

    def read(self, indices: Array, size: int) -> Value:
        bits = self.elements(size).take(indices)
        if self.shadow is None:
            return Value(bits)
        units = self.units(indices, size)
        return make_value(bits, spread(self.shadow[units].max(axis=-1), 8 * size))

    def write(self, indices: Array, size: int, value: Value, moment: Moment) -> None:
        self.elements(size)[indices] = value.bits
        if value.shadow is None and self.shadow is None:
            return
        units, shadow = self.units(indices, size), value.full_shadow()
        if self.shadow is None:
            self.shadow = np.zeros(self.size // self.unit, SHADOW)
        self.shadow[units] = shadow[..., np.newaxis]
        if shadow.any():
            self.spoiled_by = moment


class Part(NamedTuple):
    """Those of an access's elements that are in one array."""

    array: GlobalArray
    indices: Array
    where: Array | None
    """Which elements of the access they are. None stands for all, in the access's own shape."""


class GlobalMemory:
    """All the arrays of a run."""

    def __init__(self) -> None:
        self.arrays: list[GlobalArray] = []
        self.changes = 0
        """It counts the writes, so that a program that spins can tell if it may hope."""

    def add(self, array: GlobalArray) -> int:
        """Returns the array's address."""
        self.arrays.append(array)
        return len(self.arrays) << _SHIFT

    def locate(self, addresses: Array, mask: Array | None, size: int) -> Iterator[Part]:
        """Finds the elements that a mask leaves on. Raises `Fault` for one outside its array."""
        addresses = np.asarray(addresses).view(np.int64)
        if mask is not None and without_repeats(mask).all():
            mask = None
        active = addresses if mask is None else addresses[mask]
        if not active.size:
            return
        start = int(active.flat[0])
        number = (start + _HALF) >> _SHIFT
        offsets = active - (number << _SHIFT)
        # One pass has every bit of any offset, and so shows one that is negative or misaligned.
        all_bits = int(np.bitwise_or.reduce(offsets, axis=None))
        if not 0 <= all_bits < _HALF:
            numbers = (addresses + _HALF) >> _SHIFT
            if len(distinct := np.unique(numbers if mask is None else numbers[mask])) > 1:
                for number in distinct:
                    own = numbers == number
                    yield from self.locate(addresses, own if mask is None else own & mask, size)
                return
        if not 0 < number <= len(self.arrays):
            raise Fault(f"uses the address {start:#x}, which is in no argument", kind=Kind.BOUNDS)
        array = self.arrays[number - 1]
        last = array.size - size
        if all_bits < 0 or (all_bits > last and offsets.max() > last):
            raise _outside(array, addresses - (number << _SHIFT), mask, size)
        expect(
            not all_bits % size, f"uses an address in {array.name} that is no multiple of {size}"
        )
        offsets >>= size.bit_length() - 1
        yield Part(array, offsets, mask)


def _outside(array: GlobalArray, offsets: Array, mask: Array | None, size: int) -> Fault:
    is_outside = ((offsets < 0) | (offsets + size > array.size)) & (True if mask is None else mask)
    first = np.unravel_index(np.argmax(is_outside), offsets.shape)
    element, count = offsets[first] // array.element_bytes, array.size // array.element_bytes
    message = f"accesses element {element} of {array.name}, which has {count}"
    where = f"{np.count_nonzero(is_outside)} of its {offsets.size} pointers are outside"
    notes = [(None, f"{where}, first at {format_index(first)}; a mask must turn those off")]
    return Fault(message, notes if offsets.shape else [], kind=Kind.BOUNDS)
