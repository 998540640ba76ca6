"""The `llvm` dialect: pointers, structs, loads and stores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm
from mosaic_opt.sim import ops
from mosaic_opt.sim.elements import Type
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu import access
from mosaic_opt.sim.gpu.access import Space
from mosaic_opt.sim.gpu.lanes import (
    Aggregate,
    from_bytes,
    read_type,
    resize,
    to_bytes,
    transposed,
    uniform,
)
from mosaic_opt.sim.gpu.memory import SHARED_WINDOW
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.ops.common.conversion import converter
from mosaic_opt.sim.values import Value, derive

RULES = RuleSet()

_AS_ARITH = {
    **{name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    "lshr": "shrui",
    "ashr": "shrsi",
    "udiv": "divui",
    "sdiv": "divsi",
    "urem": "remui",
    "srem": "remsi",
    "fadd": "addf",
    "fsub": "subf",
    "fmul": "mulf",
}
_DYNAMIC_INDEX = -(1 << 31)
"""What stands for an operand among the constant indices of a `getelementptr`."""
_MAX_FIELDS = 1 << 12


@RULES.add(*(f"llvm.{name}" for name in _AS_ARITH))
def arithmetic(op: Op) -> Compute:
    op.name = f"arith.{_AS_ARITH[op.name.removeprefix('llvm.')]}"
    return ops.RULES[op.name](op)


@RULES.add("llvm.ptrtoint", "llvm.inttoptr", "llvm.zext", "llvm.trunc")
def resize_integer(op: Op) -> Compute:
    width = op.result.element.width
    return lambda frame, value: resize(value, width)


@RULES.add("llvm.sext")
def extend(op: Op) -> Compute:
    convert = converter(op.operands[0].element, op.result.element)
    return lambda frame, value: convert(value)


def space_of(pointer: ir.Value) -> Space:
    number = llvm.PointerType(pointer.type).address_space
    expect(number in list(Space), f"uses the address space {number}, which cannot be simulated")
    return Space(number)


@RULES.add("llvm.addrspacecast")
def change_space(op: Op[llvm.AddrSpaceCastOp]) -> Compute:
    def window(pointer: ir.Value) -> int:
        return SHARED_WINDOW if space_of(pointer) in (Space.SHARED, Space.CLUSTER) else 0

    shift = uniform(window(op.view.arg) - window(op.view.res)).bits
    return lambda frame, pointer: derive(pointer.bits + shift, 64, pointer)


# Structs and arrays.


def _field_types(type: llvm.StructType | llvm.ArrayType) -> Sequence[ir.Type]:
    if isinstance(type, llvm.StructType):
        return type.body
    expect(type.size <= _MAX_FIELDS, f"uses {type}, which is too large for a thread")
    return [type.element_type] * type.size


def _undefined(op: Op, type: ir.Type) -> Any:
    if isinstance(type, llvm.StructType | llvm.ArrayType):
        return Aggregate([_undefined(op, field) for field in _field_types(type)])
    own = op.interpreter.type(type)
    return op.poison.fill(own.shape, own.element.width, op.origin("the result"))


@RULES.add("llvm.mlir.undef", "llvm.mlir.poison")
def undefined(op: Op) -> Compute:
    value = _undefined(op, op.view.result.type)
    return lambda frame: value


@RULES.add("llvm.mlir.zero")
def zero(op: Op) -> Compute:
    value = Value(np.zeros(op.result.shape, op.result.element.storage))
    return lambda frame: value


@RULES.add("llvm.extractvalue")
def extract_field(op: Op[llvm.ExtractValueOp]) -> Compute:
    position = list(op.view.position)

    def compute(frame: Frame, whole: Any) -> Any:
        for index in position:
            whole = whole.fields[index]
        return whole

    return compute


@RULES.add("llvm.insertvalue")
def insert_field(op: Op[llvm.InsertValueOp]) -> Compute:
    def replace(whole: Aggregate, position: Sequence[int], part: Any) -> Aggregate:
        fields, (index, *rest) = list(whole.fields), position
        fields[index] = replace(fields[index], rest, part) if rest else part
        return Aggregate(fields)

    position = list(op.view.position)
    return lambda frame, whole, part: replace(whole, position, part)


# Memory.


def stored_bytes(type: Type) -> int:
    """Returns the bytes that a load or a store of a scalar or a vector touches."""
    return -(-math.prod(type.shape[:-1]) * type.element.width // 8)


def size_of(type: ir.Type) -> int:
    """Returns the distance between two values of a type in an array."""
    if isinstance(type, llvm.ArrayType):
        return int(type.size) * size_of(type.element_type)
    return 1 << (stored_bytes(read_type(type)) - 1).bit_length()


@RULES.add("llvm.getelementptr")
def advance_pointer(op: Op[llvm.GEPOp]) -> Compute:
    type, offset, scales = op.view.elem_type.value, 0, []
    for depth, index in enumerate(op.view.rawConstantIndices):
        if depth:
            expect(isinstance(type, llvm.ArrayType), "can be simulated only on arrays")
            type = type.element_type
        if index == _DYNAMIC_INDEX:
            scales.append(size_of(type))
        else:
            offset += index * size_of(type)
    readers = [operand.element.signed for operand in op.operands[1:]]
    constant = uniform(offset).bits

    def compute(frame: Frame, base: Value, *indices: Value) -> Value:
        address = base.bits + constant
        for index, read, scale in zip(indices, readers, scales, strict=True):
            address = address + (read(index.bits).astype(np.int64) * scale).view(np.uint64)
        return derive(address, 64, base, *indices)

    return compute


def load_registers(warp: Warp, address: Value, space: Space, type: Type, alignment: int) -> Value:
    data = access.load(warp, address, space, stored_bytes(type), alignment)
    count = math.prod(type.shape[:-1])
    return transposed(from_bytes(data, type.element.width)[:, :count]).reshape(type.shape)


def store_registers(
    warp: Warp, address: Value, space: Space, type: Type, alignment: int, value: Value
) -> None:
    data = to_bytes(transposed(value.reshape((-1, LANES))), type.element.width)
    access.store(warp, address, space, data, alignment)


def _alignment(op: Op[llvm.LoadOp | llvm.StoreOp], type: ir.Type) -> int:
    if op.view.ordering.value:
        raise Fault("is atomic, which can be simulated only as an instruction of PTX")
    return size_of(type) if op.view.alignment is None else max(op.view.alignment.value, 1)


@RULES.add("llvm.load")
def load(op: Op[llvm.LoadOp]) -> Compute:
    """The host loads the array of descriptors whole, to pass it by value. Its address will do."""
    if isinstance(op.view.res.type, llvm.ArrayType):
        is_passed = all(use.owner.name.endswith("conversion_cast") for use in op.view.res.uses)
        expect(is_passed, "of an array cannot be simulated")
        return lambda frame, address: address
    space, type, alignment = space_of(op.view.addr), op.result, _alignment(op, op.view.res.type)
    return lambda frame, address: load_registers(frame.agent, address, space, type, alignment)


@RULES.add("llvm.store")
def store(op: Op[llvm.StoreOp]) -> Compute:
    space, type = space_of(op.view.addr), op.type(op.view.value)
    alignment = _alignment(op, op.view.value.type)

    def compute(frame: Frame[Warp], value: Value, address: Value) -> None:
        store_registers(frame.agent, address, space, type, alignment, value)

    return compute
