"""The passes that serve every backend. Each imports its work on first use."""

from mosaic_opt.core.registry import option, register_pass
from mosaic_opt.mlir import ir


@register_pass("loop-unroll", on="func.func")
class LoopUnroll:
    """Unroll every `scf.for`.

    With a factor of N, a loop runs its body N times in each iteration. The iterations that are left
    over follow it: one by one if their number is known, and else in a second loop. With a factor
    of 0 no loop is left, but those whose bounds are known only at run time.

    ```mlir
    scf.for %i = %c0 to %c5 step %c1 { "work"(%i) }
    // With factor=2, and after --canonicalize:
    scf.for %i = %c0 to %c4 step %c2 {
      "work"(%i)
      %next = arith.addi %i, %c1 : index
      "work"(%next)
    }
    "work"(%c4)
    ```
    """

    factor: int = option(0, "How many iterations become one; 0 unrolls fully")

    def __post_init__(self) -> None:
        if self.factor < 0:
            raise ValueError(
                f"needs a factor of 1 or more, or 0 to unroll fully, not {self.factor}"
            )

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.unroll import Unroller

        if self.factor != 1:
            Unroller(self.factor).unroll_inside(op)
