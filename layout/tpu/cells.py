"""`Cells` maps the index of each element of a vector to the position in vregs that holds it.

A position is one number, a *cell*. Stack the vregs on top of each other, number their rows from
the top, and the cell is `row * 128 + lane`. A vreg of 32-bit elements has 8 rows, one for each
sublane. A packed vreg has a row for each subelement of each sublane: 16 rows for 16-bit elements.

Take a 3x256 vector of 32-bit elements at offset (1, 0). It starts in sublane 1, and it needs two
vregs, which are rows 0 to 7 and rows 8 to 15. These are its cells:

                      in vreg 0               in vreg 1
           column    0    1  ...  127      128   129  ...   255
    row 0          128  129  ...  255     1152  1153  ...  1279      (sublane 1)
    row 1          256  257  ...  383     1280  1281  ...  1407      (sublane 2)
    row 2          384  385  ...  511     1408  1409  ...  1535      (sublane 3)

>>> layout = VectorLayout(bitwidth=32, offsets=(1, 0), tiling=(8, 128))
>>> cells = Cells.in_layout(layout, (3, 256))
>>> cells.to_array()[:, [0, 1, 127, 128, 129, 255]]
array([[ 128,  129,  255, 1152, 1153, 1279],
       [ 256,  257,  383, 1280, 1281, 1407],
       [ 384,  385,  511, 1408, 1409, 1535]])

The table is never stored. It is a column plus a row, and only those two *terms* are kept:

>>> sorted(term.shape for term in cells.terms)
[(1, 256), (3, 1)]

An op that only moves elements does to the table what it does to the vector, and touches no vreg.
This is the slice `vector[1:3]`:

>>> sliced = cells.take(axis=0, indices=range(1, 3))
>>> sliced.to_array()[:, [0, 1, 127, 128, 129, 255]]
array([[ 256,  257,  383, 1280, 1281, 1407],
       [ 384,  385,  511, 1408, 1409, 1535]])

Data moves only when some op needs the vector in a given layout. `patterns` says what each vreg of
that layout must take. At offset (0, 0), both result vregs do the same thing, each to its own
source vreg, so there is one pattern: take sublanes 2 and 3, and leave the rest as padding.

>>> [stamp] = sliced.patterns(VectorLayout.native(32), sublane_size=128)
>>> stamp.results, stamp.bases
([0, 1], [0, 1])
>>> stamp.pattern.cells[:2, :4]
array([[256, 257, 258, 259],
       [384, 385, 386, 387]])
>>> stamp.pattern.real.any(axis=1).tolist()
[True, True, False, False, False, False, False, False]

`patterns.py` goes on from here, and the planner turns this pattern into one rotate.

The map goes from element to position because that is the direction in which moves compose: after
a broadcast many elements share one position, and after a slice most positions have no element.
Nothing has to be a power of two, so offsets and padding need no special case.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from mosaic_opt.layout.tpu.arrays import memoize
from mosaic_opt.layout.tpu.patterns import PADDING, Blocks, Stamp, is_real, normalize
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES, VectorLayout

Shape = tuple[int, ...]


class Cells:
    """An array of cells, of any shape, kept as a sum of terms that broadcast against each other.

    Each term has the rank of `shape`, and along each axis either its size or size 1. No two terms
    vary along the same axis, and at most one holds anything but multiples of 128, so adding them
    never carries from the lane into the row. An entry may also be `PADDING` or `ZERO`.

    A map is immutable. Its methods are memoized, so equal steps from one map give the same object,
    and what follows from a map is worked out once for all the values that share it.
    """

    def __init__(self, shape: Shape, terms: Sequence[np.ndarray]) -> None:
        self.shape = shape
        self.terms = terms

    @classmethod
    def from_axes(cls, addends: Sequence[np.ndarray]) -> "Cells":
        """Returns the map in which index `i` along `axis` adds `addends[axis][i]` to the cell."""
        return cls(tuple(map(len, addends)), np.ix_(*addends))

    @staticmethod
    @memoize
    def from_strides(shape: Shape, strides: Shape) -> "Cells":
        """Returns the map in which each step along an axis adds that axis's stride.

        >>> Cells.from_strides((2, 3), (128, 1)).to_array().tolist()
        [[0, 1, 2], [128, 129, 130]]
        """
        return Cells.from_axes(
            [np.arange(size) * stride for size, stride in zip(shape, strides, strict=True)]
        )

    @staticmethod
    @memoize
    def in_layout(layout: VectorLayout, shape: Shape) -> "Cells":
        """Returns where a layout puts each element. Of replicated copies, it names the first."""
        *leading, rows, columns = layout.with_implicit(shape, 1)
        *_, down, across = layout.vreg_grid(shape)
        vreg_size = SUBLANES * LANES * layout.packing
        height, width = layout.vreg_slice
        tile_width = layout.tiling[1]
        row_offset, column_offset = layout.offsets

        # Columns that fill whole rows of lanes become two axes, which keeps a long vector small.
        is_aligned = column_offset is not None and column_offset % LANES == columns % LANES == 0
        lanes = LANES if is_aligned else 1
        first_copy = np.zeros(1, np.int64)
        row = first_copy if row_offset is None else row_offset + np.arange(rows)
        column = first_copy
        if column_offset is not None:
            column = column_offset + np.arange(0, columns, lanes)

        addends = [
            np.arange(size) * math.prod(leading[axis + 1 :]) * down * across * vreg_size
            for axis, size in enumerate(leading)
        ]
        addends.append(row // height * across * vreg_size + row % height * tile_width)
        vreg, tile = column // width, column % width // tile_width
        addends.append(vreg * vreg_size + tile * height * tile_width + column % tile_width)
        addends.append(np.arange(lanes))
        return Cells((*leading, rows, columns // lanes, lanes), np.ix_(*addends)).reshape(shape)

    def to_array(self) -> np.ndarray:
        """Returns the cell of every element, as a read-only array of this shape."""
        return np.broadcast_to(normalize(self._sum(self.terms)), self.shape)

    def rearrange(self, move: Callable[[np.ndarray], np.ndarray]) -> "Cells":
        """Applies any function that moves an array's elements. The result is one full-size term."""
        cells = move(self.to_array())
        return Cells(cells.shape, [cells])

    @memoize
    def transpose(self, order: Shape) -> "Cells":
        """Permutes the axes, as `np.transpose` does."""
        shape = tuple(self.shape[axis] for axis in order)
        return Cells(shape, [term.transpose(order) for term in self.terms])

    @memoize
    def broadcast(self, shape: Shape) -> "Cells":
        """Repeats the elements, as `np.broadcast_to` does."""
        new_axes = (None,) * (len(shape) - len(self.shape))
        return Cells(shape, [np.asarray(term[new_axes]) for term in self.terms])

    @memoize
    def take(self, axis: int, indices: Sequence[int]) -> "Cells":
        """Picks along an axis, as `np.take` does.

        `indices` is a range or a tuple. `PADDING` or `ZERO` in it gives a slice of that mark.
        """
        return self._take(axis, np.array(indices))

    def _take(self, axis: int, indices: np.ndarray) -> "Cells":
        term, others = self._separate([axis])
        real = is_real(indices)
        if term.shape[axis] > 1:
            term = term.take(np.where(real, indices, 0), axis)
        if not real.all():
            along_axis = (-1, *[1] * (len(self.shape) - axis - 1))
            term = np.where(real.reshape(along_axis), term, indices.reshape(along_axis))
        return Cells(_with_size(self.shape, axis, len(indices)), [term, *others])

    @memoize
    def reshape(self, shape: Shape) -> "Cells":
        """Gives the elements another shape, in row-major order."""
        if shape == self.shape:
            return self
        return _Reshaped(self, shape)

    @staticmethod
    @memoize
    def concatenate(parts: tuple["Cells", ...], starts: tuple[int, ...], axis: int) -> "Cells":
        """Joins maps along an axis, after adding `starts[i]` to every cell of `parts[i]`.

        A term along other axes stays a term of its own if every part has it, give or take a
        whole number of rows. The rest are summed into one.
        """
        pieces: list[np.ndarray] = []  # What each part gives to the joined term.
        others: list[dict[Shape, np.ndarray]] = []  # Each part's other terms, by their shapes.
        for part, start in zip(parts, starts, strict=True):
            term, other_terms = part._separate([axis])
            pieces.append(term + start)
            others.append({other.shape: other for other in other_terms})

        shared = []
        for shape, term in list(others[0].items()):
            gaps = [terms[shape] - term for terms in others if shape in terms]
            if len(gaps) == len(parts) and all(map(_is_shift_by_rows, gaps)):
                shared.append(term)
                pieces = [piece + gap.flat[0] for piece, gap in zip(pieces, gaps, strict=True)]
                for terms in others:
                    del terms[shape]
        pieces = [sum(terms.values(), piece) for piece, terms in zip(pieces, others, strict=True)]

        common = tuple(np.max([piece.shape for piece in pieces], axis=0).tolist())
        pieces = [
            np.broadcast_to(piece, _with_size(common, axis, part.shape[axis]))
            for piece, part in zip(pieces, parts, strict=True)
        ]
        joined = np.concatenate(pieces, axis)
        return Cells(_with_size(parts[0].shape, axis, joined.shape[axis]), [joined, *shared])

    @memoize
    def split_rows(self, count: int) -> "Cells":
        """Returns the map of the same bits as narrower elements: each row becomes `count` rows.

        >>> Cells.from_strides((2, 2), (128, 1)).split_rows(2).to_array().tolist()
        [[0, 1], [128, 129], [256, 257], [384, 385]]
        """
        *leading, rows, columns = self.shape
        terms = [_scale_rows(term, count, 1)[..., None, :] for term in self.terms]
        subelements = np.arange(count).reshape(*[1] * len(leading), 1, count, 1) * LANES
        split = Cells((*leading, rows, count, columns), [*terms, subelements])
        return split.reshape((*leading, rows * count, columns))

    @memoize
    def join_rows(self, count: int) -> "Cells | None":
        """Undoes `split_rows`. Returns None unless each wide element is together and aligned."""
        axis = len(self.shape) - 2
        term, others = self._separate([axis])
        if term.shape[axis] == 1 or not is_real(term).all():
            return None
        lowest = term[..., ::count, :]  # The first narrow element of each wide one.
        if any((term[..., i::count, :] != lowest + i * LANES).any() for i in range(1, count)):
            return None
        terms = [lowest, *others]
        if any((term // LANES % count)[is_real(term)].any() for term in terms):
            return None
        shape = _with_size(self.shape, axis, self.shape[axis] // count)
        return Cells(shape, [_scale_rows(term, 1, count) for term in terms])

    def blocks(self, rows: np.ndarray, columns: np.ndarray, sublane_size: int) -> Blocks:
        """Cuts the two minor axes into blocks of height x width elements.

        `rows`, of shape (down, height), lists the rows of each band of blocks, and `columns`, of
        shape (across, width), the columns. Both may hold `PADDING`. The blocks are numbered in
        the row-major order of (*leading, down, across).
        """
        rank = len(self.shape)
        picked = self._take(rank - 2, rows.ravel())._take(rank - 1, columns.ravel())
        return Blocks.from_terms(
            picked.terms,
            grid=(*self.shape[:-2], len(rows), len(columns)),
            block_shape=(rows.shape[1], columns.shape[1]),
            sublane_size=sublane_size,
        )

    @memoize
    def patterns(self, layout: VectorLayout, sublane_size: int) -> list[Stamp]:
        """Returns what each vreg must take for the vector to be in `layout`, grouped by pattern.

        `sublane_size` is the number of cells in a sublane of the vregs that this map points into.
        """
        shape = layout.with_implicit(self.shape, 1)
        if layout.tiling[0] == 1 and layout.offsets == (0, 0) and shape[-1] % LANES == 0:
            # These are the vregs of a matrix of 128 columns in native tiles, whose terms are short.
            matrix = self.reshape((*shape[:-1], shape[-1] // LANES, LANES))
            return matrix.patterns(VectorLayout.native(layout.bitwidth), sublane_size)
        rows, columns, vreg_blocks = _cut_into_sublanes(layout, self.shape)
        return self.reshape(shape).blocks(rows, columns, sublane_size).stamps(vreg_blocks)

    def _sum(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        return sum(terms, np.zeros([1] * len(self.shape), np.int64))

    def _separate(self, axes: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Returns the sum of the terms that vary along these axes or none, and the other terms."""
        along, others = [], []
        for term in self.terms:
            if term.size == 1 or any(term.shape[axis] > 1 for axis in axes):
                along.append(term)
            else:
                others.append(term)
        return self._sum(along), others


class _Reshaped(Cells):
    """A reshape that is put off until its terms are needed.

    Merging two axes multiplies the sizes of their terms, and a later reshape may part them again.
    """

    def __init__(self, original: Cells, shape: Shape) -> None:
        self._original = original
        self.shape = shape

    def reshape(self, shape: Shape) -> Cells:  # type: ignore[override]
        return self._original.reshape(shape)

    @cached_property
    def terms(self) -> Sequence[np.ndarray]:  # type: ignore[override]
        cells = self._original
        groups = list(_matching_axes(cells.shape, self.shape))
        # Axes that merge need one term that is spelled out along all of them.
        for old_axes, _ in groups:
            varies = any(term.shape[axis] > 1 for term in cells.terms for axis in old_axes)
            if len(old_axes) > 1 and varies:
                term, others = cells._separate(old_axes)
                full = [cells.shape[i] if i in old_axes else n for i, n in enumerate(term.shape)]
                cells = Cells(cells.shape, [np.broadcast_to(term, full), *others])
        terms = []
        for term in cells.terms:
            axes = {axis for old, new in groups if term.shape[old[0]] > 1 for axis in new}
            terms.append(term.reshape([n if i in axes else 1 for i, n in enumerate(self.shape)]))
        return terms


def _matching_axes(old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """Pairs the shortest runs of axes that hold the same elements. Axes of size 1 are left out.

    >>> list(_matching_axes((2, 3, 1, 256), (6, 2, 128)))
    [([0, 1], [0]), ([3], [1, 2])]
    """
    old_left = [axis for axis, size in enumerate(old) if size > 1]
    new_left = [axis for axis, size in enumerate(new) if size > 1]
    while old_left:
        old_axes, new_axes = [old_left.pop(0)], [new_left.pop(0)]
        while gap := math.prod(old[i] for i in old_axes) - math.prod(new[i] for i in new_axes):
            if gap < 0:
                old_axes.append(old_left.pop(0))
            else:
                new_axes.append(new_left.pop(0))
        yield old_axes, new_axes


def _with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _is_shift_by_rows(gap: np.ndarray) -> bool:
    """Says whether the difference of two terms is the same whole number of rows everywhere."""
    first = gap.flat[0]
    return bool((gap == first).all() and first % LANES == 0 and is_real(first))


def _scale_rows(term: np.ndarray, times: int, over: int) -> np.ndarray:
    """Multiplies the row of each cell by `times / over`, and keeps its lane."""
    return np.where(is_real(term), term // LANES * times // over * LANES + term % LANES, term)


def _cut_into_sublanes(
    layout: VectorLayout, shape: Shape
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Says which elements of a vector fill each sublane of a layout's vregs.

    Returns the `rows` and `columns` that `Cells.blocks` takes, and the `vreg_blocks` that
    `Blocks.stamps` takes.
    """
    *leading, down, across = layout.vreg_grid(shape)
    *_, row_count, column_count = layout.with_implicit(shape, 1)
    slice_height, slice_width = layout.vreg_slice
    tile_height, tile_width = layout.tiling
    block_size = LANES * layout.packing
    width = min(tile_width, block_size)
    height = block_size // width
    rows = _indices_at(down * slice_height, layout.offsets[0], row_count).reshape(-1, height)
    columns = _indices_at(across * slice_width, layout.offsets[1], column_count).reshape(-1, width)

    # Where each of a vreg's 8 sublanes is among the blocks of that vreg. Both have shape (8,).
    tile, in_tile = divmod(np.arange(SUBLANES) * block_size, tile_height * tile_width)
    block_row = in_tile // tile_width // height
    block_column = (tile * tile_width + in_tile % tile_width) // width

    blocks = np.arange(math.prod(leading) * len(rows) * len(columns))
    blocks = blocks.reshape(-1, down, len(rows) // down, across, len(columns) // across)
    by_vreg = blocks.transpose(0, 1, 3, 2, 4)  # (leading, down, across, block rows, block columns)
    return rows, columns, by_vreg[..., block_row, block_column].reshape(-1, SUBLANES)


def _indices_at(positions: int, offset: int | None, size: int) -> np.ndarray:
    """Returns the index that a layout puts at each position along a dimension, or `PADDING`."""
    indices = np.zeros(positions, np.int64) if offset is None else np.arange(positions) - offset
    return np.where((indices < 0) | (indices >= size), PADDING, indices)
