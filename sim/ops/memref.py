"""The `memref` dialect. A memref's value is a `View`."""

from collections.abc import Sequence

from mosaic_opt.mlir.dialects import memref
from mosaic_opt.sim.elements import INDEX
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.memory.buffer import Buffer
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.ops.common.access import block_load, block_store, fill_dynamic
from mosaic_opt.sim.ops.common.elementwise import do_nothing, pass_through
from mosaic_opt.sim.poison import Origin
from mosaic_opt.sim.values import Value

RULES = RuleSet()


@RULES.add("memref.alloc", "memref.alloca")
def allocate(op: Op[memref.AllocOp | memref.AllocaOp]) -> Compute:
    """Each run of the op makes a new buffer, which lives for as long as a view of it does."""
    type, name = op.result, f"the buffer of '{op.name}'"
    width = type.element.width
    origin = Origin(f"{name}, where nothing has been stored", op.site)

    def compute(frame: Frame, sizes: Sequence[Value]) -> View:
        shape = fill_dynamic(op, type.shape, sizes, "a size")
        contents = op.poison.fill((View.extent(type, shape),), width, origin)
        return View.over(Buffer(name, contents, width), type, shape)

    return op.bind(compute, op.view.dynamicSizes)


@RULES.add("memref.dealloc")
def deallocate(op: Op) -> Compute:
    return do_nothing


@RULES.add("memref.load")
def load(op: Op[memref.LoadOp]) -> Compute:
    return block_load(op, op.view.memref, op.view.indices)


@RULES.add("memref.store")
def store(op: Op[memref.StoreOp]) -> Compute:
    return block_store(op, op.view.value, op.view.memref, op.view.indices)


@RULES.add("memref.copy")
def copy(op: Op) -> Compute:
    return lambda frame, source, target: target.copy_from(source)


@RULES.add("memref.memory_space_cast", "memref.assume_alignment")
def same_view(op: Op) -> Compute:
    return pass_through


@RULES.add("memref.cast")
def cast(op: Op) -> Compute:
    def compute(frame: Frame, view: View) -> View:
        for claimed, size in zip(op.result.shape, view.shape, strict=True):
            expect(claimed in (None, size), f"claims a size of {claimed}, but it is {size}")
        return view

    return compute


@RULES.add("memref.dim")
def dim(op: Op) -> Compute:
    def compute(frame: Frame, view: View, index: Value) -> Value:
        number = op.integer(index)
        if not 0 <= number < len(view.shape):
            raise Fault(f"asks for dimension {number} of a memref of rank {len(view.shape)}")
        return Value(INDEX.bits(view.shape[number]))

    return compute
