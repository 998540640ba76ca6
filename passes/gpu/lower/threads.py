"""A thread's place in its warp, warpgroup, block and cluster, computed where a kernel starts."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer
from mosaic_opt.layout.gpu.launch import Triple
from mosaic_opt.layout.gpu.registers import THREADS, as_bit_fields
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import gpu
from mosaic_opt.passes.gpu.lower.writer import WORD, Flag, Int, Writer, bit_width
from mosaic_opt.passes.rewrite import integer_type

SHARED_SPACE = "#gpu.address_space<workgroup>"


class Threads:
    """Each value is written ahead of the kernel's first op when it is first asked for."""

    def __init__(self, launch: gpu.LaunchOp, prologue: Writer) -> None:
        self._w = prologue
        self.block = _sizes(launch, launch.blockSizeX, launch.blockSizeY, launch.blockSizeZ)
        self.cluster = _sizes(launch, launch.clusterSizeX, launch.clusterSizeY, launch.clusterSizeZ)
        self.warpgroups, rest = divmod(math.prod(self.block), THREADS)
        if rest:
            count = math.prod(self.block)
            raise OpError(launch, f"a block of {count} threads is not made of whole warpgroups")

    def _coordinates(self, name: str, sizes: Triple) -> list[Int]:
        coordinates: list[Int] = [0, 0, 0]
        for dim, axis in enumerate("xyz"):
            if sizes[dim] > 1:
                dimension = ir.Attribute.parse(f"#gpu<dim {axis}>")
                index = self._w.op(name, ir.IndexType.get(), dimension=dimension)
                coordinates[dim] = self._w.value(index)
        return coordinates

    @cached_property
    def in_block(self) -> ir.Value:
        coordinates = self._coordinates("gpu.thread_id", self.block)
        return self._w.value(linear_index(self._w, coordinates, self.block))

    @cached_property
    def block_in_cluster(self) -> list[Int]:
        return self._coordinates("gpu.cluster_block_id", self.cluster)

    @cached_property
    def rank(self) -> Int:
        return linear_index(self._w, self.block_in_cluster, self.cluster)

    @cached_property
    def warp(self) -> ir.Value:
        """The warp's number in its block. The shuffle shows ptxas that all its lanes agree."""
        return shuffle(self._w, "idx", self._w.value(self._w.divide(self.in_block, LANES)), 0)

    @cached_property
    def warpgroup(self) -> Int:
        return self._w.divide(self.warp, WARPGROUP) if self.warpgroups > 1 else 0

    @cached_property
    def is_first_warp(self) -> ir.Value:
        """Whether this is the first warp of the whole block."""
        return self._w.compare("eq", self.warp, 0)

    @cached_property
    def leads_warp(self) -> ir.Value:
        return self._w.op("nvvm.elect.sync", integer_type(1))

    @cached_property
    def leads_warpgroup(self) -> Flag:
        w = self._w
        is_first = w.compare("eq", w.value(w.remainder(self.warp, WARPGROUP)), 0)
        return w.both(is_first, self.leads_warp)

    @cached_property
    def shared_memory(self) -> ir.Value:
        type = ir.Type.parse(f"memref<?xi8, {SHARED_SPACE}>")
        return self._w.op("gpu.dynamic_shared_memory", type)

    @cached_property
    def shared_address(self) -> ir.Value:
        """Where dynamic shared memory starts, which is at a multiple of 1024."""
        name = "memref.extract_aligned_pointer_as_index"
        return self._w.value(self._w.op(name, ir.IndexType.get(), self.shared_memory))

    def look_up(self, w: Writer, numbers: np.ndarray) -> Int:
        """Gives each thread of a warpgroup its own of 128 numbers, each of which fits 32 bits."""
        fields = as_bit_fields(numbers)
        if fields is not None:
            terms = [
                w.multiply(w.remainder(w.divide(self.in_block, 1 << first), 1 << width), weight)
                for first, width, weight in fields
            ]
            return w.add(int(numbers[0]), *terms)
        least = int(numbers.min())
        bits = range(int(numbers.max() - least).bit_length())
        terms = [w.multiply(self._bit(w, numbers - least >> bit & 1), 1 << bit) for bit in bits]
        return w.add(least, *terms)

    def _bit(self, w: Writer, bits: np.ndarray) -> Int:
        """Gives each thread its own of 128 bits, from a constant for each warp."""
        if as_bit_fields(bits) is not None:
            return self.look_up(w, bits)
        first, *others = (bits.reshape(WARPGROUP, LANES) @ (1 << np.arange(LANES))).tolist()
        word = w.value(first)
        for warp, own in enumerate(others, 1):
            if own != first:
                is_own = w.compare("eq", w.value(w.remainder(self.warp, WARPGROUP)), warp)
                word = w.select(is_own, w.value(own), word)
        return w.mask(w.same("arith.shrui", word, w.value(w.remainder(self.in_block, LANES))), 1)

    def flag(self, w: Writer, flags: np.ndarray) -> Flag:
        """Gives each thread of a warpgroup its own of 128 flags."""
        if flags.all() or not flags.any():
            return bool(flags[0])
        return w.compare("ne", w.value(self._bit(w, flags.astype(np.int64))), 0)


def _sizes(launch: gpu.LaunchOp, *values: ir.Value | None) -> Triple:
    x, y, z = (1 if value is None else constant_integer(value) for value in values)
    if x is None or y is None or z is None or min(x, y, z) < 1:
        raise OpError(launch, "the sizes of a block and of a cluster must be positive constants")
    return x, y, z


def linear_index(w: Writer, coordinates: Sequence[Int], sizes: Sequence[int]) -> Int:
    """Numbers the points of a grid. The first coordinate counts fastest."""
    return w.add(*(w.multiply(x, math.prod(sizes[:dim])) for dim, x in enumerate(coordinates)))


def shuffle(w: Writer, kind: str, word: ir.Value, lane: Int) -> ir.Value:
    """Returns another lane's scalar. `kind` is `idx` for that lane, or `bfly` for ours xor it."""
    width, i32 = bit_width(word.type), integer_type(WORD)
    bits = w.bitcast(word, integer_type(width))

    def exchange(part: ir.Value) -> ir.Value:
        operands = w.value(-1), part, w.value(lane), w.value(LANES - 1)
        mode = ir.Attribute.parse(f"#nvvm<shfl_kind {kind}>")
        return w.op("nvvm.shfl.sync", i32, *operands, kind=mode)

    moved = w.resize(exchange(w.resize(bits, i32, signed=False)), bits.type, signed=False)
    if width > WORD:
        high = exchange(w.resize(w.with_constant("arith.shrui", bits, WORD), i32))
        shifted = w.with_constant("arith.shli", w.resize(high, bits.type), WORD)
        moved = w.same("arith.ori", moved, shifted)
    return w.bitcast(moved, word.type)
