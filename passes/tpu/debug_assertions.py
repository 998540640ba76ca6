"""Run-time checks of what a kernel takes on trust: its indices, and its stated multiples."""

from collections.abc import Iterable

from mosaic_opt.core.ir import Shape, constant_integer, nested_ops, shape_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import memref, tpu
from mosaic_opt.passes.rewrite import OpWriter, integer_type
from mosaic_opt.passes.tpu.accesses import LoadOrStore, accessed_vector, stated_strides


def insert_assertions(function: ir.Operation) -> None:
    """Puts a `cf.assert` ahead of each op for each thing that it may get wrong at run time."""
    for operation in nested_ops(function):
        op, w = operation.opview, OpWriter(operation)
        if isinstance(op, tpu.AssumeMultipleOp):
            multiple = op.multiple.value
            remainder = w.with_constant("arith.remsi", _as_integer(w, op.value), multiple)
            _assert(w, w.compare("eq", remainder, 0), f"the value is not a multiple of {multiple}")
        elif isinstance(op, tpu.MemRefSliceOp):
            _assert_in_bounds(w, op.mem_ref, op.base_idx, shape_of(op.result), op.dynamic_sizes)
        elif isinstance(op, memref.LoadOp | memref.StoreOp):
            _assert_in_bounds(w, op.memref, op.indices, spans=())
        elif isinstance(op, LoadOrStore):
            _assert_in_bounds(w, op.base, op.indices, _spans(op))


def _spans(op: LoadOrStore) -> Shape:
    """Returns how far an access reaches along each dimension of its vector, gaps included."""
    shape = shape_of(accessed_vector(op))
    strides = stated_strides(op) or [1] * len(shape)
    strides = strides[len(strides) - len(shape) :]
    return tuple((size - 1) * stride + 1 for size, stride in zip(shape, strides, strict=True))


def _as_integer(w: OpWriter, value: ir.Value) -> ir.Value:
    return w.resize(value, integer_type(32)) if isinstance(value.type, ir.IndexType) else value


def _assert(w: OpWriter, holds: ir.Value, message: str) -> None:
    w.create("cf.assert", [], [holds], {"msg": ir.StringAttr.get(message)})


def _assert_in_bounds(
    w: OpWriter,
    base: ir.Value,
    indices: Iterable[ir.Value],
    spans: Shape,
    dynamic_spans: Iterable[ir.Value] = (),
) -> None:
    """Checks each dimension of `base` whose size is known, unless constants show that it is safe.

    `spans` are the block's extents in the last dimensions; in the others it has one element.
    Each that is dynamic stands for the next of `dynamic_spans`.
    """
    shape, i32 = shape_of(base), integer_type(32)
    spans = (1,) * (len(shape) - len(spans)) + spans
    remaining = iter(dynamic_spans)
    for dim, (size, span, index) in enumerate(zip(shape, spans, indices, strict=False)):
        length = next(remaining) if ir.ShapedType.is_dynamic_size(span) else None
        if ir.ShapedType.is_dynamic_size(size):
            continue
        fixed = constant_integer(index)
        if length is None and fixed is not None and 0 <= fixed <= size - span:
            continue
        start = _as_integer(w, index)
        if length is None:
            length = w.constant(i32, span)
        last_start = w.same("arith.subi", w.constant(i32, size), length)
        inside = w.same(
            "arith.andi", w.compare("sge", start, 0), w.compare("sle", start, last_start)
        )
        _assert(w, inside, f"'{w.old.name}' leaves dimension {dim}, of size {size}")
