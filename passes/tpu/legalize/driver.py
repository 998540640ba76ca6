"""Applies the rules until none has anything left to do."""

from collections.abc import Callable, Mapping

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.infer_layout.table import check_size
from mosaic_opt.passes.tpu.ir_views import Kind
from mosaic_opt.passes.tpu.legalize import (  # noqa: F401  # The rules.
    composite,
    convolution,
    elementwise,
    expansions,
    float_bits,
    matmul,
    upstream,
)
from mosaic_opt.passes.tpu.legalize.rewriter import RULES, Rewriter, Rule


def legalize(function: ir.Operation, target: Target, may_widen: bool) -> None:
    def rewriter(op: ir.Operation) -> Rewriter | None:
        kinds = [
            each for each in map(Kind.of, (*op.results, *op.operands)) if each.shape is not None
        ]
        for kind in kinds:
            check_size(op, kind)
        applies = kinds or op.name in elementwise.ON_SCALARS_TOO
        return Rewriter(op, target, may_widen) if applies else None

    apply_rules(function, RULES, rewriter)


def apply_rules(
    root: ir.Operation,
    rules: Mapping[str, list[Rule]],
    rewriter: Callable[[ir.Operation], Rewriter | None],
) -> None:
    pending = nested_ops(root)[::-1]
    while pending:
        op = pending.pop()
        if op.name not in rules or (b := rewriter(op)) is None:
            continue
        results = next((each for rule in rules[op.name] if (each := rule(op, b)) is not None), None)
        if results is not None:
            new = [results] if isinstance(results, ir.Value) else results
            for old, value in zip(op.results, new, strict=True):
                old.replace_all_uses_with(value)
            op.erase()
            pending += reversed(b.created)
