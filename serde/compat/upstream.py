"""The properties that upstream ops gained after MLIR 22, in text and on the wire alike."""

ROUNDING_OPS = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma")
ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
"""By their numbers. The first is what these ops do anyway."""

PROMISES = {
    "arith.extui": "nonNeg",
    "arith.index_castui": "nonNeg",
    "arith.uitofp": "nonNeg",
    "func.func": "dlti",
    "memref.load": "invariant",
    "vector.contract": "fastmath",
    "vector.multi_reduction": "fastmath",
}
"""These only permit optimizations, so they can ride along as discardable attributes."""


def cannot_express(op_name: str, what: str) -> str:
    return f"'{op_name}' with {what} does not exist in MLIR 22, and dropping it changes the result"
