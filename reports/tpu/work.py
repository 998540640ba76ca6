"""The work of one grid step as the kernel was written: its FLOPs, and the bytes that it moves."""

import math

from mosaic_opt.core.ir import element_type, nested_ops, shape_of, vector_ops
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.op_classes import FLOAT_ARITHMETIC, REDUCTIONS
from mosaic_opt.reports.tpu.grid import Grid
from mosaic_opt.reports.tpu.runs import StepRuns
from mosaic_opt.reports.tpu.schema import FlopsJson, TrafficJson
from mosaic_opt.reports.tpu.subject import Subject

COUNTED_VECTOR_OPS = frozenset((*FLOAT_ARITHMETIC, *REDUCTIONS))


def count_flops(function: ir.Operation, runs: StepRuns) -> FlopsJson:
    """Counts two for each product that a matmul adds, and one for each element of other ops."""
    matrix = vector = 0
    for op in vector_ops(function):
        view = op.opview
        if isinstance(view, tpu.MatmulOp):
            matrix += (
                2
                * contracted_size(view)
                * math.prod(shape_of(view.result))
                * runs.in_worst_step(op.block)
            )
        elif op.name in COUNTED_VECTOR_OPS:
            source, *_ = op.operands
            if isinstance(element_type(source), ir.FloatType):
                vector += math.prod(shape_of(source)) * runs.in_worst_step(op.block)
    return {"matrix": matrix, "vector": vector}


def contracted_size(matmul: tpu.MatmulOp) -> int:
    """Returns how many products go into each element of the result."""
    numbers = matmul.dimension_numbers
    dims = numbers.lhs_contracting if isinstance(numbers, tpu.DotDimensionNumbersAttr) else [1]
    return math.prod(shape_of(matmul.lhs)[dim] for dim in dims)


def count_traffic(subject: Subject, grid: Grid, runs: StepRuns) -> TrafficJson:
    """Counts the bytes that the pipeline and the kernel's own DMAs move, in an average step."""
    piped = {Role.INPUT: 0.0, Role.OUTPUT: 0.0}
    for memref in subject.operands:
        if memref.role in piped and memref.is_buffer:
            count = math.prod(memref.window.shape) if memref.window else _size(memref.value)
            block_bytes = count * bitwidth(memref.operand.element_type) / 8
            piped[memref.role] += block_bytes * grid.copies_per_step(memref)
    copied = 0
    for op in nested_ops(subject.function):
        dma = op.opview
        if isinstance(dma, tpu.EnqueueDMAOp):
            copied += (
                _size(dma.source)
                * bitwidth(element_type(dma.source))
                // 8
                * runs.in_worst_step(op.block)
            )
    return {
        "fetched": round(piped[Role.INPUT]),
        "written": round(piped[Role.OUTPUT]),
        "copied": copied,
    }


def _size(memref: ir.Value) -> int:
    """Returns the number of elements. A dynamic size, which is negative, counts as 1."""
    return math.prod(max(size, 1) for size in shape_of(memref))
