"""Hopper's tensor cores: `wgmma`, and the older `mma`. Each warp computes its own 16 rows.

Products and sums are in `f32`, where the GPU keeps fewer bits and truncates. Only the truncation of
`tf32` operands is simulated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu import matrices
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.matrices import K_BYTES, WARP_ROWS, Fragment, SharedMatrix
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Fault, Moment, expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.lanes import Guarded, from_bytes, stack_registers, transposed
from mosaic_opt.sim.gpu.memory import Memory
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, PtxType, signed
from mosaic_opt.sim.gpu.queues import Job
from mosaic_opt.sim.gpu.races import Viewpoint
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value, derive, join, split

_TF32_BITS = np.uint32(0xFFFF_E000)
_MAX_COLUMNS = 256
_ON_ITS_GROUP = "for its group, as plgpu.wgmma_wait does"


# Matrices as numbers.


class Factor(NamedTuple):
    """One side of a product, with K along its last axis."""

    numbers: Array
    shadows: Array | None
    """The worst shadow in each row, since one undefined element spoils a line of the result."""

    @classmethod
    def of(cls, elements: Value, type: PtxType) -> "Factor":
        bits = elements.bits & _TF32_BITS if type.name == "tf32" else elements.bits
        numbers = type.element.number(bits).astype(
            np.float32 if type.element.float_type else np.float64
        )
        return cls(numbers, None if elements.shadow is None else elements.shadow.max(axis=-1))


def multiply(
    a: Factor, b: Factor, total: Value | None, element: Element, *, saturates: bool = False
) -> Value:
    """Returns `a @ b.T + total`, as elements of the accumulator's type."""
    numbers, operands = a.numbers @ b.numbers.T, []
    if total is not None:
        numbers, operands = numbers + element.number(total.bits), [total]
    if not element.float_type:
        numbers = numbers.astype(np.int64)
        numbers = np.clip(numbers, -(1 << 31), (1 << 31) - 1) if saturates else numbers
    if a.shadows is not None:
        operands.append(Value(numbers, a.shadows[:, np.newaxis]))
    if b.shadows is not None:
        operands.append(Value(numbers, b.shadows))
    return derive(element.bits(numbers), element.width, *operands)


class SharedOperand(NamedTuple):
    """Where some rows of an operand are in shared memory."""

    memory: Memory
    starts: Array
    rows: int
    is_transposed: bool

    @classmethod
    def find(
        cls, memory: Memory, descriptor: int, rows: range, k: int, width: int, is_transposed: bool
    ) -> "SharedOperand":
        """`width` is the room that an element takes there, in bits."""
        unknown = descriptor & matrices.UNKNOWN_DESCRIPTOR_BITS
        expect(not unknown, f"has the descriptor {descriptor:#x}, whose mode cannot be simulated")
        matrix = SharedMatrix.decode(descriptor)
        if is_transposed:
            along = range(rows.start * width // 8, rows.stop * width // 8, CHUNK)
            starts = matrices.chunks_along_rows(matrix, along, k)
        else:
            starts = matrices.chunks_along_k(matrix, rows, k * width // 8)
        first, end = int(starts.min()), int(starts.max()) + CHUNK
        if first < 0 or end > memory.size:
            raise access.out_of_bounds(memory.name, memory.size, first, end - first)
        return cls(memory, starts, len(rows), is_transposed)

    def read_chunks(self) -> Value:
        return self.memory.read(self.starts, CHUNK)

    def arrange(self, elements: Value) -> Value:
        """Returns the elements of the chunks as a matrix: (rows, k)."""
        lines = elements.reshape((len(self.starts), -1))
        return transposed(lines)[: self.rows] if self.is_transposed else lines

    def read(self, width: int) -> Value:
        return self.arrange(from_bytes(self.read_chunks(), width))


def _gather(registers: Sequence[Value], width: int, fragment: Fragment) -> Value:
    """Returns the matrix that some registers hold."""
    words = stack_registers(registers)
    if width < 32:
        words = split(words, width, 32 // width).move(lambda x: x.swapaxes(1, 2).reshape(-1, LANES))
    rows, columns = fragment

    def scatter(elements: Array) -> Array:
        matrix = np.empty((rows.max() + 1, columns.max() + 1), elements.dtype)
        matrix[rows, columns] = elements
        return matrix

    return words.move(scatter)


def _scatter(matrix: Value, width: int, fragment: Fragment) -> list[Value]:
    """Undoes `_gather`."""
    words = matrix[fragment]
    if width < 32:
        words = join(words.move(lambda x: x.reshape(-1, 32 // width, LANES).swapaxes(1, 2)), width)
    if words.shadow is None:
        return list(map(Value, words.bits))
    return [
        Value(bits, shadow if shadow.any() else None)
        for bits, shadow in zip(words.bits, words.shadow, strict=True)
    ]


# The registers of a `wgmma`.


@dataclass
class _InFlight:
    """The guard of a `wgmma`'s results."""

    warp: Warp
    moment: Moment
    job: Job

    @property
    def is_in_flight(self) -> bool:
        return self.job.is_in_flight

    def touch(self) -> None:
        if self.job.is_in_flight:
            notes = [self.moment.note("writes it"), (None, f"first wait {_ON_ITS_GROUP}")]
            message = "uses an accumulator in a data race, while its wgmma is in flight"
            self.warp.report_race(Fault(message, notes, kind=Kind.RACE))


class _Written(NamedTuple):
    """The guard of registers that other instructions have written."""

    fences: int
    """How many `wgmma.fence`s their warp had run by then."""
    is_in_flight: bool = False

    def touch(self) -> None:
        """Anything may use them."""


def written_by_hand(warp: Warp, values: Sequence[Value]) -> list[Value]:
    """Marks the registers that are no `wgmma`'s results as needing a `wgmma.fence`."""
    guard = _Written(warp.wgmma_fences)
    return [value if isinstance(value, Guarded) else Guarded(value, guard) for value in values]


def _check_fence(warp: Warp, registers: Sequence[Value]) -> None:
    """ptxas fixes this by itself, at the price of running the `wgmma`s one by one."""
    guard = registers[0].guard if isinstance(registers[0], Guarded) else _Written(fences=0)
    if isinstance(guard, _Written) and guard.fences == warp.wgmma_fences:
        message = "has registers that were written with no wgmma.fence after that"
        warp.report_race(Fault(message, kind=Kind.RACE, is_warning=True))


@INSTRUCTIONS.add("wgmma.fence.sync.aligned")
def fence(instruction: Instruction) -> Execute:
    def execute(warp: Warp) -> None:
        warp.require_all_lanes()
        warp.wgmma_fences += 1

    return execute


@INSTRUCTIONS.add("wgmma.mma_async.sync.aligned", operands="dvss?ssss")
def multiply_in_warpgroup(instruction: Instruction) -> Execute:
    """After its flag to accumulate come the signs of A and B, and then their transposes."""
    columns, k = map(int, instruction.match(r"m64n(\d{1,3})k(\d{1,2})").groups())
    saturates = instruction.flag("satfinite")
    total_type, a_type, b_type = instruction.type(), instruction.type(), instruction.type()
    element, width = total_type.element, a_type.width
    is_in_registers = instruction.length(1) > 1
    signs, transposes = 2 * bool(element.float_type), (2 - is_in_registers) * (width == 16)
    instruction.require(k * width == 8 * K_BYTES and width == b_type.width and width >= 8)
    instruction.require(
        columns % 8 == 0 and 0 < columns <= _MAX_COLUMNS and element.width in (16, 32)
    )
    instruction.require(instruction.length(0) * 64 == columns * element.width)
    instruction.require(instruction.length(1) in (1, 4))
    instruction.require(len(instruction.statement.operands) == 4 + signs + transposes)
    instruction.reads_destination = True
    fragment = matrices.accumulator_fragment(columns)

    def execute(
        warp: Warp, totals: list[Value], a: Value | list[Value], b: Value, *options: Value
    ) -> list[Value]:
        warp.require_all_lanes()
        adds, *numbers = (warp.number_in(option, "an operand") for option in options)
        flips = [False, False, *map(bool, numbers[signs:])]
        read = warp.access(writes=False, ends_now=False, awaited_by=_ON_ITS_GROUP)
        read.ends = warp.warpgroup.ends_of_open_group(warp)

        def read_shared(descriptor: Value, rows: range, is_transposed: bool) -> Value:
            bits, memory = warp.number_in(descriptor, "a descriptor"), warp.block.shared
            operand = SharedOperand.find(memory, bits, rows, k, width, is_transposed)
            memory.note(operand.starts, CHUNK, read, Viewpoint(warp.known, is_async=True))
            return operand.read(width)

        if isinstance(a, list):
            _check_fence(warp, a)
            lhs = _gather(a, width, matrices.lhs_fragment(len(a), 32 // width))
        else:
            first = warp.index % WARPGROUP * WARP_ROWS
            lhs = read_shared(a, range(first, first + WARP_ROWS), flips[-2])
        left = Factor.of(lhs, a_type)
        right = Factor.of(read_shared(b, range(columns), flips[-1]), b_type)
        if np.prod([signed(number) for number in numbers[:signs]]) < 0:
            left = left._replace(numbers=-left.numbers)
        _check_fence(warp, totals)
        warp.count_product(WARP_ROWS * columns * k, width)
        plain = [value.plain if isinstance(value, Guarded) else value for value in totals]
        total = _gather(plain, element.width, fragment) if adds else None
        results = _scatter(
            multiply(left, right, total, element, saturates=saturates), element.width, fragment
        )
        guard = _InFlight(warp, warp.moment(), Job(None, ()))
        warp.wgmmas.add(guard.job)
        return [Guarded(result, guard) for result in results]

    return execute


@INSTRUCTIONS.add("wgmma.commit_group.sync.aligned")
def commit(instruction: Instruction) -> Execute:
    def execute(warp: Warp) -> None:
        warp.wgmmas.commit()
        warp.warpgroup.commit(warp)

    return execute


@INSTRUCTIONS.add("wgmma.wait_group.sync.aligned", operands="s")
def wait(instruction: Instruction) -> Execute:
    def execute(warp: Warp, newest: Value) -> Blocking[None]:
        count = warp.number_in(newest, "a count of groups")
        yield from warp.warpgroup.wait(warp, count)
        warp.wgmmas.wait(count, warp.now())

    return execute


@INSTRUCTIONS.add("mma.sync.aligned", operands="dlvl")
def multiply_in_warp(instruction: Instruction) -> Execute:
    k, saturates = int(instruction.match(r"m16n8k(\d{1,3})")[1]), instruction.flag("satfinite")
    total_type, a_type, b_type, old_type = (instruction.type() for _ in range(4))
    element, width = total_type.element, a_type.width
    instruction.require(instruction.flag("row") and instruction.flag("col"))
    instruction.require(
        old_type == total_type and width == b_type.width and element.width in (16, 32)
    )
    expected = [element.width // 8, k * width // 64, k * width // 128, element.width // 8]
    instruction.require(
        [instruction.length(n) for n in range(4)] == expected and width in (4, 8, 16, 32)
    )
    packing, fragment = 32 // width, matrices.accumulator_fragment(8)

    def execute(
        warp: Warp, a: list[Value], b: Value | list[Value], totals: list[Value]
    ) -> list[Value]:
        warp.require_all_lanes()
        warp.count_product(WARP_ROWS * 8 * k, width)
        b = b if isinstance(b, list) else [b]
        left = Factor.of(_gather(a, width, matrices.lhs_fragment(len(a), packing)), a_type)
        right = Factor.of(_gather(b, width, matrices.rhs_fragment(len(b), packing)), b_type)
        total = _gather(totals, element.width, fragment)
        return _scatter(
            multiply(left, right, total, element, saturates=saturates), element.width, fragment
        )

    return execute
