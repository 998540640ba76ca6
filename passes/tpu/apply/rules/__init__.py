"""The lowering rules, a file for each family of ops. Importing this package registers them all.

A rule takes a logical op, as its generated class, and the `Lowering`. It records vreg ops through
`ctx.builder`, and returns what stands for each of the op's results.
"""

from mosaic_opt.passes.tpu.apply.rules import (  # noqa: F401
    arithmetic,
    constants,
    control,
    gathers,
    loads,
    matmul,
    movement,
    reductions,
    stores,
)
