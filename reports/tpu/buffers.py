"""The buffers that libtpu gives a kernel in VMEM and SMEM. docs/explain.md has the rules."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mosaic_opt.core.ir import Shape, definition
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.attributes import tiled_layout
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.memref_layouts import contiguous, shows_padding, tilings
from mosaic_opt.reports.formatting import MIB
from mosaic_opt.reports.schema import place_of
from mosaic_opt.reports.tpu.schema import BufferJson, BufferScope
from mosaic_opt.reports.tpu.subject import Memref, Subject

_PLAIN_ACCESSES = (*LOADS, *STORES, "memref.load", "memref.store")
_SPARSE_CORE_TILE_WORDS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Buffer:
    """The memory that one memref takes on one chip."""

    memref: Memref
    shape: Shape
    """The memref's shape, with no dynamic size left."""
    layout: TiledLayout
    copies: int
    """Two if the pipeline moves one block while the kernel works on another, and else one."""
    enclosing_ops: tuple[ir.Operation, ...]
    """The `run_scoped` regions and other ops around an allocation, the outermost first."""
    doubt: str | None
    """Why libtpu may do without it, if it may."""
    is_placed: bool
    """Whether it is an operand that the caller has placed in VMEM, outside the kernel's limit."""

    def counts_in(self, space: str) -> bool:
        """Says whether it counts against the kernel's limit on this memory."""
        return self.memref.space == space and not self.is_placed

    @property
    def name(self) -> str:
        return self.memref.name

    @property
    def padded_shape(self) -> Shape:
        return self.layout.padded(self.shape)

    @property
    def logical_bytes(self) -> int:
        return _count_bytes(self.shape, self.memref.operand.element_type)

    @property
    def padded_bytes(self) -> int:
        return _count_bytes(self.padded_shape, self.memref.operand.element_type)

    @property
    def total_bytes(self) -> int:
        return self.padded_bytes * self.copies

    @property
    def scope(self) -> BufferScope:
        if self.is_placed:
            return "caller"
        if self.enclosing_ops:
            return "run_scoped"
        return "pipeline" if self.memref.window else "kernel"

    def to_json(self) -> BufferJson:
        return {
            "name": self.name,
            "role": self.memref.role.value,
            "memory": self.memref.space,
            "scope": self.scope,
            **place_of(self.memref.location),
            "type": str(self.memref.operand.element_type),
            "shape": list(self.shape),
            "padded_shape": list(self.padded_shape),
            "tiling": str(self.layout),
            "logical_bytes": self.logical_bytes,
            "padded_bytes": self.padded_bytes,
            "buffers": self.copies,
            "total_bytes": self.total_bytes,
            "doubt": self.doubt,
        }


def find_buffers(subject: Subject, target: Target) -> list[Buffer]:
    """Returns a buffer for each operand and allocation that is in VMEM or SMEM."""
    memrefs = (*subject.operands, *subject.allocations)
    return [_describe_buffer(subject, memref, target) for memref in memrefs if memref.is_buffer]


def _describe_buffer(subject: Subject, memref: Memref, target: Target) -> Buffer:
    window = memref.window
    largest = window.shape if window else (1,) * len(memref.operand.shape)
    shape = tuple(
        bound if size is None else size
        for size, bound in zip(memref.operand.shape, largest, strict=True)
    )
    layout = tiled_layout(memref.type) or _choose_tiling(subject, memref, shape, target)
    is_double_buffered = window is not None and memref.moves and not window.is_synchronous
    allocation = definition(memref.value)
    enclosing_ops = list(_enclosing_ops(allocation.operation)) if allocation else []
    return Buffer(
        memref=memref,
        shape=shape,
        layout=layout,
        copies=2 if is_double_buffered else 1,
        enclosing_ops=tuple(reversed(enclosing_ops)),
        doubt=_find_doubt(subject, memref, shape, layout, target),
        is_placed=_is_placed_in_vmem(subject, memref, shape),
    )


def _is_placed_in_vmem(subject: Subject, memref: Memref, shape: Shape) -> bool:
    """A window on such an operand is still the kernel's, unless its block is the whole array."""
    placed_in = subject.kernel.call.memory_spaces.get(memref.operand.name)
    is_whole = memref.window is None or (memref.whole_shape == shape and not memref.moves)
    return placed_in == memref.space == "vmem" and is_whole and not subject.is_on_sparse_core


def _count_bytes(shape: Sequence[int], element: ir.Type) -> int:
    return -(-math.prod(shape) * bitwidth(element) // 8)


def _choose_tiling(subject: Subject, memref: Memref, shape: Shape, target: Target) -> TiledLayout:
    """Returns the tiling that libtpu gives a memref whose type states none."""
    if subject.is_on_sparse_core:  # It may have a TensorCore's tiles too. These are the smallest.
        tile = _SPARSE_CORE_TILE_WORDS * max(WORD_BITS // bitwidth(memref.type.element_type), 1)
        return contiguous(shape, ((tile,),) if shape else ())
    type = ir.MemRefType.get(shape, memref.type.element_type, None, memref.type.memory_space)
    # None asks for the tiling in which XLA stores an operand. Scratch has no large tiles.
    large_widths = () if memref.role == Role.SCRATCH else None
    layout, _ = tilings(subject.function, type, target, large_widths, shows_padding(memref.value))
    return layout


def _find_doubt(
    subject: Subject, memref: Memref, shape: Shape, layout: TiledLayout, target: Target
) -> str | None:
    """Returns the reason why a buffer may not count towards the kernel's limit, if there is one."""
    if subject.is_on_sparse_core:
        return None
    if memref.role == Role.SCRATCH:
        return "its loads may be served from its stores" if _can_forward_stores(memref) else None
    is_padded_matrix = len(shape) >= 2 and layout.padded(shape) != shape
    if memref.space != "vmem" or not is_padded_matrix:
        return None
    if _can_stay_in_vmem(subject, memref, shape, target):
        return "XLA may keep the whole array in VMEM"
    return None


def _enclosing_ops(op: ir.Operation) -> Iterator[ir.Operation]:
    """Yields the ops around an op, the innermost first, as far as its function."""
    parent = op.parent
    while parent is not None and parent.name != "func.func":
        yield parent
        parent = parent.parent


def _dominates(store: ir.Operation, load: ir.Operation) -> bool:
    """Says whether the store has run whenever the load runs."""
    return any(
        op.block == store.block and op != store and store.is_before_in_block(op)
        for op in (load, *_enclosing_ops(load))
    )


def _can_forward_stores(scratch: Memref) -> bool:
    """Says whether every load might take its value from a store, so that libtpu drops it."""
    if any(use.op.name not in _PLAIN_ACCESSES for use in scratch.uses):
        return False
    stores = [use.op for use in scratch.uses if use.writes]
    loads = [use.op for use in scratch.uses if not use.writes]
    return all(any(_dominates(store, load) for store in stores) for load in loads)


def _can_stay_in_vmem(subject: Subject, memref: Memref, block: Shape, target: Target) -> bool:
    """Says whether XLA may hold the whole array in VMEM, outside the kernel's limit.

    XLA stores an array with its dimensions in the order that pads least. If that is not the
    kernel's order it makes a copy, and it may leave the copy in VMEM if it fits there.
    """
    whole = _likely_whole_shape(subject, memref, block)
    element, dims = memref.operand.element_type, range(len(whole))

    def padded_bytes(minor_dims: Sequence[int]) -> int:
        order = [*(dim for dim in dims if dim not in minor_dims), *minor_dims]
        shape = [whole[dim] for dim in order]
        layout, _ = tilings(subject.function, ir.MemRefType.get(shape, element), target, None)
        return _count_bytes(layout.padded(shape), element)

    in_kernel_order = padded_bytes(dims[-2:])
    in_best_order = min(map(padded_bytes, itertools.permutations(dims, 2)))
    return in_best_order < in_kernel_order <= target.vmem_mib * MIB


def _likely_whole_shape(subject: Subject, memref: Memref, block: Shape) -> Shape:
    """Returns the array's shape if the call gives it, and else the least that it can be."""
    if memref.whole_shape is not None:
        return memref.whole_shape
    if not memref.moves:
        return block
    from mosaic_opt.reports.tpu.grid import least_whole_shape  # Few kernels need its numpy.

    return least_whole_shape(subject, memref) or block
