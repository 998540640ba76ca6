"""The passes on Triton IR, with their contracts. `docs/passes.md` is made from them.

Each imports its implementation when it first runs, so that another backend's kernel pays for none.
"""

from mosaic_opt.core.registry import register_pass
from mosaic_opt.mlir import ir


@register_pass("ttg-allocate-shared-memory")
class AllocateSharedMemory:
    """Give each buffer, and each op that needs scratch, its offset in shared memory.

    **Needs** TTGIR. **Leaves** an `allocation.offset` on each of those, in place of any that it
    had, and the total as the module's `ttg.shared`. Buffers that are never live together share
    bytes, so run `--ttg-membar` after it.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.allocation import Allocation

        Allocation(op, keeps_offsets=False).write()


@register_pass("ttg-membar")
class Membar:
    """Insert barriers, so that no two threads have a hazard in shared memory.

    **Needs** TTGIR, and assigns the offsets if that has no `ttg.shared`. **Leaves** a barrier ahead
    of each hazard's second op, in the syntax of the module's release. Without any one of those
    that it adds, there would be a hazard.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.barriers import insert_barriers

        insert_barriers(op)


@register_pass("ttg-print-membar")
class PrintMembar:
    """List each hazard in shared memory on standard error, with both of its ops.

    **Needs** TTGIR. With no `ttg.shared`, it goes by the offsets that would be assigned. It changes
    nothing.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.printing import print_hazards

        print_hazards(op)


@register_pass("tt-print-axis-info")
class PrintAxisInfo:
    """List the contiguity, divisibility and constancy of integers and pointers on standard error.

    **Needs** TTIR or TTGIR. It changes nothing. [triton.md](triton.md#axis-facts) says what they
    mean.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.printing import print_axis_facts

        print_axis_facts(op)
