"""Applies the rules until none has anything left to do."""

from mosaic_opt.layout.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge
from mosaic_opt.passes.ir_views import Kind
from mosaic_opt.passes.layouts.table import check_size
from mosaic_opt.passes.legalize import (  # noqa: F401  # The rules.
    composite,
    convolution,
    elementwise,
    expansions,
    float_bits,
    matmul,
    upstream,
)
from mosaic_opt.passes.legalize.rewriter import RULES, Rewriter


def legalize(function: ir.Operation, target: Target, may_widen: bool) -> None:
    pending = _bridge.nested_ops(function)[::-1]
    while pending:
        op = pending.pop()
        if op.name not in RULES:
            continue
        kinds = [
            kind for kind in map(Kind.of, (*op.results, *op.operands)) if kind.shape is not None
        ]
        if not kinds and op.name not in elementwise.ON_SCALARS_TOO:
            continue
        for kind in kinds:
            check_size(op, kind)
        for rule in RULES[op.name]:
            rewriter = Rewriter(op, target, may_widen)
            if (results := rule(op, rewriter)) is not None:
                for old, new in zip(
                    op.results, [results] if isinstance(results, ir.Value) else results, strict=True
                ):
                    old.replace_all_uses_with(new)
                op.erase()
                pending += reversed(rewriter.created)
                break
