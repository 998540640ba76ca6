"""Passes with faults of the kinds that real ones have, for `debugging.py` to find."""

from mosaic_opt import register_pass
from mosaic_opt.core.ir import is_vector, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, math


def _vector_ops(function, name):
    return [op for op in nested_ops(function) if op.name == name and is_vector(op.result)]


@register_pass("wrong-base", on="func.func")
class WrongBase:
    """Take the faster `exp2` for `exp`, and forget the factor."""

    def run(self, function):
        for op in _vector_ops(function, "math.exp"):
            op.result.replace_all_uses_with(math.exp2(op.operands[0], ip=ir.InsertionPoint(op)))
            op.erase()


@register_pass("wrong-order", on="func.func")
class WrongOrder:
    """Take a division to commute."""

    def run(self, function):
        for op in _vector_ops(function, "arith.divf"):
            op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


@register_pass("wrong-mask", on="func.func")
class WrongMask:
    """Put `<=` for `<`."""

    def run(self, function):
        for op in _vector_ops(function, "arith.cmpi"):
            if (predicate := op.attributes["predicate"]).value == arith.CmpIPredicate.slt:
                op.attributes["predicate"] = ir.IntegerAttr.get(
                    predicate.type, arith.CmpIPredicate.sle
                )
