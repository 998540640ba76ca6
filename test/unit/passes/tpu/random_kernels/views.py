"""Random views of memory. They are drawn backwards: each function takes the type that a view is to
have, and makes up its source. It returns None if no view of its kind has that type."""

from collections.abc import Sequence
from typing import NamedTuple

from programs import WIDTHS, Buffer, Value, is_float


class View(NamedTuple):
    """An op that gives a view of a memref."""

    op: str
    source: Buffer
    result: Buffer
    indices: Sequence[Value] = ()
    known_start: Sequence[int | None] = ()
    """Where a slice starts, with None for an index that is hidden from the compiler."""


def slice_at(p, buffer, start, after, hidden):
    """Returns a slice with `start` elements before it and `after` behind it, in each dimension."""
    whole = tuple(map(sum, zip(start, buffer.shape, after, strict=True)))
    firsts = list(zip(start, hidden, strict=True))
    return View(
        "tpu.memref_slice",
        buffer._replace(shape=whole),
        buffer,
        indices=[p.number(first, "i32", is_hidden) for first, is_hidden in firsts],
        known_start=[None if is_hidden else first for first, is_hidden in firsts],
    )


def random_slice(p, buffer):
    chance = p.chance
    start = [chance.randrange(2) for _ in buffer.shape]
    if len(start) > 1:
        start[-2] = chance.choice([0, 0, 1, 3, 8, 16])
    start[-1] = chance.choice([0, 0, 0, 5, 128])
    after = [chance.choice([0, 0, 1]) for _ in start]
    hides = chance.random() < 0.3 and p.can_hide_an_index()
    return slice_at(p, buffer, start, after, [hides and chance.random() < 0.5 for _ in start])


def random_squeeze(p, buffer):
    shape = buffer.shape
    axis = p.chance.choice([0, 0, len(shape) - 1, p.chance.randint(0, len(shape))])
    whole = (*shape[:axis], 1, *shape[axis:])
    if not p.fits(whole[-3:]):
        return None
    return View("tpu.memref_squeeze", buffer._replace(shape=whole), buffer)


def random_reshape(p, buffer):
    """Returns a view that merges a dimension into the rows, or splits one off them."""
    if len(buffer.shape) < 2:
        return None
    *leading, rows, columns = buffer.shape
    parts = p.chance.choice([count for count in (1, 2, 3, 4, 8) if rows % count == 0])
    whole = (*leading, parts, rows // parts, columns)
    if leading and p.chance.random() < 0.5:
        whole = (*leading[:-1], leading[-1] * rows, columns)
    return View("tpu.memref_reshape", buffer._replace(shape=whole), buffer)


def random_bitcast(p, buffer):
    if len(buffer.shape) < 2 or is_float(buffer.element):
        return None
    *leading, rows, columns = buffer.shape
    width = p.chance.choice([32, 16, 8])
    source_rows, rest = divmod(rows * WIDTHS[buffer.element], width)
    if rest:
        return None
    source = buffer._replace(shape=(*leading, source_rows, columns), element=f"i{width}")
    return View("tpu.memref_bitcast", source, buffer)


PARTS = [random_slice, random_slice, random_slice, random_squeeze, random_squeeze]
"""The views through which any load or store lowers."""
ALL = [*PARTS, random_reshape, random_bitcast]
