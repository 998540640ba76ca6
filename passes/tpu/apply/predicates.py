"""The cases of `arith.cmpi`'s predicate that the rules record, as MLIR numbers them."""

NOT_EQUAL = "1"
SIGNED_LESS = "2"
SIGNED_GREATER_OR_EQUAL = "5"
