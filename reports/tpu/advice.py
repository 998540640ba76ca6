"""What to change in a kernel's body, each item at a source line and with a remedy."""

from collections.abc import Iterator, Sequence

from mosaic_opt.core.ir import element_type, is_vector, vector_ops
from mosaic_opt.core.locations import source_line
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth
from mosaic_opt.layout.tpu.targets import MAIN_TARGETS, Target
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.op_classes import FLOAT_ARITHMETIC, INTEGER_ARITHMETIC
from mosaic_opt.reports.tpu.cost import Relayout, Tally
from mosaic_opt.reports.tpu.schema import AdviceJson, make_advice
from mosaic_opt.reports.tpu.subject import Subject

# A relayout gets advice from this many ops for each vreg, and this many in all.
_COSTLY_OPS_PER_VREG = 2
_NOTICEABLE_OPS = 8

_ARITHMETIC = frozenset((*FLOAT_ARITHMETIC, *INTEGER_ARITHMETIC))
_TRANSPOSES = ("tpu.transpose", "vector.transpose")


def advise_on_unused_operands(subject: Subject) -> Iterator[AdviceJson]:
    """Yields an item for each operand that the pipeline moves for nothing."""
    aliases = subject.kernel.call.aliases
    for memref in subject.operands:
        name = memref.operand.name
        if not memref.is_buffer:
            continue
        if memref.role == Role.INPUT and not memref.uses:
            remedy = "drop it, or leave it in HBM with memory_space=pl.ANY"
            if name in aliases.values():
                remedy = (
                    "it is needed only as an alias, so leave it in HBM with memory_space=pl.ANY"
                )
            message = f"{memref.name} is fetched and never read"
            yield make_advice("unread_operand", memref.location, message=message, remedy=remedy)
        elif memref.role == Role.OUTPUT and not any(use.writes for use in memref.uses):
            remedy = "store to it, or drop it"
            if name in aliases:
                remedy = (
                    f"store to it, or to keep the contents of its alias {aliases[name]}, "
                    "leave both in HBM with memory_space=pl.ANY"
                )
            message = f"{memref.name} is written back, but nothing is ever stored in it"
            yield make_advice("unwritten_block", memref.location, message=message, remedy=remedy)


def advise_on_widening(subject: Subject, target: Target) -> Iterator[AdviceJson]:
    """Yields an item for each op that this chip computes in a wider type than it was written in."""
    for op in vector_ops(subject.function):
        elements = _elements_that_may_widen(op)
        names = [str(element) for element in elements]
        if not elements or _is_native(op, names, target):
            continue
        if op.name == "tpu.matmul":
            remedy = "cast the operands once, outside any loop"
        else:
            wide = "f32" if any(isinstance(type, ir.FloatType) for type in elements) else "i32"
            remedy = f"cast to {wide} once, and back after the last op"
        if chips := [chip.name for chip in MAIN_TARGETS if _is_native(op, names, chip)]:
            remedy += f"; it is native on {', '.join(chips)}"
        types = " and ".join(sorted(set(names)))
        yield make_advice(
            "widened_type",
            op.location,
            message=f"{target.name} has no {op.name} of {types}, so it is widened",
            remedy=remedy,
        )


def _elements_that_may_widen(op: ir.Operation) -> list[ir.Type]:
    """Returns the element types of a matmul's factors or of narrow arithmetic, and else none."""
    view = op.opview
    if isinstance(view, tpu.MatmulOp):
        return [element_type(view.lhs), element_type(view.rhs)]
    if op.name not in _ARITHMETIC:
        return []
    elements = [element_type(operand) for operand in op.operands if is_vector(operand)]
    return elements if elements and bitwidth(elements[0]) < WORD_BITS else []


def _is_native(op: ir.Operation, elements: list[str], chip: Target) -> bool:
    """Says whether a chip computes the op on operands of these types, named as it names them."""
    if op.name == "tpu.matmul":
        return chip.multiplies(*elements)
    return op.name in {"bf16": chip.bf16_ops, "i16": chip.i16_ops}.get(elements[0], ())


def advise_on_alignment(lowering: Lowering) -> Iterator[AdviceJson]:
    """Yields an item for each access whose run-time index may be off the edge of a tile."""
    for op, dim, needed, proven, may_be_aligned in lowering.unaligned_accesses:
        if may_be_aligned:
            problem = f"is not known to be a multiple of {needed}, only of {proven}"
            remedy = f"if it is one, say so with pl.multiple_of(..., {needed})"
        else:
            problem = f"is never a multiple of {needed}"
            remedy = f"start at a multiple of {needed}, and slice the loaded value"
        yield make_advice(
            "unproven_alignment",
            op.location,
            message=f"the index in dimension {dim} {problem}, so whole tiles are moved and rotated",
            remedy=remedy,
        )


def advise_on_movement(
    subject: Subject, tally: Tally, relayouts: Sequence[Relayout]
) -> Iterator[AdviceJson]:
    """Yields an item for each transpose that the user did not write, and each costly relayout."""
    lines_with_transposes = {
        source_line(op.location) for op in vector_ops(subject.function) if op.name in _TRANSPOSES
    }
    hidden_transposes = [
        op
        for op in tally.transposing_ops()
        if source_line(op.location) not in lines_with_transposes
    ]
    for op in hidden_transposes:
        yield make_advice(
            "hidden_transpose",
            op.location,
            message="this line needs the transpose unit, as rows become lanes",
            remedy="keep one dimension last: use keepdims, and contract the left operand's last",
        )
    for relayout in relayouts:
        if relayout.op not in hidden_transposes and _is_costly(relayout):
            yield _describe_costly_relayout(relayout)


def _is_costly(relayout: Relayout) -> bool:
    least_per_run = max(_NOTICEABLE_OPS, _COSTLY_OPS_PER_VREG * relayout.vreg_count)
    return relayout.json["ops"] >= least_per_run * max(relayout.runs, 1)


def _describe_costly_relayout(relayout: Relayout) -> AdviceJson:
    json = relayout.json
    producer = json["from"]["op"]
    if json["from"]["line"]:
        producer += f" at line {json['from']['line']}"
    return make_advice(
        "costly_relayout",
        relayout.op.location,
        message=f"{json['ops']} ops move a {json['type']} from how {producer} leaves it "
        f"to how {json['to']['op']} needs it",
        remedy="slice, join and reshape at multiples of 8 rows and 128 lanes, "
        "or slice the ref and not the value",
    )
