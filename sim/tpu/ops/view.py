"""Allocations, and views of memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mosaic_opt.dialects.tpu.attributes import MemorySpace, parameters
from mosaic_opt.sim.elements import I1, I32, INDEX, Type
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Op, runs
from mosaic_opt.sim.memory.placement import Tiled
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.machine import Allocation
from mosaic_opt.sim.values import Value


def _filled(
    op: Op, numbers: Sequence[int | None], given: Sequence[Value], role: str
) -> tuple[int, ...]:
    """Puts the operands in the places of the `?`."""
    dynamic = op.integers(given, role)
    expect(min(dynamic, default=0) >= 0, f"is given {min(dynamic, default=0)} as {role}")
    remaining = iter(dynamic)
    return tuple(next(remaining) if number is None else number for number in numbers)


@runs("memref.alloca", "memref.alloc", "tpu.sem_alloc")
def allocate(op: Op) -> Compute:
    what = "semaphores" if op.result.element.is_semaphore else "buffer"
    expect(op.result.shape.count(None) <= len(op.operands), "needs a static shape")

    op.program.declared[op.site][op.source.result] = None

    def compute(core: Core, *sizes: Value) -> View:
        shape, name = _filled(op, op.result.shape, sizes, "a size"), f"the {what} of '{op.name}'"
        key = (op.site, shape) if sizes else op.site
        return core.allocate(Allocation(key, name, op.result, shape, op.site))

    return compute


@runs("tpu.internal_scratch", "tpu.sem_barrier")
def singleton(op: Op) -> Compute:
    """Every use names the same memory."""
    type = op.result
    name = "the barrier semaphore" if type.element.is_semaphore else "the internal scratch"
    expect(None not in type.shape, "needs a static shape")
    op.program.declared[name][op.source.result] = None
    allocation = Allocation(name, name, type, type.shape, op.site)
    return lambda core: core.machine.view(allocation, core.id)


@runs("memref.dealloc")
def deallocate(op: Op) -> Compute:
    return lambda view: None


@runs(
    "tpu.erase_memref_layout", "tpu.annotate", "memref.memory_space_cast", "memref.assume_alignment"
)
def same_view(op: Op) -> Compute:
    return lambda view: view


@runs("memref.cast")
def cast(op: Op) -> Compute:
    def compute(view: View) -> View:
        for claimed, size in zip(op.result.shape, view.shape, strict=True):
            expect(claimed in (None, size), f"claims a size of {claimed}, but it is {size}")
        return view

    return compute


@runs("tpu.memref_slice")
def memref_slice(op: Op) -> Compute:
    rank = len(op.result.shape)
    expect(op.result.element == op.operands[0].element, "must keep the element type")

    def compute(view: View, *operands: Value) -> View:
        shape = op.result.shape
        if None in shape:
            shape = _filled(op, shape, operands[rank:], "a size")
        return view.slice(op.integers(operands[:rank]), shape)

    return compute


@runs("tpu.memref_squeeze")
def squeeze(op: Op) -> Compute:
    source, kept = op.operands[0].shape, []
    wanted = list(op.result.shape)
    for dim in reversed(range(len(source))):
        if wanted and wanted[-1] == source[dim]:
            wanted.pop()
            kept.append(dim)
    kept.reverse()
    return lambda view: view.squeeze(tuple(view.shape[dim] for dim in kept), kept, op.result)


@runs("tpu.memref_reshape")
def reshape(op: Op) -> Compute:
    source = op.operands[0].shape

    def compute(view: View) -> View:
        dynamic = view.shape[source.index(None)] if None in source else 0
        return view.reshape(
            tuple(dynamic if size is None else size for size in op.result.shape), op.result
        )

    return compute


@runs("tpu.memref_bitcast")
def bitcast(op: Op) -> Compute:
    return lambda view: view.bitcast(op.result)


@runs("tpu.memref_pad")
def pad(op: Op) -> Compute:
    origin = op.origin("the padding")

    def compute(view: View) -> View:
        sizes = zip(op.result.shape, view.shape, strict=True)
        shape = tuple(old if new is None else new for new, old in sizes)
        return view.pad(shape, partial(op.poison.fill, origin=origin))

    return compute


@runs("tpu.reinterpret_cast")
def reinterpret(op: Op) -> Compute:
    split = op.splitter()

    def compute(*operands: View | Value) -> View:
        (view,), offset, sizes, strides = split(operands)
        type: Type = op.result
        if type.layout is not None and strides:
            layout = replace(
                type.layout, strides=_filled(op, type.layout.strides, strides, "a stride")
            )
            type = replace(type, layout=layout)
        shape = _filled(op, type.shape, sizes, "a size")
        return view.reinterpret(type, shape, sum(op.integers(offset, "an offset")))  # type: ignore[no-any-return]

    return compute


@runs("tpu.shared_memref_slice")
def stripe(op: Op) -> Compute:
    def compute(core: Core, view: View) -> View:
        shape = (*view.shape[:-1], op.result.shape[-1])
        return view.slice((*[0] * (len(shape) - 1), core.id.subcore * shape[-1]), shape)

    return compute


@runs("memref.dim")
def dim(op: Op) -> Compute:
    def compute(view: View, index: Value) -> Value:
        if not 0 <= (number := op.integer(index)) < len(view.shape):
            raise Fault(f"asks for dimension {number} of a memref of rank {len(view.shape)}")
        return Value(INDEX.bits(view.shape[number]))

    return compute


@runs("tpu.tile_size")
def tile_size(op: Op) -> Compute:
    index = op.attribute("index")

    def compute(view: View) -> Value:
        place = view.placement
        return Value(I32.bits(place.layout.first_tile[index] if isinstance(place, Tiled) else 1))

    return compute


@runs("tpu.memref_memory_space_is")
def memory_space_is(op: Op) -> Compute:
    name, _, owner = (
        parameters(op.source.attributes["memory_space"], "memory_space") or ""
    ).partition(", ")

    def compute(view: View) -> Value:
        space = view.space or MemorySpace("vmem")
        actual = "hbm" if space.name == "any" else space.name  # That is where our operands are.
        return Value(I1.bits(actual == name and owner in ("", space.owner)))

    return compute
