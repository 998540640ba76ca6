"""What to change in a kernel's body, each item at a source line and with a remedy."""

from collections.abc import Callable, Iterator

from mosaic_opt.core.diagnostics import source_line
from mosaic_opt.core.ir import vector_ops
from mosaic_opt.layout.tpu.targets import TARGETS, Target
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Kind, is_float, is_vector
from mosaic_opt.passes.tpu.op_classes import FLOAT_ARITHMETIC, INTEGER_ARITHMETIC
from mosaic_opt.reports.tpu.cost import Tally, padding_share, times
from mosaic_opt.reports.tpu.subject import Record, Subject, advice

_COSTLY, _NOTICEABLE = 2, 8
"""A relayout is worth a word from this many ops for each vreg, and this many in all."""


def _is_native(op: ir.Operation, elements: set[str]) -> Callable[[Target], bool] | None:
    """Whether a chip computes an op in its own types. None if every chip does."""
    if op.name == "tpu.matmul":
        return lambda chip: (
            elements <= chip.matmul_floats or (elements == {"i8"} and chip.multiplies_i8)
        )
    is_narrow = Kind.of(op.operands[0]).width < 32
    if is_narrow and op.name in (*FLOAT_ARITHMETIC, *INTEGER_ARITHMETIC):
        return lambda chip: elements == {"bf16"} and op.name in chip.bf16_ops
    return None


def widened_types(subject: Subject, target: Target) -> Iterator[Record]:
    for op in vector_ops(subject.signature.function):
        elements = {Kind.of(each).element for each in list(op.operands)[:2] if is_vector(each)}
        is_native = elements and _is_native(op, elements)
        if is_native and not is_native(target):
            chips = ", ".join(name for name, chip in TARGETS.items() if is_native(chip))
            wide = "f32" if any(map(is_float, elements)) else "i32"
            remedy = (
                "cast the operands once, outside any loop"
                if op.name == "tpu.matmul"
                else f"cast to {wide} once, and back after the last op"
            )
            types = " and ".join(sorted(elements))
            elsewhere = f"it is native on {chips}" if chips else "we know no chip that has it"
            yield advice(
                "widened_type",
                op.location,
                f"{target.name} has no {op.name} of {types}, so it is widened",
                f"{remedy}; {elsewhere}",
            )


def unused_operands(subject: Subject) -> Iterator[Record]:
    for each in subject.operands:
        if each.role == "input" and each.space in ("vmem", "smem") and not each.uses:
            message = f"{each.name} is fetched and never read"
            yield advice(
                "unread_operand",
                each.location,
                message,
                "drop it, or leave it in HBM with memory_space=pl.ANY",
            )
        elif (
            each.role == "output"
            and each.space in ("vmem", "smem")
            and not any(is_write for _, is_write in each.uses)
        ):
            message = f"{each.name} is written back, but nothing is ever stored in it"
            yield advice("unwritten_block", each.location, message, "store to it, or drop it")


def unproven_alignments(tally: Tally) -> Iterator[Record]:
    for op, dim, needed, proved in tally.ctx.unaligned:
        yield advice(
            "unproven_alignment",
            op.location,
            f"the index in dimension {dim} is not known to be a multiple of {needed}, "
            f"only of {proved}, so whole tiles are moved and rotated",
            f"if it is one, say so with pl.multiple_of(..., {needed})",
        )


def hidden_moves(subject: Subject, tally: Tally) -> Iterator[Record]:
    ops = vector_ops(subject.signature.function)
    written = {source_line(op.location) for op in ops if op.name.endswith(".transpose")}
    hidden = [
        op
        for op in tally.ctx.replaced
        if op in tally.transposers and source_line(op.location) not in written
    ]
    for op in hidden:
        yield advice(
            "hidden_transpose",
            op.location,
            "this line needs the transpose unit, as rows become lanes",
            "keep one dimension last: use keepdims, and contract the left operand's last",
        )
    for op, relayout in tally.relayouts():
        least = max(_NOTICEABLE, _COSTLY * padding_share(tally.ctx, op.result)[0]) * times(op)
        if op not in hidden and relayout["ops"] >= least:
            made = relayout["from"]
            at = f" at line {made['line']}" * bool(made["line"])
            yield advice(
                "costly_relayout",
                op.location,
                f"{relayout['ops']} ops move a {relayout['type']} from how {made['op']}{at} "
                f"leaves it to how {relayout['to']['op']} needs it",
                "slice, join and reshape at multiples of 8 rows and 128 lanes, "
                "or slice the ref and not the value",
            )
