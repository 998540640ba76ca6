"""Plans a TMA copy between a slice of global memory and a buffer in shared memory.

TMA writes its box densely, in row-major order. So each tiled dimension becomes two axes of the
descriptor, and the axes are ordered as the buffer has them. What one box cannot cover is left to
several instructions. This copies 64x64 of a 256x512 tensor into tiles of 8x64:

>>> plan = plan_copy(
...     [Slice(256, 512, 64, multiple=64), Slice(512, 1, 64, multiple=64)],
...     Storage.dense((64, 64), tile=(8, 64)),
...     bits=16,
... )
>>> [(axis.size, axis.stride, axis.box) for axis in plan.axes], plan.repeats
([(32, 4096, 8), (8, 64, 1), (8, 512, 8), (64, 1, 64)], ())
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mosaic_opt.layout.gpu.launch import CHUNK, MAX_BOX, MAX_RANK
from mosaic_opt.layout.gpu.registers import LayoutError
from mosaic_opt.layout.gpu.storage import Dim, Storage

SHARED_ALIGNMENT = 128
"""Each instruction starts at a multiple of this many bytes of shared memory."""
MAX_INSTRUCTIONS = 512


class Slice(NamedTuple):
    """One dimension of the tensor in global memory, and what is copied of it."""

    size: int
    stride: int
    length: int | None
    """None copies one position, for which the buffer has no dimension."""
    multiple: int = 1
    """A number that is known to divide the first index. With 0, that index is 0."""


class Term(NamedTuple):
    """One summand of a coordinate: the first index in `dim`, over `divisor`, times `factor`."""

    dim: int
    divisor: int = 1
    factor: int = 1


class Axis(NamedTuple):
    """One dimension of the descriptor."""

    name: tuple[int, bool]
    """The tensor's dimension, and whether this counts its tiles."""
    size: int
    stride: int
    box: int
    shared_stride: int
    terms: tuple[Term, ...]


class Repeat(NamedTuple):
    """That many instructions, each `step` further along an axis and `shared_step` further in."""

    times: int
    axis: tuple[int, bool]
    step: int
    shared_step: int


class CopyPlan(NamedTuple):
    """A descriptor, and the instructions that use it. Narrow elements are counted in bytes."""

    axes: tuple[Axis, ...]
    repeats: tuple[Repeat, ...]
    element_bytes: int
    shares: tuple[Repeat, ...] = ()
    """Repeats whose instructions come from different blocks. The first counts fastest."""

    def instructions(self) -> Iterator[tuple[list[int], int]]:
        """Yields each one's shift along the axes, and its byte offset in the buffer."""
        for counts in itertools.product(*(range(repeat.times) for repeat in self.repeats)):
            steps = list(zip(counts, self.repeats, strict=True))
            shifts = [
                sum(n * r.step for n, r in steps if r.axis == axis.name) for axis in self.axes
            ]
            yield shifts, self.element_bytes * sum(n * r.shared_step for n, r in steps)

    def shared_among(self, blocks: int, may_split_rows: bool) -> "CopyPlan":
        """Divides the work among as many of the blocks as it can, for a multicast."""
        axes, repeats, shares = list(self.axes), list(self.repeats), []
        for n, repeat in enumerate(repeats):
            parts = math.gcd(blocks, repeat.times)
            repeats[n] = own = repeat._replace(times=repeat.times // parts)
            shares.append(
                Repeat(parts, own.axis, own.times * own.step, own.times * own.shared_step)
            )
            blocks //= parts
        for n, axis in enumerate(axes[: None if may_split_rows else -1]):
            size = axis.box * axis.shared_stride * self.element_bytes
            if axis.box > 1 and size % SHARED_ALIGNMENT == 0:
                parts = math.gcd(blocks, axis.box, size // SHARED_ALIGNMENT)
                axes[n] = axis = axis._replace(box=axis.box // parts)
                shares.append(Repeat(parts, axis.name, axis.box, axis.box * axis.shared_stride))
                blocks //= parts
            if axis.box > 1:
                break
        return self._replace(
            axes=tuple(axes),
            repeats=tuple(repeats),
            shares=tuple(share for share in shares if share.times > 1),
        )


def plan_copy(slices: Sequence[Slice], buffer: Storage, *, bits: int) -> CopyPlan:
    """Raises `LayoutError`, with a phrase that follows the op's name, if TMA cannot do it."""
    lengths = tuple(own.length for own in slices if own.length is not None)
    if lengths != buffer.shape or 0 in lengths:
        raise LayoutError(f"copies a slice of {list(lengths)}, to or from {list(buffer.shape)}")
    for may_split in True, False:
        axes, repeats = _make_axes(slices, buffer, may_split)
        axes = _fit_rank(axes, slices)
        if len(axes) <= MAX_RANK:
            break
    else:
        raise LayoutError(f"needs a descriptor of rank {len(axes)}, and the most is {MAX_RANK}")
    minor = axes[-1]
    if minor.size > 1 and (minor.stride != 1 or (minor.shared_stride != 1 and minor.box > 1)):
        raise LayoutError("must have the same dimension contiguous in global and in shared memory")
    axes[-1] = minor._replace(stride=1, shared_stride=1)
    if bits < 8:
        axes, repeats = _in_bytes(axes, repeats, slices, 8 // bits)
    element_bytes = max(bits // 8, 1)
    axes, more = _fit_boxes(axes, element_bytes)
    plan = CopyPlan(tuple(axes), (*repeats, *more), element_bytes)
    if math.prod(repeat.times for repeat in plan.repeats) > MAX_INSTRUCTIONS:
        raise LayoutError(f"would take over {MAX_INSTRUCTIONS} instructions")
    if any(r.times > 1 and r.shared_step * element_bytes % SHARED_ALIGNMENT for r in plan.repeats):
        raise LayoutError(f"needs pieces that start at no multiple of {SHARED_ALIGNMENT} bytes")
    return plan


def _make_axes(
    slices: Sequence[Slice], buffer: Storage, may_split: bool
) -> tuple[list[Axis], list[Repeat]]:
    """Returns the axes from major to minor, and a repeat for the tiles that no axis counts.

    Only whole tiles of the tensor can be counted, since TMA clips a box along each axis alone.
    """
    dims, axes, repeats = iter(buffer.dims), [], []
    for number, own in enumerate(slices):
        dim = Dim(1, math.prod(buffer.shape) << 32) if own.length is None else next(dims)
        tile = dim.tile
        if tile and not (
            may_split and own.size % tile == own.multiple % tile == dim.size % tile == 0
        ):
            dim = dim.simplified()
            if dim.tile and dim.size % dim.tile:
                raise LayoutError("copies to or from a slice that ends inside a tile")
            if dim.tile:
                repeats.append(Repeat(dim.size // tile, (number, False), tile, dim.tile_stride))
                dim = Dim(tile, dim.stride)
            tile = None
        if tile is None:
            axes.append(
                Axis((number, False), own.size, own.stride, dim.size, dim.stride, (Term(number),))
            )
            continue
        count, terms = dim.size // tile, (Term(number, divisor=tile),)
        axes.append(
            Axis((number, True), own.size // tile, own.stride * tile, count, dim.tile_stride, terms)
        )
        axes.append(Axis((number, False), tile, own.stride, tile, dim.stride, ()))
    axes.sort(
        key=lambda axis: (-axis.shared_stride, not axis.name[1], axis.stride == 1 < axis.size)
    )
    contiguous = [axis for axis in axes if axis.stride == 1 and axis.size > 1]
    if contiguous and axes[-1].box == 1:
        axes.append(axes.pop(axes.index(contiguous[-1])))
    return axes, repeats


def _fit_rank(axes: list[Axis], slices: Sequence[Slice]) -> list[Axis]:
    """Drops the axes that have one position, and then joins those of which one is copied."""

    def is_idle(axis: Axis) -> bool:
        is_at_0 = all(slices[term.dim].multiple == 0 for term in axis.terms)
        is_in_the_way = len(axes) > MAX_RANK or axis.stride % CHUNK != 0
        return axis.size == axis.box == 1 and (is_at_0 or is_in_the_way)

    axes = [axis for axis in axes[:-1] if not is_idle(axis)] + axes[-1:]
    while len(axes) > MAX_RANK:
        single = sorted((x for x in axes[:-1] if x.box == 1), key=lambda axis: -axis.stride)
        pairs = itertools.pairwise(single)
        found = next(((a, b) for a, b in pairs if b.stride and a.stride % b.stride == 0), None)
        if found is None:
            break
        major, minor = found
        ratio = major.stride // minor.stride
        scaled = (term._replace(factor=term.factor * ratio) for term in major.terms)
        size = (major.size - 1) * ratio + minor.size
        joined = minor._replace(size=size, terms=(*scaled, *minor.terms))
        axes = [joined if axis is minor else axis for axis in axes if axis is not major]
    return axes


def _in_bytes(
    axes: list[Axis], repeats: list[Repeat], slices: Sequence[Slice], count: int
) -> tuple[list[Axis], list[Repeat]]:
    """Counts in bytes, each of which has `count` elements."""

    def whole(number: int) -> int:
        if number % count:
            raise LayoutError("copies a slice that may start or end inside a byte")
        return number // count

    *major, minor = axes
    for term in minor.terms:
        whole(slices[term.dim].multiple)
    terms = tuple(term._replace(divisor=term.divisor * count) for term in minor.terms)
    return [
        *(
            x._replace(stride=whole(x.stride), shared_stride=x.shared_stride // count)
            for x in major
        ),
        minor._replace(size=whole(minor.size), box=whole(minor.box), terms=terms),
    ], [
        r._replace(
            step=whole(r.step) if r.axis == minor.name else r.step, shared_step=whole(r.shared_step)
        )
        for r in repeats
    ]


def _fit_boxes(axes: list[Axis], element_bytes: int) -> tuple[list[Axis], list[Repeat]]:
    """Keeps in the box the minor axes that are dense in the buffer, and repeats over the rest."""
    fitted, repeats = [], []
    dense: int | None = 1
    for axis in reversed(axes):
        box = 1
        if axis.shared_stride == dense:
            sizes = (n for n in range(MAX_BOX, 0, -1) if axis.box % n == 0)
            unit = axis.shared_stride * element_bytes
            box = next((n for n in sizes if n == axis.box or n * unit % SHARED_ALIGNMENT == 0), 1)
        if box < axis.box:
            repeats.append(Repeat(axis.box // box, axis.name, box, box * axis.shared_stride))
        dense = dense * box if dense and box == axis.box else None
        fitted.append(axis._replace(box=box))
    return fitted[::-1], repeats[::-1]
