"""Triton's distributed encodings as values. Each prints as its attribute.

An encoding is a pattern, and gives a `LinearLayout` only with a shape. Several encodings may give
the same layout, yet an op's operands must agree in their encodings.

>>> encoding = dealt_out((32, 128), sizes=(1, 8), order=(1, 0), threads=Threads(32, 4))
>>> encoding.lanes, encoding.warps
((2, 16), (4, 1))
>>> lay_out(Slice(1, encoding), (32,)).registers
((8,), (16,))
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations, product
from typing import NamedTuple, TypeAlias

from mosaic_opt.layout.triton import encodings
from mosaic_opt.layout.triton.linear import Basis, LinearLayout, Shape


class Threads(NamedTuple):
    """The threads of one program."""

    lanes: int
    warps: int


class Blocked(NamedTuple):
    """Each thread has a block of `sizes`, and lanes and warps lie side by side along `order`."""

    sizes: Shape
    lanes: Shape
    warps: Shape
    order: Shape

    def __str__(self) -> str:
        sizes, lanes, warps, order = map(list, self)
        threads = f"threadsPerWarp = {lanes}, warpsPerCTA = {warps}"
        return f"#ttg.blocked<{{sizePerThread = {sizes}, {threads}, order = {order}}}>"


class Slice(NamedTuple):
    """What is left of the parent when one dimension is reduced away."""

    dim: int
    parent: "Encoding"

    def __str__(self) -> str:
        return f"#ttg.slice<{{dim = {self.dim}, parent = {self.parent}}}>"


class Mma(NamedTuple):
    """The accumulator of a tensor core. Version 2 is for `mma`, and 3 for `wgmma`."""

    version: int
    minor_version: int
    warps: Shape
    instruction: Shape

    def __str__(self) -> str:
        version = f"versionMajor = {self.version}, versionMinor = {self.minor_version}"
        shapes = f"warpsPerCTA = {list(self.warps)}, instrShape = {list(self.instruction)}"
        return f"#ttg.nvidia_mma<{{{version}, {shapes}}}>"


class DotOperand(NamedTuple):
    """Operand 0 or 1 of a dot whose result has the parent. Only a tensor core has a `k_width`."""

    side: int
    parent: "Encoding"
    k_width: int = 0

    def __str__(self) -> str:
        width = f", kWidth = {self.k_width}" if self.k_width else ""
        return f"#ttg.dot_op<{{opIdx = {self.side}, parent = {self.parent}{width}}}>"


class Linear(NamedTuple):
    """Any layout, by its bases."""

    registers: tuple[Basis, ...]
    lanes: tuple[Basis, ...]
    warps: tuple[Basis, ...]

    def __str__(self) -> str:
        registers, lanes, warps = (list(map(list, bases)) for bases in self)
        return (
            f"#ttg.linear<{{register = {registers}, lane = {lanes}, warp = {warps}, block = []}}>"
        )


Encoding: TypeAlias = Blocked | Slice | Mma | DotOperand | Linear


def unsliced(encoding: Encoding) -> Encoding:
    """Returns the encoding that this one is a slice of, through any number of slices."""
    return unsliced(encoding.parent) if isinstance(encoding, Slice) else encoding


@lru_cache(maxsize=1 << 14)
def lay_out(encoding: Encoding, shape: Shape) -> LinearLayout:
    """Returns what an encoding means for a shape of its rank."""
    match encoding:
        case Blocked(sizes, lanes, warps, order):
            return encodings.blocked(shape, sizes=sizes, lanes=lanes, warps=warps, order=order)
        case Slice(dim, parent):
            return lay_out(parent, (*shape[:dim], 1, *shape[dim:])).without(dim)
        case Mma(version, _, warps, instruction):
            columns = instruction[1] if version == 3 else 8
            return encodings.mma_accumulator(shape, version=version, warps=warps, columns=columns)
        case DotOperand(side, Blocked() as parent):
            whole_k, k = list(parent.sizes), -1 - side
            whole_k[k] = shape[k]
            return lay_out(parent._replace(sizes=tuple(whole_k)), shape)
        case DotOperand(side, Mma(version, _, warps), k_width):
            return encodings.mma_operand(
                shape, is_left=side == 0, version=version, warps=warps, k_width=k_width
            )
    assert isinstance(encoding, Linear), "the verifier allows a dot's operand no other parent"
    return encodings.stated(shape, *encoding)


def last_dim_first(rank: int) -> Shape:
    return tuple(reversed(range(rank)))


def dealt_out(shape: Shape, *, sizes: Shape, order: Shape, threads: Threads) -> Blocked:
    """Gives each dimension in turn as many lanes, and then warps, as it has room for.

    The last takes the rest, and so has the copies if the tensor is too small.
    """
    lanes, warps = [1] * len(shape), [1] * len(shape)
    lanes_left, warps_left = threads
    for dim in order[:-1]:
        room = max(shape[dim] // sizes[dim], 1)
        lanes[dim] = min(room, lanes_left)
        warps[dim] = min(room // lanes[dim], warps_left)
        lanes_left, warps_left = lanes_left // lanes[dim], warps_left // warps[dim]
    lanes[order[-1]], warps[order[-1]] = lanes_left, warps_left
    return Blocked(sizes, tuple(lanes), tuple(warps), order)


def plain_encoding(shape: Shape, threads: Threads) -> Blocked:
    """Returns the encoding in which neighbouring threads have neighbouring elements."""
    order = last_dim_first(len(shape))
    return dealt_out(shape, sizes=(1,) * len(shape), order=order, threads=threads)


def encode(layout: LinearLayout) -> Encoding:
    """Returns a blocked encoding with exactly this layout if it finds one, or else a linear one."""
    rank = len(layout.shape)

    def count_along(bases: Sequence[Basis]) -> Shape:
        return tuple(1 << sum(basis[dim] > 0 for basis in bases) for dim in range(rank))

    lanes, warps = count_along(layout.lanes), count_along(layout.warps)
    threads = layout.lanes + layout.warps
    if math.prod(lanes + warps) == 1 << len(threads) and rank <= 4:
        # A dimension with no threads along it is in one block, or in repetitions of a size of 1.
        options = [
            [min(strides)] if (strides := [x[dim] for x in threads if x[dim]]) else [1, size]
            for dim, size in enumerate(layout.shape)
        ]
        for order, sizes in product(permutations(last_dim_first(rank)), product(*options)):
            if lay_out(blocked := Blocked(sizes, lanes, warps, order), layout.shape) == layout:
                return blocked
    return Linear(layout.registers, layout.lanes, layout.warps)
