"""What a load or store touches, in the indices of the tiled memref under its views.

    %view = tpu.memref_slice %root[%i, %c128]        of a memref<64x512xf32>
    %x = vector.load %view[%c3, %c0]                 a vector<8x128xf32>

is the `Access` of `%root` that starts at (3 + %i, 128), with the shape (8, 128).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, Shape, constant_integer, definition, shape_of
from mosaic_opt.dialects.tpu.attributes import tiled_layout
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu, vector
from mosaic_opt.passes.tpu.queries import proven_divisor

T = TypeVar("T")
Load = vector.LoadOp | tpu.VectorLoadOp | tpu.StridedLoadOp
Store = vector.StoreOp | tpu.VectorStoreOp | tpu.StridedStoreOp
LoadOrStore = Load | Store
LOADS = ("vector.load", "tpu.vector_load", "tpu.strided_load")
STORES = ("vector.store", "tpu.vector_store", "tpu.strided_store")
_TRANSPARENT_VIEWS = (
    "tpu.erase_memref_layout",
    "memref.cast",
    "tpu.annotate",
    "tpu.memref_pad",
    "memref.memory_space_cast",
)
"""The views that have one operand, and give each of its elements the same index."""


def accessed_vector(op: LoadOrStore) -> ir.Value:
    """Returns the vector that an op loads or stores."""
    value: ir.Value = op.valueToStore if isinstance(op, Store) else op.result
    return value


def stated_strides(op: LoadOrStore) -> list[int]:
    """Returns an access's stride in each dimension of its memref. An empty list means all 1."""
    return [] if isinstance(op, vector.LoadOp | vector.StoreOp) else list(op.strides)


def is_never_a_multiple(value: ir.Value, number: int) -> bool:
    """Says whether a value is a multiple of `number` plus a constant that is none, as `8*i + 3`."""
    op = definition(value)
    if isinstance(op, arith.IndexCastOp):
        return is_never_a_multiple(op.in_, number)
    if not isinstance(op, arith.AddIOp | arith.SubIOp):
        return False
    for constant, other in (op.rhs, op.lhs), (op.lhs, op.rhs):
        if (constant_integer(constant) or 0) % number and proven_divisor(other) % number == 0:
            return True
    return False


class Start(NamedTuple):
    """An index: a constant plus values known only at run time."""

    fixed: int = 0
    varying: tuple[ir.Value, ...] = ()

    def plus(self, value: ir.Value) -> "Start":
        number = constant_integer(value)
        if number is None:
            return Start(self.fixed, (*self.varying, value))
        return Start(self.fixed + number, self.varying)

    @property
    def divisor(self) -> int:
        """A number that divides the sum of the run-time values. It is 0 if there are none."""
        return math.gcd(*map(proven_divisor, self.varying))


def kept_dims(source: Shape, result: Shape) -> list[int]:
    """Returns the dimensions that a squeeze keeps. Of several of size 1, it keeps the last.

    >>> kept_dims((1, 1, 8, 1), (1, 8))
    [1, 2]
    """
    wanted, kept = list(result), []
    for dim in reversed(range(len(source))):
        if wanted and wanted[-1] == source[dim]:
            kept.append(dim)
            wanted.pop()
    return kept[::-1]


def _unsqueeze(items: Sequence[T], kept: list[int], rank: int, filler: T) -> list[T]:
    """Spreads one item for each kept dimension over `rank` dimensions."""
    return [items[kept.index(dim)] if dim in kept else filler for dim in range(rank)]


@dataclass(frozen=True)
class Access:
    """A block of the memref `root`. Each tuple has an entry for each dimension of `root`.

    The dimensions that a view, or a vector of lower rank, drops have size 1.
    """

    root: ir.Value
    start: tuple[Start, ...]
    shape: Shape
    steps: Shape
    """How far apart in `root` the block's neighbouring elements are."""

    @classmethod
    def of(cls, load_or_store: AnyOp) -> "Access":
        """Returns the block that one of `LOADS` or `STORES` touches."""
        op = load_or_store.operation.opview
        assert isinstance(op, LoadOrStore)
        memref, shape = op.base, shape_of(accessed_vector(op))
        rank = len(shape_of(memref))
        if len(shape) > rank:
            raise OpError(op, f"'{op.name}' has a vector of higher rank than its memref")
        return cls.within(
            memref,
            start=[Start().plus(index) for index in op.indices],
            shape=[1] * (rank - len(shape)) + list(shape),
            steps=stated_strides(op) or [1] * rank,
        )

    @classmethod
    def within(
        cls, memref: ir.Value, start: list[Start], shape: list[int], steps: list[int]
    ) -> "Access":
        """Follows a block of `memref` down through slices, squeezes and casts."""
        while (view := definition(memref)) is not None:
            if isinstance(view, tpu.MemRefSliceOp):
                start = [at.plus(base) for at, base in zip(start, view.base_idx, strict=True)]
                memref = view.mem_ref
            elif isinstance(view, tpu.MemRefSqueezeOp):
                source = shape_of(view.input)
                kept = kept_dims(source, shape_of(memref))
                start = _unsqueeze(start, kept, len(source), Start())
                shape = _unsqueeze(shape, kept, len(source), 1)
                steps = _unsqueeze(steps, kept, len(source), 1)
                memref = view.input
            elif view.name in _TRANSPARENT_VIEWS:
                (memref,) = view.operands
            else:
                break
        return cls(memref, tuple(start), tuple(shape), tuple(steps))

    @property
    def layout(self) -> TiledLayout | None:
        return tiled_layout(self.root.type)

    def natural_layout(self, default: VectorLayout | None) -> VectorLayout | None:
        """Returns the layout in which a load needs to move nothing between lanes or inside words.

        That is the vector's `default` layout, at the offsets that the block has in its first tile.
        """
        memory = self.layout
        if default is None or memory is None or not self.start:
            return default
        column = self.start[-1]
        lane = column.fixed % LANES if column.divisor % LANES == 0 else 0
        is_one_row = self.shape[-2:-1] == (1,) and default.implicit != (-1,)
        is_long = self.shape[-1] > LANES
        if is_one_row and is_long and self.start[-2].varying and default.packing == 1:
            return replace(default, offsets=(0, lane), tiling=(1, LANES))  # One strided load.
        return replace(default, offsets=(self._natural_row(default, memory), lane))

    def _natural_row(self, default: VectorLayout, memory: TiledLayout) -> int:
        """Returns the row of its first vreg that the block's first row is best loaded into."""
        if len(self.shape) < 2 or default.implicit or self.steps[-2] != 1:
            return 0
        row = self.start[-2]
        if row.divisor % default.packing:
            return 0
        # A load can put whole sublanes anywhere, but takes them from one tile more cheaply.
        may_cross_tiles = self.shape[-2] > 1 and memory.first_tile[-2] > default.packing
        if may_cross_tiles and not row.varying:
            return row.fixed % default.tiling[0]
        return row.fixed % default.packing
