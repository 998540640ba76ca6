"""Where the elements of a memref are in tensor memory."""

from typing import NamedTuple

import numpy as np

from mosaic_opt.core.ir import definition, element_type, shape_of
from mosaic_opt.dialects.gpu.layouts import read_layout
from mosaic_opt.layout.gpu.cells import Cells
from mosaic_opt.layout.gpu.registers import LayoutError, TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import memref, mosaic_gpu
from mosaic_opt.passes.gpu.lower.lowering import NOT_INFERRED, Lowering, inferred
from mosaic_opt.passes.gpu.lower.views import ASSUME_MULTIPLE, mixed
from mosaic_opt.passes.gpu.lower.writer import Int, Refusal, bit_width, require


class Tensor(NamedTuple):
    """A matrix in tensor memory."""

    address: Int
    cells: Cells
    allocation: mosaic_gpu.TmemAllocOp


def _cells(layout: ir.Attribute | TiledLayout, value: ir.Value) -> Cells:
    shape = shape_of(value)
    try:
        own = layout if isinstance(layout, TiledLayout) else read_layout(layout)
        if not isinstance(own, TiledLayout):
            raise LayoutError("it must be a TiledLayout")
        return Cells.of(own, shape, bits=bit_width(element_type(value)))
    except LayoutError as error:
        problem = f"has a layout that does not suit {list(shape)} in tensor memory"
        raise Refusal(f"{problem}: {error}") from None


def inferred_cells(op: ir.OpView) -> Cells:
    layouts = inferred(op, "out_tmem_layouts")
    problem = f"needs the out_tmem_layouts of its '{op.operation.name}'; {NOT_INFERRED}"
    require(len(layouts) == 1, problem)
    return _cells(layouts[0], op.result)


def find_tensor(w: Lowering, value: ir.Value) -> Tensor:
    chain = []
    views = mosaic_gpu.SliceTmemOp, mosaic_gpu.TmemLayoutCastOp, memref.SubViewOp, memref.CastOp
    while isinstance(op := definition(value), views):
        chain.append(op)
        value = op.operands[0]
    if not isinstance(op, mosaic_gpu.TmemAllocOp):
        raise Refusal("must have tensor memory that is a tmem_alloc, or some columns of one")
    tensor = Tensor(w.kernel.allocations[value], inferred_cells(op), op)
    for view in reversed(chain):
        if isinstance(view, mosaic_gpu.SliceTmemOp):
            cells, first = inferred_cells(view), view.offset.value
            problem = f"uses the columns up to {first + cells.columns} of tensor memory"
            require(
                first + cells.columns <= tensor.cells.columns, f"{problem}, past its allocation"
            )
            tensor = tensor._replace(address=w.add(tensor.address, first), cells=cells)
        elif isinstance(view, mosaic_gpu.TmemLayoutCastOp):
            is_same = np.array_equal(_cells(view.new_layout, view.result).table, tensor.cells.table)
            require(is_same, "uses a tmem_layout_cast to a layout that its operand does not have")
        elif isinstance(view, memref.SubViewOp):
            tensor = _take_columns(w, view, tensor)
    return tensor


def _take_columns(w: Lowering, op: memref.SubViewOp, tensor: Tensor) -> Tensor:
    (row, column), shape = mixed(op.static_offsets, op.offsets), shape_of(op.result)
    has_all_rows = row == 0 and shape[:-1] == tensor.cells.shape[:-1]
    is_dense = mixed(op.static_strides, op.strides) == [1, 1]
    require(
        has_all_rows and is_dense, "uses some rows of tensor memory; only columns can be sliced"
    )
    if shape == tensor.cells.shape:
        return tensor
    step = tensor.cells.column_step()
    if step is None:
        raise Refusal("uses a slice of tensor memory whose layout does not keep columns in order")
    width, cells = step
    problem = f"uses a slice of tensor memory that may start at no multiple of {width} columns"
    require(w.divisor(column) % width == 0, f"{problem}; if it does, {ASSUME_MULTIPLE}")
    address = w.add(tensor.address, w.multiply(w.divide(w.integer(column), width), cells))
    return tensor._replace(address=address, cells=_cells(tensor.cells.layout, op.result))
