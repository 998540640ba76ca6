"""Asynchronous copies that need no descriptor. Nothing clips them but the code written here."""

import math
from dataclasses import replace

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.pieces import deal_out, first_holders, plan_pieces
from mosaic_opt.layout.gpu.registers import THREADS
from mosaic_opt.layout.gpu.storage import Storage
from mosaic_opt.passes.gpu.lower.accesses import Addresses
from mosaic_opt.passes.gpu.lower.lowering import Lowering
from mosaic_opt.passes.gpu.lower.tma import (
    COMPLETES,
    Transfer,
    is_below,
    multicast_mask,
    place_in_group,
)
from mosaic_opt.passes.gpu.lower.views import ASSUME_MULTIPLE, View
from mosaic_opt.passes.gpu.lower.writer import WORD, Flag, Int, require


def _slice(w: Lowering, transfer: Transfer) -> View:
    """Returns the part of global memory that is copied, in the shape of the buffer."""
    view = transfer.far.sliced(w, transfer.starts, [abs(length) for length in transfer.lengths])
    dims = zip(view.storage.dims, transfer.lengths, strict=True)
    return replace(view, storage=Storage(tuple(dim for dim, length in dims if length >= 0)))


def _is_surely_inside(w: Lowering, transfer: Transfer) -> bool:
    starts = map(w.integer, transfer.starts)
    return all(
        isinstance(start, int) and 0 <= start <= size - abs(length)
        for start, size, length in zip(
            starts, transfer.far.storage.shape, transfer.lengths, strict=True
        )
    )


def copy_bytes(w: Lowering, transfer: Transfer) -> bool:
    """Writes a bulk copy, if both sides are contiguous and all that it could skip is at the end.

    A load must complete all of its bytes, so it is written only if nothing lies outside.
    """
    far, near = _slice(w, transfer), transfer.near
    size = math.prod(near.storage.shape) * near.width // 8
    is_plain = far.storage.is_contiguous and near.storage.is_contiguous and near.swizzle == CHUNK
    if not is_plain or size % CHUNK or transfer.is_for_a_pair:
        return False
    if transfer.barrier is not None:
        if not transfer.is_promised_inside and not _is_surely_inside(w, transfer):
            return False
        form, more = f"shared::cluster.global.{COMPLETES}", []
        if transfer.axes:
            form, more = f"{form}.multicast::cluster", [multicast_mask(w, transfer.axes)]
        is_first = is_below(w, place_in_group(w, transfer.axes)[0], 1)
        instruction = f"cp.async.bulk.{form} [?], [?], ?, [?]{', ?' * len(more)};"
        operands = near.start(w), far.start(w), size, transfer.barrier, *more
        w.ptx(instruction, *operands, when=w.both(transfer.predicate, w.is_leader, is_first))
        return True
    clipped, is_inside = _clip(w, transfer, size)
    name, form = "cp.async.bulk", "global.shared::cta.bulk_group"
    if transfer.reduction:
        type = transfer.type_name
        type = f"b{type[1:]}" if transfer.reduction in ("and", "or", "xor") else type
        no_flush = ".noftz" if transfer.reduction == "add" and near.width == 16 else ""
        name, form = "cp.reduce.async.bulk", f"{form}{transfer.operation}{no_flush}.{type}"
    issues = w.both(transfer.predicate, w.is_leader, is_inside)
    w.ptx(f"{name}.{form} [?], [?], ?;", far.start(w), near.start(w), clipped, when=issues)
    return True


def _clip(w: Lowering, transfer: Transfer, size: int) -> tuple[Int, Flag]:
    """Returns the bytes of a contiguous slice that are inside its tensor, and whether any are."""
    if _is_surely_inside(w, transfer):
        return size, True
    clipped, is_inside, is_first = size, True, True
    for start, dim, length in zip(
        transfer.starts, transfer.far.storage.dims, transfer.lengths, strict=True
    ):
        is_inside = w.both(is_inside, w.compare("ult", w.value(start), dim.size))
        if length > 1 and is_first:
            left = w.same("arith.subi", w.value(dim.size), w.value(start))
            rows = w.same("arith.minsi", left, w.value(length))
            clipped, is_first = transfer.far.to_bytes(w, w.multiply(rows, dim.stride)), False
    return clipped, is_inside


def copy_by_threads(w: Lowering, transfer: Transfer) -> None:
    """Writes a group of `cp.async`s, in which each thread copies its own pieces."""
    is_plain = not transfer.axes and not transfer.gathers
    require(is_plain and not w.kernel.is_per_warp, "needs a barrier to be collective, or to gather")
    is_inside = transfer.is_promised_inside or _is_surely_inside(w, transfer)
    require(is_inside, "has no barrier, and so must promise that its slice is in bounds")
    far, near = _slice(w, transfer), transfer.near
    most = max(min(far.alignment, near.alignment, 8 * CHUNK) // near.width, 1)
    held = deal_out(math.prod(near.storage.shape), most).reshape(THREADS, -1)
    count = min(plan_pieces(view.storage.offsets(held), most).shape[1] for view in (far, near))
    is_in_order = all(
        (np.diff(view.storage.offsets(held).reshape(-1, count)) == 1).all() for view in (far, near)
    )
    problem = "has no barrier, and so must copy aligned pieces of 4 bytes or more"
    require(is_in_order and count * near.width >= WORD, f"{problem}; if it does, {ASSUME_MULTIPLE}")
    size, sources, targets = count * near.width // 8, Addresses(w, far), Addresses(w, near)
    instruction = f"cp.async.{'cg' if size == CHUNK else 'ca'}.shared.global [?], [?], ?;"
    for own, is_first in zip(held.T[::count], first_holders(held).T[::count], strict=True):
        copies = w.both(transfer.predicate, w.threads.flag(w, is_first))
        w.ptx(instruction, targets.operand(own), sources.operand(own), size, when=copies)
    w.create("nvvm.cp.async.commit.group", [], [], {})
