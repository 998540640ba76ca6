"""Takes ops between the newest wire version and MLIR 22, and reads the changes with no number."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import SEGMENTS
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import upstream
from mosaic_opt.serde.framework import upstream_rules
from mosaic_opt.serde.framework.serialized_op import SerializedOp
from mosaic_opt.serde.gpu import versions
from mosaic_opt.serde.gpu.versions import GPU_ENUMS, LAUNCH_SEGMENTS, MOSAIC_GPU, NVVM_ENUMS

respell = MOSAIC_GPU.respell

SHARED_WITH_NO_VERSION = (
    *("nvvm.mbarrier.arrive", "nvvm.mbarrier.arrive.nocomplete", "nvvm.mbarrier.inval"),
    *("nvvm.mbarrier.test.wait", "nvvm.cp.async.mbarrier.arrive"),
)
"""The other ops whose form for a shared address had `.shared` in its name."""
MATRIX_DEFAULTS = {
    "shape": "#nvvm.ld_st_matrix_shape<m = 8, n = 8>",
    "eltType": "#nvvm.ld_st_matrix_elt_type<b16>",
}
"""What `ldmatrix` and `stmatrix` did before they had these attributes."""

upstream_rules.register(MOSAIC_GPU)
respell(*GPU_ENUMS, *NVVM_ENUMS, writing=False)(versions.spell_older)
respell(*GPU_ENUMS, *NVVM_ENUMS, reading=False)(versions.spell_newer)


def _refuse(op: SerializedOp, what: str) -> OpError:
    return OpError(op.original, upstream.cannot_express(op.name, what))


def become_assembly(op: SerializedOp, text: str, constraints: str) -> None:
    """Turns an op into inline PTX, with the same operands and results."""
    op.name = "llvm.inline_asm"
    op.attributes = {
        "asm_string": ir.StringAttr.get(text),
        "constraints": ir.StringAttr.get(constraints),
        "has_side_effects": ir.UnitAttr.get(),
    }


@respell("gpu.launch", reading=False)
def launch_with_an_empty_segment(op: SerializedOp) -> None:
    op.set_segments(*op.segments(LAUNCH_SEGMENTS), [])


@respell("gpu.launch", writing=False)
def launch_as_in_mlir_22(op: SerializedOp) -> None:
    """Drops the segment of the async object, and refuses what MLIR 22 cannot launch."""
    if "cooperative" in op:
        raise _refuse(op, "a cooperative launch")
    if op.segment_count() > LAUNCH_SEGMENTS:
        *kept, async_object = op.segments(LAUNCH_SEGMENTS + 1)
        if async_object:
            raise _refuse(op, "an async object")
        op.set_segments(*kept)


@respell("gpu.barrier", writing=False)
def barrier_of_the_whole_block(op: SerializedOp) -> None:
    """`spellings.py` has turned the scope into a string."""
    whole_block = ir.StringAttr.get("workgroup")
    scope = op.attributes.pop("scope", whole_block)
    if op.operands or scope != whole_block:
        raise _refuse(op, "a name, or a scope other than the workgroup")


def _drop_zero(op: SerializedOp, key: str) -> None:
    if op.pop(key, ir.IntegerAttr).value:
        raise _refuse(op, f"a {key} other than 0")


@respell("nvvm.mbarrier.init", having="layout", writing=False)
def barrier_of_the_first_layout(op: SerializedOp) -> None:
    _drop_zero(op, "layout")


@respell("llvm.mlir.global", having="tls_mode", writing=False)
def global_for_all_threads(op: SerializedOp) -> None:
    _drop_zero(op, "tls_mode")


@respell("nvvm.mbarrier.arrive.expect_tx", having=SEGMENTS, writing=False)
def arrival_with_no_multicast(op: SerializedOp) -> None:
    """JAX adds the segments again when it reads the op, at any version."""
    _, _, mask, _ = op.segments(4)
    if mask:
        raise _refuse(op, "a multicast mask")
    del op.attributes[SEGMENTS]


@respell(*(f"{name}.shared" for name in SHARED_WITH_NO_VERSION), writing=False)
def barrier_at_any_address(op: SerializedOp) -> None:
    op.name = op.name.removesuffix(".shared")


@respell("nvvm.ldmatrix", "nvvm.stmatrix", writing=False)
def matrices_state_their_shape(op: SerializedOp) -> None:
    for key, default in MATRIX_DEFAULTS.items():
        if key not in op:
            op[key] = ir.Attribute.parse(default)


@respell("nvvm.tcgen05.ld", writing=False)
def load_of_one_cell_by_assembly(op: SerializedOp) -> None:
    """MLIR 22's op cannot give a vector of one element, so this becomes its instruction."""
    # Every command imports this file, and a TPU's run should not pay for LLVM's op classes.
    from mosaic_opt.dialects.gpu.assembly import LOAD_OF_ONE_CELL, ONE_CELL_A_LANE

    is_plain = len(op.operands) == 1 and "pack" not in op
    has_the_shape = op.attributes.get("shape") == ir.Attribute.parse(ONE_CELL_A_LANE)
    if is_plain and has_the_shape and list(op.result_types) == [ir.Type.parse("vector<1xi32>")]:
        become_assembly(op, LOAD_OF_ONE_CELL, "=r,r")
