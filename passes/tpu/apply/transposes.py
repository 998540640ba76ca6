"""Transposes. One that changes the minor axis may go through the chip's transpose unit."""

from collections.abc import Sequence
from functools import cache

from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.apply.sources import Source, VregPool
from mosaic_opt.passes.tpu.apply.vectors import Vector
from mosaic_opt.passes.tpu.planner.plans import Replication

_NARROWEST = 16
"""The transpose unit takes elements of 32 bits, and of this many."""


def transpose(vector: Vector, order: Sequence[int]) -> Vector:
    """Returns the vector whose axis `i` is the old axis `order[i]`.

    If another axis becomes the minor one, the first source goes through the transpose unit, which
    swaps the two minor axes. The others are the old sources, under a permuted map.

    For the order (2, 1, 0), the axes are arranged as (1, 0, 2), the unit makes that (1, 2, 0), and
    the rest is again a permutation that keeps the minor axis.
    """
    direct = vector.permute(order)
    old_minor, new_minor = len(order) - 1, order[-1]
    if new_minor == old_minor or 1 in (vector.shape[old_minor], vector.shape[new_minor]):
        return direct
    leading = [axis for axis in order[:-1] if axis != old_minor]
    swapped = _swap_minor_axes(vector.permute([*leading, new_minor, old_minor]))
    swapped_order = [*leading, old_minor, new_minor]
    through_the_unit = swapped.permute([swapped_order.index(axis) for axis in order])
    sources = [through_the_unit.sources[0], *direct.sources]
    return Vector.from_sources(vector.mover, sources, vector.element, vector.width)


def _swap_minor_axes(vector: Vector) -> Vector:
    """Returns a vector whose pool transposes a 128x128 block when one of its vregs is asked for.

    A block of f32 is a column of 16 native vregs. So a 256x128 matrix is a grid of 32x1 vregs and
    2x1 blocks, and its transpose is a grid of 16x2 vregs. The one in row 3 and column 1 of that is
    vreg 3 of the transposed block (1, 0).
    """
    if vector.width < _NARROWEST:
        return _swap_minor_axes(vector.to_words()).truncate_words(vector.element, vector.width)
    mover, layout = vector.mover, vector.native_layout
    *leading, rows, columns = vector.shape
    shape = (*leading, columns, rows)
    *_, old_height, old_width = layout.vreg_grid(vector.shape)
    *_, new_height, new_width = layout.vreg_grid(shape)
    block_height = LANES // layout.tiling[0]
    (old_pool,) = vector.source_through(layout).pools

    @cache
    def transposed_block(matrix: int, block_row: int, block_column: int) -> list[Node]:
        # A block that reaches below the matrix repeats the last vreg, whose copies become padding.
        top = block_row * block_height
        vreg_rows = (min(row, old_height - 1) for row in range(top, top + block_height))
        numbers = [(matrix * old_height + row) * old_width + block_column for row in vreg_rows]
        vregs = old_pool.vregs(numbers)
        with vector.at_definition():
            return mover.transpose_block(vregs, f"i{vector.width}")

    def new_vreg(number: int) -> Node:
        row_overall, column = divmod(number, new_width)
        matrix, row = divmod(row_overall, new_height)
        return transposed_block(matrix, column, row // block_height)[row % block_height]

    in_and_out = 2 * mover.target.costs.cross_lane
    pool = VregPool(
        count=layout.vreg_count(shape),
        replication=Replication(),
        vregs=lambda numbers: list(map(new_vreg, numbers)),
        price=in_and_out + min(source.price for source in vector.sources),
        depth=old_pool.depth + 1,
    )
    source = Source(Cells.in_layout(layout, shape), (pool,))
    return Vector.from_sources(mover, [source], vector.element, vector.width)
