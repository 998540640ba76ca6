"""Which number is known to divide an integer value, from the arithmetic that computes it.

    %i                     the counter of a loop from 0 in steps of 2     2
    %a = %i * 12                                                          24
    %b = %a + 16                                                          gcd(24, 16) = 8
    %c = %b / 4                                                           2

The answer may be too small, and 1 means that nothing is known. Every number divides 0, so a value
that is known to be zero has the divisor 0.

The arithmetic is taken not to overflow, as holds for any index that is in bounds. Nothing is known
of a value that a loop carries, or of the result of a loop or a branch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from mosaic_opt.core.ir import constant_integer, definition
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf

MAX_DEPTH = 12
"""How many ops back a question looks, which bounds its cost in a long unrolled chain of sums."""
_MAX_SHIFT = 31
_KEEP_COMMON_DIVISORS = (
    arith.AddIOp,
    arith.SubIOp,
    arith.MinSIOp,
    arith.MaxSIOp,
    arith.RemSIOp,
    arith.RemUIOp,
    arith.IndexCastOp,
    arith.IndexCastUIOp,
)
"""Whatever divides all the operands of one of these ops divides its result."""


class Promise(NamedTuple):
    """What an op such as `tpu.assume_multiple` says: its result is `value`, a `multiple`."""

    value: ir.Value
    multiple: int


class Divisibility:
    """Answers questions about the values of IR that does not change meanwhile.

    It remembers its answers, so a value that is reached along many paths is looked at once for
    each depth. `read_promise` tells it which ops of a backend's dialect promise a multiple.
    """

    def __init__(
        self, read_promise: Callable[[ir.OpView], Promise | None] = lambda op: None
    ) -> None:
        self._read_promise = read_promise
        self._known: dict[tuple[ir.Value, int], int] = {}

    def divisor(self, value: ir.Value, depth: int = MAX_DEPTH) -> int:
        """Returns a number that divides the value, looking at most `depth` ops back."""
        if (number := constant_integer(value)) is not None:
            return abs(number)
        if depth == 0:
            return 1
        if (divisor := self._known.get((value, depth))) is None:
            op = definition(value)
            if op is None:
                divisor = self._of_argument(ir.BlockArgument(value), depth - 1)
            else:
                divisor = self._of_result(op, depth - 1)
            self._known[value, depth] = divisor
        return divisor

    def _common(self, depth: int, *values: ir.Value) -> int:
        return math.gcd(*(self.divisor(value, depth) for value in values))

    def _of_argument(self, argument: ir.BlockArgument, depth: int) -> int:
        loop = argument.owner.owner
        if isinstance(loop, scf.ForOp) and argument == loop.induction_variable:
            return self._common(depth, loop.lowerBound, loop.step)
        return 1

    def _of_result(self, op: ir.OpView, depth: int) -> int:
        if isinstance(op, _KEEP_COMMON_DIVISORS):
            return self._common(depth, *op.operands)
        if isinstance(op, arith.SelectOp):
            return self._common(depth, op.true_value, op.false_value)
        if isinstance(op, arith.MulIOp):
            return self.divisor(op.lhs, depth) * self.divisor(op.rhs, depth)
        if isinstance(op, arith.ShLIOp):
            least_shift = min(max(constant_integer(op.rhs) or 0, 0), _MAX_SHIFT)
            return self.divisor(op.lhs, depth) << least_shift
        divides = isinstance(op, arith.DivSIOp | arith.DivUIOp)
        if divides and (denominator := constant_integer(op.operands[1])):
            quotient, remainder = divmod(self.divisor(op.operands[0], depth), abs(denominator))
            return 1 if remainder else quotient
        if (promise := self._read_promise(op)) is not None:
            return math.lcm(self.divisor(promise.value, depth), promise.multiple)
        return 1
