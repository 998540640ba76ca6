"""The lowering passes, with their contracts and options. `docs/passes.md` is made from them.

Each imports its implementation when it first runs, so that a command pays only for those it uses.
"""

from dataclasses import dataclass

from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.registry import NoOptions, option, register_pass, register_pipeline
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.dialects.tpu.symbolic import placeholders
from mosaic_opt.layout.tpu.targets import (
    GENERATIONS,
    TARGETS,
    Target,
    describe_other_vregs,
)
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir

SCRATCH_SUBLANES = 72
"""The sublanes of internal scratch that libtpu sets aside for the compiler's own use."""
_CHIPS = ", ".join(chip.name for chip in TARGETS.values() if chip.can_be_lowered_for)


@dataclass(frozen=True)
class ChipPass:
    """A pass that lowers TensorCore functions for one generation of chip.

    SparseCore functions have no vreg layouts, and stay as they are.
    """

    hardware_generation: int | None = option(None, "The chip's generation, from 2 to 8")
    sublane_count: int = option(SUBLANES, "The sublanes of a vreg")
    lane_count: int = option(LANES, "The lanes of a vreg")

    def __post_init__(self) -> None:
        if self.hardware_generation not in GENERATIONS:
            raise ValueError("needs a hardware-generation from 2 to 8")
        if (self.sublane_count, self.lane_count) != (SUBLANES, LANES):
            raise ValueError(f"knows only vregs of {SUBLANES} sublanes and {LANES} lanes")

    def run(self, op: ir.Operation) -> None:
        assert self.hardware_generation is not None  # `__post_init__` has checked it.
        if placeholders(op):
            raise OpError(
                op, "the kernel has symbolic sizes; export it with fixed shapes to lower it"
            )
        has_body = len(op.regions[0].blocks) > 0
        if has_body and stated_core_type(op) in (None, CoreType.TENSOR_CORE):
            self.lower(op, GENERATIONS[self.hardware_generation])

    def lower(self, function: ir.Operation, target: Target) -> None:
        """Does the pass's work on one function."""
        raise NotImplementedError


@register_pass("tpu-infer-memref-layout", on="func.func")
class InferMemRefLayout(ChipPass):
    """Give every memref a tiling.

    **Needs** memrefs with elements of at most 32 bits, and no dynamic size but the first.

    **Attaches** a `#tpu.tiled` layout to the type of each argument and allocation that has no
    layout. The call's operands get the tiling that XLA gives them. The users keep their types: they
    get the memref through a `tpu.erase_memref_layout`, which `--canonicalize` then moves below its
    views. Memory that is one tile wide is viewed as consecutive rows, by a `tpu.reinterpret_cast`.

    ```mlir
    func.func @main(%x: memref<32x256xbf16>) {
    // becomes
    func.func @main(%x: memref<32x256xbf16, #tpu.tiled<(8,128)(2,1),[2,1]>>) {
      %plain = tpu.erase_memref_layout %x : ... -> memref<32x256xbf16>
    ```
    """

    tpu_tiling_flags: tuple[int, ...] = option(
        (), "The element widths whose scratch gets large tiles"
    )

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.memref_layouts import tile_memrefs

        tile_memrefs(function, target, self.tpu_tiling_flags)


@register_pass("pre-canonicalization-optimization", on="func.func")
class FoldTransposes(ChipPass):
    """Fold a transpose into the right operand of a matmul.

    **Needs** nothing. **Changes** the `dimension_numbers` of each product of two matrices whose
    right operand is a transpose, as the matrix unit takes that operand either way round. It erases
    the transpose if nothing else uses it.

    ```mlir
    %t = tpu.transpose %y, [1, 0]
    tpu.matmul %x, %t, %acc   // contracts dimension 0 of %t
    // becomes
    tpu.matmul %x, %y, %acc   // contracts dimension 1 of %y
    ```
    """

    hardware_generation: int | None = option(6, "The chip's generation, from 2 to 8")

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.contractions import fold_transposes

        fold_transposes(function)


@register_pass("tpu-canonicalize-mosaic", on="func.func")
class CanonicalizeMosaic(ChipPass):
    """Rewrite vector ops into the forms that the chip has.

    **Needs** nothing. An op that it rewrites loses any `in_layout` and `out_layout`.

    **Leaves** arithmetic in 32 bits or in a type that the chip computes in, conversions with 32
    bits on one side, and matmuls of two matrices in types that the matrix unit takes. Convolutions,
    scans, searches and the elementwise ops that libtpu lacks become simpler ops.

    ```mlir
    %sum = arith.addf %x, %y : vector<16x128xbf16>
    // becomes, before generation 6
    %0 = arith.extf %x : vector<16x128xbf16> to vector<16x128xf32>
    %1 = arith.extf %y : vector<16x128xbf16> to vector<16x128xf32>
    %2 = arith.addf %0, %1 : vector<16x128xf32>
    %sum = arith.truncf %2 : vector<16x128xf32> to vector<16x128xbf16>
    ```
    """

    compatibility_mode: bool = option(True, "Widen float arithmetic that the chip lacks; else fail")

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.legalize.driver import legalize

        legalize(function, target, may_widen=self.compatibility_mode)


@register_pass("tpu-infer-vector-layout", on="func.func")
class InferVectorLayout(ChipPass):
    """Attach `in_layout` and `out_layout` to every op on vectors, keeping those that are there.

    **Needs** the forms that `--tpu-canonicalize-mosaic` leaves. It takes the tilings of memory into
    account if `--tpu-infer-memref-layout` and `--canonicalize` have run.

    **Attaches** two arrays to each op that takes or gives a vector, and changes nothing else.
    `in_layout` has the layout that the op needs each operand in, and `out_layout` the one that it
    gives each result in. A value that is no vector has `none`. A loop's argument is in the layout
    of the matching result; in the first region of an `scf.while`, of the matching operand.

    A value need not be in the layout that its user needs. Arithmetic that feeds arithmetic shares
    the layout that costs least, counting such moves. Here a load from row 3 gives its rows at
    offset 3, and the arithmetic asks for offset 0, where they fit in one vreg:

    ```mlir
    %x = vector.load %in[%c3, %c0] {out_layout = [#tpu.vpad<"32,{3,0},(8,128)">], ...}
    %y = math.exp %x {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">],
                      out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : vector<8x128xf32>
    ```
    """

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.infer_layout.search import infer_layouts

        infer_layouts(function, target, SCRATCH_SUBLANES)


@register_pass("tpu-relayout-insertion", on="func.func")
class RelayoutInsertion(ChipPass):
    """Put a `tpu.relayout` wherever a value is not in the layout that its user needs.

    **Needs** `in_layout` and `out_layout`. It skips an op that has no `in_layout`.

    **Inserts** a relayout, with both attributes, ahead of the user and at its location. A value
    that is replicated along an axis serves for any offset along it, and gets none.

    ```mlir
    %r = tpu.relayout %x {in_layout = [#tpu.vpad<"32,{3,0},(8,128)">],
                          out_layout = [#tpu.vpad<"32,{0,0},(8,128)">]} : ...
    %y = math.exp %r {in_layout = [#tpu.vpad<"32,{0,0},(8,128)">], ...}
    ```
    """

    def lower(self, function: ir.Operation, target: Target) -> None:
        from mosaic_opt.passes.tpu.infer_layout.relayouts import insert_relayouts

        insert_relayouts(function)


@register_pass("tpu-apply-vector-layout", on="func.func")
class ApplyVectorLayout(ChipPass):
    """Rewrite every op on vectors into ops on vregs, by its layouts.

    **Needs** tiled memrefs, the forms that `--tpu-canonicalize-mosaic` leaves, and no calls. A
    vector with no stated layout is taken to be in native tiles at offset 0, or if it is a long one
    of rank 1, to fill its vregs.

    **Leaves** ops on vregs, loads and stores of whole sublanes, no relayout and no unused op. Each
    op has the location of the one that it stands for.

    ```mlir
    %y = math.exp %x {...} : vector<16x128xf32>
    // becomes
    %y0 = math.exp %x0 : vector<8x128xf32>
    %y1 = math.exp %x1 : vector<8x128xf32>
    ```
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
class DebugAssertInsertion(NoOptions):
    """Put a `cf.assert` before each access or slice that may leave its memref.

    **Needs** logical loads and stores, so run it before vector layouts are applied.

    **Inserts** one check for each dimension of a static size, unless constants show that the access
    stays inside. Each `tpu.assume_multiple` gets a check of its promise too.

    ```mlir
    cf.assert %inside, "'vector.load' leaves dimension 0, of size 32"   // 0 <= %i <= 24
    %x = vector.load %in[%i, %c0] : memref<32x128xf32>, vector<8x128xf32>
    ```
    """

    def run(self, op: ir.Operation) -> None:
        from mosaic_opt.passes.tpu.debug_assertions import insert_assertions

        insert_assertions(op)


@register_pass("logical-to-physical-device-id", on="func.func")
class LogicalToPhysicalDeviceId:
    """Look up the `device_id` of each signal and copy in a table of physical ids.

    **Needs** nothing. Run it once.

    **Attaches** `mosaic_opt.device_table` to each function that names a device, and gives it the
    table as one more argument, the last, in SMEM. Other functions stay as they are.

    ```mlir
    tpu.sem_signal %sem, %n device_id %logical : ...
    // becomes
    %index = arith.index_cast %logical : i32 to index
    %physical = memref.load %table[%index] : memref<4xi32, ...>
    tpu.sem_signal %sem, %n device_id %physical : ...
    ```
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
    """Lower a kernel to vreg ops, deserializing it first if it is serialized.

    **Needs** a kernel without calls; `--inline` removes them. **Leaves** a deserialized module, as
    `--tpu-apply-vector-layout` does. It runs these passes, with the options of the chip:

    1. `tpu-deserialize`
    2. `tpu-infer-memref-layout`, `canonicalize`, `cse`
    3. `pre-canonicalization-optimization`
    4. `tpu-canonicalize-mosaic`, `loop-invariant-code-motion`, `cse`
    5. `tpu-infer-vector-layout`, `tpu-relayout-insertion`, `tpu-apply-vector-layout`
    """

    target: str = option("v5e", f"The chip: {_CHIPS}, or JAX's name for it")

    def __post_init__(self) -> None:
        if not self._chip.can_be_lowered_for:
            raise ValueError(f"cannot take this target: {describe_other_vregs(self._chip)}")

    @property
    def _chip(self) -> Target:
        try:
            return TARGETS[resolve_target(TARGETS.values(), self.target)]
        except MosaicError:
            raise ValueError(f"option target takes {_CHIPS}, not '{self.target}'") from None

    def expand(self) -> str:
        return f"tpu-deserialize,func.func({','.join(stages(self._chip))})"


def stages(target: Target) -> list[str]:
    """Returns the pipelines that lower a `func.func`, in order. The last applies the layouts."""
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
