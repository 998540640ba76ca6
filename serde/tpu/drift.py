"""Changes that came with no version number, and old spellings that our dialect still takes.

A `respell` rule gives an op today's form. It runs when a module is read and before one is written,
unless it says otherwise.
"""

from mosaic_opt.core.ir import SEGMENTS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.serde.framework import upstream_rules
from mosaic_opt.serde.framework.format import TooNew
from mosaic_opt.serde.framework.serialized_op import (
    SerializedOp,
    boolean,
    i32_array,
    i64,
)
from mosaic_opt.serde.tpu.format import MOSAIC, respell, step

upstream_rules.register(MOSAIC)

# Retired ops.


@respell("tpu.rotate")
def rotate_by_a_constant(op: SerializedOp) -> None:
    """Turns `tpu.rotate` into a dynamic rotation by a constant."""
    op.name = "tpu.dynamic_rotate"
    op.operands.append(op.constant(op.pop_int("amount")))


@respell("tpu.repeat")
def repeat_by_concatenating(op: SerializedOp) -> None:
    """Turns `tpu.repeat` into a concatenation of copies of its operand."""
    source, result, times = op.vector_operand(), op.vector_result(), op.pop_int("times")
    if not any(
        size * times == total for size, total in zip(source.shape, result.shape, strict=False)
    ):
        raise op.malformed(f"a result {times} times as long as its operand")
    if times == 1 and source == result:
        op.replacement = op.operands[0]
    op.name, op.operands = "tpu.concatenate", op.operands * times


# Attributes that old modules lack.


@respell("tpu.iota")
def iota_over_all_dimensions(op: SerializedOp) -> None:
    op.attributes.setdefault("dimensions", i32_array(range(op.vector_result().rank)))


@respell("tpu.matmul", reading=False)
def no_transpose_hint(op: SerializedOp) -> None:
    op.attributes.setdefault("transpose_lhs_hint", boolean(False))


@respell("tpu.scan", reading=False)
def scan_along_the_last_dimension(op: SerializedOp) -> None:
    op.attributes.setdefault("dimension", i64(op.vector_operand().rank - 1))


@respell("tpu.pack_subelements", "tpu.pack_vmsk")
def sources_in_order(op: SerializedOp) -> None:
    op.attributes.setdefault("positions", i32_array(range(len(op.operands))))


@respell("tpu.unpack_subelements")
def unpack_compressed(op: SerializedOp) -> None:
    """Supplies the format that was once the only one, and renames the older flag."""
    op.attributes.setdefault("pack_format", tpu.PackFormatAttr.get("compressed"))
    if "sign_extended" in op:
        op["integer_extended"] = op.pop("sign_extended", ir.BoolAttr)


@respell("tpu.create_subelement_mask", having="num_subelems")
def subelement_count_is_in_the_type(op: SerializedOp) -> None:
    del op.attributes["num_subelems"]


@step("tpu.memref_slice", since=2)
class SlicesHaveSegments:
    """Segments came with version 1, so only the modules from before it lack them."""

    def upgrade(self, op: SerializedOp) -> None:
        op.attributes.setdefault(SEGMENTS, i32_array([1, len(op.operands) - 1, 0]))

    def downgrade(self, op: SerializedOp) -> None:
        """Version 1 has them."""


# Attributes that old readers would ignore. Each step stands at the first version that is known
# to have been written with the attribute.


@step("tpu.vector_store", since=8)
class BlockStoresCanAdd:
    """An older reader would overwrite memory where the store adds to it."""

    def upgrade(self, op: SerializedOp) -> None:
        """The default is right."""

    def downgrade(self, op: SerializedOp) -> None:
        if op.attributes["add"] == boolean(True):
            raise TooNew("with add")


@step("tpu.unpack_subelements", "tpu.pack_subelements", since=11)
class PackingKnowsUnsignedIntegers:
    """An older reader would take unsigned integers for signed ones."""

    def upgrade(self, op: SerializedOp) -> None:
        """The default is right, and `unpack_compressed` renames the older flag."""

    def downgrade(self, op: SerializedOp) -> None:
        if op.pop_flag("unsigned_integers"):
            raise TooNew("with unsigned_integers")
        if "integer_extended" in op:
            op["sign_extended"] = op.pop("integer_extended", ir.BoolAttr)


# Reduction kinds.


def _suffix(op: SerializedOp) -> str:
    """Returns the suffix that a bare `max` or `min` stands for on this op."""
    if isinstance(op.vector_operand().element_type, ir.IntegerType):
        return "ui" if op.name == "tpu.scan" else "si"
    return "f"


def _kind(op: SerializedOp) -> str:
    """Returns the op's kind of reduction, or nothing if it is malformed."""
    kind = op.attributes.get("kind")
    return kind.value if isinstance(kind, tpu.ReductionKindAttr) else ""


@respell("tpu.scan", "tpu.reduce", "tpu.all_reduce")
def split_kind(op: SerializedOp) -> None:
    """Turns a bare `max` or `min` into the kind for the operand's type, such as `maxf`."""
    kind = _kind(op)
    if kind in ("max", "min"):
        op["kind"] = tpu.ReductionKindAttr.get(kind + _suffix(op))


def older_kind(op: SerializedOp) -> None:
    """Undoes `split_kind`, or raises `TooNew` if the bare kind would mean something else."""
    kind = _kind(op)
    for bare in ("max", "min"):
        if kind.startswith(bare):
            if kind != bare + _suffix(op):
                raise TooNew(f"with kind {kind}")
            op["kind"] = tpu.ReductionKindAttr.get(bare)
