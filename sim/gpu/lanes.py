"""Values in a warp's registers. Each has a last axis for the 32 lanes.

So an `i32` has the shape (32,), and a `vector<4xf16>` has (4, 32). With the lanes last, the rules
for `arith`, `math` and most of `vector` serve unchanged. A pointer is a 64-bit integer.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import llvm, mosaic_gpu
from mosaic_opt.sim.elements import Array, Element, Type, read_builtin_element, storage
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import Compute
from mosaic_opt.sim.values import (
    SHADOW,
    TRACKED_WIDTH,
    Value,
    all_bits,
    arrange,
    make_value,
    regroup,
    with_bits,
)

POINTER = Element("ptr", 64)
_BARRIER = Element("barrier", 64)
_MAX_REGISTER_ELEMENTS = 1 << 12
"""No thread has the registers for a longer vector."""


class Lanes:
    """Some of a warp's lanes, such as those that take a branch."""

    __slots__ = ("is_all", "mask", "numbers")

    def __init__(self, mask: Array) -> None:
        self.mask = mask
        self.numbers = mask.nonzero()[0]
        self.is_all = self.numbers.size == LANES

    def __bool__(self) -> bool:
        return bool(self.numbers.size)

    def where(self, condition: Array) -> "Lanes":
        return Lanes(self.mask & condition)

    def pick(self, value: Value) -> Value:
        """Returns a value with only these lanes on its last axis."""
        return value if self.is_all else value[..., self.numbers]


ALL_LANES = Lanes(np.ones(LANES, np.bool_))


def uniform(number: int, width: int = 64) -> Value:
    """Returns an integer that all lanes have alike."""
    return Value(np.full(LANES, number & ((1 << width) - 1), storage(width)))


def resize(value: Value, width: int) -> Value:
    """Cuts integers to a width, or extends them with zeros."""
    bits = value.bits
    if bits.dtype == storage(width) and width >= 8:
        return value
    bits = bits.astype(storage(width))
    if width < 8:
        bits &= (1 << width) - 1
    if value.shadow is None:
        return Value(bits)
    if width > TRACKED_WIDTH:
        undefined = np.where(value.shadow, all_bits(width), SHADOW(0))
    else:
        undefined = value.shadow & all_bits(width)
    return make_value(bits, with_bits(value.shadow, undefined))


def to_bytes(value: Value, width: int) -> Value:
    """Returns the bytes of elements that lie along the last axis, the lowest first."""
    if value.shadow is None and width >= 8:
        return Value(np.ascontiguousarray(value.bits).view(np.uint8))
    if padding := -value.shape[-1] % max(8 // width, 1):
        value = value.move(
            lambda array: np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, padding)])
        )
    return regroup(value, width, 8, -1)


def from_bytes(data: Value, width: int) -> Value:
    """Undoes `to_bytes`."""
    if data.shadow is None and width >= 8:
        return Value(np.ascontiguousarray(data.bits).view(storage(width)))
    return regroup(data, 8, width, -1)


def stack_registers(registers: Sequence[Value]) -> Value:
    """Returns registers of 32 bits as one value: (registers, lanes)."""
    words = [register.bits for register in registers if register.shadow is None]
    if len(words) == len(registers):
        return Value(np.array(words).astype(np.uint32, copy=False))
    return arrange(lambda *lanes: np.array(lanes), *(resize(x, 32) for x in registers))


def transposed(value: Value) -> Value:
    return value.move(np.transpose)


def read_element(type: ir.Type) -> Element:
    if isinstance(type, llvm.PointerType):
        return POINTER
    if isinstance(type, mosaic_gpu.BarrierType):
        return _BARRIER
    return read_builtin_element(type)


def read_type(type: ir.Type) -> Type:
    """Returns the simulator's form of a scalar or a vector, whose shape has the lanes."""
    if isinstance(type, ir.MemRefType):
        return Type(read_element(type.element_type))
    if not isinstance(type, ir.VectorType):
        return Type(read_element(type), (LANES,))
    if type.scalable or math.prod(type.shape) > _MAX_REGISTER_ELEMENTS:
        raise Fault(f"uses {type}, which is too large for the registers of a thread")
    return Type(read_element(type.element_type), (*type.shape, LANES))


class Aggregate:
    """A struct or an array of LLVM. None stands for a field that is undefined."""

    __slots__ = ("fields",)

    def __init__(self, fields: Sequence[Any]) -> None:
        self.fields = fields


# The registers of a `wgmma`.


class Guard(Protocol):
    """What hears of each use of some registers."""

    @property
    def is_in_flight(self) -> bool: ...

    def touch(self) -> None: ...


class Guarded(Value):
    """A value in registers that a `wgmma` may be using.

    In the IR its results look like any others. So reading their `bits` tells the guard, which
    reports that if the `wgmma` has not been waited for. Ops that only rename registers keep the
    guard, and do not tell it.
    """

    __slots__ = ("guard", "plain")

    def __init__(self, plain: Value, guard: Guard) -> None:
        self.plain = plain
        self.guard = guard

    @property
    def bits(self) -> Array:
        self.guard.touch()
        return self.plain.bits

    @property
    def shadow(self) -> Array | None:  # type: ignore[override]
        return self.plain.shadow

    @property
    def shape(self) -> tuple[int, ...]:
        return self.plain.shape

    def peek(self) -> Value:
        return self.plain.peek()

    def move(self, function: Callable[[Array], Array]) -> Value:
        return Guarded(self.plain.move(function), self.guard)


def renaming(compute: Compute) -> Compute:
    """Wraps the compute of an op that only regroups registers, so that it keeps their guard."""

    def keep_guard(context: Any, *operands: Any) -> Any:
        guard = None
        for operand in operands:
            if type(operand) is Guarded and (guard is None or operand.guard.is_in_flight):
                guard = operand.guard
        if guard is None:
            return compute(context, *operands)
        plain = [operand.plain if type(operand) is Guarded else operand for operand in operands]
        return Guarded(compute(context, *plain), guard)

    return keep_guard
