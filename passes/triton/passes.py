"""The passes on Triton IR, with their contracts. `docs/passes.md` is made from them.

Each imports its implementation when it first runs, so that another backend's kernel pays for none.
"""

from dataclasses import dataclass

from mosaic_opt.core.registry import NoOptions, option, register_pass, register_pipeline
from mosaic_opt.layout.triton.cards import MAX_STAGES, Architecture
from mosaic_opt.mlir import ir


@register_pass("ttg-allocate-shared-memory")
class AllocateSharedMemory(NoOptions):
    """Give each buffer, and each op that needs scratch, its offset in shared memory.

    **Needs** TTGIR. **Leaves** an `allocation.offset` on each of those, in place of any that it
    had, and the total as the module's `ttg.shared`. Buffers that are never live together share
    bytes, so run `--ttg-membar` after it.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.allocation import Allocation

        Allocation(op, keeps_offsets=False).write()


@register_pass("ttg-membar")
class Membar(NoOptions):
    """Insert barriers, so that no two threads have a hazard in shared memory.

    **Needs** TTGIR, and assigns the offsets if that has no `ttg.shared`. **Leaves** a barrier ahead
    of each hazard's second op, in the syntax of the module's release. Without any one of those
    that it adds, there would be a hazard.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.barriers import insert_barriers

        insert_barriers(op)


@register_pass("ttg-print-membar")
class PrintMembar(NoOptions):
    """List each hazard in shared memory on standard error, with both of its ops.

    **Needs** TTGIR. With no `ttg.shared`, it goes by the offsets that would be assigned. It changes
    nothing.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.printing import print_hazards

        print_hazards(op)


@register_pass("tt-print-axis-info")
class PrintAxisInfo(NoOptions):
    """List the contiguity, divisibility and constancy of integers and pointers on standard error.

    **Needs** TTIR or TTGIR. It changes nothing. [triton.md](triton.md#axis-facts) says what they
    mean.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.printing import print_axis_facts

        print_axis_facts(op)


@dataclass(frozen=True)
class _ForTarget:
    """The options that say what a kernel is compiled for."""

    target: str = option("sm_90", "The architecture, such as sm_80, sm_90 or gfx1030")
    num_warps: int = option(4, "The warps of one program")

    def __post_init__(self) -> None:
        Architecture.parse(self.target)
        if self.num_warps not in (1, 2, 4, 8, 16, 32):
            raise ValueError("option num-warps takes a power of two, up to 32")


def _check_stages(count: int) -> None:
    if not 0 <= count <= MAX_STAGES:
        raise ValueError(f"option num-stages takes 0 to {MAX_STAGES}")


@register_pass("tt-convert-to-ttg")
class ConvertToTtg(_ForTarget):
    """Give each tensor of TTIR the plainest layout, which makes it TTGIR.

    **Needs** TTIR with no tensor descriptors and no scaled dots. **Leaves** TTGIR that is right,
    and slow.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.conversion import convert_to_ttgir

        convert_to_ttgir(op, Architecture.parse(self.target), self.num_warps)


@register_pass("ttg-coalesce")
class Coalesce(NoOptions):
    """Give each access to global memory the layout in which it is widest, by the axis facts.

    **Needs** TTGIR. **Leaves** pointers and masks recomputed, and conversions around the values.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.conversion import coalesce

        coalesce(op)


@register_pass("ttg-lay-out-dots")
class LayOutDots(NoOptions):
    """Lay each `tt.dot` out for the tensor cores' `mma`, or else for FMA.

    **Needs** TTGIR. **Leaves** an `mma` from sm_80 on, for 8-bit and 16-bit numbers and `tf32`. Any
    other dot, and any under 16x8x32 bytes, has a blocked layout and operands of its result's type.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.dots import lay_out_dots

        lay_out_dots(op)


@register_pass("ttg-choose-layouts")
class ChooseLayouts(NoOptions):
    """Choose the layouts of each whole function by their cost.

    **Needs** TTGIR. **Leaves** only the conversions that cost less than recomputing or loading in
    another layout. [triton-compile.md](triton-compile.md) says how, and what keeps its layout.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.choosing import choose_layouts

        choose_layouts(op)


@register_pass("ttg-pipeline")
class Pipeline:
    """Start the loads of innermost loops early, as asynchronous copies.

    **Needs** TTGIR, and does nothing below sm_80. A load qualifies if it feeds a dot or its loop
    has `tt.num_stages`, if it moves 4 bytes or more at once, if its address needs no other load of
    the loop, and if the loop stores nothing to its argument. **Leaves** a ring of one buffer fewer
    than the stages for each.
    """

    num_stages: int = option(3, "The stages of a loop that has no `tt.num_stages`")

    def __post_init__(self) -> None:
        _check_stages(self.num_stages)

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.pipelining import pipeline_loops

        pipeline_loops(op, self.num_stages)


@register_pass("ttg-buffer-dot-operands")
class BufferDotOperands(NoOptions):
    """Load each operand of a dot from a swizzled buffer, in place of converting it.

    **Needs** TTGIR. **Leaves** a transposition as a view of the buffer.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.operand_buffers import buffer_dot_operands

        buffer_dot_operands(op)


@register_pass("ttg-split-copies")
class SplitCopies:
    """Split each asynchronous copy that the target cannot do into a load and a store.

    **Needs** TTGIR. A copy needs sm_80, and 4 bytes at once. **Leaves** every wait of a function
    with a split copy at `num = 0`, and below sm_80 no commit or wait at all.
    """

    target: str | None = option(None, "The architecture, in place of the module's")

    def __post_init__(self) -> None:
        if self.target:
            Architecture.parse(self.target)

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.copies import split_copies
        from mosaic_opt.passes.triton.kinds import architecture_of

        split_copies(op, Architecture.parse(self.target) if self.target else architecture_of(op))


@register_pipeline("triton-compile")
class Compile(_ForTarget):
    """Compile TTIR to TTGIR, for Triton to take on from there.

    **Needs** what `--tt-convert-to-ttg` does. It runs these passes:

    1. `tt-convert-to-ttg`, `ttg-coalesce`, `ttg-lay-out-dots`, `cse`
    2. `ttg-choose-layouts`, `cse`, `loop-invariant-code-motion`
    3. `ttg-pipeline`, `ttg-buffer-dot-operands`, `ttg-split-copies`, `cse`
    """

    num_stages: int = option(3, "The stages of a loop that has no `tt.num_stages`")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_stages(self.num_stages)

    def expand(self) -> str:
        return (
            f"tt-convert-to-ttg{{target={self.target} num-warps={self.num_warps}}},"
            "ttg-coalesce,ttg-lay-out-dots,cse,ttg-choose-layouts,cse,loop-invariant-code-motion,"
            f"ttg-pipeline{{num-stages={self.num_stages}}},ttg-buffer-dot-operands,"
            "ttg-split-copies,cse"
        )


@register_pass("triton-optimize")
class Optimize(NoOptions):
    """Improve the layouts of Triton's own TTGIR.

    **Needs** TTGIR with no `ttg.shared`. It is `--ttg-choose-layouts`, but **leaves** its input as
    it is unless that saves 5% of the modelled time, and if that would take more shared memory than
    12 KiB and than before. A reduction that Triton miscompiles is always laid out anew.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.triton.optimizing import optimize

        optimize(op)
