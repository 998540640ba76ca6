"""Reading the dimension numbers of a `tpu.matmul`, and folding a transpose into them."""

from mosaic_opt.core.ir import AnyOp, definition, named_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu, vector


def matrix_numbers(
    transposed: bool, context: ir.Context | None = None
) -> tpu.DotDimensionNumbersAttr:
    """Returns the dimension numbers of `lhs @ rhs` for two matrices, or of `lhs @ rhs.T`."""
    contracting, free = (1, 0) if transposed else (0, 1)
    return tpu.DotDimensionNumbersAttr.get(
        lhs_contracting=[1],
        rhs_contracting=[contracting],
        lhs_free=[0],
        rhs_free=[free],
        output_order=[0, 0, 1, free],  # Pairs of an operand and one of its dimensions.
        lhs_batch=[],
        rhs_batch=[],
        context=context,
    )


def dimension_numbers(matmul: AnyOp) -> tpu.DotDimensionNumbersAttr:
    """Returns a matmul's dimension numbers. One that states none multiplies two matrices."""
    op = matmul.operation.opview
    assert isinstance(op, tpu.MatmulOp)
    if isinstance(stated := op.dimension_numbers, tpu.DotDimensionNumbersAttr):
        return stated
    return matrix_numbers(op.transpose_rhs.value, op.context)


def right_is_transposed(matmul: AnyOp) -> bool | None:
    """Says whether a product of two matrices is `lhs @ rhs.T`. Any other product gives None."""
    numbers = dimension_numbers(matmul)
    for transposed in (False, True):
        if numbers == matrix_numbers(transposed, matmul.context):
            return transposed
    return None


def fold_transposes(function: ir.Operation) -> None:
    """Has each product of two matrices take its right operand from ahead of a transpose."""
    for op in [op.opview for op in named_ops(function, ["tpu.matmul"])]:
        assert isinstance(op, tpu.MatmulOp)
        transposed, source = right_is_transposed(op), definition(op.rhs)
        if (
            transposed is None
            or not isinstance(source, tpu.TransposeOp | vector.TransposeOp)
            or list(source.permutation) != [1, 0]
        ):
            continue
        op.operands[1] = source.vector  # The generated class has no setter for `rhs`.
        op.dimension_numbers = matrix_numbers(not transposed)
        op.transpose_rhs = ir.BoolAttr.get(False)
        if next(iter(source.result.uses), None) is None:
            source.erase()
