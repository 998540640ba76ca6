"""Loops and branches that carry vectors, the regions of our ops, and casts in and out of them."""

from collections.abc import Sequence
from dataclasses import replace

from mosaic_opt.core.ir import definition, element_type, is_vector
from mosaic_opt.layout.gpu.registers import Table
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, mosaic_gpu, scf
from mosaic_opt.passes.gpu.lower.descriptors import struct_type
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.tensor_views import find_tensor
from mosaic_opt.passes.gpu.lower.views import (
    find_view,
    is_transformed,
    read_transforms,
    transforms_of,
)
from mosaic_opt.passes.gpu.lower.writer import CAST, WORD, elements_of, require
from mosaic_opt.passes.rewrite import integer_type, vector_type

ALWAYS_LOWERED = (CAST, "memref.load", "memref.store")
"""The ops whose rules must look at them even if they have no layouts."""


class _Carried:
    """The values that pass into or out of a region. Each vector passes as its registers."""

    def __init__(self, values: Sequence[ir.Value], tables: Sequence[Table]) -> None:
        remaining = iter(tables)
        self._tables = [next(remaining) if is_vector(value) else None for value in values]
        self._in_flight = [False] * len(values)
        self.types: list[ir.Type] = []
        for value, table in zip(values, self._tables, strict=True):
            if table is None:
                self.types.append(value.type)
            else:
                self.types += [vector_type([table.shape[2]], element_type(value))] * table.shape[1]

    def expand(self, w: Lowering, values: Sequence[ir.Value]) -> list[ir.Value]:
        expanded = []
        for number, (value, table) in enumerate(zip(values, self._tables, strict=True)):
            if table is None:
                expanded.append(value)
                continue
            registers = w.in_layout(value, table, waits=False)
            self._in_flight[number] |= registers.is_in_flight
            expanded += w.vectors(registers)
        return expanded

    def collect(self, expanded: Sequence[ir.Value], *, in_loop: bool = False) -> list[Result]:
        """In a loop, any accumulator may be in flight from the iteration before."""
        remaining = iter(expanded)
        results: list[Result] = []
        for table, is_in_flight in zip(self._tables, self._in_flight, strict=True):
            if table is None:
                results.append(next(remaining))
                continue
            registers = Registers.of(table, [next(remaining) for _ in range(table.shape[1])])
            results.append(replace(registers, is_in_flight=is_in_flight or in_loop))
        return results


def _bind(w: Lowering, old: Sequence[ir.Value], new: Sequence[Result]) -> None:
    for value, result in zip(old, new, strict=True):
        if isinstance(result, Registers):
            w.kernel.vectors[value] = result
        elif result is not None:
            value.replace_all_uses_with(result)


def _rebuild(w: Lowering, types: Sequence[ir.Type], operands: Sequence[ir.Value]) -> ir.Operation:
    """Returns an op like the old one, whose regions are still empty."""
    old = w.old
    attributes = {name: old.attributes[name] for name in old.attributes}
    return ir.Operation.create(
        old.name,
        types,
        operands,
        attributes,
        regions=len(old.regions),
        loc=old.location,
        ip=ir.InsertionPoint(old),
    )


def _move_block(
    w: Lowering, old: ir.Block, region: ir.Region, *, enters: _Carried, leaves: _Carried
) -> None:
    """Lowers a block into a new region. Its terminator passes on what `leaves` describes."""
    block = region.blocks.append(*enters.types, arg_locs=[w.old.location] * len(enters.types))
    *body, end = list(old)
    in_loop = any(isinstance(definition(x), mosaic_gpu.WGMMAOp) for x in end.operands)
    _bind(w, list(old.arguments), enters.collect(list(block.arguments), in_loop=in_loop))
    for op in [*body, end]:
        block.append(op)
    w.kernel.lower_ops(body)
    at_end, operands = Lowering(end, w.kernel), list(end.operands)
    condition = [operands.pop(0)] if isinstance(end, scf.ConditionOp) else []
    at_end.create(end.operation.name, [], [*condition, *leaves.expand(at_end, operands)], {})
    end.erase()


def _results(w: Lowering) -> _Carried:
    results = list(w.old.results)
    return _Carried(results, w.tables("out_layouts", results))


@lowers("scf.for")
def lower_for(op: scf.ForOp, w: Lowering) -> Sequence[Result]:
    results, arguments = _results(w), list(op.body.arguments)
    enters = _Carried(arguments, w.tables("out_layouts", arguments))
    initial = enters.expand(w, [op.lowerBound, *op.initArgs])[1:]
    results.expand(w, list(op.initArgs))  # A loop that never runs gives these.
    new = _rebuild(w, results.types, [op.lowerBound, op.upperBound, op.step, *initial])
    _move_block(w, op.body, new.regions[0], enters=enters, leaves=results)
    return results.collect(list(new.results))


@lowers("scf.if", "scf.index_switch")
def lower_branches(op: ir.OpView, w: Lowering) -> Sequence[Result]:
    results = _results(w)
    new = _rebuild(w, results.types, list(op.operands))
    for old, region in zip(op.regions, new.regions, strict=True):
        for block in old.blocks:
            _move_block(w, block, region, enters=_Carried([], []), leaves=results)
    return results.collect(list(new.results))


@lowers("scf.while")
def lower_while(op: scf.WhileOp, w: Lowering) -> Sequence[Result]:
    initial, results = list(op.operands), _results(w)
    enters = _Carried(initial, w.tables("in_layouts", initial))
    new = _rebuild(w, results.types, enters.expand(w, initial))
    _move_block(w, op.before.blocks[0], new.regions[0], enters=enters, leaves=results)
    _move_block(w, op.after.blocks[0], new.regions[1], enters=results, leaves=enters)
    return results.collect(list(new.results))


def _inline(w: Lowering, ops: Sequence[ir.OpView]) -> None:
    for op in ops:
        op.move_before(w.old)
    w.kernel.lower_ops(ops)


@lowers("mosaic_gpu.warp_map")
def lower_warp_map(op: mosaic_gpu.WarpMapOp, w: Lowering) -> Sequence[Result]:
    """The warps meet before and after it, since the warpgroup acts as one thread outside."""
    require(not w.kernel.is_per_warp, "cannot be inside another")
    block = op.body.blocks[0]
    _bind(w, list(block.arguments), list(op.inputs))
    w.synchronize()
    w.kernel.is_per_warp = True
    _inline(w, list(block))
    w.kernel.is_per_warp = False
    w.synchronize()
    return []


@lowers("mosaic_gpu.custom_primitive")
def lower_custom_primitive(op: mosaic_gpu.CustomPrimitiveOp, w: Lowering) -> Sequence[Result]:
    """The body casts each vector to its registers, and its results from theirs."""
    block, inputs = op.body.blocks[0], list(op.inputs)
    tables = iter(w.tables("in_layouts", inputs))
    given = [w.in_layout(x, next(tables)) if is_vector(x) else x for x in inputs]
    _bind(w, list(block.arguments), given)
    *body, end = list(block)
    _inline(w, body)
    tables = iter(w.tables("out_layouts", list(op.results)))
    results = [_returned(w, x, next(tables)) if is_vector(x) else x for x in end.operands]
    end.erase()
    return results


def _register_types(vector: ir.Value, table: Table) -> list[ir.Type]:
    element = element_type(vector)
    return [vector_type([table.shape[2]], element) if table.any() else element] * table.shape[1]


def _returned(w: Lowering, vector: ir.Value, table: Table) -> Registers:
    cast = definition(vector)
    if vector in w.kernel.vectors or not isinstance(cast, builtin.UnrealizedConversionCastOp):
        return w.in_layout(vector, table)
    fits = [x.type for x in cast.operands] == _register_types(vector, table)
    require(fits, f"returns {vector.type} from registers that do not fit its layout")
    return Registers.of(table, list(cast.operands))


@lowers(CAST)
def lower_cast(op: builtin.UnrealizedConversionCastOp, w: Lowering) -> Sequence[Result] | None:
    """Gives a thread's own code a vector's registers, or a buffer as it really is stored."""
    if len(op.operands) != 1:
        return None
    source, types = op.operands[0], list(op.results.types)
    if source in w.kernel.vectors:
        registers = w.held(source)
        fits = types == _register_types(source, registers.table)
        require(fits, f"casts {source.type} to registers that do not fit its layout")
        return [w.scalar(registers.elements[0])] if registers.is_splat else w.vectors(registers)
    if not isinstance(source.type, ir.MemRefType) or len(types) != 1:
        return None
    if isinstance(source.type.memory_space, mosaic_gpu.TmemAttr):
        require(types == [integer_type(WORD)], "must cast tensor memory to its i32 address")
        return [w.value(find_tensor(w, source).address)]
    if is_transformed(source) and isinstance(types[0], ir.MemRefType):
        return [_memref_at(w, source, types[0])]
    return None


def _memref_at(w: Lowering, source: ir.Value, type: ir.MemRefType) -> ir.Value:
    """Returns a memref of some type that starts where another does."""
    view, (strides, offset) = find_view(w, source), type.get_strides_and_offset()
    offset = 0 if ir.ShapedType.is_dynamic_size(offset) else offset
    is_static = not any(map(ir.ShapedType.is_dynamic_size, (*type.shape, *strides)))
    require(is_static, f"cannot give {type}, whose shape or strides are dynamic")
    pointer = view.pointer(w, view.start(w, -offset))
    fields: dict[tuple[int, ...], ir.Value] = {
        (0,): pointer,
        (1,): pointer,
        (2,): w.value(offset, 64),
    }
    for dim, (size, stride) in enumerate(zip(type.shape, strides, strict=True)):
        fields |= {(3, dim): w.value(size, 64), (4, dim): w.value(stride, 64)}
    struct = w.op("llvm.mlir.undef", struct_type(type, view.space))
    for position, value in fields.items():
        place = ir.DenseI64ArrayAttr.get(position)
        struct = w.op("llvm.insertvalue", struct.type, struct, value, position=place)
    return w.op(CAST, type, struct)


def plain_slice(op: mosaic_gpu.SliceSMEMOp, w: Lowering) -> ir.Value:
    """Returns a `slice_smem` that has no transforms as a memref."""
    type = ir.MemRefType(op.result.type)
    if not isinstance(type.layout, ir.AffineMapAttr):
        return _memref_at(w, op.result, type)
    offset = w.constant(ir.IndexType.get(), op.offset.value)
    if not isinstance(type.element_type, mosaic_gpu.BarrierType):
        return w.op("memref.view", type, w.threads.shared_memory, offset)
    # JAX can compile a barrier's type only on casts that cancel.
    words = ir.MemRefType.get(type.shape, integer_type(64), memory_space=type.memory_space)
    return w.op(CAST, type, w.op("memref.view", words, w.threads.shared_memory, offset))


@lowers("mosaic_gpu.with_transforms")
def check_transforms(op: mosaic_gpu.WithTransformsOp, w: Lowering) -> None:
    """An edit of the hint alone would otherwise be ignored."""
    source = definition(op.ref)
    if isinstance(source, mosaic_gpu.SliceSMEMOp):
        remedy = "they are the out_transforms of its slice_smem, which layout inference sets"
        is_same = transforms_of(source) == read_transforms(op.transforms)
        require(is_same, f"asks for transforms that its buffer does not have; {remedy}")


@lowers("mosaic_gpu.assume_multiple")
def lower_promise(op: mosaic_gpu.AssumeMultipleOp, w: Lowering) -> Sequence[Result]:
    """The promise moves to an op that changes nothing, since the value has other uses."""
    same = w.with_constant("arith.ori", op.value, 0)
    w.kernel.promises[same] = op.multiple.value
    return [same]


@lowers("mosaic_gpu.optimization_barrier")
def lower_optimization_barrier(op: mosaic_gpu.OptimizationBarrierOp, w: Lowering) -> list[Result]:
    tables = iter(w.tables("out_layouts", list(op.results)))
    results: list[Result] = []
    for value in op.values:
        if is_vector(value):
            results.append(w.pinned(w.in_layout(value, next(tables), waits=False)))
        elif isinstance(value.type, ir.IntegerType | ir.FloatType):
            pinned = w.pin(w.to_word(elements_of(value)))
            results.append(w.bitcast(pinned, value.type))
        else:
            results.append(value)
    return results
