"""Memref values: a shape and an element type over a buffer."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import mul

import numpy as np

from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.sim.concurrency.races import Access
from mosaic_opt.sim.elements import Array, Element, Type
from mosaic_opt.sim.errors import Fault, expect, spell_shape
from mosaic_opt.sim.memory import placement
from mosaic_opt.sim.memory.buffer import Addresses, Box, Buffer
from mosaic_opt.sim.memory.placement import Index, Placement, Strided, Tiled
from mosaic_opt.sim.values import Value, placed

MAX_BUFFER_ELEMENTS = 1 << 32
_CHUNK = 1 << 18
Filler = Callable[[tuple[int, ...], int], Value]
"""Takes a shape and a width."""


@dataclass(slots=True)
class View:
    """Making a view never fails, as kernels make some that they never use. Accessing it may."""

    buffer: Buffer
    element: Element
    shape: tuple[int, ...]
    space: MemorySpace | None
    placement: Placement
    bounds: tuple[range, ...]
    """The indices that are inside both this view, with its tile padding, and those it came from."""
    stray: str = ""
    """Why no access is in bounds, if a view that this one came from was not."""
    padding: Filler | None = None
    """Gives the contents of padding that memory with no tiling has no room for."""

    @classmethod
    def over(cls, buffer: Buffer, type: Type, shape: tuple[int, ...], offset: int = 0) -> "View":
        width = type.element.width
        if type.layout is None:
            place: Placement = Strided.row_major(width, shape, offset)
        else:
            place = Tiled(width, offset, type.layout, (0,) * len(shape))
        padded = type.layout.padded(shape) if type.layout else shape
        return cls(buffer, type.element, shape, type.space, place, tuple(map(range, padded)))

    @staticmethod
    def extent(type: Type, shape: tuple[int, ...]) -> int:
        """The number of elements that a buffer for this type needs."""
        if type.layout is not None:
            strides = type.layout.strides
            expect(all(each is not None and each >= 0 for each in strides), "needs known strides")
        size = math.prod(shape) if type.layout is None else type.layout.extent(shape)
        if max(size, math.prod(shape)) > MAX_BUFFER_ELEMENTS:
            raise Fault(f"needs a buffer of more than {MAX_BUFFER_ELEMENTS:,} elements")
        return size

    @property
    def byte_count(self) -> int:
        return -(-math.prod(self.shape) * self.element.width // 8)

    @property
    def first_tile(self) -> tuple[int, ...]:
        place = self.placement
        return place.layout.first_tile if isinstance(place, Tiled) else (1,) * len(self.shape)

    # New views.

    def slice(self, start: Sequence[int], shape: tuple[int, ...]) -> "View":
        place = placement.sliced(self.placement, start)
        ends = place.layout.padded(shape) if isinstance(place, Tiled) else shape
        bounds = tuple(
            range(max(bound.start - first, 0), min(bound.stop - first, end))
            for bound, first, end in zip(self.bounds, start, ends, strict=True)
        )
        stray = self.stray
        if not all(bounds) and any(n and not b for b, n in zip(bounds, shape, strict=True)):
            stray = stray or self._outside(start, shape)
        return self._derived(shape, place, bounds, stray)

    def rows(self, axis: int, numbers: Array) -> "View":
        """Some indices along an axis. Unlike other views, it fails at once if out of bounds."""
        for extreme in int(numbers.min()), int(numbers.max()):
            start = [extreme * (dim == axis) for dim in range(len(self.shape))]
            self._block(start, (*self.shape[:axis], 1, *self.shape[axis + 1 :]), ())

        def locate(index: Index) -> Array:
            return self.placement.locate([*index[:axis], numbers[index[axis]], *index[axis + 1 :]])

        shape = (*self.shape[:axis], len(numbers), *self.shape[axis + 1 :])
        place = placement.Mapped(self.placement.width, locate)
        return self._derived(shape, place, tuple(map(range, shape)), self.stray)

    def pad(self, shape: tuple[int, ...], padding: Filler) -> "View":
        if isinstance(self.placement, Tiled) or shape == self.shape:
            return replace(self, shape=shape)
        remapped = self._remapped(placement.padded(self.placement, self.shape), shape)
        return replace(remapped, padding=padding)

    def reshape(self, shape: tuple[int, ...], type: Type) -> "View":
        if type.layout is not None and self._starts_on_a_tile():
            return self.reinterpret(type, shape, stray=self._stray_if_partial())
        return self._remapped(placement.reshaped(self.placement, self.shape, shape), shape)

    def squeeze(self, shape: tuple[int, ...], kept: Sequence[int], type: Type) -> "View":
        """Unlike a reshape, it keeps the bounds of each dimension."""
        place = self.placement
        if isinstance(place, Strided):
            place = Strided(place.width, place.offset, tuple(place.strides[dim] for dim in kept))
        elif isinstance(place, Tiled) and type.layout is not None:
            dropped = [0 if dim in kept else first for dim, first in enumerate(place.start)]
            offset = place.offset + place.layout.address(dropped)
            place = Tiled(place.width, offset, type.layout, tuple(place.start[dim] for dim in kept))
        else:
            place = placement.reshaped(place, self.shape, shape)
        bounds = tuple(self.bounds[dim] for dim in kept)
        if isinstance(place, placement.Mapped):
            bounds = tuple(
                range(each.start, min(each.stop, size))
                for each, size in zip(bounds, shape, strict=True)
            )
        return self._derived(shape, place, bounds, self.stray)

    def bitcast(self, type: Type) -> "View":
        old, new = self.element.width, type.element.width
        if old == new:
            return replace(self, element=type.element)
        shape = (*self.shape[:-2], self.shape[-2] * old // new, self.shape[-1])
        if type.layout is not None and self._starts_on_a_tile():
            return self.reinterpret(type, shape, stray=self._stray_if_partial())
        remapped = self._remapped(placement.regrouped(self.placement, old, new), shape)
        return replace(remapped, element=type.element)

    def reinterpret(
        self, type: Type, shape: tuple[int, ...], offset: int = 0, stray: str = ""
    ) -> "View":
        base, inside = divmod(
            placement.base_bit(self.placement, len(self.shape)), type.element.width
        )
        if inside:
            stray = f"a view of {self.buffer.name} that starts inside one of its elements"
        view = View.over(self.buffer, type, shape, base + offset)
        return replace(view, space=self.space, stray=self.stray or stray)

    def _remapped(self, place: Placement, shape: tuple[int, ...]) -> "View":
        stray = self.stray or self._stray_if_partial()
        return self._derived(shape, place, tuple(map(range, shape)), stray)

    def _derived(
        self, shape: tuple[int, ...], place: Placement, bounds: tuple[range, ...], stray: str
    ) -> "View":
        """Several times faster than `replace`, which a loop of copies would spend its time in."""
        return View(
            self.buffer, self.element, shape, self.space, place, bounds, stray, self.padding
        )

    def _starts_on_a_tile(self) -> bool:
        place = self.placement
        return isinstance(place, Tiled) and not any(
            first % size for first, size in zip(place.start, place.layout.first_tile, strict=True)
        )

    def _stray_if_partial(self) -> str:
        sizes = zip(self.bounds, self.shape, strict=True)
        if all(bound.start <= 0 and size <= bound.stop for bound, size in sizes):
            return ""
        return self._outside((0,) * len(self.shape), self.shape)

    # Accesses.

    def read(
        self, start: Sequence[int], shape: tuple[int, ...], steps: Sequence[int] = ()
    ) -> Value:
        return self._read(self._block(start, shape, steps))

    def write(self, start: Sequence[int], value: Value, steps: Sequence[int] = ()) -> None:
        self._write(self._block(start, value.shape, steps), value)

    def gather(self, index: Index) -> Value:
        return self._read(self._elements(index))

    def scatter(self, index: Index, value: Value) -> None:
        self._write(self._elements(index), value)

    def first_address(self) -> int:
        """Of the first element, which must be in bounds."""
        found = self._block((0,) * len(self.shape), (1,) * len(self.shape), ())
        return int(found.offset if isinstance(found, Box) else found.flat[0])

    def read_all(self) -> Value:
        return self.read((0,) * len(self.shape), self.shape)

    def write_all(self, value: Value) -> None:
        self.write((0,) * len(self.shape), value)

    def announce(self, access: Access) -> None:
        """Tells the buffer's watcher of an access to the whole view, which is made separately."""
        for start, shape in _chunks(self.shape) if self.buffer.watcher else ():
            addresses = self._block(start, shape, ())
            if (real := self._real(addresses)) is not None:
                addresses = np.asarray(addresses)[real]
            self.buffer.announce(addresses, self.placement.width, access)

    def check_all(self) -> None:
        """Fails now if accessing the whole view would."""
        self._check_block((0,) * len(self.shape), self.shape)
        if isinstance(self.placement, Strided):
            self._block((0,) * len(self.shape), self.shape, ())
        elif 0 not in self.shape:
            self._elements([np.array([0, size - 1]) for size in self.shape])

    def copy_from(self, source: "View") -> None:
        """Copies the source to this view's start, a bounded piece at a time."""
        for start, shape in _chunks(source.shape):
            self.write(start, source.read(start, shape))

    def read_sublanes(
        self, index: Sequence[int], offsets: Array, shape: tuple[int, ...], where: Array = ...
    ) -> Value:
        return self._read(self._sublanes(index, offsets, shape, where))

    def write_sublanes(
        self,
        index: Sequence[int],
        offsets: Array,
        shape: tuple[int, ...],
        where: Array,
        value: Value,
    ) -> None:
        self._write(self._sublanes(index, offsets, shape, where), value)

    def _real(self, addresses: Addresses) -> Array | None:
        """Which elements are no padding, if any can be."""
        return (np.asarray(addresses) >= 0).all(-1) if self.padding else None

    def _read(self, addresses: Addresses) -> Value:
        if self.padding is None or (real := self._real(addresses)) is None:
            return self.buffer.read(addresses, self.placement.width)
        found = self.buffer.read(np.asarray(addresses)[real], self.placement.width)
        return placed(found, real, self.padding(real.shape, self.element.width))

    def _write(self, addresses: Addresses, value: Value) -> None:
        if (real := self._real(addresses)) is not None:
            addresses, value = np.asarray(addresses)[real], value[real]
        self.buffer.write(addresses, self.placement.width, value)

    def _sublanes(
        self, index: Sequence[int], offsets: Array, shape: tuple[int, ...], where: Array
    ) -> Array:
        """The addresses in the sublanes that lie `offsets` past an index, each of this shape."""
        if self.stray and len(offsets):
            raise Fault(f"accesses {self.stray}")
        place, size = self.placement, math.prod(shape)
        position = (offsets.reshape(-1, *[1] * len(shape)) * size + np.arange(size).reshape(shape))[
            where
        ]
        if isinstance(place, Tiled):
            base = place.offset + place.layout.address(place.start) + place.layout.address(index)
            return self._inside_buffer((base + position)[..., np.newaxis])
        if shape[:1] != (LANES,):  # A SparseCore's lanes are consecutive words.
            return self._elements([*index[:-1], index[-1] + position])
        # With no tiling to go by, the next sublane is the next rows.
        packing = size // LANES
        row, lane = position // size * packing + position % packing, position % size // packing
        if len(self.shape) == 1:
            return self._elements([index[0] + row * LANES + lane])
        return self._elements([*index[:-2], index[-2] + row, index[-1] + lane])

    def _block(
        self, start: Sequence[int], shape: tuple[int, ...], steps: Sequence[int]
    ) -> Addresses:
        place, spans = self.placement, list(shape)
        if steps:
            spans = [(size - 1) * step + 1 for size, step in zip(shape, steps, strict=True)]
        self._check_block(start, spans)
        if isinstance(place, Strided) and 0 not in shape:
            first, strides = place.address(start), place.strides
            self._check_addresses(first, first + sum(map(mul, spans, strides)) - sum(strides))
            return Box(first, shape, tuple(map(mul, strides, steps)) if steps else strides)
        grids, steps = np.indices(shape, sparse=True), steps or (1,) * len(shape)
        index = [first + grid * step for first, grid, step in zip(start, grids, steps, strict=True)]
        return self._inside_buffer(place.locate(index))

    def _check_block(self, start: Sequence[int], spans: Sequence[int]) -> None:
        if min(spans, default=1) < 1:
            return
        if self.stray:
            raise Fault(f"accesses {self.stray}")
        for bound, first, span in zip(self.bounds, start, spans, strict=True):
            if first < bound.start or first + span > bound.stop:
                raise Fault(f"accesses {self._outside(start, spans)}")

    def _elements(self, index: Index) -> Array:
        index = np.broadcast_arrays(*(np.asarray(each, np.int64) for each in index))
        for bound, each in zip(self.bounds, index, strict=True):
            outside = (each < bound.start) | (each >= bound.stop) | bool(self.stray)
            if outside.any():
                first = np.unravel_index(np.argmax(outside), outside.shape)
                self._check_block([int(each[first]) for each in index], [1] * len(index))
        return self._inside_buffer(self.placement.locate(index))

    def _inside_buffer(self, addresses: Array) -> Array:
        if addresses.size:
            lowest, highest = int(addresses.min()), int(addresses.max())
            self._check_addresses(0 if self.padding else lowest, highest)
        return addresses

    def _check_addresses(self, lowest: int, highest: int) -> None:
        capacity = self.buffer.capacity(self.placement.width)
        if lowest < 0 or highest >= capacity:
            address = lowest if lowest < 0 else highest
            raise Fault(
                f"accesses element {address} of {self.buffer.name}, out of bounds of the "
                f"{capacity} that it holds"
            )

    def _outside(self, start: Sequence[int], spans: Sequence[int]) -> str:
        def spell(ranges: Iterator[tuple[int, int]]) -> str:
            return f"[{', '.join(f'{a}' if b == a + 1 else f'{a}:{b}' for a, b in ranges)}]"

        wanted = spell((first, first + span) for first, span in zip(start, spans, strict=True))
        text = f"{wanted}, out of bounds of a {spell_shape(self.shape)} view of {self.buffer.name}"
        if any(
            bound.start > 0 or bound.stop < size
            for bound, size in zip(self.bounds, self.shape, strict=True)
        ):
            text += (
                f" that lies only partly inside it: {spell((b.start, b.stop) for b in self.bounds)}"
            )
        return text


def _chunks(shape: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Blocks that cover a shape, small enough that listing their addresses takes little memory."""
    if 0 < math.prod(shape) <= _CHUNK:
        yield (0,) * len(shape), shape
        return
    sizes: list[int] = []
    room = _CHUNK
    for size in reversed(shape):
        sizes.insert(0, max(min(size, room), 1))
        room //= sizes[0]
    for start in itertools.product(*map(range, [0] * len(shape), shape, sizes)):
        yield (
            start,
            tuple(min(size, end - i) for size, end, i in zip(sizes, shape, start, strict=True)),
        )
