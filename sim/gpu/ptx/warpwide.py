"""The instructions in which a warp's lanes exchange registers, and those that change nothing."""

from functools import reduce

import numpy as np

from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.gpu.lanes import resize, uniform
from mosaic_opt.sim.gpu.memory import RANK_SHIFT
from mosaic_opt.sim.gpu.ptx.arithmetic import extreme
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value, derive

_LANE = np.arange(LANES)
_LANE_BITS = 1 << _LANE
_ALL = (1 << LANES) - 1


def _members(warp: Warp, mask: Value) -> np.ndarray:
    """Returns the lanes that take part with each lane: (lanes, lanes). All must be there."""
    masks = warp.defined(mask, "a mask of lanes").astype(np.int64) & _ALL
    members: np.ndarray = (masks[:, np.newaxis] & _LANE_BITS) != 0
    if not warp.active.is_all and (members[warp.active.numbers] & ~warp.active.mask).any():
        count = warp.active.numbers.size
        raise Fault(f"must be run by all the lanes in its mask, but only {count} reach it")
    return members


@INSTRUCTIONS.add("shfl.sync", operands="dssss")
def shuffle(instruction: Instruction) -> Execute:
    kind = instruction.match("idx|bfly|up|down")[0]
    instruction.ignore("b32")

    def execute(warp: Warp, value: Value, offset: Value, limits: Value, mask: Value) -> Value:
        if not warp.active.is_all:
            _members(warp, mask)
        b = warp.defined(offset, "a lane").astype(np.int64) % LANES
        segment, clamp = divmod(int(limits.bits[warp.active.numbers[0]]) & 0x1F1F, 1 << 8)
        first = _LANE & segment
        bound = first | clamp & ~segment
        if kind == "idx":
            source = first | b & ~segment
        else:
            source = _LANE ^ b if kind == "bfly" else _LANE - b if kind == "up" else _LANE + b
        is_valid = source >= bound if kind == "up" else source <= bound
        return value[np.where(is_valid, source, _LANE)]

    return execute


def _over_members(bits: np.ndarray, width: int, members: np.ndarray, value: Value) -> Value:
    """Returns a result that is undefined for the lanes that have an undefined member."""
    if value.shadow is None:
        return Value(bits)
    return derive(bits, width, Value(bits, np.where(members, value.shadow, 0).max(axis=1)))


@INSTRUCTIONS.add("vote.sync", operands="dss")
def vote(instruction: Instruction) -> Execute:
    kind, width = instruction.match("any|all|uni|ballot")[0], instruction.type().width

    def execute(warp: Warp, predicate: Value, mask: Value) -> Value:
        members = _members(warp, mask)
        ballot, voters = (members & (predicate.bits != 0)) @ _LANE_BITS, members @ _LANE_BITS
        outcomes = {
            "ballot": ballot,
            "any": ballot != 0,
            "all": ballot == voters,
            "uni": (ballot == 0) | (ballot == voters),
        }
        return _over_members(outcomes[kind].astype(np.uint32), width, members, predicate)

    return execute


@INSTRUCTIONS.add("redux.sync", operands="dss")
def reduce_lanes(instruction: Instruction) -> Execute:
    kind, element = instruction.match("add|min|max|and|or|xor")[0], instruction.type().element
    takes_magnitude, keeps_nan = instruction.flag("abs"), instruction.flag("NaN")
    functions = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    function = functions.get(kind) or extreme(kind == "max", keeps_nan)
    instruction.require(kind not in functions or not element.float_type)

    def execute(warp: Warp, register: Value, mask: Value) -> Value:
        members, value = _members(warp, mask), resize(register, 32)
        numbers = element.number(value.bits)
        numbers = np.abs(numbers) if takes_magnitude else numbers
        results = numbers.copy()
        for group in np.unique(members[warp.active.numbers], axis=0):
            results[group] = reduce(function, numbers[group, np.newaxis])[0]
        return _over_members(element.bits(results), 32, members, value)

    return execute


@INSTRUCTIONS.add("elect.sync", operands="d?s")
def elect(instruction: Instruction) -> Execute:
    """The first lane wins, as it does on Hopper."""
    return lambda warp, mask=None: Value((warp.active.numbers[0] == _LANE).view(np.uint8))


@INSTRUCTIONS.add("bar.warp.sync", operands="s")
def meet(instruction: Instruction) -> Execute:
    """A warp's lanes are always in order here."""

    def execute(warp: Warp, mask: Value) -> None:
        _members(warp, mask)

    return execute


@INSTRUCTIONS.add("mapa.shared::cluster", operands="dss")
def map_address(instruction: Instruction) -> Execute:
    """It gives the same shared address in the block of another rank."""
    width, low_bits = instruction.type().width, uniform((1 << RANK_SHIFT) - 1).bits

    def execute(warp: Warp, address: Value, rank: Value) -> Value:
        bits = address.bits & low_bits | rank.bits.astype(np.uint64) << np.uint64(RANK_SHIFT)
        return resize(derive(bits, 64, address, rank), width)

    return execute


@INSTRUCTIONS.add("prefetch", "cp.async.bulk.prefetch", "nanosleep", "griddepcontrol", operands="*")
def hint(instruction: Instruction) -> Execute:
    """These change only the timing. A launch is alone here, so it has no other to wait for."""
    instruction.modifiers.clear()
    return lambda warp, *operands: None
