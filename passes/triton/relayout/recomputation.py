"""Finds the tensors that are made again in each layout that needs them, and never converted.

These are indices, masks and pointers: what cheap ops make from ranges and scalars, in loops too. A
load of one element counts as well, since every thread loads that in any layout.
"""

import math

from mosaic_opt.core.ir import definition, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import is_tensor
from mosaic_opt.layout.triton.costs import NANOSECONDS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf, tt, ttg
from mosaic_opt.passes.triton.kinds import event_of, is_elementwise
from mosaic_opt.passes.triton.loops import carried_by

_MAX_SIMPLE_OPS = 100
"""A tensor that takes longer than this many simple ops, such as a random one, is made once."""
_MAX_OPS = 150
"""This bounds the depth of the recursion that makes a tensor again."""
_SHAPING = tt.BroadcastOp, tt.ExpandDimsOp, tt.MakeRangeOp, tt.SplatOp


def unconverted(value: ir.Value) -> ir.Value:
    while isinstance(op := definition(value), ttg.ConvertLayoutOp):
        value = op.src
    return value


def tensor_operands(op: ir.OpView) -> list[ir.Value]:
    """Returns them as they are before any conversion."""
    return [unconverted(operand) for operand in op.operands if is_tensor(operand)]


def _can_repeat(op: ir.OpView) -> bool:
    if len(op.results) != 1 or not is_tensor(op.result):
        return False
    if isinstance(op, tt.LoadOp):
        return math.prod(shape_of(op.result)) == 1 and not op.isVolatile.value
    return isinstance(op, _SHAPING) or is_elementwise(op)


def find_recomputed(function: ir.Operation) -> set[ir.Value]:
    """Takes all that loops carry to be such, until its sources turn out not to be."""
    views = [op.opview for op in nested_ops(function)]
    steps = [
        (op.result, tensor_operands(op), NANOSECONDS.get(event_of(op) or "", 0))
        for op in views
        if _can_repeat(op)
    ]
    loops = (op for op in views if isinstance(op, scf.ForOp))
    carried = [value for loop in loops for value in carried_by(loop) if is_tensor(value.first)]
    while True:
        # For each tensor, the time of each op that it needs, over all that op's elements.
        needs: dict[ir.Value, dict[int, float]] = {
            end: {} for x in carried for end in (x.argument, x.result) if end is not None
        }
        for number, (result, operands, time) in enumerate(steps):
            if all(operand in needs for operand in operands):
                count = math.prod(shape_of(result))
                own = {key: x for operand in operands for key, x in needs[operand].items()}
                own[number] = time * count
                limit = _MAX_SIMPLE_OPS * NANOSECONDS["simple"] * count
                if sum(own.values()) <= limit and len(own) <= _MAX_OPS:
                    needs[result] = own
        kept = [
            x for x in carried if {unconverted(x.first), unconverted(x.yielded)} <= needs.keys()
        ]
        if len(kept) == len(carried):
            return set(needs)
        carried = kept
