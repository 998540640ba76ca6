"""Pointers and descriptors, and plain loads and stores through them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mosaic_opt.dialects.triton.encodings import element_bytes, pointee_bytes
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg, ttng
from mosaic_opt.sim.elements import Element
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.triton.global_memory import GlobalArray, Part
from mosaic_opt.sim.triton.ops.shared import with_scratch
from mosaic_opt.sim.triton.program import Program
from mosaic_opt.sim.triton.types import Descriptor
from mosaic_opt.sim.values import Value, derive, repeated, without_repeats

RULES = RuleSet()

_TMA_ALIGNMENT = 16
_PAD_WITH_NAN = 2
_SPINS_AFTER = 4
"""An op that finds the same this often in a row lets the other programs run."""


@RULES.add("tt.addptr")
def add_offsets(op: Op[tt.AddPtrOp]) -> Compute:
    size, read = pointee_bytes(op.view.ptr), op.operands[1].element.signed

    def compute(frame: Frame, pointers: Value, offsets: Value) -> Value:
        steps = np.multiply(read(without_repeats(offsets.bits)), size, dtype=np.int64)
        addresses = without_repeats(pointers.bits) + steps.view(np.uint64)
        return derive(repeated(addresses, pointers.shape), 64, pointers, offsets)

    return compute


def find_parts(
    op: Op, program: Program, pointers: Value, mask: Value | None, size: int
) -> list[Part]:
    """Only the pointers that the mask leaves on have to be defined, and inside their arrays."""
    flags = None if mask is None else op.mask(mask)
    if pointers.shadow is not None:
        op.poison.require(pointers if flags is None else pointers[flags], "an address")
    return list(program.machine.memory.locate(pointers.bits, flags, size))


def spin_if_fruitless(op: Op, compute: Compute) -> Compute:
    """Has an op that may be polling in a loop give way once nothing has changed for a while."""
    if op.source.parent and op.source.parent.name == "scf.for":
        return compute

    def poll(frame: Frame[Program], *operands: Any) -> Any:
        result, program = compute(frame, *operands), frame.agent
        site, changes, count = program.fruitless_polls
        is_same = (site, changes) == (op.site, program.machine.memory.changes)
        program.fruitless_polls = (
            op.site,
            program.machine.memory.changes,
            count + 1 if is_same else 0,
        )
        if is_same and count >= _SPINS_AFTER:
            yield None
        return result

    return poll


@RULES.add("tt.load")
def load(op: Op[tt.LoadOp]) -> Compute:
    view, type, size = op.view, op.result, pointee_bytes(op.view.ptr)
    origin, is_volatile = op.origin("a masked-off element, with no `other`,"), view.isVolatile.value

    def compute(
        frame: Frame[Program], pointers: Value, mask: Value | None, other: Value | None
    ) -> Value:
        parts = find_parts(op, frame.agent, pointers, mask, size)
        if other is None and (len(parts) != 1 or parts[0].where is not None):
            other = op.poison.fill(type.shape, type.element.width, origin)
        for part in parts if is_volatile else ():
            frame.agent.acquire(part)
        loaded = frame.agent.load(parts, size, other or pointers, is_volatile=is_volatile)
        if type.element.width == 1:
            return derive((loaded.bits != 0).view(np.uint8), 1, loaded)
        return loaded

    bound = op.bind(compute, view.ptr, view.mask, view.other)
    return spin_if_fruitless(op, bound) if is_volatile else bound


@RULES.add("tt.store")
def store(op: Op[tt.StoreOp]) -> Compute:
    size = pointee_bytes(op.view.ptr)

    def compute(
        frame: Frame[Program], pointers: Value, value: Value, mask: Value | None = None
    ) -> None:
        frame.agent.store(find_parts(op, frame.agent, pointers, mask, size), size, value)

    return compute


@RULES.add("ttg.global_scratch_alloc")
def allocate(op: Op[ttg.GlobalScratchAllocOp]) -> Compute:
    size, origin = op.view.nbytes.value, op.origin("the new memory")
    expect(size <= 1 << 24, "allocates over 16 MiB, which cannot be simulated")

    def compute(frame: Frame[Program]) -> Value:
        array = GlobalArray("its scratch", np.zeros(size, np.uint8), None)
        array.write(np.arange(size), 1, op.poison.fill((size,), 8, origin), frame.agent.moment())
        return Value(np.uint64(frame.agent.machine.memory.add(array)))

    return compute


def _checked(descriptor: Descriptor, size: int) -> Descriptor:
    *major, minor = descriptor.strides
    expect(minor == size, "must have a last stride of 1")
    is_aligned = not any(number % _TMA_ALIGNMENT for number in (descriptor.base, *major))
    expect(is_aligned, f"must have a base and strides that are multiples of {_TMA_ALIGNMENT} bytes")
    return descriptor


@RULES.add("tt.make_tensor_descriptor")
def make_descriptor(op: Op[tt.MakeTensorDescriptorOp]) -> Compute:
    view, size = op.view, pointee_bytes(op.view.base)
    pads_with_nan = view.padding.value == _PAD_WITH_NAN

    def compute(
        frame: Frame, base: Value, sizes: Sequence[Value], strides: Sequence[Value]
    ) -> Descriptor:
        in_bytes = tuple(stride * size for stride in op.integers(strides, "a stride"))
        shape = tuple(op.integers(sizes, "a size"))
        return _checked(
            Descriptor(op.integer(base, "an address"), shape, in_bytes, pads_with_nan), size
        )

    return op.bind(compute, view.base, view.shape, view.strides)


@RULES.add("ttng.tensormap_create")
def write_descriptor(op: Op[ttng.TensormapCreateOp]) -> Compute:
    view, size = op.view, pointee_bytes(op.view.global_address)
    pads_with_nan = bool(view.fill_mode.value)

    def compute(frame: Frame[Program], at: Value, base: Value, *lists: Sequence[Value]) -> None:
        sizes, strides, steps = (tuple(op.integers(own, "a size")[::-1]) for own in lists)
        expect(set(steps) == {1}, "can be simulated only with steps of 1")
        own = Descriptor(op.integer(base, "an address"), sizes, (*strides, size), pads_with_nan)
        frame.agent.descriptors[op.integer(at, "an address")] = _checked(own, size)

    lists = view.global_dim, view.global_stride, view.element_stride
    return with_scratch(op, op.bind(compute, view.desc_ptr, view.global_address, *lists))


@RULES.add("ttng.reinterpret_tensor_descriptor")
def read_descriptor(op: Op) -> Compute:
    def compute(frame: Frame[Program], at: Value) -> Descriptor:
        if (descriptor := frame.agent.descriptors.get(op.integer(at, "an address"))) is None:
            raise Fault("needs an address that a ttng.tensormap_create of this program has written")
        return descriptor

    return compute


FindBlock = Callable[[Program, Descriptor, Sequence[Value]], list[Part]]


def block_finder(op: Op, descriptor: ir.Value, shape: Sequence[int]) -> FindBlock:
    """Returns a function that finds a block's elements, in `shape`. An index may be a tensor."""
    block = tt.DescriptorType(descriptor.type).block
    size = element_bytes(block)

    def find(program: Program, own: Descriptor, corner: Sequence[Value]) -> list[Part]:
        expect(len(own.sizes) == len(corner) == block.rank, "has a descriptor of another rank")
        starts = [op.poison.require(x, "an index").view(np.int32).astype(np.int64) for x in corner]
        indices = [
            x if x.shape else x + np.arange(n) for x, n in zip(starts, block.shape, strict=True)
        ]
        addresses, inside = own.addresses(indices)
        expect(addresses.size == np.prod(shape), "has a tensor that is not its block")
        return list(
            program.machine.memory.locate(addresses.reshape(shape), inside.reshape(shape), size)
        )

    return find


def padding(descriptor: Descriptor, element: Element, shape: Sequence[int]) -> Value:
    number = np.nan if descriptor.pads_with_nan and element.float_type else 0
    return Value(np.broadcast_to(element.bits(number), shape))


@RULES.add("tt.descriptor_load", "tt.descriptor_gather")
def load_block(op: Op[Any]) -> Compute:
    type, size = op.result, op.result.element.storage.itemsize
    find = block_finder(op, op.view.desc, type.shape)

    def compute(frame: Frame[Program], descriptor: Descriptor, *corner: Value) -> Value:
        parts = find(frame.agent, descriptor, corner)
        return frame.agent.load(parts, size, padding(descriptor, type.element, type.shape))

    return compute


@RULES.add("tt.descriptor_store", "tt.descriptor_scatter")
def store_block(op: Op[Any]) -> Compute:
    view, type = op.view, op.type(op.view.src)
    find, size = block_finder(op, view.desc, type.shape), type.element.storage.itemsize

    def compute(
        frame: Frame[Program], descriptor: Descriptor, value: Value, corner: Sequence[Value]
    ) -> None:
        frame.agent.store(find(frame.agent, descriptor, corner), size, value)

    is_scatter = isinstance(view, tt.DescriptorScatterOp)
    return op.bind(
        compute,
        view.desc,
        view.src,
        [view.x_offsets, view.y_offset] if is_scatter else view.indices,
    )
