"""Asynchronous copies between global and shared memory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mosaic_opt.layout.gpu.launch import Windows
from mosaic_opt.layout.gpu.registers import LayoutError
from mosaic_opt.layout.gpu.storage import Storage
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.accesses import SEVERAL_GPUS
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Result, lowers
from mosaic_opt.passes.gpu.lower.plain_copies import copy_by_threads, copy_bytes
from mosaic_opt.passes.gpu.lower.tma import (
    Transfer,
    copy_box,
    copy_rows,
    copy_windows,
)
from mosaic_opt.passes.gpu.lower.views import find_view, in_block, shared_address
from mosaic_opt.passes.gpu.lower.writer import Refusal, require


def _copy(w: Lowering, transfer: Transfer) -> None:
    """Uses a descriptor where it can, since that clips the copy at the tensor's edges."""
    if transfer.gathers:
        copy_rows(w, transfer)
        return
    if transfer.is_misaligned and copy_bytes(w, transfer):
        return
    try:
        copy_box(w, transfer)
    except (Refusal, LayoutError):
        if not copy_bytes(w, transfer):
            raise


def _axes(w: Lowering, collective: ir.ArrayAttr) -> list[int]:
    """Returns those of the cluster's axes along which there are several blocks."""
    axes = (ir.IntegerAttr(axis).value for axis in collective)
    return [axis for axis in axes if w.threads.cluster[axis] > 1]


@lowers("mosaic_gpu.async_load")
def lower_load(op: mosaic_gpu.AsyncLoadOp, w: Lowering) -> Sequence[Result]:
    require(op.gmem_peer_id is None, SEVERAL_GPUS)
    transfer = Transfer(
        far=find_view(w, op.source),
        near=find_view(w, op.destination),
        starts=list(op.indices),
        lengths=list(op.slice_lengths),
        barrier=None if op.barrier is None else shared_address(w, op.barrier),
        predicate=w.both(op.predicate),
        axes=_axes(w, op.collective),
        is_promised_inside=op.oob_fill_mode.value == mosaic_gpu.OOBFillMode.PromiseInBounds,
    )
    w.synchronize()
    if op.barrier is None:
        copy_by_threads(w, transfer)
        return []
    if op.leader_tracked is not None and transfer.axes:
        transfer = _for_a_pair(w, transfer, op.leader_tracked)
    _copy(w, transfer)
    return []


def _for_a_pair(w: Lowering, transfer: Transfer, sharing: ir.Attribute) -> Transfer:
    is_pair = transfer.axes == [0] and w.threads.cluster[0] == 2
    require(is_pair, "is tracked by a leader, and so must be collective over 2 blocks along x")
    barrier = in_block(w, transfer.barrier or 0, w.mask(w.threads.rank, ~1))
    transfer = replace(transfer, barrier=barrier, is_for_a_pair=True)
    if isinstance(sharing, mosaic_gpu.CopyReplicatedAttr):
        return transfer
    starts, lengths = list(transfer.starts), list(transfer.lengths)
    kept = [dim for dim, length in enumerate(lengths) if length >= 0]
    sizes = zip(kept, transfer.near.storage.shape, strict=True)
    halved = [dim for dim, size in sizes if lengths[dim] == 2 * size]
    require(len(halved) == 1, "is partitioned, so its destination must be half of one dimension")
    (dim,) = halved
    require(dim or not transfer.gathers, "cannot partition the rows that it gathers")
    lengths[dim] //= 2
    starts[dim] = w.add(starts[dim], w.multiply(w.threads.block_in_cluster[0], lengths[dim]))
    return replace(transfer, starts=starts, lengths=lengths, axes=[])


@lowers("mosaic_gpu.async_store")
def lower_store(op: mosaic_gpu.AsyncStoreOp, w: Lowering) -> Sequence[Result]:
    require(op.gmem_peer_id is None and not op.is_global_broadcast.value, SEVERAL_GPUS)
    kind = op.reduction_op
    transfer = Transfer(
        far=find_view(w, op.destination),
        near=find_view(w, op.source),
        starts=list(op.indices),
        lengths=list(op.slice_lengths),
        predicate=w.both(op.predicate),
        reduction=None if kind is None else mosaic_gpu.TMAReduction(kind.value).name.lower(),
    )
    _copy(w, transfer)
    if op.commit_group.value:
        w.create("nvvm.cp.async.bulk.commit.group", [], [], {})
    return []


@lowers("mosaic_gpu.async_prefetch")
def lower_prefetch(op: mosaic_gpu.AsyncPrefetchOp, w: Lowering) -> Sequence[Result]:
    """It is planned as a load into a dense buffer. It is a hint, so it is dropped if that fails."""
    far = find_view(w, op.source)
    shape = tuple(length for length in op.slice_lengths if length >= 0)
    transfer = Transfer(
        far=far,
        near=replace(far, storage=Storage.dense(shape)),
        starts=list(op.indices),
        lengths=list(op.slice_lengths),
        predicate=w.both(op.predicate),
        axes=_axes(w, op.collective),
        is_prefetch=True,
    )
    with suppress(Refusal, LayoutError):
        (copy_rows if transfer.gathers else copy_box)(w, transfer)
    return []


@lowers("mosaic_gpu.async_load_im2col")
def lower_load_windows(op: mosaic_gpu.AsyncLoadIm2colOp, w: Lowering) -> Sequence[Result]:
    transfer = Transfer(
        far=find_view(w, op.source),
        near=find_view(w, op.destination),
        starts=list(op.indices),
        lengths=[],
        barrier=shared_address(w, op.barrier),
        predicate=w.both(op.predicate),
    )
    bounds = op.window_lower_bounds, op.window_upper_bounds, op.window_strides
    w.synchronize()
    copy_windows(w, transfer, Windows(*map(tuple, bounds)), list(op.filter_offsets))
    return []
