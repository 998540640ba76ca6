"""The `memref` dialect, the loads and stores of `vector`, and the casts between types."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mosaic_opt.core.ir import constant_integer, definition
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, llvm, memref
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu.access import Space
from mosaic_opt.sim.gpu.lanes import Aggregate, read_element, uniform
from mosaic_opt.sim.gpu.memory import LOCAL_WINDOW
from mosaic_opt.sim.gpu.memrefs import MemRef, Number, number_of, space_of, undefined_among
from mosaic_opt.sim.gpu.ops.llvm import load_registers, size_of, store_registers, stored_bytes
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_LOCAL_ALIGNMENT = 64
_MAX_LOCAL_BYTES = 1 << 19
"""CUDA gives a thread no more local memory than this."""


def _width(type: ir.MemRefType) -> int:
    """Returns the bits from one element to the next. An `i1` takes a byte."""
    if isinstance(type.element_type, ir.VectorType):
        return 8 * size_of(type.element_type)
    width = read_element(type.element_type).width
    return 8 if width == 1 else width


def _static(numbers: Sequence[int]) -> list[int | None]:
    return [None if ir.ShapedType.is_dynamic_size(number) else number for number in numbers]


def _fill(static: Sequence[int | None], dynamic: Sequence[Value]) -> list[Number]:
    remaining = iter(dynamic)
    return [number_of(next(remaining)) if number is None else number for number in static]


def _row_major(sizes: Sequence[Number]) -> list[Number]:
    return [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]


def _as_typed(type: ir.MemRefType) -> Callable[[MemRef], MemRef]:
    """Returns a function that puts in the numbers that a type states, as the lowering would."""
    try:
        stated_strides, stated_offset = type.get_strides_and_offset()
    except RuntimeError:
        raise Fault(f"uses the layout {type.layout}, which cannot be simulated") from None
    sizes, strides, (offset,) = (
        _static(type.shape),
        _static(stated_strides),
        _static([stated_offset]),
    )

    def prefer(static: Sequence[int | None], known: Sequence[Number]) -> list[Number]:
        return [b if a is None else a for a, b in zip(static, known, strict=True)]

    return lambda view: replace(
        view,
        offset=view.offset if offset is None else offset,
        sizes=prefer(sizes, view.sizes),
        strides=prefer(strides, view.strides),
    )


# Allocations.


def _bytes_of(op: memref.AllocaOp | llvm.AllocaOp) -> int:
    """Returns the room that an allocation takes, which keeps the next one aligned."""
    if isinstance(op, memref.AllocaOp):
        type = ir.MemRefType(op.result.type)
        expect(type.has_static_shape, "needs a static shape")
        size = -(-math.prod(type.shape) * _width(type) // 8)
    else:
        count = getattr(definition(op.arraySize), "value", None)
        if not isinstance(count, ir.IntegerAttr) or count.value < 0:
            raise Fault("needs a constant size")
        size = count.value * size_of(op.elem_type.value)
    return -(-size // _LOCAL_ALIGNMENT) * _LOCAL_ALIGNMENT


@RULES.add("memref.alloca", "llvm.alloca")
def allocate(op: Op) -> Compute:
    """Each such op has one address in every thread, whose memory is its own."""
    interpreter, result = op.interpreter, op.view.result
    address = LOCAL_WINDOW + interpreter.allocated_bytes
    interpreter.allocated_bytes += _bytes_of(op.view)
    limit = f"more than {_MAX_LOCAL_BYTES:,} bytes, which is the limit"
    expect(interpreter.allocated_bytes <= _MAX_LOCAL_BYTES, f"gives a thread {limit}")
    if not isinstance(result.type, ir.MemRefType):
        return lambda frame, count: uniform(address)
    expect(space_of(result.type) == Space.GENERIC, "can be simulated only in no memory space")
    view = MemRef(address, 0, result.type.shape, _row_major(result.type.shape))
    return lambda frame: view


# Views.


@RULES.add("memref.view")
def carve(op: Op[memref.ViewOp]) -> Compute:
    type = op.view.result.type
    static, width = _static(type.shape), _width(type)

    def compute(frame: Frame, source: MemRef, shift: Value, *dynamic: Value) -> MemRef:
        pointer, sizes = source.pointer + number_of(shift), _fill(static, dynamic)
        extent = None if dynamic else (pointer, -(-math.prod(sizes) * width // 8))
        undefined = source.undefined + undefined_among(shift, *dynamic)
        return MemRef(pointer, 0, sizes, _row_major(sizes), extent, undefined)

    return compute


@RULES.add("memref.cast")
def retype(op: Op) -> Compute:
    typed = _as_typed(op.view.result.type)
    return lambda frame, source: typed(source)


def _read_lists(view: Any) -> Callable[[Sequence[Value]], list[list[Number]]]:
    """Returns a function from an op's dynamic operands to its offsets, sizes and strides."""
    lists = [_static(x) for x in (view.static_offsets, view.static_sizes, view.static_strides)]

    def read(dynamic: Sequence[Value]) -> list[list[Number]]:
        numbers = iter(_fill([number for static in lists for number in static], dynamic))
        return [[next(numbers) for _ in static] for static in lists]

    return read


@RULES.add("memref.reinterpret_cast")
def reinterpret(op: Op[memref.ReinterpretCastOp]) -> Compute:
    read_lists = _read_lists(op.view)

    def compute(frame: Frame, source: MemRef, *dynamic: Value) -> MemRef:
        (offset,), sizes, strides = read_lists(dynamic)
        undefined = source.undefined + undefined_among(*dynamic)
        return MemRef(source.pointer, offset, sizes, strides, source.extent, undefined)

    return compute


def _kept_dimensions(view: memref.SubViewOp) -> list[int]:
    """Returns the dimensions that a slice keeps. Those that it drops have a size of 1."""
    wanted = list(view.result.type.shape)
    kept: list[int] = []
    for dim, size in reversed(list(enumerate(view.static_sizes))):
        if wanted and size == wanted[-1]:
            kept.insert(0, dim)
            wanted.pop()
    return kept


@RULES.add("memref.subview")
def subview(op: Op[memref.SubViewOp]) -> Compute:
    read_lists, kept = _read_lists(op.view), _kept_dimensions(op.view)
    typed = _as_typed(op.view.result.type)

    def compute(frame: Frame, source: MemRef, *dynamic: Value) -> MemRef:
        starts, sizes, steps = read_lists(dynamic)
        skipped = sum(start * stride for start, stride in zip(starts, source.strides, strict=True))
        view = replace(
            source,
            offset=source.offset + skipped,
            sizes=[sizes[dim] for dim in kept],
            strides=[source.strides[dim] * steps[dim] for dim in kept],
            undefined=source.undefined + undefined_among(*dynamic),
        )
        return typed(view)

    return compute


def _groups(op: Op) -> list[list[int]]:
    return [[dim.value for dim in group] for group in op.view.reassociation]


@RULES.add("memref.expand_shape")
def expand(op: Op[memref.ExpandShapeOp]) -> Compute:
    groups, static = _groups(op), _static(op.view.static_output_shape)
    typed = _as_typed(op.view.result.type)

    def compute(frame: Frame, source: MemRef, *dynamic: Value) -> MemRef:
        sizes, strides = _fill(static, dynamic), []
        for group, stride in zip(groups, source.strides, strict=True):
            strides += [stride * step for step in _row_major([sizes[dim] for dim in group])]
        return typed(replace(source, sizes=sizes, strides=strides or [1] * len(sizes)))

    return compute


@RULES.add("memref.collapse_shape")
def collapse(op: Op[memref.CollapseShapeOp]) -> Compute:
    groups, shape, typed = _groups(op), op.view.src.type.shape, _as_typed(op.view.result.type)
    minors = [max((dim for dim in group if shape[dim] != 1), default=group[-1]) for group in groups]

    def compute(frame: Frame, source: MemRef) -> MemRef:
        sizes = [math.prod(source.sizes[dim] for dim in group) for group in groups]
        return typed(replace(source, sizes=sizes, strides=[source.strides[dim] for dim in minors]))

    return compute


@RULES.add("memref.transpose")
def transpose(op: Op[memref.TransposeOp]) -> Compute:
    order = [ir.AffineDimExpr(dim).position for dim in op.view.permutation.value.results]
    return lambda frame, source: replace(
        source,
        sizes=[source.sizes[dim] for dim in order],
        strides=[source.strides[dim] for dim in order],
    )


@RULES.add("memref.extract_strided_metadata")
def metadata(op: Op) -> Compute:
    def compute(frame: Frame, view: MemRef) -> list[Any]:
        numbers = view.offset, *view.sizes, *view.strides
        return [replace(view, offset=0, sizes=[], strides=[]), *map(view.to_value, numbers)]

    return compute


@RULES.add("memref.extract_aligned_pointer_as_index")
def pointer_of(op: Op) -> Compute:
    return lambda frame, view: view.to_value(view.pointer)


@RULES.add("memref.dim")
def size_along(op: Op[memref.DimOp]) -> Compute:
    dim = constant_integer(op.view.index)
    expect(dim in range(op.view.source.type.rank), "needs a constant dimension of its memref")
    return lambda frame, view, _: view.to_value(view.sizes[dim])


# Loads and stores.


@RULES.add("memref.load", "vector.load")
def load(op: Op) -> Compute:
    source, type = ir.MemRefType(op.source.operands[0].type), op.result
    expect(len(type.shape) <= 2, "can be simulated only for one dimension")
    space, width, size = space_of(source), _width(source), stored_bytes(type)

    def compute(frame: Frame[Warp], view: MemRef, *indices: Value) -> Value:
        address = view.address(frame.agent, indices, width, size)
        return load_registers(frame.agent, address, space, type, max(width // 8, 1))

    return compute


@RULES.add("memref.store", "vector.store")
def store(op: Op) -> Compute:
    stored, target, *_ = op.source.operands
    type, memory = op.type(stored), ir.MemRefType(target.type)
    expect(len(type.shape) <= 2, "can be simulated only for one dimension")
    space, width, size = space_of(memory), _width(memory), stored_bytes(type)

    def compute(frame: Frame[Warp], value: Value, view: MemRef, *indices: Value) -> None:
        address = view.address(frame.agent, indices, width, size)
        store_registers(frame.agent, address, space, type, max(width // 8, 1), value)

    return compute


# Casts that the lowering to LLVM would resolve.


@RULES.add("builtin.unrealized_conversion_cast")
def convert(op: Op[builtin.UnrealizedConversionCastOp]) -> Compute:
    """`program.py` has removed the casts that cancel. A memref and its struct convert."""
    sources, results = [x.type for x in op.source.operands], list(op.source.results.types)
    if len(sources) == len(results) == 1:
        source, result = sources[0], results[0]
        if isinstance(source, ir.MemRefType) and isinstance(result, llvm.StructType):
            expect(_suits(result, source), "needs the struct that LLVM has for its memref")
            return lambda frame, view: view.to_struct()
        if isinstance(source, llvm.StructType) and isinstance(result, ir.MemRefType):
            expect(_suits(source, result), "needs the struct that LLVM has for its memref")
            return _from_struct(result)
        if _are_held_alike(source, result):
            return lambda frame, value: value
    raise Fault("does not cancel with another cast, and so cannot be simulated")


def _suits(struct: llvm.StructType, type: ir.MemRefType) -> bool:
    fields = struct.body
    lists = [isinstance(field, llvm.ArrayType) and field.size == type.rank for field in fields[3:]]
    has_start = len(fields) >= 3 and isinstance(fields[1], llvm.PointerType)
    return (
        has_start
        and fields[2] == ir.IntegerType.get_signless(64)
        and (not type.rank or lists == [True, True])
    )


def _are_held_alike(source: ir.Type, result: ir.Type) -> bool:
    if isinstance(source, ir.MemRefType) and isinstance(result, ir.MemRefType):
        return source.shape == result.shape and _width(source) == _width(result)
    is_array_of_descriptors = isinstance(source, llvm.ArrayType)
    return is_array_of_descriptors and isinstance(result, llvm.PointerType)


def _from_struct(type: ir.MemRefType) -> Compute:
    typed, rank = _as_typed(type), type.rank

    def compute(frame: Frame, struct: Aggregate) -> MemRef:
        _, pointer, offset, *lists = struct.fields
        sizes, strides = ([*map(number_of, x.fields)] for x in lists) if rank else ([], [])
        undefined = undefined_among(pointer, offset)
        return typed(MemRef(number_of(pointer), number_of(offset), sizes, strides, None, undefined))

    return compute
