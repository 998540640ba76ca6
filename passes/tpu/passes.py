"""The lowering passes and their options. Each imports its implementation when it first runs."""

from dataclasses import dataclass
from typing import Literal

from mosaic_opt.core.registry import option, register_pass, register_pipeline
from mosaic_opt.dialects.tpu.attributes import CoreType
from mosaic_opt.layout.tpu.targets import GENERATIONS, TARGETS, Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir

SCRATCH_SUBLANES = 72
"""What libtpu sets aside for the compiler's own use."""


@dataclass(frozen=True)
class ForAChip:
    """A pass on TensorCore functions. SparseCore functions have no vreg layouts, and stay."""

    hardware_generation: int | None = option(None, "The chip's generation, from 4 to 7")
    sublane_count: int = option(SUBLANES, "The sublanes of a vreg")
    lane_count: int = option(LANES, "The lanes of a vreg")

    def __post_init__(self) -> None:
        if self.hardware_generation not in GENERATIONS:
            raise ValueError("needs a hardware-generation from 4 to 7")
        if (self.sublane_count, self.lane_count) != (SUBLANES, LANES):
            raise ValueError(f"knows only vregs of {SUBLANES} sublanes and {LANES} lanes")

    def run(self, op: ir.Operation) -> None:
        core = CoreType.of(op.attributes.get("tpu.core_type")) or CoreType.TENSOR_CORE
        if core == CoreType.TENSOR_CORE and len(op.regions[0].blocks):
            self.lower(op, GENERATIONS[self.hardware_generation or 0])

    def lower(self, function: ir.Operation, target: Target) -> None:
        raise NotImplementedError


@register_pass("tpu-infer-memref-layout", on="func.func")
class InferMemRefLayout(ForAChip):
    """Give every memref a tiling.

    Arguments get the tiling that XLA gives their operands. Each tiled memref is hidden behind a
    `tpu.erase_memref_layout`, which `--canonicalize` then moves below its views.
    """

    tpu_tiling_flags: tuple[int, ...] = option(
        (), "The element widths whose scratch gets large tiles"
    )

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.memref_layouts import tile_memrefs

        tile_memrefs(function, target, self.tpu_tiling_flags)


@register_pass("pre-canonicalization-optimization", on="func.func")
class Peepholes(ForAChip):
    """Fold a transpose into the right operand of a matmul."""

    hardware_generation: int | None = option(6, "The chip's generation, from 4 to 7")

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.contractions import fold_transposes

        fold_transposes(function)


@register_pass("tpu-canonicalize-mosaic", on="func.func")
class CanonicalizeMosaic(ForAChip):
    """Rewrite vector ops into the forms that the chip has.

    Afterwards arithmetic is in 32 bits or in a type that the chip computes in, conversions have
    32 bits on one side, and matmuls are of two matrices in types that the matrix unit takes.
    """

    compatibility_mode: bool = option(True, "Widen float arithmetic that the chip lacks; else fail")

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.legalize.driver import legalize

        legalize(function, target, may_widen=self.compatibility_mode)


@register_pass("tpu-infer-vector-layout", on="func.func")
class InferVectorLayout(ForAChip):
    """Attach `in_layout` and `out_layout` to every op on vectors, keeping those that are there.

    Of the layouts that connected arithmetic could share, it takes the one that costs least.
    """

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.infer_layout.search import infer_layouts

        infer_layouts(function, target, SCRATCH_SUBLANES)


@register_pass("tpu-relayout-insertion", on="func.func")
class RelayoutInsertion(ForAChip):
    """Put a `tpu.relayout` wherever a value is not in the layout that its user needs."""

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.infer_layout.relayouts import insert_relayouts

        insert_relayouts(function)


@register_pass("tpu-apply-vector-layout", on="func.func")
class ApplyVectorLayout(ForAChip):
    """Rewrite every op on vectors into ops on vregs, by its layouts.

    It needs tiled memrefs and canonical ops. It leaves no unused op.
    """

    mxu_contracting_size: int = option(128, "The rows of the matrix unit")
    mxu_noncontracting_size: int = option(128, "The columns of the matrix unit")
    max_sublanes_in_scratch: int = option(0, "How much of the internal scratch may be used")

    def __post_init__(self) -> None:
        super().__post_init__()
        if {self.mxu_contracting_size, self.mxu_noncontracting_size} - {128, 256}:
            raise ValueError("knows only matrix units of 128 or 256 a side")

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.apply.driver import apply_layouts

        mxu = self.mxu_contracting_size, self.mxu_noncontracting_size
        apply_layouts(function, target, mxu, self.max_sublanes_in_scratch)


@register_pass("debug-assert-insertion", on="func.func")
class DebugAssertInsertion:
    """Put a `cf.assert` before each access or slice that may leave its memref.

    Each `tpu.assume_multiple` gets one too. Run it before vector layouts are applied.
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.tpu.debug_assertions import insert_assertions

        insert_assertions(op)


@register_pass("logical-to-physical-device-id", on="func.func")
class LogicalToPhysicalDeviceId:
    """Look up the `device_id` of each signal and copy in a table of physical ids.

    A function that names a device gets the table as one more argument, the last, in SMEM.
    """

    total_devices: int = option(0, "The length of the table")

    def __post_init__(self) -> None:
        if self.total_devices < 1:
            raise ValueError("needs a total-devices of 1 or more")

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.tpu.device_ids import translate_device_ids

        translate_device_ids(op, self.total_devices)


@register_pipeline("tpu-compile")
class Compile:
    """Lower a deserialized kernel to vreg ops, by all of the passes above."""

    target: Literal["v4", "v5e", "v5p", "v6e", "7x"] = option("v5e", "The chip")

    def expand(self) -> str:
        return f"func.func({','.join(stages(TARGETS[self.target]))})"


def stages(target: Target) -> list[str]:
    """The last one applies the layouts."""
    chip = f"hardware-generation={target.generation}"
    limits = (
        f"mxu-contracting-size={target.mxu_size} mxu-noncontracting-size={target.mxu_size} "
        f"max-sublanes-in-scratch={SCRATCH_SUBLANES}"
    )
    return [
        f"tpu-infer-memref-layout{{{chip}}},canonicalize,cse",
        f"pre-canonicalization-optimization{{{chip}}}",
        f"tpu-canonicalize-mosaic{{{chip}}},loop-invariant-code-motion,cse",
        f"tpu-infer-vector-layout{{{chip}}}",
        f"tpu-relayout-insertion{{{chip}}}",
        f"tpu-apply-vector-layout{{{chip} {limits}}}",
    ]
