"""Allocations, and views of memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I1, I32
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.ops.common.access import fill_dynamic
from mosaic_opt.sim.ops.common.elementwise import pass_through
from mosaic_opt.sim.ops.common.positions import expect_dividing_widths
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.memories import Allocation
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value

RULES = RuleSet()


def allocate_on_core(op: Op, dynamic_sizes: Sequence[ir.Value]) -> Compute:
    """Returns the compute of an op whose memory lives until the end of the enclosing scope."""
    type = op.result
    name = f"the {'semaphores' if type.element.is_semaphore else 'buffer'} of '{op.name}'"
    expect(type.shape.count(None) <= len(dynamic_sizes), "needs a static shape")
    op.interpreter.declared[op.site][op.source.result] = None

    def compute(frame: Frame[Core], sizes: Sequence[Value]) -> View:
        shape = fill_dynamic(op, type.shape, sizes, "a size")
        key = (op.site, shape) if sizes else op.site
        return frame.agent.allocate(Allocation(key, name, type, shape, op.site))

    return op.bind(compute, dynamic_sizes)


@RULES.add("tpu.sem_alloc")
def allocate_semaphores(op: Op) -> Compute:
    return allocate_on_core(op, dynamic_sizes=[])


@RULES.add("tpu.internal_scratch", "tpu.sem_barrier")
def singleton(op: Op) -> Compute:
    """Every such op names the same memory."""
    type = op.result
    name = "the barrier semaphore" if type.element.is_semaphore else "the internal scratch"
    expect(None not in type.shape, "needs a static shape")
    op.interpreter.declared[name][op.source.result] = None
    allocation = Allocation(name, name, type, type.shape, op.site)

    def compute(frame: Frame[Core]) -> View:
        core = frame.agent
        return core.machine.memories.view(allocation, core.id)

    return compute


@RULES.add("tpu.erase_memref_layout", "tpu.annotate")
def same_view(op: Op) -> Compute:
    return pass_through


@RULES.add("tpu.memref_slice")
def memref_slice(op: Op[tpu.MemRefSliceOp]) -> Compute:
    expect(op.result.element == op.type(op.view.mem_ref).element, "must keep the element type")
    static_shape = op.result.shape

    def compute(frame: Frame, view: View, start: Sequence[Value], sizes: Sequence[Value]) -> View:
        shape = fill_dynamic(op, static_shape, sizes, "a size") if sizes else static_shape
        return view.slice(op.integers(start), shape)

    return op.bind(compute, op.view.mem_ref, op.view.base_idx, op.view.dynamic_sizes)


@RULES.add("tpu.memref_squeeze")
def squeeze(op: Op[tpu.MemRefSqueezeOp]) -> Compute:
    """Where several dimensions of size 1 could be the one that stays, the minor one does."""
    source, wanted = op.type(op.view.input).shape, list(op.result.shape)
    kept: list[int] = []
    for dim in reversed(range(len(source))):
        if wanted and wanted[-1] == source[dim]:
            wanted.pop()
            kept.insert(0, dim)

    def compute(frame: Frame, view: TpuView) -> View:
        return view.squeeze(tuple(view.shape[dim] for dim in kept), kept, op.result)

    return compute


@RULES.add("tpu.memref_reshape")
def reshape(op: Op[tpu.MemRefReshapeOp]) -> Compute:
    """A dynamic dimension of the result has the size of the source's dynamic one."""
    source = op.type(op.view.input).shape

    def compute(frame: Frame, view: TpuView) -> View:
        dynamic = view.shape[source.index(None)] if None in source else 0
        shape = tuple(dynamic if size is None else size for size in op.result.shape)
        return view.reshape(shape, op.result)

    return compute


@RULES.add("tpu.memref_bitcast")
def bitcast(op: Op) -> Compute:
    def compute(frame: Frame, view: TpuView) -> View:
        return view.bitcast(op.result)

    return compute


@RULES.add("tpu.memref_pad")
def pad(op: Op) -> Compute:
    padding = partial(op.poison.fill, origin=op.origin("the padding"))

    def compute(frame: Frame, view: TpuView) -> View:
        sizes = zip(op.result.shape, view.shape, strict=True)
        return view.pad(tuple(old if new is None else new for new, old in sizes), padding)

    return compute


@RULES.add("tpu.reinterpret_cast")
def reinterpret(op: Op[tpu.ReinterpretCastOp]) -> Compute:
    expect_dividing_widths(op.type(op.view.input).element.width, op.result.element.width)

    def compute(
        frame: Frame,
        view: TpuView,
        offset: Value | None,
        sizes: Sequence[Value],
        strides: Sequence[Value],
    ) -> View:
        type = op.result
        if isinstance(type.layout, TiledLayout) and strides:
            known = fill_dynamic(op, type.layout.strides, strides, "a stride")
            type = replace(type, layout=replace(type.layout, strides=known))
        shape = fill_dynamic(op, type.shape, sizes, "a size")
        return view.reinterpret(
            type, shape, 0 if offset is None else op.integer(offset, "an offset")
        )

    cast = op.view
    return op.bind(
        compute, cast.input, cast.dynamic_offset, cast.dynamic_sizes, cast.dynamic_strides
    )


@RULES.add("tpu.shared_memref_slice")
def stripe(op: Op) -> Compute:
    """Each subcore gets its own part of the minor dimension."""
    width = op.result.shape[-1]

    def compute(frame: Frame[Core], view: View) -> View:
        leading = view.shape[:-1]
        start = (*[0] * len(leading), frame.agent.id.subcore * width)
        return view.slice(start, (*leading, width))

    return compute


@RULES.add("tpu.tile_size")
def tile_size(op: Op[tpu.TileSizeOp]) -> Compute:
    dim = op.view.index.value

    def compute(frame: Frame, view: TpuView) -> Value:
        return Value(I32.bits(view.first_tile[dim]))

    return compute


@RULES.add("tpu.memref_memory_space_is")
def memory_space_is(op: Op[tpu.MemRefMemorySpaceIsOp]) -> Compute:
    asked = tpu.MemorySpaceAttr(op.view.memory_space)
    name, owner = asked.value, asked.owner

    def compute(frame: Frame, view: TpuView) -> Value:
        space = view.space or MemorySpace("vmem")
        actual = "hbm" if space.name == "any" else space.name  # That is where our operands are.
        return Value(I1.bits(actual == name and owner in (None, space.owner)))

    return compute
