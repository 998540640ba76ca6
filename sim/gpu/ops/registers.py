"""The `arith`, `math` and `vector` dialects. Most of MLIR's own rules serve as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.core.ir import constant_bits
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, vector
from mosaic_opt.sim import ops
from mosaic_opt.sim.elements import Array, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.gpu.lanes import renaming
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.vector import reduce_over
from mosaic_opt.sim.values import Value, arrange, place, regroup

RULES = RuleSet()

_OWN = ("arith.constant", "arith.select")
for _name, _rule in ops.RULES.items():
    if _name.startswith(("arith.", "math.", "ub.")) and _name not in _OWN:
        RULES.add(_name)(_rule)


@RULES.add("arith.constant", "llvm.mlir.constant")
def constant(op: Op[arith.ConstantOp]) -> Compute:
    words = constant_bits(op.view.value)
    expect(words, "holds its elements in a form that cannot be simulated")
    element = op.result.element
    bits = (np.frombuffer(words, np.uint64) & np.uint64((1 << element.width) - 1)).astype(
        element.storage
    )
    in_one_lane = bits.reshape(*op.result.shape[:-1], 1) if bits.size > 1 else bits
    value = Value(np.broadcast_to(in_one_lane, op.result.shape).copy())
    return lambda frame: value


@RULES.add("arith.select", "llvm.select")
def select(op: Op) -> Compute:
    def select_memref(frame: Frame[Warp], condition: Value, chosen: Any, other: Any) -> Any:
        return chosen if frame.agent.number_in(condition, "the choice of a memref") else other

    if isinstance(op.view.result.type, ir.MemRefType):
        return select_memref
    return ops.RULES["arith.select"](op)


@RULES.add("vector.shape_cast", "vector.from_elements")
@RULES.add("vector.extract_strided_slice", "vector.insert_strided_slice")
def move(op: Op) -> Compute:
    return renaming(ops.RULES[op.name](op))


@RULES.add("vector.broadcast")
def broadcast(op: Op) -> Compute:
    """Most turn a scalar into a vector of one element, for which numpy has a shorter way."""
    if op.result.shape == (1, LANES):
        return reinterpret(op.operands[0], op.result)
    return move(op)


@RULES.add("vector.shuffle")
def shuffle(op: Op[vector.ShuffleOp]) -> Compute:
    """Most join two vectors."""
    if list(op.view.mask) == list(range(sum(type.shape[0] for type in op.operands))):
        return renaming(lambda frame, a, b: arrange(lambda *two: np.concatenate(two), a, b))
    return move(op)


@RULES.add("vector.interleave")
def interleave(op: Op) -> Compute:
    shape = op.result.shape
    return renaming(
        lambda frame, *halves: arrange(lambda *two: np.stack(two, -2).reshape(shape), *halves)
    )


@RULES.add("vector.deinterleave")
def deinterleave(op: Op) -> Compute:
    return lambda frame, value: [value[..., first::2, :] for first in (0, 1)]


@RULES.add("vector.to_elements")
def to_elements(op: Op) -> Compute:
    return lambda frame, value: [value[index] for index in np.ndindex(value.shape[:-1])]


def reinterpret(source: Type, result: Type) -> Compute:
    """Returns the compute that reads each lane's bits as another scalar or vector."""
    width, new_width, shape = source.element.width, result.element.width, result.shape
    if width == new_width:
        return lambda frame, value: value if value.shape == shape else value.reshape(shape)

    def compute(frame: Frame, value: Value) -> Value:
        if value.shadow is None and min(width, new_width) >= 8:
            by_lane = np.ascontiguousarray(value.bits.reshape(-1, LANES).T)
            return Value(by_lane.view(result.element.storage).T.reshape(shape))
        return regroup(value.reshape((-1, LANES)), width, new_width, -2).reshape(shape)

    return renaming(compute)


@RULES.add("vector.bitcast", "llvm.bitcast")
def bitcast(op: Op) -> Compute:
    return reinterpret(op.operands[0], op.result)


def _read_position(
    warp: Warp, static: Sequence[int | None], dynamic: Sequence[Value], shape: Sequence[int]
) -> tuple[Any, ...]:
    """Returns an index into a vector. It has an array where the lanes differ."""
    remaining = iter(dynamic)
    position: list[int | Array] = []
    for given, size in zip(static, shape, strict=False):
        if given is not None:
            expect(0 <= given < size, f"uses position {given} of a vector of {size}")
            position.append(given)
            continue
        numbers = np.where(warp.active.mask, warp.defined(next(remaining), "a position"), 0)
        largest = int(numbers.max())
        expect(largest < size, f"uses position {largest}, out of bounds of a vector of {size}")
        position.append(largest if (numbers[warp.active.numbers] == largest).all() else numbers)
    if all(isinstance(entry, int) for entry in position):
        return tuple(position)
    expect(len(position) == len(shape) - 1, "has a position that differs by lane, for a vector")
    return *position, np.arange(LANES)


def _fixed_position(static: Sequence[int | None], shape: Sequence[int]) -> tuple[Any, ...] | None:
    """Returns the index if it is the same at every run, and inside the vector."""
    is_fixed = all(i is not None and 0 <= i < size for i, size in zip(static, shape, strict=False))
    return tuple(static) if is_fixed else None


def _static_position(op: Op) -> list[int | None]:
    """An op of LLVM takes its one position as a value, which is mostly a constant."""
    if isinstance(op.view, vector.ExtractOp | vector.InsertOp):
        return [None if ir.ShapedType.is_dynamic_size(i) else i for i in op.view.static_position]
    source = op.view.position.owner
    is_constant = isinstance(source, ir.OpView) and source.operation.name.endswith(".constant")
    return [source.attributes["value"].value if is_constant else None]


@RULES.add("vector.extract", "llvm.extractelement")
def extract(op: Op) -> Compute:
    static, shape, result = _static_position(op), op.operands[0].shape, op.result.shape

    def compute(frame: Frame[Warp], source: Value, *dynamic: Value) -> Value:
        return source[_read_position(frame.agent, static, dynamic, shape)].reshape(result)

    if position := _fixed_position(static, shape):
        return lambda frame, source, *constants: source[position]
    return compute


@RULES.add("vector.insert", "llvm.insertelement")
def insert(op: Op) -> Compute:
    static, shape = _static_position(op), op.result.shape
    has_part_first = isinstance(op.view, vector.InsertOp)
    fixed = _fixed_position(static, shape)

    def compute(frame: Frame[Warp], first: Value, second: Value, *dynamic: Value) -> Value:
        part, whole = (first, second) if has_part_first else (second, first)
        position = fixed or _read_position(frame.agent, static, dynamic, shape)
        if shape == (1, LANES):
            return part.reshape(shape)
        return place(part, position, whole)

    return renaming(compute)


@RULES.add("vector.reduction")
def reduction(op: Op[vector.ReductionOp]) -> Compute:
    return reduce_over(op, op.view.kind, (0,))
