"""Which random kernels must lower, by "What it refuses" in docs/lowering.md.

This uses none of the compiler's code. Its conditions are sufficient, not necessary: a kernel that
fails them may be refused, or may lower and be right.
"""

from programs import LANES, SUBLANES, WIDTHS


def _packing(buffer):
    return 32 // WIDTHS[buffer.element]


def _tile(argument):
    """Returns, for each dimension of an argument, a size that is a whole number of its tiles."""
    *leading, _ = argument.shape
    if not leading:
        return (LANES * _packing(argument),)
    return (*[1] * (len(leading) - 1), SUBLANES, LANES)


def _keeps_tiles(view):
    """Tells whether a reshape or bitcast of a whole argument leaves every tile in one piece."""
    source_rows, rows = view.source.shape[-2], view.result.shape[-2]
    if view.op == "tpu.memref_bitcast":
        return True  # It regroups the rows inside each word.
    return source_rows == rows or source_rows % SUBLANES == rows % SUBLANES == 0


def can_access_through(chain):
    """Tells whether a load or store through a chain of views must lower."""
    for position, view in enumerate(chain):
        regroups = view.op in ("tpu.memref_reshape", "tpu.memref_bitcast")
        if regroups and (position > 0 or not _keeps_tiles(view)):
            return False
    return True


def can_copy(chain):
    """Tells whether a copy must lower at an end that is a chain of slices and leading squeezes."""
    if not chain:
        return True
    argument, shape = chain[0].source, chain[-1].result.shape
    rank = len(argument.shape)
    start = [0] * rank  # In the argument's dimensions. None is unknown.
    for view in chain:
        for dim, first in enumerate(view.known_start, rank - len(view.known_start)):
            start[dim] = None if None in (start[dim], first) else start[dim] + first
    sizes = (1,) * (rank - len(shape)) + shape

    def is_in_whole(dim, unit):
        """Tells whether the view takes whole units of a dimension, of which the last may be cut."""
        if start[dim] is None or start[dim] % unit:
            return sizes[dim] == argument.shape[dim] == 1
        return sizes[dim] % unit == 0 or start[dim] + sizes[dim] == argument.shape[dim]

    tile = _tile(argument)
    if not is_in_whole(-1, tile[-1]):
        return False
    if rank == 1 or (len(shape) > 1 and is_in_whole(-2, tile[-2])):
        return True
    # Inside a tile, the sublanes must be evenly spaced. A row of 32-bit elements has one in each
    # tile, and in an argument that is one tile wide they all follow each other.
    return _packing(argument) == 1 and (sizes[-2] == 1 or argument.shape[-1] <= LANES)
