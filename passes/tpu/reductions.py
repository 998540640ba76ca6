"""What each kind of reduction computes: its *combiner*, the `arith` op that joins two elements."""

import math
import struct

from mosaic_opt.core.ir import AnyOp, enum_case
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu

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
