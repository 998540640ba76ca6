"""Blackwell's tensor memory: its allocation, loads and stores, and copies into it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mosaic_opt.core.ir import element_type, shape_of
from mosaic_opt.layout.gpu.cells import ACCESS_SHAPES, CELL_BITS, Access, Cells, plan_accesses
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.registers import Table, find_sources
from mosaic_opt.layout.gpu.storage import Storage
from mosaic_opt.layout.gpu.targets import TMEM_LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.matrices import SharedOperand
from mosaic_opt.passes.gpu.lower.reductions import reduce
from mosaic_opt.passes.gpu.lower.tensor_views import find_tensor, inferred_cells
from mosaic_opt.passes.gpu.lower.views import SHARED, find_view, shared_address
from mosaic_opt.passes.gpu.lower.writer import (
    Int,
    Output,
    bit_width,
    pointer_type,
    require,
)
from mosaic_opt.passes.rewrite import integer_type

_CopyOp = (
    mosaic_gpu.AsyncStoreSmemToTmemOp
    | mosaic_gpu.AsyncStoreScalesSmemToTmemOp
    | mosaic_gpu.AsyncStoreSparseMetadataSmemToTmemOp
)
_LEAST_COLUMNS = 32
_CHUNK_COLUMNS = 8 * CHUNK // CELL_BITS


def cta_group(w: Lowering, collective: ir.BoolAttr) -> str:
    if collective.value:
        blocks = w.threads.cluster[0]
        require(blocks == 2, f"is collective, and needs a cluster of 2 along x, not of {blocks}")
    return f"cta_group::{2 if collective.value else 1}"


def _allocated_columns(op: mosaic_gpu.TmemAllocOp) -> int:
    return max(1 << (inferred_cells(op).columns - 1).bit_length(), _LEAST_COLUMNS)


@lowers("mosaic_gpu.tmem_alloc")
def lower_alloc(op: mosaic_gpu.TmemAllocOp, w: Lowering) -> Sequence[Result]:
    slot, group = w.value(shared_address(w, op.smem_ptr)), cta_group(w, op.collective)
    instruction = f"tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [?], ?;"
    w.only_if(w.threads.is_first_warp).ptx(instruction, slot, _allocated_columns(op))
    w.create("gpu.barrier", [], [], {})
    pointer = w.op("llvm.inttoptr", pointer_type(SHARED), slot)
    w.kernel.allocations[op.result] = w.op("llvm.load", integer_type(CELL_BITS), pointer)
    return [None]


@lowers("mosaic_gpu.tmem_relinquish_alloc_permit")
def lower_relinquish(op: mosaic_gpu.TmemRelinquishAllocPermitOp, w: Lowering) -> Sequence[Result]:
    instruction = f"tcgen05.relinquish_alloc_permit.{cta_group(w, op.collective)}.sync.aligned;"
    w.only_if(w.threads.is_first_warp).ptx(instruction)
    return []


@lowers("mosaic_gpu.tmem_dealloc")
def lower_dealloc(op: mosaic_gpu.TmemDeallocOp, w: Lowering) -> Sequence[Result]:
    allocation = find_tensor(w, op.tmem_ref).allocation
    instruction = f"tcgen05.dealloc.{cta_group(w, allocation.collective)}.sync.aligned.b32 ?, ?;"
    address, columns = w.kernel.allocations[allocation.result], _allocated_columns(allocation)
    w.only_if(w.threads.is_first_warp).ptx(instruction, address, columns)
    return []


def _plan(cells: Cells, table: Table, *, loads: bool) -> list[Access]:
    """Chooses the shape of instruction whose registers are nearest to a layout's."""

    def cost(accesses: list[Access]) -> tuple[bool, bool]:
        moved = np.hstack([access.table for access in accesses])
        sources = find_sources(moved, table) if loads else find_sources(table, moved)
        if sources is None:
            return True, True
        return not sources.is_local, bool((sources.slots != sources.slots[0]).any())

    return min(filter(None, (plan_accesses(cells, shape) for shape in ACCESS_SHAPES)), key=cost)


@lowers("mosaic_gpu.async_load_tmem")
def lower_load(op: mosaic_gpu.AsyncLoadTmemOp, w: Lowering) -> Sequence[Result]:
    """An element that is not packed is in the low bits of its cell."""
    tensor, type = find_tensor(w, op.source), element_type(op.source)
    table, *others = w.tables("out_layouts", list(op.results))
    require(table.any(), "cannot give a splat")
    accesses, words = _plan(tensor.cells, table, loads=True), []
    for access in accesses:
        instruction = f"tcgen05.ld.sync.aligned.{access.shape}.x{access.repeats}.b32 ?, [?];"
        outputs = [Output(integer_type(CELL_BITS))] * access.table.shape[1]
        words += w.ptx(instruction, outputs, w.add(tensor.address, access.offset))
    used = integer_type(tensor.cells.packing * bit_width(type))
    elements = w.from_words([w.resize(word, used) for word in words], type)
    loaded = Registers(np.hstack([access.table for access in accesses]), elements)
    result = Registers(table, w.gather(loaded, table))
    if op.reduce is None:
        return [result]
    extremes = _extremes(
        w, result, shape_of(op.source), mosaic_gpu.TMEMLoadReduction(op.reduce.value)
    )
    return [result, Registers(others[0], w.gather(extremes, others[0]))]


def _extremes(
    w: Lowering, rows: Registers, shape: tuple[int, ...], reduction: mosaic_gpu.TMEMLoadReduction
) -> Registers:
    """Reduces in registers, since only some Blackwells have `tcgen05.ld.red`."""
    name, is_float = reduction.name.lower(), isinstance(rows.type, ir.FloatType)
    if name.startswith("abs"):
        magnitude = "math.absf" if is_float else "math.absi"
        rows = Registers.of(rows.table, [w.same(magnitude, x) for x in w.vectors(rows)])
    return reduce(w, rows, shape, [1], name[-3:] + ("imumf" if is_float else "si"))


@lowers("mosaic_gpu.async_store_tmem")
def lower_store(op: mosaic_gpu.AsyncStoreTmemOp, w: Lowering) -> Sequence[Result]:
    tensor, registers = find_tensor(w, op.destination), w.held(op.source)
    packing, cell = tensor.cells.packing, integer_type(CELL_BITS)
    used = integer_type(packing * bit_width(registers.type))
    for access in _plan(tensor.cells, registers.table, loads=False):
        elements = w.gather(registers, access.table)
        words = [w.to_word(elements[n : n + packing]) for n in range(0, len(elements), packing)]
        words = [w.resize(w.bitcast(word, used), cell, signed=False) for word in words]
        instruction = f"tcgen05.st.sync.aligned.{access.shape}.x{access.repeats}.b32 [?], ?;"
        w.ptx(instruction, w.add(tensor.address, access.offset), words)
    return []


def is_row_by_lane(cells: Cells) -> bool:
    """Says whether row m is in lane m, in order."""
    rows, columns = cells.shape
    return rows == TMEM_LANES and np.array_equal(cells.table.ravel(), np.arange(rows * columns))


def _copy_in(w: Lowering, op: _CopyOp, form: str, address: Int, descriptor: ir.Value) -> None:
    instruction = f"tcgen05.cp.{cta_group(w, op.collective)}.{form} [?], ?;"
    w.ptx(instruction, address, descriptor, when=w.is_leader)


@lowers("mosaic_gpu.async_store_smem_to_tmem")
def lower_copy(op: mosaic_gpu.AsyncStoreSmemToTmemOp, w: Lowering) -> Sequence[Result]:
    tensor, view = find_tensor(w, op.destination), find_view(w, op.source)
    cells = tensor.cells
    is_packed = cells.packing * view.width == CELL_BITS and cells.columns % _CHUNK_COLUMNS == 0
    require(is_row_by_lane(cells) and is_packed, "needs 128 packed rows, of whole 16-byte chunks")
    source = SharedOperand(w, "its source", view, k_dim=1)
    step = _CHUNK_COLUMNS * (1 if cells.columns % (2 * _CHUNK_COLUMNS) else 2)
    for column in range(0, cells.columns, step):
        own = range(column * cells.packing, (column + step) * cells.packing)
        descriptor, is_transposed = source.piece(range(TMEM_LANES), own)
        require(not is_transposed, "cannot transpose")
        _copy_in(w, op, f"128x{step * CELL_BITS}b", w.add(tensor.address, column), descriptor)
    return []


@lowers(
    "mosaic_gpu.async_store_scales_smem_to_tmem",
    "mosaic_gpu.async_store_sparse_metadata_smem_to_tmem",
)
def lower_copy_of_tiles(op: _CopyOp, w: Lowering) -> Sequence[Result]:
    """The source has a grid of tiles, whose rows of 16 bytes already are as the lanes need them."""
    tensor, view = find_tensor(w, op.destination), find_view(w, op.source)
    row_tiles, k_tiles, rows, length = view.storage.shape
    is_whole = tensor.cells.columns == row_tiles * k_tiles * _CHUNK_COLUMNS
    require(
        is_whole, f"has a layout in tensor memory of {tensor.cells.columns} columns, not its own"
    )
    form = {32: "32x128b.warpx4", 64: "64x128b.warpx2::01_23", 128: "128x128b"}[rows]
    for number, (k, row) in enumerate(np.ndindex(k_tiles, row_tiles)):
        tile = view.sliced(w, [row, k, 0, 0], [1, 1, rows, length])
        matrix = replace(tile, storage=Storage(tile.storage.dims[2:]))
        descriptor, _ = SharedOperand(w, "its source", matrix, k_dim=1).piece(
            range(rows), range(length)
        )
        _copy_in(w, op, form, w.add(tensor.address, number * _CHUNK_COLUMNS), descriptor)
    return []
