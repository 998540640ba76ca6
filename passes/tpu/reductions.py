"""What each reduction computes, and the layout that it works in.

A *combiner* is the `arith` op that joins two elements.
"""

import math
import struct

from mosaic_opt.core.ir import AnyOp, Shape, enum_case, shape_of
from mosaic_opt.dialects.tpu.types import WORD_BITS
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector

# The kinds that are in neither table, such as `maxui`, have the name of their combiner.
_FLOAT_COMBINERS = {
    "sum": "addf",
    "add": "addf",
    "mul": "mulf",
    "max": "maximumf",
    "min": "minimumf",
    "maxf": "maximumf",
    "minf": "minimumf",
}
_INTEGER_COMBINERS = {
    "sum": "addi",
    "add": "addi",
    "mul": "muli",
    "max": "maxsi",
    "min": "minsi",
    "and": "andi",
    "or": "ori",
    "xor": "xori",
}
_NEUTRAL_NUMBERS: dict[str, float] = {
    "arith.addf": 0.0,
    "arith.mulf": 1.0,
    "arith.maximumf": -math.inf,
    "arith.maxnumf": -math.inf,
    "arith.minimumf": math.inf,
    "arith.minnumf": math.inf,
    "arith.addi": 0,
    "arith.muli": 1,
    "arith.andi": -1,
    "arith.ori": 0,
    "arith.xori": 0,
    "arith.maxui": 0,
    "arith.minui": -1,
}


def reduction_kind(op: AnyOp) -> str:
    """Returns the `kind` of a reduction or scan of the `tpu` or the `vector` dialect."""
    kind = op.attributes["kind"]
    return kind.value if isinstance(kind, tpu.ReductionKindAttr) else enum_case(kind)


def combiner(kind: str, element: ir.Type) -> str:
    """Returns the name of the op that joins two elements, such as `arith.addf` for `sum`."""
    combiners = _FLOAT_COMBINERS if isinstance(element, ir.FloatType) else _INTEGER_COMBINERS
    return f"arith.{combiners.get(kind, kind)}"


def neutral_number(combiner: str, width: int = 32) -> float:
    """Returns the number that a combiner leaves any element of that width unchanged by."""
    if combiner == "arith.maxsi":
        return -(1 << width - 1)
    if combiner == "arith.minsi":
        return (1 << width - 1) - 1
    return _NEUTRAL_NUMBERS[combiner]


def neutral_bits(combiner: str) -> int:
    """Returns the bits of `neutral_number` as an `f32` or an `i32`."""
    number = neutral_number(combiner)
    word = struct.pack("<f" if isinstance(number, float) else "<i", number)
    return int.from_bytes(word, "little")


def reduced_shape_and_dims(reduction: AnyOp) -> tuple[Shape, list[int]]:
    """Returns the shape of the vector that an op reduces, and the dimensions that it reduces."""
    op = reduction.operation.opview
    if isinstance(op, tpu.ReduceOp):
        return shape_of(op.input), list(op.dimensions)
    assert isinstance(op, vector.MultiDimReductionOp)
    return shape_of(op.source), list(op.reduction_dims)


def reduced_dims(op: AnyOp) -> list[int]:
    """Returns the dimensions that one of `REDUCTIONS` reduces."""
    return reduced_shape_and_dims(op)[1]


def reduced_in(op: AnyOp, have: VectorLayout | None) -> VectorLayout:
    """Returns the layout in which a reduction works on a vector that is in the layout `have`.

    Every element needs a real position, and a vreg may hold only one result along its lanes. A
    layout that cannot offer that gives way to the native one.
    """
    shape, dims = reduced_shape_and_dims(op)
    native = VectorLayout.native(WORD_BITS, len(shape))
    if have is None or have.bitwidth != WORD_BITS or len(shape) + len(have.implicit) < 2:
        return native
    shrinks = [dim in dims and size > 1 for dim, size in enumerate(shape)]
    *_, along_rows, along_lanes = have.with_implicit(shrinks, False)
    if have.tiling == native.tiling or not (along_rows or along_lanes):
        return have.concrete()
    # Low tiles lie side by side in a vreg, and only save vregs if there are several in a row.
    is_wide = have.with_implicit(shape, 1)[-1] > native.tiling[1]
    has_one_result = have.tiling[0] == 1 or (along_rows and along_lanes)
    return have.concrete() if is_wide and has_one_result else native
