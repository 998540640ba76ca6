"""Buffers in shared memory, their views, and the scratch that other ops use there."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.dialects.triton.encodings import (
    buffer_bytes,
    byte_offsets,
    element_bytes,
    layout_of,
    tensor_of,
)
from mosaic_opt.dialects.triton.scratch import OFFSET, number_of, scratch_of
from mosaic_opt.layout.triton.linear import SEVERAL
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.triton.program import Program
from mosaic_opt.sim.triton.shared_memory import Buffer, SharedMemory
from mosaic_opt.sim.triton.types import reading_encodings
from mosaic_opt.sim.values import Value

RULES = RuleSet()


def threads_of(tensor: ir.Value) -> Array | int:
    """Returns the thread of each element, with an axis for its units."""
    with reading_encodings():
        layout = layout_of(tensor.type)
    return SEVERAL if layout is None else layout.holders[..., np.newaxis]


def with_scratch(op: Op, compute: Compute) -> Compute:
    """Adds to a compute the accesses of an op that has an offset in shared memory."""
    if (offset := number_of(op.source, OFFSET)) is None:
        return compute
    with reading_encodings():
        scratch = scratch_of(op.view)
    if scratch is None:
        return compute

    def compute_with_scratch(frame: Frame[Program], *operands: Any) -> Any:
        if memory := frame.agent.shared:
            start = frame.agent.frame_start + offset
            _check_bounds(memory, start, 1)
            end = min(start + scratch.size, memory.size)
            buffer = Buffer(memory, np.arange(start // memory.unit, -(-end // memory.unit)))
            memory.access(buffer, SEVERAL, op.site, writes=True)
            memory.forget(buffer)
            if scratch.has_barrier:
                memory.barrier()
                memory.access(buffer, SEVERAL, op.site, writes=False)
        return compute(frame, *operands)

    return compute_with_scratch


def _check_bounds(memory: SharedMemory, start: int, size: int) -> None:
    if start < 0 or start + size > memory.size:
        extent = f"the bytes {start} to {start + size - 1}"
        message = f"uses {extent} of shared memory, which has {memory.size}"
        raise Fault(message, kind=Kind.BOUNDS)


def _placer(value: ir.Value) -> Callable[[SharedMemory, int], Buffer]:
    """Returns a function that gives a buffer of this type, at some byte of a memory."""
    with reading_encodings():
        offsets = byte_offsets(value)
    size, width = buffer_bytes(value), element_bytes(tensor_of(value))

    @cache
    def find_units(start: int, unit: int) -> Array:
        return np.add.outer((start + offsets) // unit, range(width // unit))

    def place(memory: SharedMemory, start: int) -> Buffer:
        _check_bounds(memory, start, size)
        expect(start % width == 0, f"has the offset {start}, which is no multiple of {width}")
        return Buffer(memory, find_units(start, memory.unit))

    return place


def write(op: Op, buffer: Buffer, value: Value, threads: Array | int) -> None:
    buffer.memory.access(buffer, threads, op.site, writes=True)
    buffer.memory.write(buffer, value)


@RULES.add("ttg.local_alloc")
def allocate(op: Op[ttg.LocalAllocOp]) -> Compute:
    view, offset, place = op.view, number_of(op.source, OFFSET), _placer(op.view.result)
    size, threads = buffer_bytes(view.result), SEVERAL if view.src is None else threads_of(view.src)

    def compute(frame: Frame[Program], value: Value | None = None) -> Buffer:
        program = frame.agent
        if program.shared is None:
            buffer = place(program.new_shared_memory(size, program.machine.shared_unit), 0)
        elif offset is None:
            raise Fault(f"has no {OFFSET}, though its module has ttg.shared")
        else:
            buffer = place(program.shared, program.frame_start + offset)
        if value is None:
            buffer.memory.forget(buffer)
        else:
            write(op, buffer, value, threads)
        return buffer

    return compute


@RULES.add("ttg.local_store")
def store(op: Op[ttg.LocalStoreOp]) -> Compute:
    threads = threads_of(op.view.src)
    return lambda frame, value, buffer: write(op, buffer, value, threads)


@RULES.add("ttg.local_load")
def load(op: Op[ttg.LocalLoadOp]) -> Compute:
    threads = threads_of(op.view.result)

    def compute(frame: Frame, buffer: Buffer, token: object = None) -> Value:
        buffer.memory.access(buffer, threads, op.site, writes=False)
        return buffer.memory.read(buffer)

    return compute


@RULES.add("ttg.memdesc_index")
def take_one(op: Op) -> Compute:
    def compute(frame: Frame, ring: Buffer, index: Value) -> Buffer:
        number, count = op.integer(index), len(ring.units)
        if not 0 <= number < count:
            raise Fault(f"takes buffer {number} of a ring of {count}", kind=Kind.BOUNDS)
        if number not in ring.parts:
            ring.parts[number] = Buffer(ring.memory, ring.units[number])
        return ring.parts[number]

    return compute


@RULES.add("ttg.memdesc_subslice")
def take_block(op: Op[ttg.MemDescSubsliceOp]) -> Compute:
    pairs = zip(op.view.offsets, tensor_of(op.view.result).shape, strict=True)
    window = tuple(slice(start, start + size) for start, size in pairs)
    return lambda frame, buffer: Buffer(buffer.memory, buffer.units[window])


@RULES.add("ttg.memdesc_trans")
def transpose(op: Op[ttg.MemDescTransOp]) -> Compute:
    order = [*op.view.order, -1]
    return lambda frame, buffer: Buffer(buffer.memory, buffer.units.transpose(order))


@RULES.add("ttg.memdesc_reshape")
def reshape(op: Op[ttg.MemDescReshapeOp]) -> Compute:
    shape = [*tensor_of(op.view.result).shape, -1]
    return lambda frame, buffer: Buffer(buffer.memory, buffer.units.reshape(shape))


@RULES.add("ttg.memdesc_reinterpret")
def reinterpret(op: Op[ttg.MemDescReinterpretOp]) -> Compute:
    place = _placer(op.view.result)
    return lambda frame, buffer: place(buffer.memory, int(buffer.units.min()) * buffer.memory.unit)
