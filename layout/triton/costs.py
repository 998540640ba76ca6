"""What an op costs in a layout: the *events* of the code that Triton makes for it, and their times.

An event is an instruction of one warp, or a unit of work that it gives the memory. Counts are for a
whole program. Four warps that each load 32 x 16 adjacent bytes have these:

>>> from mosaic_opt.layout.triton.distributed import Blocked, lay_out
>>> layout = lay_out(Blocked((4,), (32,), (4,), (0,)), (512,))
>>> dict(access_events("load", layout, Addresses(size=4, dim=0, widest=4)))
{'load': 4, 'load_word': 16, 'load_line': 16, 'load_sector': 64, 'load_data': 16}
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mosaic_opt.layout.nvidia import BANKS, LINE_BYTES, SECTOR_BYTES
from mosaic_opt.layout.triton.linear import (
    Basis,
    Conversion,
    LinearLayout,
    classify_conversion,
    independent,
)

Events = Counter[str]

NANOSECONDS = {
    "simple": 0.0798,
    "wide": 0.356,
    "cast": 0.0758,
    "special": 1.02,
    "long": 3.27,
    "shuffle": 0.408,
    "barrier": 4.95,
    "shared": 0,
    "shared_pass": 0.428,
    "load": 0.431,
    "load_word": 0.17,
    "load_line": 0.0413,
    "load_sector": 0,
    "load_data": 1.31,
    "store": 0,
    "store_line": 0.419,
    "store_sector": 0.849,
    "store_data": 0,
}
"""How long each event keeps one processor of an H200 busy, by `benchmarks/triton_costs.py`."""

VECTOR_BYTES = 16
_WORD_BYTES = 4


def nanoseconds(events: Mapping[str, int]) -> float:
    return sum(NANOSECONDS[name] * count for name, count in events.items())


def scaled(events: Mapping[str, int], factor: int) -> Events:
    return Counter({name: count * factor for name, count in events.items()})


def _count_reached(numbers: Iterable[int]) -> int:
    return 1 << len(independent(numbers))


def count_registers(layout: LinearLayout) -> int:
    """Returns how many different elements a thread holds."""
    return 1 << sum(map(any, layout.registers))


def count_warps(layout: LinearLayout) -> int:
    return 1 << len(layout.warps)


class Addresses(NamedTuple):
    """What is known of an access's pointers. Those along any other dimension are far apart."""

    size: int
    """The bytes of one element."""
    dim: int
    """The dimension along which they are near each other."""
    widest: int
    """How many elements the pointers and the mask let a thread move at once."""
    stride: float = 1
    """The elements from one pointer to the next along `dim`. It is under 1 if they repeat."""
    divisions: int = 0
    """How many it takes to compute one pointer. Other arithmetic folds into the instruction."""


def access_events(verb: str, layout: LinearLayout, addresses: Addresses) -> Events:
    """Memory works on a warp's instruction by lines of 128 bytes, and by sectors of 32."""
    size, dim, widest, stride, divisions = addresses
    width = min(layout.run_along(dim), widest)
    row_bytes = max(int(layout.shape[dim] * stride) * size, LINE_BYTES)

    def offset(basis: Basis) -> int:
        (row,) = layout.flat([(*basis[:dim], 0, *basis[dim + 1 :])])
        return row * row_bytes + int(basis[dim] * stride) * size

    lanes, per_warp = list(map(offset, layout.lanes)), count_registers(layout) // width
    # Of the warps that hold the same elements, all load, but only one stores.
    warps = count_warps(layout) if verb == "load" else 1 << sum(map(any, layout.warps))
    lines, sectors = (_count_reached(x // n for x in lanes) for n in (LINE_BYTES, SECTOR_BYTES))
    words = -(-width * size // _WORD_BYTES)
    return +Counter(
        {
            "long": per_warp * count_warps(layout) * divisions,
            verb: per_warp * count_warps(layout),
            "load_word": per_warp * warps * words if verb == "load" else 0,
            f"{verb}_line": per_warp * warps * lines,
            f"{verb}_sector": per_warp * warps * sectors,
            f"{verb}_data": math.prod(layout.shape) * size // LINE_BYTES,
        }
    )


def conversion_events(source: LinearLayout, target: LinearLayout, size: int) -> Events:
    """Elements that a thread has on both sides move as one vector."""
    kind, warps = classify_conversion(source, target), count_warps(source)
    if kind == Conversion.FREE:
        return Counter()
    common = 1 << len(set(filter(any, source.registers)) & set(target.registers))
    registers = count_registers(source) + count_registers(target)
    if kind == Conversion.SHUFFLES:
        words = warps * count_registers(target) * size // min(common * size, _WORD_BYTES)
        return Counter(shuffle=words, simple=2 * words)
    vector = min(common * size, VECTOR_BYTES)
    instructions = warps * registers * size // vector
    rounds = max(common * size // VECTOR_BYTES, 1)
    return Counter(
        shared=instructions,
        shared_pass=instructions * max(vector // _WORD_BYTES, 1),
        barrier=2 * rounds if kind == Conversion.BLOCK_MEMORY else 0,
    )


class Combining(NamedTuple):
    """A reduction or a scan."""

    axis: int
    sizes: Sequence[int]
    """The bytes of an element of each operand."""
    body: Mapping[str, int]
    """The events of one step."""

    def events(self, *, steps: int, shuffles: int, accesses: int = 0, passes: int = 0) -> Events:
        """Returns those of some steps, and of some moves of all the operands."""
        words = sum(-(-size // _WORD_BYTES) for size in self.sizes)
        moves = Counter(
            shuffle=shuffles * words, shared=accesses * len(self.sizes), shared_pass=passes * words
        )
        return scaled(self.body, steps) + moves


def reduction_events(layout: LinearLayout, reduction: Combining) -> Events:
    """Threads combine their registers, warps shuffle, and then they meet in shared memory."""
    axis, warps, registers = reduction.axis, count_warps(layout), count_registers(layout)
    own_bits, lane_bits, warp_bits = (
        len(layout.bits_along(bases, axis))
        for bases in (layout.registers, layout.lanes, layout.warps)
    )
    totals = registers >> own_bits
    shuffles = totals * lane_bits
    events = reduction.events(steps=registers - totals + shuffles, shuffles=shuffles)
    if not warp_bits:
        return scaled(events, warps)

    # The warps' partial results for one element lie side by side, so lanes may share a bank.
    results = LinearLayout((*layout.shape[:axis], 1, *layout.shape[axis + 1 :]), (), (), ())
    lanes = results.flat(basis for basis in layout.lanes if not basis[axis])
    words = [(index << warp_bits) * max(reduction.sizes) // _WORD_BYTES for index in lanes]
    conflicts = _count_reached(words) // _count_reached(word % BANKS for word in words)
    rounds = max((math.prod(results.shape) << warp_bits) // (warps << len(layout.lanes)), 1)
    events += reduction.events(
        steps=rounds * warp_bits,
        shuffles=rounds * warp_bits,
        accesses=2 * (totals + rounds),
        passes=2 * (totals * conflicts + rounds),
    )
    return scaled(events, warps) + Counter(barrier=3)


def scan_events(layout: LinearLayout, scan: Combining) -> Events:
    """Each run of neighbours is scanned, then the runs' totals, and then each run again."""
    registers = count_registers(layout)
    runs = registers // layout.run_along(scan.axis)
    lane_bits, warp_bits = (
        len(layout.bits_along(x, scan.axis)) for x in (layout.lanes, layout.warps)
    )
    partials = runs * (1 + (1 << warp_bits)) if warp_bits else 0
    events = scan.events(
        steps=2 * registers + runs * lane_bits + partials,
        shuffles=runs * (lane_bits + 1) if lane_bits else 0,
        accesses=partials,
        passes=partials,
    )
    return scaled(events, count_warps(layout)) + Counter(barrier=2 if warp_bits else 0)
