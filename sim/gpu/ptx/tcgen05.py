"""Blackwell's tensor memory: allocating it, and moving data in and out. None of this was run."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce

import numpy as np

from mosaic_opt.layout.gpu import matrices
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.targets import LANES, TMEM_LANES, WARPGROUP
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import Space
from mosaic_opt.sim.gpu.barriers import Until
from mosaic_opt.sim.gpu.clocks import Row
from mosaic_opt.sim.gpu.lanes import from_bytes, resize, stack_registers, to_bytes, uniform
from mosaic_opt.sim.gpu.machine import Block
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.ptx.arithmetic import extreme
from mosaic_opt.sim.gpu.ptx.copies import receivers
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, as_list
from mosaic_opt.sim.gpu.ptx.wgmma import SharedOperand
from mosaic_opt.sim.gpu.queues import Job
from mosaic_opt.sim.gpu.races import COPY_TO_TENSOR_MEMORY, GpuAccess, Viewpoint
from mosaic_opt.sim.gpu.tensor_memory import CELL, split_address
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value, derive, join, split

_REGISTERS_OF_SHAPE = {"32x32b": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4}
_MAX_REGISTERS = 128
_QUARTERS_OF_COPY = {
    "warpx4": (0, 0, 0, 0),
    "warpx2::01_23": (0, 0, 1, 1),
    "warpx2::02_13": (0, 1, 0, 1),
    None: (0, 1, 2, 3),
}
"""Which 32 rows of its source a copy puts into each quarter of the lanes."""


def blocks_of_group(warp: Warp, group: int) -> Sequence[Block]:
    """Returns the warp's block, or its pair with the even rank first."""
    warp.block.tensor.use_group(group)
    if group == 1:
        return [warp.block]
    first = warp.block.rank & ~1
    expect(first + 1 < len(warp.cluster.blocks), "has cta_group::2, but its block is in no pair")
    return warp.cluster.blocks[first : first + 2]


class PipeWork:
    """One instruction in a warp's `TensorPipe`. Its accesses end at the next commit."""

    def __init__(self, warp: Warp, order: Hashable) -> None:
        self._warp = warp
        self._order = order
        self._accesses: dict[bool, GpuAccess] = {}

    def note(
        self, memory: Memory, starts: Array, piece: int, *, writes: bool, is_shared: bool
    ) -> None:
        warp, pipe = self._warp, self._warp.pipe
        if writes not in self._accesses:
            awaited_by = "on the mbarrier of a tcgen05.commit that follows it"
            own = warp.access(
                writes=writes, pipe=pipe.column, order=self._order, awaited_by=awaited_by
            )
            own.ends[:] = [(pipe.column, pipe.time)]
            self._accesses[writes] = own
        view = (
            Viewpoint(warp.known, is_async=True)
            if is_shared
            else warp.tensor_viewpoint(self._order)
        )
        memory.note(starts, piece, self._accesses[writes], view)

    def read(self, operand: SharedOperand) -> None:
        self.note(operand.memory, operand.starts, CHUNK, writes=False, is_shared=True)

    def cells(self, block: Block, lanes: Array, columns: Array, *, writes: bool) -> Array:
        """Returns some cells of a block's tensor memory, which it reads or writes."""
        cells = block.tensor.cells(lanes, columns)
        self.note(block.tensor.memory, cells, CELL, writes=writes, is_shared=False)
        return cells

    def start(self, land: Callable[[], None]) -> None:
        self._warp.effects += 1
        self._warp.scheduler.note_choice()
        self._warp.scheduler.start_transfer(self._warp.pipe.add(Job(land, ())))


# Allocation.


def _read_group(instruction: Instruction) -> int:
    instruction.ignore("sync", "aligned", "b32")
    return instruction.group()


@INSTRUCTIONS.add("tcgen05.alloc", operands="as")
def allocate(instruction: Instruction) -> Execute:
    group, space = _read_group(instruction), instruction.space()

    def execute(warp: Warp, slot: Value, size: Value) -> Blocking[None]:
        warp.require_all_lanes()
        blocks_of_group(warp, group)
        tensor, columns = warp.block.tensor, warp.number_in(size, "a count of columns")
        tensor.check_request(columns)
        description = f"waits for {columns} free columns in {tensor.memory.name}"
        yield Until(tensor.freed, lambda: tensor.find_room(columns) is not None, description)
        first = tensor.find_room(columns) or 0
        tensor.allocate(first, columns, warp.moment())
        access.store(warp, slot, space, to_bytes(uniform(first, 32)[:, np.newaxis], 32), CELL)

    return execute


@INSTRUCTIONS.add("tcgen05.dealloc", operands="ss")
def free(instruction: Instruction) -> Execute:
    group, origin = _read_group(instruction), instruction.op.origin("the freed tensor memory")

    def execute(warp: Warp, address: Value, size: Value) -> None:
        warp.require_all_lanes()
        blocks_of_group(warp, group)
        tensor = warp.block.tensor
        cells = tensor.free(warp.number_in(address, "an address"), warp.number_in(size, "a size"))
        own = warp.access(writes=True, has_data=False, event="frees")
        tensor.memory.note(cells, CELL, own, Viewpoint(warp.known, ends_life=True))
        if not tensor.relinquished:  # It may be allocated again.
            tensor.memory.write(
                cells, CELL, warp.machine.poison.fill((*cells.shape, CELL), 8, origin)
            )
        warp.scheduler.notify(tensor.freed)

    return execute


@INSTRUCTIONS.add("tcgen05.relinquish_alloc_permit")
def relinquish(instruction: Instruction) -> Execute:
    group = _read_group(instruction)

    def execute(warp: Warp) -> None:
        warp.require_all_lanes()
        blocks_of_group(warp, group)
        warp.block.tensor.relinquished = warp.moment()

    return execute


# Loads and stores.


def _cell_finder(
    instruction: Instruction, position: int, is_packed: bool
) -> Callable[[Warp, Value], Array]:
    """Returns a function from an address to the cells: (registers, lanes), and (2,) if packed.

    A warp reaches only its own quarter of the lanes, whichever the address names.
    """
    shape = instruction.match("|".join(_REGISTERS_OF_SHAPE))[0]
    repeats = instruction.number(r"x(\d{1,3})", default=0)
    count = repeats * _REGISTERS_OF_SHAPE[shape]
    instruction.require(
        repeats.bit_count() == 1 and count == instruction.length(position) <= _MAX_REGISTERS
    )
    instruction.ignore("sync", "aligned", "b32")
    rows, columns = matrices.tensor_memory_fragment(shape, count)
    if is_packed:
        rows, columns = rows[..., np.newaxis], 2 * columns[..., np.newaxis] + np.arange(2)

    def find(warp: Warp, address: Value) -> Array:
        warp.require_all_lanes()
        lane, column = split_address(warp.number_in(address, "an address"))
        expect(
            lane % LANES + rows.max() < LANES, f"starts at lane {lane}, and so leaves its warp's"
        )
        first = warp.index % WARPGROUP * LANES + lane % LANES
        return warp.block.tensor.cells(first + rows, column + columns)

    return find


def _load_registers(warp: Warp, cells: Array, is_packed: bool) -> Value:
    memory = warp.block.tensor.memory
    awaited_by = "with tcgen05.wait::ld, as plgpu.wait_load_tmem does"
    own = warp.access(writes=False, ends_now=False, issued=warp.now(), awaited_by=awaited_by)
    memory.note(cells, CELL, own, warp.tensor_viewpoint())
    warp.tensor_loads.add(Job(None, [own]))
    words = from_bytes(memory.read(cells, CELL), 32)[..., 0]
    return join(resize(words, 16), 16) if is_packed else words


def _as_registers(words: Value) -> list[Value]:
    registers = [words[number] for number in range(words.shape[0])]
    return [x if x.shadow is None or x.shadow.any() else Value(x.bits) for x in registers]


@INSTRUCTIONS.add("tcgen05.ld", operands="da")
def load(instruction: Instruction) -> Execute:
    is_packed = instruction.flag("pack::16b")
    find_cells = _cell_finder(instruction, 0, is_packed)
    return lambda warp, address: _as_registers(
        _load_registers(warp, find_cells(warp, address), is_packed)
    )


@INSTRUCTIONS.add("tcgen05.ld.red", operands="dda")
def load_and_reduce(instruction: Instruction) -> Execute:
    function = extreme(instruction.match("min|max")[0] == "max", instruction.flag("NaN"))
    takes_magnitude, element = instruction.flag("abs"), instruction.type().element
    find_cells = _cell_finder(instruction, 0, is_packed=False)

    def execute(warp: Warp, address: Value) -> tuple[list[Value], Value]:
        words = _load_registers(warp, find_cells(warp, address), is_packed=False)
        numbers, registers = element.number(words.bits), _as_registers(words)
        total = reduce(function, np.abs(numbers) if takes_magnitude else numbers)
        return registers, derive(element.bits(total), 32, *registers)

    return execute


@INSTRUCTIONS.add("tcgen05.st", operands="av")
def store(instruction: Instruction) -> Execute:
    is_packed = instruction.flag("unpack::16b")
    find_cells = _cell_finder(instruction, 1, is_packed)

    def execute(warp: Warp, address: Value, values: Value | list[Value]) -> None:
        cells, memory = find_cells(warp, address), warp.block.tensor.memory
        words = stack_registers(as_list(values))
        data = to_bytes(resize(split(words, 16, 2), 32) if is_packed else words, 32)
        awaited_by = "with tcgen05.wait::st, as plgpu.commit_tmem does"
        own = warp.access(writes=True, ends_now=False, awaited_by=awaited_by)
        memory.note(cells, CELL, own, warp.tensor_viewpoint(), lambda: data)
        memory.write(cells, CELL, data)
        warp.tensor_stores.add(Job(None, [own]))
        warp.effects += 1

    return execute


@INSTRUCTIONS.add("tcgen05.wait::ld.sync.aligned", "tcgen05.wait::st.sync.aligned")
def wait(instruction: Instruction) -> Execute:
    is_for_loads = "::ld" in instruction.opcode

    def execute(warp: Warp) -> None:
        queue = warp.tensor_loads if is_for_loads else warp.tensor_stores
        queue.commit()
        queue.wait(0, warp.now())

    return execute


@INSTRUCTIONS.add("tcgen05.fence::before_thread_sync")
def fence_before(instruction: Instruction) -> Execute:
    return lambda warp: warp.known.fence(Row.TENSOR, warp.number)


@INSTRUCTIONS.add("tcgen05.fence::after_thread_sync")
def fence_after(instruction: Instruction) -> Execute:
    def execute(warp: Warp) -> None:
        warp.at_tensor_fence = warp.known.copy()

    return execute


# The pipe.


@INSTRUCTIONS.add("tcgen05.cp", operands="as")
def copy_in(instruction: Instruction) -> Execute:
    """For a pair, each block's tensor memory gets that block's own shared memory."""
    rows, bits = map(int, instruction.match(r"(128|64|32)x(128|256)b").groups())
    quarters = _QUARTERS_OF_COPY[instruction.choice(*filter(None, _QUARTERS_OF_COPY))]
    instruction.require(rows == LANES * len(set(quarters)))
    group = instruction.group()
    row_of_lane = (LANES * np.array(quarters)[:, np.newaxis] + np.arange(LANES)).ravel()

    def start(warp: Warp, block: Block, address: int, descriptor: int) -> None:
        work, (lane, column) = PipeWork(warp, COPY_TO_TENSOR_MEMORY), split_address(address)
        source = SharedOperand.find(block.shared, descriptor, range(rows), bits // 8, 8, False)
        work.read(source)
        lanes = lane + np.arange(TMEM_LANES)[:, np.newaxis]
        cells = work.cells(block, lanes, column + np.arange(bits // 32), writes=True)
        work.start(lambda: block.tensor.memory.write(cells, CELL, source.read(8)[row_of_lane]))

    def execute(warp: Warp, address: Value, descriptor: Value) -> None:
        for lane in warp.active.numbers:
            numbers = [warp.number_in(x, "an operand", lane) for x in (address, descriptor)]
            for block in blocks_of_group(warp, group):
                start(warp, block, *numbers)

    return execute


@INSTRUCTIONS.add("tcgen05.commit", operands="a?s")
def commit(instruction: Instruction) -> Execute:
    group, space = instruction.group(), instruction.space()
    instruction.require(instruction.flag("mbarrier::arrive::one"))
    instruction.require(
        len(instruction.statement.operands) == 1 + instruction.flag("multicast::cluster")
    )
    instruction.ignore("b64")

    def execute(warp: Warp, address: Value, *masks: Value) -> None:
        blocks_of_group(warp, group)
        pipe = warp.pipe
        for lane in warp.active.numbers:
            number = warp.number_in(address, "an mbarrier's address", lane)
            mask = warp.number_in(masks[0], "a mask", lane) if masks else None
            region = access.find_region(
                warp, number, Space.CLUSTER if space == Space.SHARED else space
            )
            barriers = [
                access.mbarrier_of(warp, block, access.shared_offset(number))
                for block in receivers(warp, region, mask)
            ]
            clock = warp.release()
            clock.times[:, pipe.column], pipe.time = pipe.time, pipe.time + 1
            for barrier in barriers:
                barrier.arrive(warp, 1, clock, pipe.all_so_far())

    return execute
