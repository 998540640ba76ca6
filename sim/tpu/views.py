"""Memref values on a TPU, which know their tiling and their memory space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.errors import OutOfBounds, expect
from mosaic_opt.sim.memory import placement as placements
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.memory.placement import Mapped, Placement, Strided
from mosaic_opt.sim.memory.view import Filler, Shape, View, check_buffer_size
from mosaic_opt.sim.tpu.tiling import Tiled, repack_rows, tiling_of
from mosaic_opt.sim.values import Value


@dataclass(slots=True)
class TpuView(View):
    """A view with the casts of the `tpu` dialect, and with accesses by sublane.

    A cast means one of two things. Between tiled types, it lays the new type over the same bytes,
    as the chip does. Before memrefs are tiled there are no such bytes, so it keeps the logical
    meaning of the elements. The passes choose tilings under which the two agree.
    """

    space: MemorySpace | None = None

    @classmethod
    def over(cls, buffer: Buffer, type: Type, shape: Shape, offset: int = 0) -> Self:
        placement: Placement
        if tiling := tiling_of(type):
            placement = Tiled(type.element.width, offset, tiling, (0,) * len(shape))
        else:
            placement = Strided.row_major(type.element.width, shape, offset)
        bounds = tuple(map(range, placement.round_up(shape)))
        return cls(buffer, type.element, shape, placement, bounds, space=type.space)

    @staticmethod
    def extent(type: Type, shape: Shape) -> int:
        tiling = tiling_of(type)
        if tiling is None:
            return View.extent(type, shape)
        are_known = all(stride is not None and stride >= 0 for stride in tiling.strides)
        expect(are_known, "needs known strides")
        check_buffer_size(math.prod(shape))
        return check_buffer_size(tiling.extent(shape))

    @property
    def is_tiled(self) -> bool:
        return isinstance(self.placement, Tiled)

    @property
    def first_tile(self) -> Shape:
        """The outermost tile, with a 1 for each dimension that is not tiled."""
        if isinstance(self.placement, Tiled):
            return self.placement.layout.first_tile
        return (1,) * len(self.shape)

    # Casts. Each is given the type of its result.

    def pad(self, shape: Shape, padding: Filler) -> Self:
        """Grows the view. Tiled memory has room for that, and other memory reads as `padding`."""
        if isinstance(self.placement, Tiled) or shape == self.shape:
            return replace(self, shape=shape)
        padded = self._remap(placements.pad(self.placement, self.shape), shape)
        return replace(padded, padding=padding)

    def reshape(self, shape: Shape, type: Type) -> Self:
        if self._can_lay_over(type):
            return self._lay_over(type, shape)
        return self._remap(placements.reshape(self.placement, self.shape, shape), shape)

    def squeeze(self, shape: Shape, kept: Sequence[int], type: Type) -> Self:
        """Keeps some dimensions. Unlike a reshape, it keeps their bounds too."""
        placement = self.placement
        if isinstance(placement, Strided):
            strides = tuple(placement.strides[dim] for dim in kept)
            placement = Strided(placement.width, placement.offset, strides)
        elif isinstance(placement, Tiled) and (tiling := tiling_of(type)):
            placement = placement.squeeze(kept, tiling)
        else:
            placement = placements.reshape(placement, self.shape, shape)
        bounds = tuple(self.bounds[dim] for dim in kept)
        if isinstance(placement, Mapped):  # It cannot reach the tile padding.
            bounds = tuple(
                range(bound.start, min(bound.stop, size))
                for bound, size in zip(bounds, shape, strict=True)
            )
        return self._derive(shape, placement, bounds, self.stray)

    def bitcast(self, type: Type) -> Self:
        """Changes the element type. A change of width changes the number of rows."""
        old_width, new_width = self.element.width, type.element.width
        if old_width == new_width:
            return replace(self, element=type.element)
        shape = (*self.shape[:-2], self.shape[-2] * old_width // new_width, self.shape[-1])
        if self._can_lay_over(type):
            return self._lay_over(type, shape)
        repacked = self._remap(repack_rows(self.placement, old_width, new_width), shape)
        return replace(repacked, element=type.element)

    def reinterpret(self, type: Type, shape: Shape, offset: int = 0) -> Self:
        """Lays a type over the bytes that begin `offset` of its elements past this view's start."""
        return self._reinterpret(type, shape, offset, stray="")

    def _can_lay_over(self, type: Type) -> bool:
        placement = self.placement
        is_tiled = type.layout is not None
        return is_tiled and isinstance(placement, Tiled) and placement.starts_on_a_tile

    def _lay_over(self, type: Type, shape: Shape) -> Self:
        return self._reinterpret(type, shape, 0, stray=self._describe_overhang())

    def _reinterpret(self, type: Type, shape: Shape, offset: int, stray: str) -> Self:
        first_bit = int(self.placement.locate((0,) * len(self.shape))[0]) * self.placement.width
        first_element, bits_into_it = divmod(first_bit, type.element.width)
        if bits_into_it:
            stray = f"a view of {self.buffer.name} that starts inside one of its elements"
        view = self.over(self.buffer, type, shape, first_element + offset)
        return replace(view, space=self.space, stray=self.stray or stray)

    def _remap(self, placement: Placement, shape: Shape) -> Self:
        stray = self.stray or self._describe_overhang()
        return self._derive(shape, placement, tuple(map(range, shape)), stray)

    def _describe_overhang(self) -> str:
        """Says how the view is partly out of bounds, if it is.

        A cast mixes the dimensions and so loses their bounds. Its result is then stray as a whole.
        """
        if self._is_wholly_in_bounds():
            return ""
        return self._describe_outside((0,) * len(self.shape), self.shape)

    def _derive(
        self, shape: Shape, placement: Placement, bounds: tuple[range, ...], stray: str
    ) -> Self:
        return type(self)(
            self.buffer,
            self.element,
            shape,
            placement,
            bounds,
            stray,
            self.padding,
            self.is_lenient,
            self.space,
        )

    # Accesses by sublane, as `tpu.load` and `tpu.store` make them.

    def read_sublanes(
        self, index: Sequence[int], offsets: Array, shape: Shape, where: Array = ...
    ) -> Value:
        """Reads the sublanes that lie `offsets` sublanes past an index, each of this shape.

        The result has the shape (len(offsets), *shape), or is the part of that which `where` picks.
        """
        return self._read(self._locate_sublanes(index, offsets, shape, where))

    def write_sublanes(
        self, index: Sequence[int], offsets: Array, shape: Shape, where: Array, value: Value
    ) -> None:
        """Writes what `read_sublanes` would read."""
        self._write(self._locate_sublanes(index, offsets, shape, where), value)

    def _locate_sublanes(
        self, index: Sequence[int], offsets: Array, shape: Shape, where: Array
    ) -> Array:
        if self.stray and len(offsets) and not self.is_lenient:
            raise OutOfBounds(f"accesses {self.stray}")
        sublane_size = math.prod(shape)
        sublane_starts = offsets.reshape(-1, *[1] * len(shape)) * sublane_size
        # How many elements past the index each one lies, if sublanes follow each other in memory.
        distance = (sublane_starts + np.arange(sublane_size).reshape(shape))[where]

        placement = self.placement
        if isinstance(placement, Tiled) and not self.stray:
            layout = placement.layout
            first = placement.offset + layout.address(placement.start) + layout.address(index)
            return self._check_addresses((first + distance)[..., np.newaxis])
        if shape[:1] != (LANES,):  # A SparseCore's lanes are consecutive words.
            return self._locate_elements([*index[:-1], index[-1] + distance])
        # With no tiling to go by, the next sublane is the next rows.
        packing = sublane_size // LANES
        row = distance // sublane_size * packing + distance % packing
        lane = distance % sublane_size // packing
        if len(self.shape) == 1:
            return self._locate_elements([index[0] + row * LANES + lane])
        return self._locate_elements([*index[:-2], index[-2] + row, index[-1] + lane])
