"""The properties that upstream ops gained after MLIR 22, in text and on the wire alike."""

ROUNDING_OPS = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma")
ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
"""The modes, in the order of their numbers. The first is what these ops do anyway."""

PROMISES = {
    "arith.extui": "nonNeg",
    "arith.index_castui": "nonNeg",
    "arith.uitofp": "nonNeg",
    "func.func": "dlti",
    "memref.load": "invariant",
    "vector.contract": "fastmath",
    "vector.multi_reduction": "fastmath",
}
"""Each op's property that only permits optimizations, and so is kept as a discardable attribute."""


def cannot_express(op_name: str, what: str) -> str:
    """Returns the message that refuses an op because of a property."""
    return f"'{op_name}' with {what} does not exist in MLIR 22, and dropping it changes the result"
