"""Maps from the elements of a vector to positions in vregs, and the patterns that they repeat.

A position, or cell, is `row * 128 + lane`, where rows run on from one vreg to the next. A map is
kept as a sum of arrays over disjoint axes, so its size is that of its sides and not of its volume.
Maps are immutable, and equal steps from one map give the same object, so what is derived from a
map is worked out once for all the values that share it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from mosaic_opt.layout.tpu.arrays import distinct, group_equal_rows, memoize
from mosaic_opt.layout.tpu.patterns import (
    PADDING,
    ZERO,
    Blocks,
    Pattern,
    Stamp,
    is_real,
    normalize,
    rebase,
)
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout

Shape = tuple[int, ...]
remembered, classes = memoize, group_equal_rows  # TRANSITIONAL
__all__ = [
    "PADDING",
    "ZERO",
    "Blocks",
    "Cells",
    "Pattern",
    "Stamp",
    "distinct",
    "is_real",
]  # TRANSITIONAL


def _factor_groups(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The least runs of axes of two shapes that hold the same elements, less axes of size 1."""
    left, right = ([axis for axis, size in enumerate(each) if size > 1] for each in (old, new))
    while left:
        here, there = [left.pop(0)], [right.pop(0)]
        while gap := math.prod(old[i] for i in here) - math.prod(new[i] for i in there):
            here.append(left.pop(0)) if gap < 0 else there.append(right.pop(0))
        yield here, there


class Cells:
    def __init__(self, shape: Shape, terms: Sequence[np.ndarray]) -> None:
        """Each term has the shape's rank. At most one is not a multiple of the lane count."""
        self.shape, self.terms = shape, terms

    @classmethod
    def from_axes(cls, sides: Sequence[np.ndarray]) -> "Cells":
        """From what each index adds along each axis."""
        return cls(tuple(map(len, sides)), np.ix_(*sides))

    @staticmethod
    @memoize
    def from_strides(shape: Shape, steps: Shape) -> "Cells":
        return Cells.from_axes(
            [np.arange(size) * step for size, step in zip(shape, steps, strict=True)]
        )

    @staticmethod
    @memoize
    def in_layout(layout: VectorLayout, shape: Shape) -> "Cells":
        """Along a replicated dimension, the first copy."""
        *leading, down, across = layout.vreg_grid(shape)
        size, tile = SUBLANES * LANES * layout.packing, layout.tiling[1]
        height, width = layout.vreg_slice
        full = layout.with_implicit(shape, 1)
        is_in_whole_lanes = full[-1] % LANES == 0 and (layout.offsets[1] or 0) % LANES == 0
        step = LANES if is_in_whole_lanes and layout.offsets[1] is not None else 1
        row, column = (
            np.zeros(1, np.int64) if offset is None else offset + np.arange(0, count, by)
            for offset, count, by in zip(layout.offsets, full[-2:], (1, step), strict=True)
        )
        sides = [
            np.arange(count) * math.prod(leading[axis + 1 :]) * down * across * size
            for axis, count in enumerate(leading)
        ]
        sides.append(row // height * across * size + row % height * tile)
        sides.append(
            column // width * size + column % width // tile * height * tile + column % tile
        )
        return Cells((*full[:-1], full[-1] // step, step), np.ix_(*sides, np.arange(step))).reshape(
            shape
        )

    def to_array(self) -> np.ndarray:
        return np.broadcast_to(normalize(self._sum(self.terms)), self.shape)

    def _sum(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        return sum(terms, np.zeros([1] * len(self.shape), np.int64))

    def _split(self, axes: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The sum of the terms that vary along these axes or along none, and the other terms."""
        own: list[np.ndarray] = []
        others: list[np.ndarray] = []
        for term in self.terms:
            is_own = term.size == 1 or any(term.shape[axis] > 1 for axis in axes)
            (own if is_own else others).append(term)
        return self._sum(own), others

    def rearrange(self, arrange: Callable[[np.ndarray], np.ndarray]) -> "Cells":
        """Any rearrangement, at the price of spelling the map out."""
        cells = arrange(self.to_array())
        return Cells(cells.shape, [cells])

    @memoize
    def transpose(self, order: Shape) -> "Cells":
        shape = tuple(self.shape[axis] for axis in order)
        return Cells(shape, [term.transpose(order) for term in self.terms])

    @memoize
    def broadcast(self, shape: Shape) -> "Cells":
        new = (None,) * (len(shape) - len(self.shape))
        return Cells(shape, [np.asarray(term[new]) for term in self.terms])

    @memoize
    def take(self, axis: int, indices: Sequence[int]) -> "Cells":
        """`indices`, a range or a tuple, may hold `PADDING` and `ZERO`."""
        return self._taken(axis, np.array(indices))

    def _taken(self, axis: int, indices: np.ndarray) -> "Cells":
        own, others = self._split([axis])
        real = is_real(indices)
        if own.shape[axis] > 1:
            own = own.take(np.where(real, indices, 0), axis)
        if not real.all():
            side = (-1, *[1] * (len(self.shape) - axis - 1))
            own = np.where(real.reshape(side), own, indices.reshape(side))
        return Cells((*self.shape[:axis], len(indices), *self.shape[axis + 1 :]), [own, *others])

    @memoize
    def reshape(self, shape: Shape) -> "Cells":
        if shape == self.shape:
            return self
        return _Reshaped(self, shape)

    @staticmethod
    @memoize
    def concatenate(parts: tuple["Cells", ...], starts: tuple[int, ...], axis: int) -> "Cells":
        """Each part's cells are first raised by its start. A term that all share stays a term."""
        split = [each._split([axis]) for each in parts]
        owns = [own + start for (own, _), start in zip(split, starts, strict=True)]
        rests, shared = [{term.shape: term for term in others} for _, others in split], []
        for shape, term in list(rests[0].items()):
            gaps = [rest[shape] - term for rest in rests if shape in rest]
            if len(gaps) == len(parts) and all(
                (gap == gap.flat[0]).all() and gap.flat[0] % LANES == 0 and is_real(gap.flat[0])
                for gap in gaps
            ):
                shared.append(term)
                owns = [own + gap.flat[0] for own, gap in zip(owns, gaps, strict=True)]
                for rest in rests:
                    del rest[shape]
        owns = [sum(rest.values(), own) for own, rest in zip(owns, rests, strict=True)]
        sides = np.max([own.shape for own in owns], 0).tolist()
        whole = np.concatenate(
            [
                np.broadcast_to(own, (*sides[:axis], part.shape[axis], *sides[axis + 1 :]))
                for own, part in zip(owns, parts, strict=True)
            ],
            axis,
        )
        shape = (*parts[0].shape[:axis], whole.shape[axis], *parts[0].shape[axis + 1 :])
        return Cells(shape, [whole, *shared])

    def _scaled_rows(self, times: int, over: int) -> list[np.ndarray]:
        return [
            np.where(is_real(term), term // LANES * times // over * LANES + term % LANES, term)
            for term in self.terms
        ]

    @memoize
    def split_rows(self, count: int) -> "Cells":
        """The same bits as narrower elements: each row becomes `count` rows."""
        *leading, rows, columns = self.shape
        parts = np.arange(count).reshape(*[1] * len(leading), 1, count, 1) * LANES
        terms = [term[..., None, :] for term in self._scaled_rows(count, 1)]
        whole = Cells((*leading, rows, count, columns), [*terms, parts])
        return whole.reshape((*leading, rows * count, columns))

    @memoize
    def join_rows(self, count: int) -> "Cells | None":
        """The inverse of `split_rows`, if the parts of each wide element are in their places."""
        axis = len(self.shape) - 2
        own, others = self._split([axis])
        if own.shape[axis] == 1 or not is_real(own).all():
            return None
        first = own[..., ::count, :]
        if any((own[..., i::count, :] != first + i * LANES).any() for i in range(1, count)) or any(
            (term // LANES % count)[is_real(term)].any() for term in (first, *others)
        ):
            return None
        shape = (*self.shape[:axis], self.shape[axis] // count, self.shape[-1])
        return Cells(shape, Cells(shape, [first, *others])._scaled_rows(1, count))

    def blocks(self, rows: np.ndarray, columns: np.ndarray, sublane_size: int) -> "Blocks":
        """For each leading index, each list of rows and each list of columns, in that order."""
        rank = len(self.shape)
        grid = (*self.shape[:-2], len(rows), len(columns))
        cells = self._taken(rank - 2, rows.ravel())._taken(rank - 1, columns.ravel())
        window = rows.shape[1], columns.shape[1]
        first, kinds = np.zeros(grid, np.int64), np.zeros(grid, np.int64)
        patterns = np.zeros((1, *window), np.int64)
        for term in cells.terms:
            height, width = (
                n if term.shape[i] > 1 else 1 for i, n in zip((-2, -1), window, strict=True)
            )
            term = term.reshape(*term.shape[:-2], -1, height, term.shape[-1] // width, width)
            term = term.swapaxes(-2, -3)
            least, relative = rebase(term.reshape(-1, height * width), sublane_size)
            numbers, own = group_equal_rows(relative)
            first += least.reshape(term.shape[:-2])
            pairs = kinds * len(own) + numbers.reshape(term.shape[:-2])
            used = np.array(distinct(pairs))
            kinds = np.searchsorted(used, pairs)
            patterns = patterns[used // len(own)] + own[used % len(own)].reshape(-1, height, width)
        least, relative = rebase(patterns.reshape(len(patterns), -1), sublane_size)
        numbers, own = group_equal_rows(relative)
        return Blocks(numbers[kinds].ravel(), (first + least[kinds]).ravel(), own, sublane_size)

    @memoize
    def patterns(self, layout: VectorLayout, sublane_size: int = 0, unit: int = 0) -> "list[Stamp]":
        """What each vreg of a layout takes, from sources with `sublane_size` cells in a sublane."""
        sublane_size = sublane_size or unit  # TRANSITIONAL
        *outer, columns = full = layout.with_implicit(self.shape, 1)
        if layout.tiling[0] == 1 and layout.offsets == (0, 0) and columns % LANES == 0:
            as_rows = self.reshape((*outer, columns // LANES, LANES))  # Which has shorter sides.
            return as_rows.patterns(VectorLayout.native(layout.bitwidth), sublane_size)
        cells = self.reshape(full)
        *leading, down, across = layout.vreg_grid(self.shape)
        (tall, wide), size = layout.tiling, LANES * layout.packing
        width = min(wide, size)
        height = size // width
        sides = []
        for offset, count, window, extent, step in zip(
            layout.offsets,
            (down, across),
            layout.vreg_slice,
            cells.shape[-2:],
            (height, width),
            strict=True,
        ):
            index = np.arange(count * window) * (offset is not None) - (offset or 0)
            sides.append(
                np.where((index < 0) | (index >= extent), PADDING, index).reshape(-1, step)
            )
        tile, within = divmod(np.arange(SUBLANES) * size, tall * wide)
        row, column = within // wide // height, (tile * wide + within % wide) // width
        grid = np.arange(math.prod(leading) * len(sides[0]) * len(sides[1]))
        grid = grid.reshape(-1, down, len(sides[0]) // down, across, len(sides[1]) // across)
        slots = grid.transpose(0, 1, 3, 2, 4)[..., row, column].reshape(-1, SUBLANES)
        return cells.blocks(sides[0], sides[1], sublane_size).stamps(slots)

    along, counting, concatenated = from_axes, from_strides, concatenate  # TRANSITIONAL
    dense, mapped, transposed, taken = to_array, rearrange, transpose, take  # TRANSITIONAL
    joined_rows = join_rows  # TRANSITIONAL

    def reshaped(self, shape: Shape) -> "Cells":  # TRANSITIONAL
        return self.reshape(shape)


class _Reshaped(Cells):
    """Axes are merged only when they are needed, as a later reshape may part them again."""

    def __init__(self, source: Cells, shape: Shape) -> None:
        self.source, self.shape = source, shape

    def reshape(self, shape: Shape) -> Cells:  # type: ignore[override]
        return self.source.reshape(shape)

    @cached_property
    def terms(self) -> Sequence[np.ndarray]:  # type: ignore[override]
        cells, shape = self.source, self.shape
        groups = list(_factor_groups(cells.shape, shape))
        for old, _ in groups:
            if len(old) > 1 and any(term.shape[i] > 1 for term in cells.terms for i in old):
                own, others = cells._split(old)
                whole = [cells.shape[i] if i in old else n for i, n in enumerate(own.shape)]
                cells = Cells(cells.shape, [np.broadcast_to(own, whole), *others])
        terms = []
        for term in cells.terms:
            spans = {axis for old, new in groups if term.shape[old[0]] > 1 for axis in new}
            terms.append(term.reshape([n if i in spans else 1 for i, n in enumerate(shape)]))
        return terms
