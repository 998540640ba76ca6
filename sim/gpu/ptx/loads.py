"""Loads, stores and atomics that are done when the instruction is."""

from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.sim.concurrency.races import ATOMIC
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import Part, Space
from mosaic_opt.sim.gpu.clocks import joined
from mosaic_opt.sim.gpu.lanes import Lanes, from_bytes, resize, to_bytes
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.ptx.arithmetic import extreme, flush
from mosaic_opt.sim.gpu.ptx.instruction import (
    INSTRUCTIONS,
    SCOPES,
    Execute,
    Instruction,
    PtxType,
    as_list,
)
from mosaic_opt.sim.gpu.races import Viewpoint
from mosaic_opt.sim.gpu.warp import Poll, Warp
from mosaic_opt.sim.values import Value, arrange, choose, derive, place

Combine = Callable[[Value, Value], Value]
"""Takes the elements in memory and those of an atomic, and gives the new ones in memory."""

_ORDERS = ("relaxed", "acquire", "release", "acq_rel", "volatile")
_CACHE_HINTS = ("weak", "ca", "cg", "cs", "cv", "nc", "wb", "wt", "L1::no_allocate")
_MATRIX_ROWS = 8

_REDUCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "min": extreme(is_maximum=False, keeps_nan=False),
    "max": extreme(is_maximum=True, keeps_nan=False),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}
REDUCTIONS = tuple(_REDUCTIONS)


def reduction(name: str, type: PtxType, *, flushes: bool = False) -> Combine | None:
    """Returns None if there is no such reduction for the type."""
    element, function = type.element, _REDUCTIONS[name]
    if element.float_type and name not in ("add", "min", "max"):
        return None

    def combine(old: Value, new: Value) -> Value:
        a, b = element.number(old.bits), element.number(new.bits)
        total = flush(function(flush(a, type), flush(b, type)), type) if flushes else function(a, b)
        return derive(element.bits(total), element.width, old, new)

    return combine


def pack_bytes(registers: Sequence[Value], width: int) -> Value:
    """Returns the bytes of some registers, one after another: (lanes, bytes)."""
    words = arrange(lambda *lanes: np.stack(lanes, -1), *(resize(x, width) for x in registers))
    return to_bytes(words, width)


def unpack_bytes(data: Value, width: int) -> list[Value]:
    words = from_bytes(data, width)
    return [words[:, number] for number in range(words.shape[1])]


def _vector_length(instruction: Instruction, position: int) -> int:
    length = instruction.number(r"v([248])", default=1)
    instruction.require(length == instruction.length(position))
    return length


@INSTRUCTIONS.add("ld", operands="da")
def load(instruction: Instruction) -> Execute:
    space, order = instruction.space(), instruction.choice(*_ORDERS)
    instruction.ignore(*SCOPES, *_CACHE_HINTS)
    if instruction.flag("b128"):  # Such a register is held as its bytes.
        instruction.require(order is None and instruction.length(0) == 1)
        return lambda warp, address: access.load(warp, address, space, CHUNK, CHUNK)
    type = instruction.type()
    size = _vector_length(instruction, 0) * type.width // 8
    instruction.require(size and type.name not in ("s8", "s16"))

    def execute(warp: Warp, address: Value) -> list[Value]:
        if order:
            data = _atomically(warp, address, space, size, order, update=None)
        else:
            data = access.load(warp, address, space, size, size)
        return unpack_bytes(data, type.width)

    return execute


@INSTRUCTIONS.add("st", operands="av")
def store(instruction: Instruction) -> Execute:
    space = instruction.space()
    order = instruction.choice(*_ORDERS)
    width = instruction.type().width
    instruction.ignore(*SCOPES, *_CACHE_HINTS)
    size = _vector_length(instruction, 1) * width // 8
    instruction.require(size)

    def execute(warp: Warp, address: Value, values: Value | list[Value]) -> None:
        data = pack_bytes(as_list(values), width)
        if order:
            _atomically(warp, address, space, size, order, lambda old, lanes: data[lanes])
        else:
            access.store(warp, address, space, data, size)

    return execute


@INSTRUCTIONS.add("red", operands="av")
@INSTRUCTIONS.add("atom", operands="dav?s")
def atomic(instruction: Instruction) -> Execute:
    space, order, type = instruction.space(), instruction.choice(*_ORDERS), instruction.type()
    name, returns = instruction.choice(*REDUCTIONS, "exch", "cas"), instruction.opcode == "atom"
    instruction.ignore(*SCOPES, "noftz")
    size, width = _vector_length(instruction, 1 + returns) * type.width // 8, type.element.width
    instruction.require(
        name and size and len(instruction.statement.operands) == 2 + returns + (name == "cas")
    )
    flushes = name == "add" and type.name == "f32" and space != Space.SHARED
    combine = reduction(name, type, flushes=flushes) if name in REDUCTIONS else lambda old, new: new
    instruction.require(combine)

    def execute(warp: Warp, address: Value, *operands: Value | list[Value]) -> list[Value]:
        *compared, new = (from_bytes(pack_bytes(as_list(x), type.width), width) for x in operands)

        def update(data: Value, lanes: Array) -> Value:
            old = from_bytes(data, width)
            result = combine(old, new[lanes])  # type: ignore[misc]
            for expected in compared:
                warp.machine.poison.require(old, "the value that it compares")
                result = choose(old.bits == expected.bits[lanes], result, old)
            return to_bytes(result, width)

        data = _atomically(warp, address, space, size, order or "relaxed", update, reads=returns)
        return unpack_bytes(data, type.width)

    return execute


def update_in_turn(
    memory: Memory,
    starts: Array,
    piece: int,
    update: Callable[[Value, Array], Value],
    labels: Array,
) -> Value:
    """Updates each row of `starts` after the earlier rows at its address. Returns the old bytes.

    `update` takes the bytes of some rows, and their `labels`.
    """
    rows = np.arange(len(starts))
    before = Value(np.zeros((len(starts), starts.shape[1] * piece), np.uint8))
    while rows.size:
        _, firsts = np.unique(starts[rows, 0], return_index=True)
        turn, rows = rows[firsts], np.delete(rows, firsts)
        old = memory.read(starts[turn], piece).reshape((turn.size, -1))
        memory.write(starts[turn], piece, update(old, labels[turn]))
        before = place(old, turn, before)
    return before


def _atomically(
    warp: Warp,
    address: Value,
    space: Space,
    size: int,
    order: str,
    update: Callable[[Value, Array], Value] | None,
    *,
    reads: bool = True,
) -> Value:
    """Makes an atomic access, and returns the bytes from before it: (lanes, size)."""
    result = Value(np.zeros((LANES, size), np.uint8))
    for part in access.locate(warp, address, space, size, size):
        access.count(warp, part, size, writes=True)
        region, lanes, starts, piece = part
        memory = region.memory
        own = access.generic_access(warp, region, writes=update is not None, group=ATOMIC)
        memory.keeps_reads = True
        memory.note(starts, piece, own, Viewpoint(warp.known))
        old = now = memory.read(starts, piece).reshape((-1, size))
        if update:
            old = update_in_turn(memory, starts, piece, update, lanes)
            now = memory.read(starts, piece)
            if region.block is None:
                access.note_global_store(warp, memory, now)
        has_changed = old.bits.tobytes() != now.bits.tobytes()
        if has_changed:
            warp.effects += 1
            warp.machine.note_change()
        elif reads:
            subject = f"byte {starts[0, 0]:,} of {memory.name}"
            warp.poll = Poll(subject, is_global=region.block is None)
        _synchronize(warp, part, order, reads=reads, writes=update is not None)
        result = place(old, lanes, result)
    return result


def _synchronize(warp: Warp, part: Part, order: str, *, reads: bool, writes: bool) -> None:
    """Passes clocks through the addresses of an atomic. A fence can stand in for its order."""
    releases = warp.machine.releases
    keys = [(part.region.memory, start) for start in set(part.starts[:, 0].tolist())]
    for key in keys if reads and releases else ():
        if key in releases and order in ("acquire", "acq_rel"):
            warp.known.learn(releases[key])
        elif key in releases:
            warp.acquirable = joined(warp.acquirable, releases[key])
    released = warp.release() if order in ("release", "acq_rel") else warp.releasable
    if writes and released:
        warp.cluster.domain.has_released = True
        for key in keys:
            releases[key] = joined(releases.get(key), released)


# Matrices of 8x8 elements of 16 bits. Lane 8i + r has the address of row r of matrix i.


def _read_matrix_form(instruction: Instruction, position: int) -> tuple[int, bool, Space]:
    count, transposes = instruction.number(r"x([124])", default=0), instruction.flag("trans")
    instruction.require(count == instruction.length(position))
    instruction.require(instruction.flag("m8n8") and instruction.flag("b16"))
    instruction.ignore("sync", "aligned")
    return count, transposes, instruction.space()


def _with_row_lanes(warp: Warp, count: int, move_rows: Callable[[], Value | None]) -> Value | None:
    warp.require_all_lanes()
    outer, warp.active = warp.active, Lanes(np.arange(LANES) < _MATRIX_ROWS * count)
    rows = move_rows()
    warp.active = outer
    return rows


@INSTRUCTIONS.add("ldmatrix", operands="da")
def load_matrices(instruction: Instruction) -> Execute:
    count, transposes, space = _read_matrix_form(instruction, 0)

    def execute(warp: Warp, address: Value) -> list[Value]:
        rows = _with_row_lanes(warp, count, lambda: access.load(warp, address, space, CHUNK, CHUNK))
        assert rows, "a load gives a value"
        matrices = from_bytes(rows, 16).reshape((-1, _MATRIX_ROWS, _MATRIX_ROWS))
        if transposes:
            matrices = matrices.move(lambda array: array.swapaxes(1, 2))
        registers = from_bytes(to_bytes(matrices.reshape((-1, 2 * LANES)), 16), 32)
        return [registers[number] for number in range(count)]

    return execute


@INSTRUCTIONS.add("stmatrix", operands="av")
def store_matrices(instruction: Instruction) -> Execute:
    count, transposes, space = _read_matrix_form(instruction, 1)

    def execute(warp: Warp, address: Value, values: Value | list[Value]) -> None:
        padded = (as_list(values) * 4)[: LANES // _MATRIX_ROWS]
        registers = arrange(lambda *lanes: np.stack(lanes), *(resize(x, 32) for x in padded))
        matrices = from_bytes(to_bytes(registers, 32), 16).reshape((-1, _MATRIX_ROWS, _MATRIX_ROWS))
        if transposes:
            matrices = matrices.move(lambda array: array.swapaxes(1, 2))
        rows = to_bytes(matrices.reshape((LANES, _MATRIX_ROWS)), 16)
        _with_row_lanes(warp, count, lambda: access.store(warp, address, space, rows, CHUNK))

    return execute
