"""Copies that cover the padding of an array's last tile.

Memory is tiled on the chip even if its type does not say so yet. A copy moves whole tiles, so
`emit_pipeline` rounds the block at an array's edge up to them. Of an 8x200 array it copies the
columns 128 to 255, of which the last 56 are padding. That is in bounds.
"""

from functools import partial

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.sim.errors import OutOfBounds
from mosaic_opt.sim.memory.placement import Strided
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.views import TpuView

_WORD_BITS = 32


def check_for_copy(view: TpuView, machine: Machine) -> TpuView:
    """Returns a view that a copy may access as a whole, or raises `OutOfBounds`."""
    try:
        view.check_all()
    except OutOfBounds:
        if not _leaves_only_into_padding(view, machine.memories.shape_of(view.buffer)):
            raise
        origin = Origin(f"the tile padding of {view.buffer.name}", None)
        return view.lenient(partial(machine.poison.fill, origin=origin))
    return view


def padded_shape(shape: tuple[int, ...], width: int) -> tuple[int, ...]:
    """Returns an array's shape in whole tiles. An array of few rows has lower tiles.

    >>> padded_shape((20, 200), 32), padded_shape((3, 100), 32), padded_shape((300,), 16)
    ((24, 256), (4, 128), (512,))
    """
    packing = max(_WORD_BITS // width, 1)
    if len(shape) == 1:
        return (_round_up(shape[0], LANES * packing),)
    *leading, rows, columns = shape
    height = packing
    while height < min(rows, SUBLANES):
        height *= 2
    return (*leading, _round_up(rows, height), _round_up(columns, LANES))


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _leaves_only_into_padding(view: TpuView, whole: tuple[int, ...]) -> bool:
    """Says whether a slice of an array of the shape `whole` ends inside that array's last tiles."""
    placement = view.placement
    if view.stray or not whole or not isinstance(placement, Strided):
        return False
    padded = padded_shape(whole, placement.width)
    whole_strides = Strided.row_major(placement.width, whole).strides
    unmatched = list(range(len(whole)))  # The dimensions of the array that are further out.
    for own_dim in reversed(range(len(view.shape))):
        size, bound, stride = view.shape[own_dim], view.bounds[own_dim], placement.strides[own_dim]
        dim = max((dim for dim in unmatched if whole_strides[dim] == stride), default=None)
        if dim is not None:
            unmatched = unmatched[:dim]
        if bound.start <= 0 and size <= bound.stop:
            continue
        if bound.start > 0 or dim is None:
            return False
        first = placement.offset // stride % whole[dim]
        if first + bound.stop != whole[dim] or first + size > padded[dim]:
            return False
    return True
