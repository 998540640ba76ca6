"""Blackwell's matrix multiplication, split along K and N into instructions, and its commit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.ir import element_type, shape_of
from mosaic_opt.layout.gpu.cells import CELL_BITS, LANE_SHIFT, Cells
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.matrices import K_BYTES, WARP_ROWS
from mosaic_opt.layout.gpu.targets import LANES, TMEM_LANES
from mosaic_opt.layout.gpu.tensor_cores import InstructionDescriptor
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.conversions import PTX_NAMES
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Result, lowers
from mosaic_opt.passes.gpu.lower.matrices import SharedOperand
from mosaic_opt.passes.gpu.lower.tensor_memory import cta_group, is_row_by_lane
from mosaic_opt.passes.gpu.lower.tensor_views import Tensor, find_tensor
from mosaic_opt.passes.gpu.lower.views import SHARED, find_view, shared_address, space_of
from mosaic_opt.passes.gpu.lower.wgmma import type_names
from mosaic_opt.passes.gpu.lower.writer import Int, PtxOperand, Refusal, bit_width, require

_MAX_COLUMNS = 256
_SCALES_IN_CELL = 4
_INPUTS = {
    "f16": ("f16", 0),
    "bf16": ("f16", 1),
    "tf32": ("tf32", 2),
    "e4m3": ("f8f6f4", 0),
    "e5m2": ("f8f6f4", 1),
    "s8": ("i8", 1),
    "e2m1": ("mxf4", 1),
}
"""For each type of A and B, the instruction's kind, and the type's code in that kind."""
_SCALED_KINDS = {
    ("f8f6f4", 1, "ue8m0"): "mxf8f6f4",
    ("mxf4", 2, "ue8m0"): "mxf4",
    ("mxf4", 4, "ue8m0"): "mxf4nvf4",
    ("mxf4", 4, "e4m3"): "mxf4nvf4",
}
"""The kind with scales, by that of the inputs, the scales of one instruction, and their type."""
_TOTAL_CODES = {"f16": 0, "f32": 1, "s32": 2}


class _Group(NamedTuple):
    """The columns of this block's B that one chain of instructions takes."""

    columns: range
    offset: int
    """Where their part of the accumulator is, from its address."""


def _split_columns(cells: Cells, blocks: int) -> list[_Group]:
    """Raises `Refusal` unless the accumulator is laid out as the instructions write it."""
    m, n = cells.shape
    require(m in (64, TMEM_LANES), f"has an M of {m}, which must be 64 or 128")
    rule = f"a multiple of {8 * blocks} up to {_MAX_COLUMNS}"
    rule += ", since each block may have at most 128 columns of b" if blocks == 2 else ", or 512"
    is_allowed = n % (8 * blocks) == 0 and (n <= _MAX_COLUMNS or (n, blocks) == (512, 1))
    require(is_allowed, f"has an N of {n}, which must be {rule}")
    rows, columns = np.indices((m, n))
    groups = [_Group(range(n // blocks), 0)]
    lanes = rows
    if m < TMEM_LANES:
        halves, columns = np.divmod(columns, n // 2)
        lanes = rows + m * halves
        if blocks == 1:
            require(n % 16 == 0, f"has an M of 64, so its N of {n} must be a multiple of 16")
            lanes = rows // WARP_ROWS * LANES + rows % WARP_ROWS + WARP_ROWS * halves
            groups = [_Group(range(n // 2), 0), _Group(range(n // 2, n), WARP_ROWS << LANE_SHIFT)]
    elif n > _MAX_COLUMNS:
        groups = [_Group(range(x, x + _MAX_COLUMNS), x) for x in (0, _MAX_COLUMNS)]
    is_as_written = cells.packing == 1 and cells.columns == columns.max() + 1
    is_as_written = is_as_written and np.array_equal(
        cells.table[lanes, columns].ravel(), np.arange(m * n)
    )
    require(is_as_written, "has an accumulator whose layout is not the one that it writes")
    return groups


def _in_shared(w: Lowering, name: str, value: ir.Value, *, k_dim: int) -> SharedOperand:
    view = find_view(w, value)
    require(view.swizzle != CHUNK, f"needs a swizzle of 32, 64 or 128 for {name}")
    tile, per_row = [dim.tile for dim in view.storage.dims], 8 * view.swizzle // view.width
    problem = f"has {name} in tiles of {tuple(tile)}, which must be (8, {per_row}) or its transpose"
    require(None in tile or tile in ([8, per_row], [per_row, 8]), problem)
    k = view.storage.shape[k_dim]
    problem = f"has a K of {k}, which must be a multiple of {per_row} for the swizzle of {name}"
    require(name != "a" or k % per_row == 0, problem)
    return SharedOperand(w, name, view, k_dim=k_dim)


class _Scales:
    """Those of A and B. Each cell has four along K, and one instruction takes 1, 2 or all 4."""

    def __init__(self, w: Lowering, a: ir.Value, b: ir.Value, *, kind: str, steps: int) -> None:
        self._w, self._tensors = w, [find_tensor(w, x) for x in (a, b)]
        count, type = shape_of(a)[1], element_type(a)
        self._per_step, is_e8m0 = count // steps, isinstance(type, ir.Float8E8M0FNUType)
        own = _SCALED_KINDS.get((kind, self._per_step, PTX_NAMES.get(type.__class__, "")))
        is_alike = shape_of(b)[1] == count and element_type(b) == type
        if own is None or count % steps or count % _SCALES_IN_CELL or not is_alike:
            raise Refusal(f"cannot scale kind::{kind} by {count} of {type} in each row")
        self.kind = f"{own}.block_scale.scale_vec::{self._per_step}X"
        self.type_code, self._cells_along_k = int(is_e8m0), count // _SCALES_IN_CELL

    def of_step(self, step: int) -> tuple[list[Int], int]:
        """Returns their two addresses, and the first byte of the cells."""
        cell, byte = divmod(step * self._per_step, _SCALES_IN_CELL)
        addresses = [
            self._w.add(tensor.address, cell * tensor.cells.columns // self._cells_along_k)
            for tensor in self._tensors
        ]
        return addresses, byte


@lowers("mosaic_gpu.tcgen05_mma")
def lower_mma(op: mosaic_gpu.TcGen05MMAOp, w: Lowering) -> Sequence[Result]:
    total_name, a_name, b_name = type_names(op.accumulator, op.a, op.b)
    is_known = a_name in _INPUTS and b_name in _INPUTS and _INPUTS[a_name][0] == _INPUTS[b_name][0]
    require(is_known, f"cannot multiply {element_type(op.a)} by {element_type(op.b)}")
    (kind, a_code), (_, b_code) = _INPUTS[a_name], _INPUTS[b_name]
    blocks, total = 2 if op.collective.value else 1, find_tensor(w, op.accumulator)
    groups = _split_columns(total.cells, blocks)
    (m, stored_k), width = shape_of(op.a), bit_width(element_type(op.a))
    step = 8 * K_BYTES // width
    a: SharedOperand | Tensor
    if space_of(op.a) == SHARED:
        a = _in_shared(w, "a", op.a, k_dim=1)
    else:
        a = find_tensor(w, op.a)
        is_packed = a.cells.packing * width == CELL_BITS and is_row_by_lane(a.cells)
        require(is_packed, "needs a in tensor memory to have 128 packed rows")
    require(stored_k % step == 0, f"has a K of {stored_k}, which must be a multiple of {step}")
    b = _in_shared(w, "b", op.b, k_dim=0)
    scales = None
    if op.a_scale is not None and op.b_scale is not None:
        scales = _Scales(w, op.a_scale, op.b_scale, kind=kind, steps=stored_k // step)
    metadata = None if op.a_sparse_metadata is None else find_tensor(w, op.a_sparse_metadata)
    require(scales or kind != "mxf4", f"needs scales for {element_type(op.a)}")
    require(not scales or total_name == "f32", "has scales, and so must accumulate in f32")
    require(len(groups) == 1 or not scales, "has scales, and so must fit one instruction along N")
    require(
        not metadata or (m == TMEM_LANES and width < 32), "is sparse, and needs M = 128, not f32"
    )

    name = f"tcgen05.mma{'.sp' if metadata else ''}.{cta_group(w, op.collective)}"
    template = f"{name}.kind::{scales.kind if scales else kind} [?], "
    template += "?, ?" if isinstance(a, SharedOperand) else "[?], ?"
    template += f"{', [?]' if metadata else ''}, ?{', [?], [?]' if scales else ''}, ?;"
    b_step = step * (2 if metadata else 1)
    for group in groups:
        for number in range(stored_k // step):
            left: Int
            if isinstance(a, SharedOperand):
                left, flips_a = a.piece(range(m), range(number * step, (number + 1) * step))
            else:
                left, flips_a = w.add(a.address, number * 8 * K_BYTES // CELL_BITS), False
            right, flips_b = b.piece(group.columns, range(number * b_step, (number + 1) * b_step))
            is_k_major = not flips_a and not flips_b
            require(
                is_k_major or width in (8, 16), f"must have K contiguous for {element_type(op.a)}"
            )
            operands: list[PtxOperand] = [w.add(total.address, group.offset), left, right]
            if metadata:  # A step of 16-bit elements takes one column of a pair, and others both.
                operands.append(w.add(metadata.address, number & ~1 if width == 16 else 2 * number))
            scale_addresses, scale_id = scales.of_step(number) if scales else ([], 0)
            descriptor = InstructionDescriptor(
                m=m * blocks,
                n=len(group.columns) * blocks,
                total_type=_TOTAL_CODES[total_name],
                a_type=a_code,
                b_type=b_code,
                transposes_a=flips_a,
                transposes_b=flips_b,
                is_sparse=metadata is not None,
                selector=number & 1 if metadata and width == 16 else 0,
                scale_type=scales.type_code if scales else None,
                scale_id=scale_id,
            )
            adds = 1 if number else op.accumulate
            w.ptx(template, *operands, descriptor.bits, *scale_addresses, adds, when=w.is_leader)
    return []


@lowers("mosaic_gpu.tcgen05_commit_arrive")
def lower_commit(op: mosaic_gpu.TcGen05CommitArriveOp, w: Lowering) -> Sequence[Result]:
    """`commit_a_read_only` is for a later GPU. The whole commit that stands for it proves more."""
    name = f"tcgen05.commit.{cta_group(w, op.collective)}.mbarrier::arrive::one.shared::cluster"
    barrier, arrives = shared_address(w, op.barrier), w.both(op.predicate, w.is_leader)
    if not op.collective.value:
        w.ptx(f"{name}.b64 [?];", barrier, when=arrives)
        return []
    is_one_pair = w.threads.cluster[1:] == (1, 1)
    mask = w.shift_left(0b11, 0 if is_one_pair else w.mask(w.threads.rank, ~1))
    w.ptx(f"{name}.multicast::cluster.b64 [?], ?;", barrier, w.value(mask, 16), when=arrives)
    return []
