"""Takes a dot's operands through buffers in shared memory, swizzled so that no banks conflict."""

from collections.abc import Sequence

from mosaic_opt.core.ir import definition, element_type, erase_dead_ops, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes, encoding_of, fields_of, tensor_of
from mosaic_opt.layout.nvidia import BANKS_BYTES
from mosaic_opt.layout.triton.distributed import DotOperand, Mma, last_dim_first, lay_out
from mosaic_opt.layout.triton.linear import Conversion, Shape, classify_conversion
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt, ttg
from mosaic_opt.passes.rewrite import OpWriter
from mosaic_opt.passes.triton.kinds import threads_of_module

_MATRIX_ROWS = 8
"""`ldmatrix` reads this many rows at once, which must lie in different banks."""


def swizzled(vec: int, per_phase: int, max_phase: int, order: Sequence[int]) -> str:
    fields = f"vec = {vec}, perPhase = {per_phase}, maxPhase = {max_phase}, order = {list(order)}"
    return f"#ttg.swizzled_shared<{{{fields}}}>"


def buffer_type(
    shape: Sequence[int], element: ir.Type, encoding: str, *, is_mutable: bool
) -> ir.Type:
    sizes, mutable = "x".join(map(str, shape)), ", mutable" if is_mutable else ""
    return ir.Type.parse(
        f"!ttg.memdesc<{sizes}x{element}, {encoding}, #ttg.shared_memory{mutable}>"
    )


def _operand_made_by(op: ir.OpView) -> DotOperand | None:
    """Returns the encoding of a conversion that gives a dot its operand through memory."""
    if not isinstance(op, ttg.ConvertLayoutOp):
        return None
    source, target = encoding_of(op.src), encoding_of(op.result)
    if not isinstance(target, DotOperand):
        return None
    kind = classify_conversion(*(lay_out(end, shape_of(op.src)) for end in (source, target)))
    is_in_registers = isinstance(source, Mma) and kind in (Conversion.FREE, Conversion.SHUFFLES)
    return None if is_in_registers else target


def _swaps_last_two(op: ir.OpView | None) -> bool:
    if not isinstance(op, tt.TransOp):
        return False
    rank = len(op.order)
    return list(op.order) == [*range(rank - 2), rank - 1, rank - 2]


def _find_operand(tensor: ir.Value) -> tuple[DotOperand, int] | None:
    """Returns the operand that a tensor becomes, perhaps transposed, and its own K dimension."""
    rank = len(shape_of(tensor))
    for user in (use.owner.opview for use in tensor.uses):
        if operand := _operand_made_by(user):
            return operand, rank - 1 - operand.side
        if _swaps_last_two(user) and (found := _find_operand(user.result)):
            return found[0], 2 * rank - 3 - found[1]
    return None


def buffer_encoding(tensor: ir.Value, fastest: int) -> str:
    """Returns the shared encoding for a tensor that is to be stored along one dimension.

    A row of 32 f16s fills half the banks, so two rows share a phase, and there are four phases:
    `vec = 8, perPhase = 2, maxPhase = 4`.
    """
    shape, size = shape_of(tensor), element_bytes(tensor.type)
    order = (fastest, *(dim for dim in last_dim_first(len(shape)) if dim != fastest))
    operand, k = _find_operand(tensor) or (None, None)
    if operand is None or not operand.k_width or fastest < len(shape) - 2:
        return swizzled(1, 1, 1, order)
    along_k = 4 * operand.k_width
    vec, rows = (along_k, _MATRIX_ROWS) if fastest == k else (_MATRIX_ROWS, along_k)
    per_phase = max(BANKS_BYTES // (shape[fastest] * size), 1)
    return swizzled(vec, per_phase, max(min(rows // per_phase, shape[fastest] // vec), 1), order)


def _fastest_dim(tensor: ir.Value) -> int:
    shape: Shape = shape_of(tensor)
    layout = lay_out(encoding_of(tensor), shape)
    dim = max(last_dim_first(len(shape)), key=layout.run_along)
    if layout.run_along(dim) == 1:
        dim = max(last_dim_first(len(shape)), key=lambda own: layout.lanes[0][own])
    return dim if dim >= len(shape) - 2 else len(shape) - 1


def _transposed_view(writer: OpWriter, buffer: ir.Value, order: ir.Attribute) -> ir.Value:
    view, dims = tensor_of(buffer), list(ir.DenseI32ArrayAttr(order))
    fields = fields_of(view.encoding)
    turned = [dims.index(dim) for dim in fields["order"]]
    encoding = swizzled(fields["vec"], fields["perPhase"], fields["maxPhase"], turned)
    shape, is_mutable = [view.shape[dim] for dim in dims], "mutable" in str(buffer.type)
    type = buffer_type(shape, view.element_type, encoding, is_mutable=is_mutable)
    return writer.op("ttg.memdesc_trans", type, buffer, order=order)


def _is_plain_load(op: ir.OpView | None) -> bool:
    """Says whether an op loads the whole of a swizzled buffer, or of one of a ring's."""
    if not isinstance(op, ttg.LocalLoadOp):
        return False
    is_whole = isinstance(definition(op.src), ttg.LocalAllocOp | ttg.MemDescIndexOp)
    return is_whole and isinstance(tensor_of(op.src).encoding, ttg.SwizzledSharedAttr)


def buffer_dot_operands(module: ir.Operation) -> None:
    """What comes from a buffer is read at the same place as before, so that it passes no write."""
    threads_of_module(module)
    for op in (op.opview for op in nested_ops(module)):
        if not _operand_made_by(op):
            continue
        transposition = source if _swaps_last_two(source := definition(op.operands[0])) else None
        tensor = (transposition or op).operands[0]
        if (load := definition(tensor)) and _is_plain_load(load):
            writer, (buffer, *token) = OpWriter(load), load.operands
        else:
            encoding = buffer_encoding(tensor, _fastest_dim(tensor))
            type = buffer_type(shape_of(tensor), element_type(tensor), encoding, is_mutable=False)
            writer, token = OpWriter(op), []
            buffer = writer.op("ttg.local_alloc", type, tensor)
        if transposition:
            buffer = _transposed_view(writer, buffer, transposition.attributes["order"])
        op.result.replace_all_uses_with(writer.op("ttg.local_load", op.result.type, buffer, *token))
    erase_dead_ops(module)
