"""The kernel that is being explained, simplified as libtpu would, and what its memrefs are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from mosaic_opt.core.diagnostics import OpError, locating_errors
from mosaic_opt.core.ir import MemoryUse, Shape, definition, functions, memory_uses, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.locations import source_line
from mosaic_opt.core.pipelines import copy_kernel, run_in_place
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.dialects.tpu.convention import (
    KernelFunction,
    Operand,
    Signature,
    Window,
    count_inputs,
    find_kernels,
    operand_for,
)
from mosaic_opt.dialects.tpu.types import is_semaphore
from mosaic_opt.mlir import ir

GridDims = tuple[frozenset[int], ...]
"""For each dimension of a window, the grid dimensions that its block index depends on."""

_ALLOCATIONS = ("memref.alloca", "memref.alloc")


@dataclass(frozen=True)
class Memref:
    """An operand of the kernel or an allocation in it, with what its call and index map add."""

    operand: Operand
    value: ir.Value
    whole_shape: Shape | None = None
    """The shape of the array that its window moves over, if the call says."""
    grid_dims: GridDims = ()

    @cached_property
    def name(self) -> str:
        """The operand's name, followed by that of the user's parameter if known: `in0 (x_ref)`."""
        location = self.value.location
        if isinstance(self.value, ir.BlockArgument) and location.is_a_name():
            return f"{self.operand.name} ({location.name_str})"
        return self.operand.name

    @property
    def role(self) -> Role:
        return self.operand.role

    @property
    def window(self) -> Window | None:
        return self.operand.window

    @property
    def type(self) -> ir.MemRefType:
        return ir.MemRefType(self.value.type)

    @cached_property
    def space(self) -> str:
        """The memory that it is in, whether or not its type says so."""
        if is_semaphore(self.operand.element_type):
            return "semaphore_mem"
        return self.operand.memory or ("smem" if self.role == Role.PREFETCH else "vmem")

    @property
    def is_buffer(self) -> bool:
        """Whether it takes up some of the core's own memory."""
        return self.space in ("vmem", "smem")

    @property
    def moves(self) -> bool:
        """Whether it has a window whose block depends on the grid step."""
        return any(self.grid_dims)

    @cached_property
    def uses(self) -> list[MemoryUse]:
        return list(memory_uses(self.value))

    @property
    def location(self) -> ir.Location:
        """The best place to point at. JAX gives an argument no line, so that may be a use of it."""
        for location in (self.value.location, *(use.op.location for use in reversed(self.uses))):
            if source_line(location):
                return location
        owner = self.value.owner
        return (owner.owner if isinstance(owner, ir.Block) else owner).location


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One function of a simplified copy of a kernel. Nothing in it depends on the chip."""

    kernel: Kernel
    entry: KernelFunction
    signature: Signature
    operands: list[Memref]
    """The operands of the signature that are memrefs, in its order."""
    allocations: list[Memref]
    """What the body allocates. Their names go on from those of the scratch operands."""

    @property
    def function(self) -> ir.Operation:
        return self.entry.function

    @property
    def is_on_sparse_core(self) -> bool:
        return stated_core_type(self.function) not in (None, CoreType.TENSOR_CORE)


def prepare_subjects(kernel: Kernel, given_shapes: Mapping[str, Shape]) -> list[Subject]:
    """Simplifies a copy of the kernel, and returns a subject for each type of core that it uses.

    The TensorCore's comes first, and the scalar subcore's last. Raises `MosaicError` if the kernel
    cannot be explained.
    """
    kernel = copy_kernel(kernel)
    module, call = kernel.module, kernel.call
    with locating_errors(module, kernel.source_name):
        entries = [KernelFunction.of(function) for function in find_kernels(module)]
        entries.sort(key=lambda entry: stated_core_type(entry.function) == CoreType.SCALAR_SUBCORE)
        for entry in entries:
            _zero_constant_indices(module, entry)
        input_count = count_inputs(entries, call, given_shapes)
    run_in_place(kernel, "canonicalize")
    whole_shapes = {
        name: tuple(size for size in array.shape if size is not None)
        for name, array in (call.arrays or {}).items()
        if None not in array.shape
    }
    whole_shapes |= given_shapes
    subjects = []
    with locating_errors(module, kernel.source_name):
        for entry in entries:
            signature = entry.signature(input_count)
            names = {operand.name for operand in signature.passed}
            if unknown := sorted({*given_shapes, *call.mentioned_names} - names):
                raise OpError(entry.function, f"the kernel has no operand {', '.join(unknown)}")
            subjects.append(
                Subject(
                    kernel=kernel,
                    entry=entry,
                    signature=signature,
                    operands=list(_describe_operands(module, entry, signature, whole_shapes)),
                    allocations=list(_describe_allocations(entry)),
                )
            )
    return subjects


def _zero_constant_indices(module: ir.Operation, entry: KernelFunction) -> None:
    """Puts 0 for the index of each grid dimension of size 1, so that what uses it can fold."""
    defined, i32 = functions(module), ir.IntegerType.get_signless(32)
    index_maps = {window.index_map for window in entry.windows if window} & defined.keys()
    for function in (entry.function, *(defined[name] for name in index_maps)):
        block = function.regions[0].blocks[0]
        for bound, index in zip(entry.grid, block.arguments, strict=False):
            if bound == 1 and index.type == i32:
                zero = ir.Operation.create(
                    "arith.constant",
                    results=[i32],
                    attributes={"value": ir.IntegerAttr.get(i32, 0)},
                    ip=ir.InsertionPoint.at_block_begin(block),
                )
                index.replace_all_uses_with(zero.result)


def _describe_operands(
    module: ir.Operation,
    entry: KernelFunction,
    signature: Signature,
    whole_shapes: Mapping[str, Shape],
) -> Iterator[Memref]:
    for operand in signature.operands:
        if operand.value is None:
            continue
        if operand.window is None:
            yield Memref(operand, operand.value)
            continue
        whole_shape = whole_shapes.get(operand.name)
        if whole_shape is not None and len(whole_shape) != len(operand.window.shape):
            whole_shape = None
        grid_dims = _find_grid_dims(module, entry, operand.window)
        yield Memref(operand, operand.value, whole_shape, grid_dims)


def _describe_allocations(entry: KernelFunction) -> Iterator[Memref]:
    values = [op.result for op in nested_ops(entry.function) if op.name in _ALLOCATIONS]
    for number, value in enumerate(values, start=len(entry.scratch)):
        yield Memref(operand_for(value, f"scratch{number}", Role.SCRATCH), value)


def _find_grid_dims(module: ir.Operation, entry: KernelFunction, window: Window) -> GridDims:
    """Reads an index map. For `lambda i, j: (j, 0)` this gives `({1}, {})`."""
    function, rank = functions(module).get(window.index_map), len(window.shape)
    body = None if function is None else function.regions[0].blocks[0]
    if body is None or len(body.operations[-1].operands) != rank:
        message = f"the index map @{window.index_map} must be a function with {rank} results"
        raise OpError(entry.function, message)
    dim_of = dict(zip(body.arguments, range(len(entry.grid)), strict=False))
    return tuple(
        frozenset(dim_of[source] for source in _source_arguments(result) if source in dim_of)
        for result in body.operations[-1].operands
    )


def _source_arguments(value: ir.Value) -> Iterator[ir.Value]:
    """Yields the block arguments that a value is computed from."""
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        op = definition(value)
        if op is None:
            yield value
            continue
        users = [op]
        for region in op.regions:
            for block in region.blocks:
                users += block.operations
        unseen = {operand for user in users for operand in user.operands} - seen
        seen |= unseen
        pending += unseen
