"""Memref values: a shape and an element type over a buffer, with bounds checks."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import mul
from typing import Self

import numpy as np

from mosaic_opt.sim.elements import Array, Element, Type
from mosaic_opt.sim.errors import Fault, OutOfBounds, expect, format_shape
from mosaic_opt.sim.memory.buffer import Addresses, Box, Buffer, Unchanged
from mosaic_opt.sim.memory.placement import NOWHERE, Index, Mapped, Placement, Strided
from mosaic_opt.sim.values import Value, place

MAX_BUFFER_ELEMENTS = 1 << 32
_CHUNK_ELEMENTS = 1 << 18
"""A whole view is handled this many elements at a time, so that their addresses take a few MB."""

Shape = tuple[int, ...]
Filler = Callable[[Shape, int], Value]
"""Makes a value of a shape and an element width."""


@dataclass(slots=True)
class View:
    """The value of a memref. It is never changed, though the contents of its buffer are.

    Making a view never fails, as kernels make some that they never use. It remembers which of its
    indices are in bounds, and an access to any other fails:

    >>> from mosaic_opt.sim.elements import I32
    >>> buffer = Buffer("x", Value(np.arange(6, dtype=np.uint32)), 32)
    >>> tail = View.over(buffer, Type(I32), (6,)).slice([4], (4,))
    >>> tail.read([0], (2,)).bits.tolist()
    [4, 5]
    >>> tail.read([2], (1,))
    Traceback (most recent call last):
        ...
    mosaic_opt.sim.errors.OutOfBounds: accesses [2], out of bounds of a 4 view of x that lies only \
partly inside it: [0:2]

    A backend whose memrefs have layouts or memory spaces adds them in a subclass.
    """

    buffer: Buffer
    element: Element
    shape: Shape
    placement: Placement
    bounds: tuple[range, ...]
    """The indices that are inside both this view, with its padding, and those it came from."""
    stray: str = ""
    """Why no access is in bounds, if none is. It completes "accesses ..."."""
    padding: Filler | None = None
    """Gives the contents of the elements that the placement puts `NOWHERE`."""
    is_lenient: bool = False
    """Whether the elements that are out of bounds lie `NOWHERE` too, and so may be accessed."""

    @classmethod
    def over(cls, buffer: Buffer, type: Type, shape: Shape, offset: int = 0) -> Self:
        """Returns a view that starts `offset` elements into a buffer."""
        expect(type.layout is None, "uses a layout that cannot be simulated")
        placement = Strided.row_major(type.element.width, shape, offset)
        return cls(buffer, type.element, shape, placement, tuple(map(range, shape)))

    @staticmethod
    def extent(type: Type, shape: Shape) -> int:
        """Returns the number of elements that a buffer for this type needs."""
        return check_buffer_size(math.prod(shape))

    @property
    def byte_count(self) -> int:
        return -(-math.prod(self.shape) * self.element.width // 8)

    # New views.

    def slice(self, start: Sequence[int], shape: Shape) -> Self:
        placement = self.placement.shift(start)
        bounds = tuple(
            range(max(bound.start - first, 0), min(bound.stop - first, end))
            for bound, first, end in zip(self.bounds, start, placement.round_up(shape), strict=True)
        )
        stray = self.stray
        if not stray and not all(bounds):
            misses = any(size and not bound for bound, size in zip(bounds, shape, strict=True))
            stray = self._describe_outside(start, shape) if misses else ""
        return self._derive(shape, placement, bounds, stray)

    def lenient(self, filler: Filler) -> Self:
        """Returns a view in which what is out of bounds reads as `filler`, and is not written."""
        return replace(self, padding=filler, is_lenient=True)

    def take(self, axis: int, indices: Array) -> Self:
        """Picks indices along an axis. Unlike other views, it fails at once if out of bounds."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        for extreme in int(indices.min()), int(indices.max()):
            start = [extreme if dim == axis else 0 for dim in range(len(self.shape))]
            self._locate_block(start, (*before, 1, *after))

        def locate(index: Index) -> Array:
            picked = [*index[:axis], indices[index[axis]], *index[axis + 1 :]]
            return self._locate_inside(picked) if self.is_lenient else self.placement.locate(picked)

        shape = (*before, len(indices), *after)
        placement = Mapped(self.placement.width, locate)
        return self._derive(shape, placement, tuple(map(range, shape)), self.stray)

    def _derive(
        self, shape: Shape, placement: Placement, bounds: tuple[range, ...], stray: str
    ) -> Self:
        """Does what `dataclasses.replace` would, which would take most of a loop of copies."""
        buffer, element, is_lenient = self.buffer, self.element, self.is_lenient
        return type(self)(
            buffer, element, shape, placement, bounds, stray, self.padding, is_lenient
        )

    # Accesses.

    def read(self, start: Sequence[int], shape: Shape, steps: Sequence[int] = ()) -> Value:
        """Reads a block. With `steps`, it takes every so many elements in each dimension."""
        return self._read(self._locate_block(start, shape, steps))

    def write(self, start: Sequence[int], value: Value, steps: Sequence[int] = ()) -> None:
        self._write(self._locate_block(start, value.shape, steps), value)

    def gather(self, index: Index) -> Value:
        return self._read(self._locate_elements(index))

    def scatter(self, index: Index, value: Value) -> None:
        self._write(self._locate_elements(index), value)

    def read_all(self) -> Value:
        return self.read((0,) * len(self.shape), self.shape)

    def write_all(self, value: Value) -> None:
        self.write((0,) * len(self.shape), value)

    def copy_from(self, source: "View") -> None:
        """Copies the source to this view's start."""
        for start, shape in _chunks(source.shape):
            self.write(start, source.read(start, shape))

    def _read(self, addresses: Addresses) -> Value:
        if self.padding is None:
            return self.buffer.read(addresses, self.placement.width)
        is_held = _is_held(addresses)
        held = self.buffer.read(np.asarray(addresses)[is_held], self.placement.width)
        return place(held, is_held, self.padding(is_held.shape, self.element.width))

    def _write(self, addresses: Addresses, value: Value) -> None:
        if self.padding is not None:
            is_held = _is_held(addresses)
            addresses, value = np.asarray(addresses)[is_held], value[is_held]
        self.buffer.write(addresses, self.placement.width, value)

    # Addresses, and their checks.

    def first_address(self) -> int:
        """Returns the address of the first element, which must be in bounds."""
        found = self._locate_block((0,) * len(self.shape), (1,) * len(self.shape))
        return int(found.offset if isinstance(found, Box) else found.flat[0])

    def footprint(self, source: "View | None") -> Iterator[tuple[Addresses, Unchanged | None]]:
        """Yields the buffer's units that the whole view covers, a chunk at a time.

        If they are to get the contents of `source`, each chunk can also say whether it has those.
        """
        for start, shape in _chunks(self.shape):
            addresses, is_held = self._locate_block(start, shape), ...
            if self.padding is not None:
                is_held = _is_held(addresses)
                addresses = np.asarray(addresses)[is_held]
            units = self.buffer.to_units(addresses, self.placement.width)
            if source is None:
                yield units, None
            else:
                yield units, partial(self._holds_block_of, source, start, shape, is_held, units)

    def _holds_block_of(
        self, source: "View", start: Shape, shape: Shape, is_held: Array, units: Addresses
    ) -> Array:
        return self.buffer.holds(units, source.read(start, shape)[is_held])

    def is_same_memory(self, other: "View") -> bool:
        """Says whether each element is at the address of the other view's."""
        if self.buffer is not other.buffer or self.shape != other.shape:
            return False
        if self.placement == other.placement:
            return True
        return self.placement.width == other.placement.width and all(
            np.array_equal(*(_listed(view._locate_block(start, shape)) for view in (self, other)))
            for start, shape in _chunks(self.shape)
        )

    def check_elements(self, index: Index) -> None:
        """Fails now if accessing these elements would."""
        self._locate_elements(index)

    def check_all(self) -> None:
        """Fails now if accessing the whole view would."""
        if self.is_lenient:
            return
        origin = (0,) * len(self.shape)
        self._check_block(origin, self.shape)
        if isinstance(self.placement, Strided):
            self._locate_block(origin, self.shape)
        elif 0 not in self.shape:
            self._locate_elements([np.array([0, size - 1]) for size in self.shape])

    def _locate_block(
        self, start: Sequence[int], shape: Shape, steps: Sequence[int] = ()
    ) -> Addresses:
        """Returns the addresses of a block, which must be in bounds."""
        spans: Sequence[int] = shape
        if steps:
            spans = [(size - 1) * step + 1 for size, step in zip(shape, steps, strict=True)]
        placement = self.placement
        if not self.is_lenient:
            self._check_block(start, spans)
        if isinstance(placement, Strided) and 0 not in shape and not self.is_lenient:
            first, strides = placement.address(start), placement.strides
            last = first + sum(map(mul, spans, strides)) - sum(strides)
            self._check_address_range(first, last)
            return Box(first, shape, tuple(map(mul, strides, steps)) if steps else strides)
        grids, steps = np.indices(shape, sparse=True), steps or (1,) * len(shape)
        index = [first + grid * step for first, grid, step in zip(start, grids, steps, strict=True)]
        if self.is_lenient:
            return self._locate_inside(index)
        return self._check_addresses(placement.locate(index))

    def _locate_elements(self, index: Index) -> Array:
        """Returns the addresses of single elements, which must be in bounds."""
        if self.is_lenient:
            return self._locate_inside(index)
        index = np.broadcast_arrays(*(np.asarray(along, np.int64) for along in index))
        for bound, along in zip(self.bounds, index, strict=True):
            is_outside = (along < bound.start) | (along >= bound.stop) | bool(self.stray)
            if is_outside.any():
                culprit = np.unravel_index(np.argmax(is_outside), is_outside.shape)
                self._check_block([int(axis[culprit]) for axis in index], [1] * len(index))
        return self._check_addresses(self.placement.locate(index))

    def _locate_inside(self, index: Index) -> Array:
        """Returns the addresses of single elements, with `NOWHERE` for those out of bounds."""
        index = np.broadcast_arrays(*(np.asarray(along, np.int64) for along in index))
        is_inside = np.full(index[0].shape if index else (), not self.stray)
        for bound, along in zip(self.bounds, index, strict=True):
            is_inside &= (along >= bound.start) & (along < bound.stop)
        addresses = self.placement.locate([np.where(is_inside, along, 0) for along in index])
        return self._check_addresses(np.where(is_inside[..., np.newaxis], addresses, NOWHERE))

    def _check_block(self, start: Sequence[int], spans: Sequence[int]) -> None:
        if min(spans, default=1) < 1:
            return
        if self.stray:
            raise OutOfBounds(f"accesses {self.stray}")
        for bound, first, span in zip(self.bounds, start, spans, strict=True):
            if first < bound.start or first + span > bound.stop:
                raise OutOfBounds(f"accesses {self._describe_outside(start, spans)}")

    def _check_addresses(self, addresses: Array) -> Array:
        """Returns the addresses, if the buffer has them. After a cast, a view may outgrow it."""
        if self.is_lenient:
            return np.where(
                addresses < self.buffer.capacity(self.placement.width), addresses, NOWHERE
            )
        if addresses.size:
            lowest = 0 if self.padding else int(addresses.min())
            self._check_address_range(lowest, int(addresses.max()))
        return addresses

    def _check_address_range(self, lowest: int, highest: int) -> None:
        capacity = self.buffer.capacity(self.placement.width)
        if lowest < 0 or highest >= capacity:
            address = lowest if lowest < 0 else highest
            raise OutOfBounds(
                f"accesses element {address} of {self.buffer.name}, out of bounds of the "
                f"{capacity} that it holds"
            )

    def _is_wholly_in_bounds(self) -> bool:
        sizes = zip(self.bounds, self.shape, strict=True)
        return all(bound.start <= 0 and size <= bound.stop for bound, size in sizes)

    def _describe_outside(self, start: Sequence[int], spans: Sequence[int]) -> str:
        block = _format_ranges(
            range(first, first + span) for first, span in zip(start, spans, strict=True)
        )
        text = f"{block}, out of bounds of a {format_shape(self.shape)} view of {self.buffer.name}"
        if not self._is_wholly_in_bounds():
            text += f" that lies only partly inside it: {_format_ranges(self.bounds)}"
        return text


def check_buffer_size(element_count: int) -> int:
    """Returns the count, if a buffer may be that large."""
    if element_count > MAX_BUFFER_ELEMENTS:
        raise Fault(f"needs a buffer of more than {MAX_BUFFER_ELEMENTS:,} elements")
    return element_count


def _listed(addresses: Addresses) -> Array:
    return addresses.to_array() if isinstance(addresses, Box) else addresses


def _is_held(addresses: Addresses) -> Array:
    """Says of each element whether the buffer holds it, or it is padding that lies `NOWHERE`."""
    return (np.asarray(addresses) >= 0).all(-1)


def _format_ranges(ranges: Iterable[range]) -> str:
    """Writes ranges as numpy's slices: `[3, 0:128]`."""
    texts = (
        str(span.start) if span.stop == span.start + 1 else f"{span.start}:{span.stop}"
        for span in ranges
    )
    return f"[{', '.join(texts)}]"


def _chunks(shape: Shape) -> Iterator[tuple[Shape, Shape]]:
    """Yields the starts and shapes of blocks that cover a shape, none over `_CHUNK_ELEMENTS`."""
    if 0 < math.prod(shape) <= _CHUNK_ELEMENTS:
        yield (0,) * len(shape), shape
        return
    chunk: list[int] = []
    room = _CHUNK_ELEMENTS
    for size in reversed(shape):
        chunk.insert(0, max(min(size, room), 1))
        room //= chunk[0]
    starts = (range(0, size, step) for size, step in zip(shape, chunk, strict=True))
    for start in itertools.product(*starts):
        sizes = zip(chunk, shape, start, strict=True)
        yield start, tuple(min(step, size - first) for step, size, first in sizes)
