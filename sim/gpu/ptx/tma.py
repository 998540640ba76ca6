"""TMA copies of tensors. `layout/gpu/boxes.py` says where their bytes are."""

from collections.abc import Sequence

import numpy as np

from mosaic_opt.layout.gpu import boxes
from mosaic_opt.layout.gpu.launch import CHUNK, Descriptor
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import Region, Space
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.ptx import copies
from mosaic_opt.sim.gpu.ptx.copies import Pieces, Reduction
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, PtxType, signed
from mosaic_opt.sim.gpu.ptx.loads import REDUCTIONS, reduction
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value

Tensor = tuple[Value, list[Value]]
"""The operand that has a descriptor's address, and coordinates with the minor one first."""

_SHARED_ALIGNMENT = 128
_ROWS_AT_ONCE = ("tile::gather4", "tile::scatter4")


@INSTRUCTIONS.add("cp.async.bulk.tensor", "cp.reduce.async.bulk.tensor", operands="*")
def copy_tensor(instruction: Instruction) -> Execute:
    rank = int(instruction.match(r"([1-5])d")[1])
    mode = instruction.choice("tile", "im2col", *_ROWS_AT_ONCE) or "tile"
    target, source = instruction.space(), instruction.space()
    if target == Space.GLOBAL:
        instruction.require_operands("ta")
        return _store(instruction, rank, mode, source)
    instruction.require(source == Space.GLOBAL and "reduce" not in instruction.opcode)
    return _load(instruction, rank, mode, target)


def _load(instruction: Instruction, rank: int, mode: str, space: Space) -> Execute:
    """With `cta_group::2`, the barrier may be in the other block of a receiver's pair."""
    has_mask, is_for_a_pair = instruction.flag("multicast::cluster"), instruction.group() == 2
    instruction.require(instruction.flag(copies.COMPLETES_BYTES) and "scatter" not in mode)
    instruction.require_operands("ata" + "l" * (mode == "im2col") + "s" * has_mask)

    def execute(warp: Warp, address: Value, tensor: Tensor, barrier: Value, *rest: object) -> None:
        for lane in warp.active.numbers:
            offsets = rest[0] if mode == "im2col" else []
            descriptor, box = _find_box(warp, lane, tensor, rank, mode, offsets)  # type: ignore[arg-type]
            region, starts = _find_shared(warp, lane, address, space, descriptor, box)
            inside = None if box.inside.all() else box.inside
            source = _in_buffer(warp, descriptor, box)
            mask = warp.number_in(rest[-1], "a mask", lane) if has_mask else None  # type: ignore[arg-type]
            number = warp.number_in(barrier, "an mbarrier's address", lane)
            named = access.find_region(warp, number, Space.CLUSTER).block
            assert named, "the cluster's space has only shared memory"
            for block in copies.receivers(warp, region, mask):
                rank_of_barrier = block.rank & ~1 | named.rank & 1 if is_for_a_pair else block.rank
                is_known = has_mask or rank_of_barrier == named.rank
                expect(is_known, f"must have its mbarrier in {block.name}, which it copies to")
                expect(rank_of_barrier < len(warp.cluster.blocks), "needs a pair of blocks")
                owner = warp.cluster.blocks[rank_of_barrier]
                own = access.mbarrier_of(warp, owner, access.shared_offset(number))
                target = Pieces(block.shared, starts)
                job = copies.start_copy(
                    warp, source, target, box.piece, awaited_by=copies.ON_ITS_BARRIER, inside=inside
                )
                own.complete_bytes(warp, starts.size * box.piece, job)

    return execute


def _store(instruction: Instruction, rank: int, mode: str, space: Space) -> Execute:
    name = instruction.choice(*REDUCTIONS)
    instruction.require(instruction.flag("bulk_group") and mode in ("tile", "tile::scatter4"))
    instruction.require(bool(name) == ("reduce" in instruction.opcode))

    def execute(warp: Warp, tensor: Tensor, address: Value) -> None:
        for lane in warp.active.numbers:
            descriptor, box = _find_box(warp, lane, tensor, rank, mode, [])
            region, starts = _find_shared(warp, lane, address, space, descriptor, box)
            job = copies.start_copy(
                warp,
                Pieces(region.memory, starts if box.inside.all() else starts[box.inside]),
                _in_buffer(warp, descriptor, box),
                box.piece,
                awaited_by=copies.ON_ITS_GROUP,
                reduction=_reduction_for(name, descriptor) if name else None,
            )
            warp.bulk_copies.add(job)

    return execute


def _reduction_for(name: str, descriptor: Descriptor) -> Reduction:
    type = PtxType.named(descriptor.type)
    combine = reduction(name, type) if type and type.width > 8 else None
    if type is None or combine is None:
        raise Fault(f"cannot reduce with {name}, as its descriptor has the type {descriptor.type}")
    return Reduction(combine, type.width)


def _find_box(
    warp: Warp, lane: int, tensor: Tensor, rank: int, mode: str, offsets: Sequence[Value]
) -> tuple[Descriptor, boxes.Box]:
    address, coordinates = tensor
    descriptor = warp.machine.descriptors.get(
        warp.number_in(address, "a descriptor's address", lane)
    )
    if descriptor is None:
        raise Fault("must have the address of a descriptor that the host function has made")
    minor, *others = (signed(warp.number_in(x, "a coordinate", lane)) for x in coordinates)
    count = 5 if mode in _ROWS_AT_ONCE else rank
    stated = f"{len(coordinates)} coordinates in {rank} dimensions"
    is_suited = len(descriptor.sizes) == rank and len(coordinates) == count
    expect(is_suited, f"has {stated}, for a descriptor of rank {len(descriptor.sizes)}")
    expect(bool(descriptor.windows) == (mode == "im2col"), f"has the wrong descriptor for {mode}")
    if first_byte := minor * descriptor.element_bytes % CHUNK:
        place = f"at element {minor} of a row, which is byte {first_byte} of a chunk"
        raise Fault(f"starts {place}; its global address must be a multiple of {CHUNK}")
    if mode in _ROWS_AT_ONCE:
        expect(descriptor.box[:-1] == (1,), "must have a descriptor whose box is one row")
        return descriptor, boxes.gathered_box(descriptor, others, minor)
    corner = [*reversed(others), minor]
    if mode == "tile":
        return descriptor, boxes.tiled_box(descriptor, corner)
    expect(len(offsets) == rank - 2, "must have an offset for each spatial dimension")
    shifts = [warp.number_in(offset, "an offset", lane) & 0xFFFF for offset in reversed(offsets)]
    return descriptor, boxes.window_box(descriptor, corner, shifts)


def _find_shared(
    warp: Warp, lane: int, address: Value, space: Space, descriptor: Descriptor, box: boxes.Box
) -> tuple[Region, Array]:
    rows, number = len(box.starts), warp.number_in(address, "an address", lane)
    size = (rows - 1) * max(descriptor.row_bytes, descriptor.swizzle) + descriptor.row_bytes
    region, offset = access.locate_one(warp, number, space, size, _SHARED_ALIGNMENT)
    starts = boxes.shared_starts(descriptor, rows, box.piece, offset)
    _check_bounds(region.memory, starts, box.piece)
    return region, starts


def _in_buffer(warp: Warp, descriptor: Descriptor, box: boxes.Box) -> Pieces:
    """Returns the pieces that are inside the tensor, which may itself overhang its buffer."""
    memory = warp.machine.buffers[descriptor.buffer + 1]
    starts = box.starts if box.inside.all() else box.starts[box.inside]
    _check_bounds(memory, starts, box.piece)
    return Pieces(memory, starts)


def _check_bounds(memory: Memory, starts: Array, piece: int) -> None:
    if starts.size and (np.min(starts) < 0 or np.max(starts) + piece > memory.size):
        first = int(starts.min())
        raise access.out_of_bounds(
            memory.name, memory.size, first, int(starts.max()) + piece - first
        )
