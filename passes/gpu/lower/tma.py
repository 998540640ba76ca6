"""Copies by a TMA descriptor: of a box, of gathered rows, and of a convolution's windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mosaic_opt.core.ir import is_vector
from mosaic_opt.layout.gpu.copies import SHARED_ALIGNMENT, Slice, plan_copy
from mosaic_opt.layout.gpu.launch import CHUNK, Descriptor, Windows
from mosaic_opt.layout.gpu.pieces import first_holders
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.mlir import ir
from mosaic_opt.passes.gpu.lower.conversions import PTX_NAMES
from mosaic_opt.passes.gpu.lower.lowering import Lowering
from mosaic_opt.passes.gpu.lower.threads import linear_index
from mosaic_opt.passes.gpu.lower.views import ASSUME_MULTIPLE, View
from mosaic_opt.passes.gpu.lower.writer import WORD, Flag, Int, PtxOperand, Refusal, require
from mosaic_opt.passes.rewrite import integer_type

COMPLETES = "mbarrier::complete_tx::bytes"
_ROWS_AT_ONCE = 4


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """One op's copy between a slice of global memory and a buffer in shared memory."""

    far: View
    near: View
    starts: Sequence[Int]
    lengths: Sequence[int]
    """For each dimension of `far`, as `slice_lengths` has them."""
    predicate: Flag
    barrier: Int | None = None
    """A load has one, and a store does not."""
    axes: Sequence[int] = field(default=())
    """The cluster's axes along which all blocks get the same."""
    is_for_a_pair: bool = False
    is_prefetch: bool = False
    is_promised_inside: bool = False
    """Whether the op promises that the slice is in bounds."""
    reduction: str | None = None

    @property
    def gathers(self) -> bool:
        """Whether it has a vector of indices."""
        return any(isinstance(start, ir.Value) and is_vector(start) for start in self.starts)

    @property
    def is_misaligned(self) -> bool:
        """Whether the buffer may not start where a box can."""
        return self.near.alignment < 8 * SHARED_ALIGNMENT

    @property
    def type_name(self) -> str:
        """PTX's name for the elements. Any type of the right width will do, but for a reduction."""
        type, width, kind = self.far.type, self.far.width, self.reduction
        is_integer = isinstance(type, ir.IntegerType)
        is_signed = is_integer and kind in ("min", "max", "smin", "smax")
        name = f"{'s' if is_signed else 'u'}{max(width, 8)}"
        if not is_integer and width in (16, 32):
            name = PTX_NAMES.get(type.__class__, name)
        if is_integer:
            can_reduce = width == 32 or (width == 64 and kind not in ("inc", "dec"))
        else:
            can_reduce = (kind, width) in (("add", 16), ("add", 32), ("min", 16), ("max", 16))
        require(kind is None or can_reduce, f"cannot reduce {type} with {kind}")
        return name

    @property
    def operation(self) -> str:
        """The reduction as PTX names it, with its dot."""
        kind = self.reduction or ""
        return f".{kind[-3:]}" if kind else ""


def _descriptor(
    w: Lowering,
    transfer: Transfer,
    sizes: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    windows: Windows | None = None,
) -> ir.Value:
    far, swizzle = transfer.far, transfer.near.swizzle
    is_static = far.root in w.kernel.buffers and isinstance(far.offset, int)
    remedy = "give the op the whole of an operand, and put any offset in its indices"
    require(is_static, f"needs a tensor whose address the host knows; {remedy}")
    descriptor = Descriptor(
        position=0,
        buffer=w.kernel.buffers[far.root],
        start=far.offset * far.width // 8,
        type=transfer.type_name,
        element_bytes=max(far.width // 8, 1),
        sizes=tuple(sizes),
        strides=tuple(strides),
        box=tuple(box),
        swizzle=swizzle,
        windows=windows,
    )
    is_padded = descriptor.row_bytes < swizzle and swizzle != CHUNK and math.prod(box[:-1]) > 1
    rows = f"copies rows of {descriptor.row_bytes} bytes"
    require(not is_padded, f"{rows}, which must be as wide as its swizzle of {swizzle}")
    return w.kernel.descriptors.address(w, descriptor)


def _issue(
    w: Lowering,
    transfer: Transfer,
    mode: str,
    *,
    tensor: tuple[ir.Value, Sequence[Int]],
    near: Int,
    when: Flag,
    more: Sequence[PtxOperand] = (),
) -> None:
    """Writes one instruction. `mode` is such as `2d.tile`, and coordinates have the minor first."""
    (rank, kind), descriptor = mode.split("."), tensor[0]
    coordinates = [w.value(coordinate) for coordinate in tensor[1]]
    if transfer.is_prefetch:
        instruction = f"cp.async.bulk.prefetch.tensor.{rank}.L2.global.{kind} [?, ?];"
        w.ptx(instruction, descriptor, coordinates, when=when)
    elif transfer.barrier is None:
        name = "cp.reduce.async" if transfer.reduction else "cp.async"
        form = f"{rank}.global.shared::cta{transfer.operation}.{kind}.bulk_group"
        w.ptx(f"{name}.bulk.tensor.{form} [?, ?], [?];", descriptor, coordinates, near, when=when)
    else:
        form = f"{rank}.shared::cluster.global.{kind}.{COMPLETES}"
        if transfer.axes:
            form, more = f"{form}.multicast::cluster", [*more, multicast_mask(w, transfer.axes)]
        form += ".cta_group::2" if transfer.is_for_a_pair else ""
        instruction = f"cp.async.bulk.tensor.{form} [?], [?, ?], [?]{', ?' * len(more)};"
        w.ptx(instruction, near, descriptor, coordinates, transfer.barrier, *more, when=when)


def multicast_mask(w: Lowering, axes: Sequence[int]) -> ir.Value:
    """Has a bit for each block that differs from this one only along the axes."""
    cluster = w.threads.cluster
    ranks = np.arange(math.prod(cluster)).reshape(cluster, order="F")
    first_group = ranks[tuple(slice(None) if axis in axes else 0 for axis in range(3))]
    others = [0 if axis in axes else x for axis, x in enumerate(w.threads.block_in_cluster)]
    mask = w.shift_left(int((1 << first_group).sum()), linear_index(w, others, cluster))
    return w.value(mask, 16)


def place_in_group(w: Lowering, axes: Sequence[int]) -> tuple[Int, int]:
    """Returns this block's number among those that share a copy, and how many they are."""
    sizes = [w.threads.cluster[axis] for axis in axes]
    coordinates = [w.threads.block_in_cluster[axis] for axis in axes]
    return linear_index(w, coordinates, sizes), math.prod(sizes)


def is_below(w: Lowering, number: Int, limit: int) -> Flag:
    return number < limit if isinstance(number, int) else w.compare("ult", number, limit)


def copy_box(w: Lowering, transfer: Transfer) -> None:
    far, near = transfer.far, transfer.near
    slices = [
        Slice(dim.size, dim.stride, length if length >= 0 else None, w.divisor(start))
        for dim, start, length in zip(
            far.storage.dims, transfer.starts, transfer.lengths, strict=True
        )
    ]
    block, blocks = place_in_group(w, transfer.axes)
    plan = plan_copy(slices or [Slice(1, 1, None, 0)], near.storage, bits=far.width)
    plan = plan.shared_among(blocks, may_split_rows=near.swizzle == CHUNK)
    sizes, strides, box = zip(*((x.size, x.stride, x.box) for x in plan.axes), strict=True)
    descriptor = _descriptor(w, transfer, sizes, strides, box)

    starts = [w.integer(start) for start in transfer.starts] or [0]
    corner = {
        axis.name: w.add(
            *(w.multiply(w.divide(starts[t.dim], t.divisor), t.factor) for t in axis.terms)
        )
        for axis in plan.axes
    }
    address = 0 if transfer.is_prefetch else near.start(w)
    workers = math.prod(share.times for share in plan.shares)
    issues = w.both(
        transfer.predicate, w.is_leader, workers == blocks or is_below(w, block, workers)
    )
    for share in plan.shares:
        own, block = w.remainder(block, share.times), w.divide(block, share.times)
        corner[share.axis] = w.add(corner[share.axis], w.multiply(own, share.step))
        address = w.add(address, w.multiply(own, share.shared_step * plan.element_bytes))
    for shifts, offset in plan.instructions():
        coordinates = [w.add(x, shift) for x, shift in zip(corner.values(), shifts, strict=True)]
        tensor, mode = (descriptor, coordinates[::-1]), f"{len(box)}d.tile"
        _issue(w, transfer, mode, tensor=tensor, near=w.add(address, offset), when=issues)


def _row_pieces(near: View) -> tuple[int, np.ndarray]:
    """Returns how many columns one instruction copies, and the byte at which each such piece is."""
    require(len(near.storage.dims) == 2, "must have a matrix in shared memory")
    rows, columns = near.storage.dims
    columns = columns.simplified()
    width = columns.tile or columns.size
    is_dense = columns.stride == 1 and columns.size % width == 0
    require(is_dense and rows.stride == width, "must have whole rows, or tiles, in shared memory")
    return width, columns.offset(np.arange(0, columns.size, width)) * near.width // 8


def copy_rows(w: Lowering, transfer: Transfer) -> None:
    """Gathers or scatters. Each warp copies the rows whose indices it holds, four at a time."""
    far, near = transfer.far, transfer.near
    row_indices = transfer.starts[0]
    if len(transfer.starts) != 2 or isinstance(row_indices, int) or not is_vector(row_indices):
        raise Refusal("can gather or scatter only the rows of a matrix")
    require(not transfer.reduction, "cannot both scatter and reduce")
    indices = w.held(row_indices)
    held = indices.table.reshape(WARPGROUP, LANES, -1)
    first_rows = held[:, 0, ::_ROWS_AT_ONCE]
    in_fours = (first_rows[..., np.newaxis] + np.arange(_ROWS_AT_ONCE)).reshape(WARPGROUP, 1, -1)
    is_in_fours = in_fours.shape[2] == held.shape[2] and (held == in_fours).all()
    require(is_in_fours, "needs indices of which all lanes of a warp hold the same four in a row")
    width, piece_offsets = _row_pieces(near)
    rows, (outer, inner) = near.storage.dims[0], far.storage.dims
    require((rows.tile or _ROWS_AT_ONCE) % _ROWS_AT_ONCE == 0, "needs tiles of 4n rows")
    packing, column = max(8 // far.width, 1), transfer.starts[1]
    problem = f"may start inside a byte; if it does not, {ASSUME_MULTIPLE}"
    require(w.divisor(column) % packing == inner.size % packing == 0, problem)
    sizes, strides = (outer.size, inner.size // packing), (outer.stride // packing, inner.stride)
    descriptor = _descriptor(w, transfer, sizes, strides, (1, width // packing))
    is_padded = near.swizzle not in (CHUNK, width * near.width // 8)
    require(not is_padded, f"must copy rows that are as wide as its swizzle of {near.swizzle}")

    block, _ = place_in_group(w, transfer.axes)
    issues = w.both(transfer.predicate, w.threads.leads_warp, is_below(w, block, 1))
    start = 0 if transfer.is_prefetch else near.start(w)
    is_scatter = transfer.barrier is None and not transfer.is_prefetch
    mode = f"2d.tile::{'scatter4' if is_scatter else 'gather4'}"
    for number, (own, is_first) in enumerate(
        zip(first_rows.T, first_holders(first_rows).T, strict=True)
    ):
        four = indices.elements[number * _ROWS_AT_ONCE :][:_ROWS_AT_ONCE]
        numbers = [w.resize(w.scalar(x), integer_type(WORD), signed=False) for x in four]
        when = w.both(issues, w.threads.flag(w, is_first.repeat(LANES)))
        offsets = rows.offset(own.repeat(LANES)) * near.width // 8
        address = w.add(start, w.by_thread(offsets - offsets[0]))
        for piece, offset in enumerate((piece_offsets + offsets[0]).tolist()):
            first = w.divide(w.add(w.integer(column), piece * width), packing)
            tensor = descriptor, [first, *numbers]
            _issue(w, transfer, mode, tensor=tensor, near=w.add(address, offset), when=when)


def copy_windows(
    w: Lowering, transfer: Transfer, windows: Windows, filter_offsets: list[ir.Value]
) -> None:
    far, near = transfer.far, transfer.near
    require(far.width >= 8, f"cannot copy the windows of {far.type}")
    channels, piece_offsets = _row_pieces(near)
    pixels = near.storage.dims[0].simplified()
    require(pixels.tile is None, "must have all of its pixels in one tile, or one tile of channels")
    strides = [dim.stride for dim in far.storage.dims]
    descriptor = _descriptor(
        w, transfer, far.storage.shape, strides, (pixels.size, channels), windows
    )
    *others, first = map(w.integer, transfer.starts)
    for piece, offset in enumerate(piece_offsets.tolist()):
        _issue(
            w,
            transfer,
            f"{len(strides)}d.im2col",
            tensor=(descriptor, [w.add(first, piece * channels), *others[::-1]]),
            near=w.add(near.start(w), offset),
            when=w.both(transfer.predicate, w.is_leader),
            more=[filter_offsets[::-1]],
        )
