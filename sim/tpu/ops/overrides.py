"""The upstream ops that mean something else on a TPU. There are no others.

libtpu compiles Pallas's arithmetic to the same instructions as XLA's, so where JAX and MLIR
differ, a kernel gets JAX's result.
"""

from mosaic_opt.mlir.dialects import arith, memref
from mosaic_opt.sim.interpreter import Compute, Op, RuleSet
from mosaic_opt.sim.ops.arith import FLOAT_COMPARISONS, float_predicate
from mosaic_opt.sim.ops.common.conversion import converter
from mosaic_opt.sim.ops.common.elementwise import SHIFTS, map_numbers, shift_out
from mosaic_opt.sim.tpu.ops.views import allocate_on_core

RULES = RuleSet()


@RULES.override("arith.cmpf")
def compare_floats(op: Op[arith.CmpFOp]) -> Compute:
    """Pallas writes `!=` as `one`, and libtpu compiles that as `une`, which is true for NaN."""
    predicate = float_predicate(op.view)
    if predicate == arith.CmpFPredicate.ONE:
        predicate = arith.CmpFPredicate.UNE
    return map_numbers(op, FLOAT_COMPARISONS[predicate])


@RULES.override(*SHIFTS)
def shift(op: Op) -> Compute:
    """A shift by the width or more gives 0, or the sign in every bit. MLIR leaves it undefined."""
    return shift_out(op)


@RULES.override("arith.fptosi", "arith.fptoui")
def float_to_integer(op: Op[arith.FPToSIOp | arith.FPToUIOp]) -> Compute:
    """A float that does not fit saturates, and NaN gives 0. MLIR leaves both undefined."""
    convert = converter(
        op.type(op.view.in_).element,
        op.result.element,
        signed=isinstance(op.view, arith.FPToSIOp),
        mode=arith.RoundingMode.toward_zero,
    )
    return lambda frame, value: convert(value)


@RULES.override("memref.alloc", "memref.alloca")
def allocate(op: Op[memref.AllocOp | memref.AllocaOp]) -> Compute:
    """The memory is at one address each time, so other cores can reach it."""
    return allocate_on_core(op, list(op.view.dynamicSizes))
