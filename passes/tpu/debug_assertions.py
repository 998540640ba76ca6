"""Run-time checks of what a kernel takes on trust: its indices, and its stated multiples."""

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.ir_views import Kind, attribute, constant_integer, shape_of
from mosaic_opt.passes.tpu.legalize.rewriter import OpWriter

_I32 = Kind(None, "i32")


def insert_assertions(function: ir.Operation) -> None:
    for op in nested_ops(function):
        b = OpWriter(op)
        if op.name == "tpu.assume_multiple":
            multiple = attribute(op, "multiple")
            rest = b.with_constant("arith.remsi", _word(b, op.operands[0]), multiple)
            _check(b, b.compare("eq", rest, 0), f"the value is not a multiple of {multiple}")
        elif op.name == "tpu.memref_slice":
            _check_bounds(b, 0, shape_of(op.result))
        elif op.name in ("memref.load", "memref.store"):
            _check_bounds(b, op.name == "memref.store", ())
        elif op.name in (*LOADS, *STORES):
            shape = shape_of(op.operands[0] if op.name in STORES else op.result)
            steps = (attribute(op, "strides") or [1] * len(shape))[-len(shape) :]
            spans = tuple((size - 1) * step + 1 for size, step in zip(shape, steps, strict=True))
            _check_bounds(b, op.name in STORES, spans)


def _word(b: OpWriter, value: ir.Value) -> ir.Value:
    is_index = Kind.of(value).element == "index"
    return b.op("arith.index_cast", _I32, value) if is_index else value


def _check(b: OpWriter, holds: ir.Value, message: str) -> None:
    b.create("cf.assert", [], [holds], {"msg": ir.StringAttr.get(message)})


def _check_bounds(b: OpWriter, position: int, spans: tuple[int, ...]) -> None:
    """The operand at `position` is the memref. Its indices follow, and then any dynamic sizes."""
    memref, *rest = list(b.old.operands)[position:]
    shape = shape_of(memref)
    spans, sizes = (*[1] * (len(shape) - len(spans)), *spans), iter(rest[len(shape) :])
    for dim, (size, span, index) in enumerate(zip(shape, spans, rest, strict=False)):
        length, fixed = next(sizes) if span < 0 else None, constant_integer(index)
        if size < 0 or (length is None and fixed is not None and 0 <= fixed <= size - span):
            continue
        start = _word(b, index)
        taken = b.constant(_I32, span) if length is None else length
        room = b.same("arith.subi", b.constant(_I32, size), taken)
        inside = b.same("arith.andi", b.compare("sge", start, 0), b.compare("sle", start, room))
        _check(b, inside, f"'{b.old.name}' leaves dimension {dim}, of size {size}")
