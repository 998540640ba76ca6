"""`cvt`, between integers and floats of every width."""

import ml_dtypes
import numpy as np

from mosaic_opt.mlir.dialects.arith import RoundingMode
from mosaic_opt.sim.elements import F32, Array
from mosaic_opt.sim.gpu.lanes import resize
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, PtxType
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.ops.common.conversion import converter
from mosaic_opt.sim.values import Value, arrange, derive

_MODES = {
    "rn": RoundingMode.to_nearest_even,
    "rz": RoundingMode.toward_zero,
    "rp": RoundingMode.upward,
    "rm": RoundingMode.downward,
}
_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_EXPONENT_NAN = 0xFF
_F32_MANTISSA_BITS = 23


@INSTRUCTIONS.add("cvt", operands="ds?s")
def convert(instruction: Instruction) -> Execute:
    """Of two sources, the first goes into the high half of the result."""
    target, source = instruction.type(), instruction.type()
    mode = _MODES[instruction.choice(*_MODES) or "rn"]
    to_whole = _TO_WHOLE.get(instruction.choice(*_TO_WHOLE) or "")
    is_finite, is_positive = instruction.flag("satfinite"), instruction.flag("relu")
    source_count = len(instruction.statement.operands) - 1
    instruction.require(source.count * source_count == target.count and target.name != "tf32")
    instruction.require(source.element.float_type or not (to_whole or is_finite or is_positive))
    instruction.require(target.element.float_type or not (is_finite or is_positive))
    integer = target if source.element.float_type else source
    before = F32 if source.element.float_type and source.element.width < 32 else source.element
    change_type = converter(before, target.element, signed=integer.name[0] == "s", mode=mode)

    def prepare(numbers: Array) -> Array:
        if to_whole:
            numbers = to_whole(numbers)
        if is_positive:
            numbers = np.maximum(numbers, 0)
        return _saturate(numbers, target) if is_finite and target.name != "ue8m0" else numbers

    def execute(warp: Warp, *registers: Value) -> Value:
        parts = [resize(source.unpack(x), source.element.width) for x in reversed(registers)]
        value = parts[0] if len(parts) == 1 else arrange(lambda *two: np.stack(two, -1), *parts)
        if source.element.float_type:
            value = derive(
                before.bits(prepare(source.element.number(value.bits))), before.width, value
            )
        if target.name == "ue8m0":
            return target.pack(derive(_exponent_of(value.bits, mode, is_finite), 8, value))
        return target.pack(change_type(value))

    if target.name == "ue8m0":
        is_directed = mode in (RoundingMode.toward_zero, RoundingMode.upward)
        instruction.require(before is F32 and is_directed)
    return execute


def _saturate(numbers: Array, target: PtxType) -> Array:
    """A type that has no NaN takes its largest number for one."""
    largest = np.float32(ml_dtypes.finfo(target.element.float_type).max)
    clipped = np.clip(numbers, -largest, largest)
    return np.where(np.isnan(numbers), largest, clipped) if target.element.width < 8 else clipped


def _exponent_of(bits: Array, mode: RoundingMode, is_finite: bool) -> Array:
    """Returns the `ue8m0` of the magnitude of some `f32`s, which is their exponent's field."""
    magnitude = bits & 0x7FFF_FFFF
    exponent = magnitude >> _F32_MANTISSA_BITS
    if mode == RoundingMode.upward:
        smallest = 1 << (_F32_MANTISSA_BITS - 1)  # This subnormal is 2^-127, whose field is 0.
        exponent += (magnitude % (1 << _F32_MANTISSA_BITS) != 0) & (magnitude > smallest)
    exponent = np.minimum(exponent, _EXPONENT_NAN - is_finite)
    return np.where(np.isnan(F32.number(bits)), _EXPONENT_NAN, exponent).astype(np.uint8)
