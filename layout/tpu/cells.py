"""Maps from the elements of a vector to positions in vregs, and the patterns that they repeat.

A position, or cell, is `row * 128 + lane`, where rows run on from one vreg to the next. A map is
kept as a sum of arrays over disjoint axes, so its size is that of its sides and not of its volume.
Maps are immutable, and equal steps from one map give the same object, so what is derived from a
map is worked out once for all the values that share it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout

Shape = tuple[int, ...]
PADDING, ZERO = -(1 << 58), 1 << 54
"""An element that may be anything, and one that is zero. They survive being added to."""
_LIMIT = 1 << 53
remembered = lru_cache(maxsize=512)


def is_real(cells: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(cells) < _LIMIT)


def _plain(cells: np.ndarray) -> np.ndarray:
    """With nothing added to padding and zeros."""
    return np.where(is_real(cells), cells, np.where(cells < 0, PADDING, ZERO))


def distinct(values: np.ndarray) -> list[int]:
    """In rising order."""
    ordered = np.sort(values, None)
    return [*ordered[:1].tolist(), *ordered[1:][ordered[1:] != ordered[:-1]].tolist()]


def classes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row that equal rows share, and the row that each number stands for."""
    if (rows == rows[0]).all():
        return np.zeros(len(rows), np.int64), rows[:1]
    seen: dict[bytes, int] = {}
    numbers = [seen.setdefault(row.tobytes(), len(seen)) for row in rows]
    return np.array(numbers), np.frombuffer(b"".join(seen), rows.dtype).reshape(len(seen), -1)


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
    def along(cls, sides: Sequence[np.ndarray]) -> "Cells":
        """From what each index adds along each axis."""
        return cls(tuple(map(len, sides)), np.ix_(*sides))

    @staticmethod
    @remembered
    def counting(shape: Shape, steps: Shape) -> "Cells":
        return Cells.along(
            [np.arange(size) * step for size, step in zip(shape, steps, strict=True)]
        )

    @staticmethod
    @remembered
    def in_layout(layout: VectorLayout, shape: Shape) -> "Cells":
        """Along a replicated dimension, the first copy."""
        *leading, down, across = layout.vreg_grid(shape)
        size, tile = SUBLANES * LANES * layout.packing, layout.tiling[1]
        height, width = layout.window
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
        return Cells(
            (*full[:-1], full[-1] // step, step), np.ix_(*sides, np.arange(step))
        ).reshaped(shape)

    def dense(self) -> np.ndarray:
        return np.broadcast_to(_plain(self._sum(self.terms)), self.shape)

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

    def mapped(self, arrange: Callable[[np.ndarray], np.ndarray]) -> "Cells":
        """Any rearrangement, at the price of spelling the map out."""
        cells = arrange(self.dense())
        return Cells(cells.shape, [cells])

    @remembered
    def transposed(self, order: Shape) -> "Cells":
        shape = tuple(self.shape[axis] for axis in order)
        return Cells(shape, [term.transpose(order) for term in self.terms])

    @remembered
    def broadcast(self, shape: Shape) -> "Cells":
        new = (None,) * (len(shape) - len(self.shape))
        return Cells(shape, [np.asarray(term[new]) for term in self.terms])

    @remembered
    def taken(self, axis: int, indices: Sequence[int]) -> "Cells":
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

    @remembered
    def reshaped(self, shape: Shape) -> "Cells":
        if shape == self.shape:
            return self
        return _Reshaped(self, shape)

    @staticmethod
    @remembered
    def concatenated(parts: tuple["Cells", ...], starts: tuple[int, ...], axis: int) -> "Cells":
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

    @remembered
    def split_rows(self, count: int) -> "Cells":
        """The same bits as narrower elements: each row becomes `count` rows."""
        *leading, rows, columns = self.shape
        parts = np.arange(count).reshape(*[1] * len(leading), 1, count, 1) * LANES
        terms = [term[..., None, :] for term in self._scaled_rows(count, 1)]
        whole = Cells((*leading, rows, count, columns), [*terms, parts])
        return whole.reshaped((*leading, rows * count, columns))

    @remembered
    def joined_rows(self, count: int) -> "Cells | None":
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

    def blocks(self, rows: np.ndarray, columns: np.ndarray, unit: int) -> "Blocks":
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
            least, relative = _from_the_least(term.reshape(-1, height * width), unit)
            numbers, own = classes(relative)
            first += least.reshape(term.shape[:-2])
            pairs = kinds * len(own) + numbers.reshape(term.shape[:-2])
            used = np.array(distinct(pairs))
            kinds = np.searchsorted(used, pairs)
            patterns = patterns[used // len(own)] + own[used % len(own)].reshape(-1, height, width)
        least, relative = _from_the_least(patterns.reshape(len(patterns), -1), unit)
        numbers, own = classes(relative)
        return Blocks(numbers[kinds].ravel(), (first + least[kinds]).ravel(), own, unit)

    @remembered
    def patterns(self, layout: VectorLayout, unit: int) -> "list[Stamp]":
        """What each vreg of a layout takes, from sources with `unit` cells in a sublane."""
        *outer, columns = full = layout.with_implicit(self.shape, 1)
        if layout.tiling[0] == 1 and layout.offsets == (0, 0) and columns % LANES == 0:
            as_rows = self.reshaped((*outer, columns // LANES, LANES))  # Which has shorter sides.
            return as_rows.patterns(VectorLayout.native(layout.bitwidth), unit)
        cells = self.reshaped(full)
        *leading, down, across = layout.vreg_grid(self.shape)
        (tall, wide), size = layout.tiling, LANES * layout.packing
        width = min(wide, size)
        height = size // width
        sides = []
        for offset, count, window, extent, step in zip(
            layout.offsets,
            (down, across),
            layout.window,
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
        return cells.blocks(sides[0], sides[1], unit).stamps(slots)


class _Reshaped(Cells):
    """Axes are merged only when they are needed, as a later reshape may part them again."""

    def __init__(self, source: Cells, shape: Shape) -> None:
        self.source, self.shape = source, shape

    def reshaped(self, shape: Shape) -> Cells:  # type: ignore[override]
        return self.source.reshaped(shape)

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


def _from_the_least(rows: np.ndarray, unit: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's least sublane, and its cells counted from there."""
    real = is_real(rows)
    if real.all():
        least = rows.min(1) // unit
        return least, rows - least[:, None] * unit
    least = np.where(real.any(1), np.where(real, rows, _LIMIT).min(1) // unit, 0)
    return least, _plain(rows - least[:, None] * unit)


class Pattern:
    """For each position of one vreg, row by row: a cell, `PADDING` or `ZERO`."""

    def __init__(self, cells: np.ndarray, unit: int) -> None:
        self.cells, self.unit = cells.reshape(-1, LANES), unit
        self.real = is_real(self.cells)
        self.sources = distinct(self.cells[self.real] // (SUBLANES * unit))
        """The vregs that it takes from."""

    @cached_property
    def key(self) -> bytes:
        """With the sources numbered from 0, then one for zeros, and padding as -1."""
        size = SUBLANES * self.unit
        number, position = divmod(self.cells, size)
        local = np.searchsorted(self.sources, number) * size + position
        other = np.where(self.cells < 0, -1, len(self.sources) * size + np.arange(LANES))
        return bytes(np.where(self.real, local, other).astype(np.int32).tobytes())

    @cached_property
    def is_full(self) -> bool:
        return bool(self.real.all())

    @cached_property
    def has_zeros(self) -> bool:
        return bool((self.cells == ZERO).any())

    @cached_property
    def is_in_place(self) -> bool:
        if len(self.sources) != 1 or self.has_zeros:
            return False
        own = self.sources[0] * self.cells.size + np.arange(self.cells.size)
        return bool(((self.cells.ravel() == own) | ~self.real.ravel()).all())

    @cached_property
    def unpacked(self) -> "list[Pattern]":
        """The patterns of the vregs of words that compressed packing makes into this one."""
        return [Pattern(each, self.unit) for each in self.cells.reshape(-1, SUBLANES, LANES)]


class Stamp(NamedTuple):
    """The result vregs that share a pattern, and the source vreg from which each one counts."""

    pattern: Pattern
    places: list[int]
    origins: list[int]


class Blocks(NamedTuple):
    """Parts of a vector that each fill a sublane."""

    kinds: np.ndarray
    first: np.ndarray
    """The source sublane from which the cells of each block's kind count."""
    cells: np.ndarray
    unit: int

    def stamps(self, slots: np.ndarray) -> list[Stamp]:
        """`slots` names the block for each sublane of each vreg, or -1."""
        kinds = np.where(slots < 0, -1, self.kinds[slots])
        cells = np.concatenate([self.cells, np.full_like(self.cells[:1], PADDING)])
        real, first = np.asarray(is_real(cells).any(1))[kinds], self.first[slots]
        origins = np.where(real.any(1), np.where(real, first, _LIMIT).min(1) // SUBLANES, 0)
        offsets = np.where(real, first - origins[:, None] * SUBLANES, 0)
        numbers, rows = classes(np.concatenate([kinds, offsets], 1))
        order = np.argsort(numbers, kind="stable")
        ends = np.cumsum(np.bincount(numbers)).tolist()
        return [
            Stamp(
                Pattern(
                    _plain(cells[row[:SUBLANES]] + row[SUBLANES:, None] * self.unit), self.unit
                ),
                order[start:end].tolist(),
                origins[order[start:end]].tolist(),
            )
            for row, start, end in zip(rows, [0, *ends], ends, strict=False)
        ]
