"""What a load or store touches, in the indices of the tiled memref under its views."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.dialects.tpu.attributes import tiled_layout
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Shape, attribute, constant_integer, definition, shape_of

LOADS = ("vector.load", "tpu.vector_load", "tpu.strided_load")
STORES = ("vector.store", "tpu.vector_store", "tpu.strided_store")
_TRANSPARENT = (
    "tpu.erase_memref_layout",
    "memref.cast",
    "tpu.annotate",
    "tpu.memref_pad",
    "memref.memory_space_cast",
)


def proven_divisor(value: ir.Value, depth: int = 12) -> int:
    """A number that is known to divide the value. Every number divides 0, which gives 0."""
    if (number := constant_integer(value)) is not None:
        return abs(number)
    op = definition(value)
    if op is None:
        loop = ir.BlockArgument(value).owner.owner.operation
        is_counter = loop.name == "scf.for" and ir.BlockArgument(value).arg_number == 0 and depth
        return (
            math.gcd(*(proven_divisor(loop.operands[i], depth - 1) for i in (0, 2)))
            if is_counter
            else 1
        )
    if not depth or not op.name.startswith(("arith.", "tpu.assume_multiple")):
        return 1
    name = op.name.partition(".")[2]
    if name == "shli":
        return proven_divisor(op.operands[0], depth - 1) << min(
            max(constant_integer(op.operands[1]) or 0, 0), 31
        )
    if name == "divsi" and (by := constant_integer(op.operands[1])):
        quotient, rest = divmod(proven_divisor(op.operands[0], depth - 1), abs(by))
        return 1 if rest else quotient
    if name not in (
        "addi",
        "subi",
        "muli",
        "minsi",
        "maxsi",
        "remsi",
        "select",
        "index_cast",
        "assume_multiple",
    ):
        return 1
    divisors = [proven_divisor(each, depth - 1) for each in list(op.operands)[name == "select" :]]
    if name == "assume_multiple":
        return math.lcm(divisors[0], attribute(op, "multiple"))
    return math.prod(divisors) if name == "muli" else math.gcd(*divisors)


class Start(NamedTuple):
    """An index: a constant plus values known only at run time."""

    fixed: int = 0
    varying: tuple[ir.Value, ...] = ()

    def plus(self, value: ir.Value) -> "Start":
        number = constant_integer(value)
        return (
            Start(self.fixed, (*self.varying, value))
            if number is None
            else Start(self.fixed + number, self.varying)
        )

    @property
    def divisor(self) -> int:
        """Of the varying part."""
        return math.gcd(*map(proven_divisor, self.varying))


def kept_dims(source: Shape, result: Shape) -> list[int]:
    """The dimensions that a squeeze keeps."""
    wanted, kept = list(result), []
    for dim in reversed(range(len(source))):
        if wanted and wanted[-1] == source[dim]:
            kept.append(dim)
            wanted.pop()
    return kept[::-1]


def _unsqueezed(items: list[Any], kept: list[int], rank: int, filler: Any) -> list[Any]:
    return [items[kept.index(dim)] if dim in kept else filler for dim in range(rank)]


@dataclass(frozen=True)
class Access:
    """A block of `root`. Dimensions that a view or a vector of lower rank drops have size 1."""

    root: ir.Value
    start: tuple[Start, ...]
    shape: Shape
    steps: Shape

    @classmethod
    def of(cls, op: ir.Operation) -> "Access":
        is_store = op.name in STORES
        memref, vector = op.operands[is_store], op.operands[0] if is_store else op.result
        rank = len(shape_of(memref))
        if len(shape_of(vector)) > rank:
            raise OpError(op, f"'{op.name}' has a vector of higher rank than its memref")
        start = [Start().plus(each) for each in list(op.operands)[is_store + 1 :][:rank]]
        shape = [*[1] * (rank - len(shape_of(vector))), *shape_of(vector)]
        steps = attribute(op, "strides") or [1] * rank
        return cls.within(memref, start, shape, steps)

    @classmethod
    def within(
        cls, memref: ir.Value, start: list[Start], shape: list[int], steps: list[int]
    ) -> "Access":
        while (view := definition(memref)) is not None:
            if view.name == "tpu.memref_slice":
                start = [each.plus(view.operands[dim + 1]) for dim, each in enumerate(start)]
            elif view.name == "tpu.memref_squeeze":
                source = shape_of(view.operands[0])
                kept = kept_dims(source, shape_of(memref))
                start = _unsqueezed(start, kept, len(source), Start())
                shape = _unsqueezed(shape, kept, len(source), 1)
                steps = _unsqueezed(steps, kept, len(source), 1)
            elif view.name not in _TRANSPARENT:
                break
            memref = view.operands[0]
        return cls(memref, tuple(start), tuple(shape), tuple(steps))

    @property
    def layout(self) -> TiledLayout | None:
        return tiled_layout(self.root.type)

    def natural_layout(self, plain: VectorLayout | None) -> VectorLayout | None:
        """The layout in which a load needs to move nothing between lanes or inside words."""
        layout = self.layout
        if plain is None or layout is None or not self.start:
            return plain
        lane = self.start[-1].fixed % LANES if self.start[-1].divisor % LANES == 0 else 0
        row = 0
        is_one_row = self.shape[-2:-1] == (1,) and plain.implicit != (-1,)
        if is_one_row and self.start[-2].varying and self.shape[-1] > LANES and plain.packing == 1:
            return replace(plain, offsets=(0, lane), tiling=(1, LANES))  # One strided load.
        if (
            len(self.shape) > 1
            and not plain.implicit
            and self.steps[-2] == 1
            and self.start[-2].divisor % plain.packing == 0
        ):
            # A load can put whole sublanes anywhere, but takes them from one tile more cheaply.
            crosses = (
                self.shape[-2] > 1
                and layout.first_tile[-2] > plain.packing
                and not self.start[-2].varying
            )
            row = self.start[-2].fixed % (plain.tiling[0] if crosses else plain.packing)
        return replace(plain, offsets=(row, lane))
