"""Joins the files of rules, and applies them to a function."""

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.rewrite import RuleSet, apply_rules
from mosaic_opt.passes.tpu.legalize import (
    composite,
    conversions,
    convolution,
    elementwise,
    expansions,
    float_bits,
    matmul,
    upstream,
)
from mosaic_opt.passes.tpu.legalize.writer import ChipWriter
from mosaic_opt.passes.tpu.limits import check_size
from mosaic_opt.passes.tpu.op_classes import BITWISE, FLOAT_ARITHMETIC, INTEGER_ARITHMETIC

RULES = RuleSet[ChipWriter](
    # Widening comes first, so that the rules after it meet only the types that the chip has.
    elementwise.RULES,
    conversions.RULES,
    composite.RULES,
    matmul.RULES,
    convolution.RULES,
    expansions.RULES,
    float_bits.RULES,
    upstream.RULES,
)
_ON_SCALARS_TOO = {
    *FLOAT_ARITHMETIC,
    *INTEGER_ARITHMETIC,
    *BITWISE,
    *("arith.cmpi", "arith.cmpf", "arith.extf", "arith.truncf"),
    *("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui"),
}
"""The ops that are rewritten even if they have no vectors: the scalar unit, too, has 32 bits."""


def legalize(function: ir.Operation, target: Target, *, may_widen: bool) -> None:
    """Rewrites a function for a chip. Without `may_widen`, arithmetic that it lacks is an error."""
    checked: set[ir.Type] = set()

    def make_writer(op: ir.Operation) -> ChipWriter | None:
        applies = op.name in _ON_SCALARS_TOO
        for type in (*op.results.types, *(operand.type for operand in op.operands)):
            if isinstance(type, ir.VectorType):
                applies = True
                if type not in checked:
                    check_size(op, type)
                    checked.add(type)
        return ChipWriter(op, target, may_widen=may_widen) if applies else None

    apply_rules(function, RULES, make_writer)
