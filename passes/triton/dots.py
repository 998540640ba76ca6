"""Lays each dot out for the tensor cores' `mma`, or else for FMA in registers."""

import math

from mosaic_opt.core.ir import definition, element_type, functions, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import element_bytes, is_tensor
from mosaic_opt.layout.triton.cards import Architecture
from mosaic_opt.layout.triton.distributed import (
    Blocked,
    DotOperand,
    Mma,
    Threads,
    dealt_out,
    last_dim_first,
)
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.passes.rewrite import OpWriter
from mosaic_opt.passes.triton.kinds import architecture_of, is_pure, threads_of_module
from mosaic_opt.passes.triton.relayout.graph import LayoutGraph
from mosaic_opt.passes.triton.relayout.nodes import Choice
from mosaic_opt.passes.triton.relayout.recomputation import unconverted
from mosaic_opt.passes.triton.relayout.rewriting import rewrite

_TF32 = 0
_MMA_ROWS, _MMA_COLUMNS, _MMA_K_BYTES = 16, 8, 32
_REGISTER_BYTES = 4


def _sources(values: list[ir.Value], *, passes_broadcasts: bool) -> list[ir.OpView]:
    """Returns the ops that are not pure from which these tensors are computed."""
    found, pending, seen = [], list(values), set()
    while pending:
        if (op := definition(pending.pop())) is None or op in seen:
            continue
        seen.add(op)
        if not is_pure(op):
            found.append(op)
        elif passes_broadcasts or not isinstance(op, tt.BroadcastOp):
            pending += filter(is_tensor, op.operands)
    return found


def _dots(function: ir.Operation) -> list[tt.DotOp]:
    return [view for op in nested_ops(function) if isinstance(view := op.opview, tt.DotOp)]


def loads_feeding_dots(function: ir.Operation) -> set[ir.OpView]:
    """Returns those whose whole tensor becomes an operand. Scales and biases are not among them."""
    loads: set[ir.OpView] = set()
    for dot in _dots(function):
        for operand in dot.a, dot.b:
            sources = _sources([operand], passes_broadcasts=False)
            if not any(isinstance(op, tt.DotOp) for op in sources):
                loads.update(op for op in sources if isinstance(op, tt.LoadOp))
    return loads


def _fits_mma(dot: tt.DotOp, target: Architecture) -> bool:
    element, (*_, rows, columns) = element_type(dot.a), shape_of(dot.result)
    size = max(element_bytes(element), 2 if isinstance(element, ir.FloatType) else 1)
    if not target.has_ampere_features or size * shape_of(dot.a)[-1] < _MMA_K_BYTES:
        return False
    if isinstance(element, ir.F32Type):
        has_instruction = dot.inputPrecision.value == _TF32
    else:
        has_instruction = element_bytes(element) <= (2 if isinstance(element, ir.FloatType) else 1)
    return bool(has_instruction and rows >= _MMA_ROWS and columns >= _MMA_COLUMNS)


def _widen_operands(dot: tt.DotOp, element: ir.Type) -> None:
    for side, value in enumerate(map(unconverted, (dot.a, dot.b))):
        type = ir.RankedTensorType(value.type)
        if type.element_type == element:
            continue
        if isinstance(element, ir.IntegerType):
            name = "arith.extsi"
        else:
            name = "tt.fp_to_fp" if element_bytes(type) == 1 else "arith.extf"
        wider = ir.RankedTensorType.get(type.shape, element, type.encoding)
        dot.operands[side] = OpWriter(dot).op(name, wider, value)


def _mma_encoding(dot: tt.DotOp, warps: int, is_chained: bool) -> Mma:
    """Each warp gets a tile that is as square as it can be, so that it loads the least.

    If one dot feeds another, all warps lie along M. The accumulator is then in the right threads to
    be the next left operand, and a reduction of its rows stays in each warp.
    """
    *batch, rows, columns = shape_of(dot.result)
    if batch:
        return Mma(2, 0, (warps, 1, 1), (1, _MMA_ROWS, _MMA_COLUMNS))
    along_m = warps if is_chained and rows >= _MMA_ROWS * warps else 1
    along_n = 1
    while along_m * along_n < warps:
        if rows // along_m > _MMA_ROWS and rows // along_m >= columns // along_n:
            along_m *= 2
        elif columns // along_n > _MMA_COLUMNS:
            along_n *= 2
        else:
            along_m *= 2
    return Mma(2, 0, (along_m, along_n), (_MMA_ROWS, _MMA_COLUMNS))


def _fma_encoding(dot: tt.DotOp, threads: Threads) -> Blocked:
    """A thread's square of up to 4x4 uses each operand that it loads several times."""
    shape = shape_of(dot.result)
    side = max(n for n in (1, 2, 4) if n == 1 or n * n * math.prod(threads) <= math.prod(shape))
    sizes = (1,) * (len(shape) - 2) + tuple(min(side, size) for size in shape[-2:])
    return dealt_out(shape, sizes=sizes, order=last_dim_first(len(shape)), threads=threads)


def lay_out_dots(module: ir.Operation) -> None:
    threads, target = threads_of_module(module), architecture_of(module)
    for function in functions(module).values():
        dots, results = _dots(function), dict[ir.Value, Mma | Blocked]()
        chained = {
            op.result
            for dot in dots
            for source in _sources([dot.a], passes_broadcasts=True)
            if isinstance(source, tt.DotOp)
            for op in (source, dot)
        }
        for dot in dots:
            element = element_type(dot.a)
            if not _fits_mma(dot, target):
                results[dot.result] = _fma_encoding(dot, threads)
                _widen_operands(dot, element_type(dot.result))
                continue
            results[dot.result] = _mma_encoding(dot, threads.warps, dot.result in chained)
            if isinstance(element, ir.FloatType) and element.width == 8:
                _widen_operands(dot, ir.F16Type.get())  # Few cards have an `mma` for fp8.
        if not dots:
            continue
        graph = LayoutGraph(function)
        choices = graph.present_choices()
        for node in graph.nodes:
            if not isinstance(node.op, tt.DotOp):
                continue
            result = results[node.op.result]
            choices[node] = Choice(result, result)
            if node.uses and (side := node.uses[0].number) < 2:
                width = _REGISTER_BYTES // element_bytes(node.uses[0].value.type)
                operand = DotOperand(side, result, width if isinstance(result, Mma) else 0)
                choices[node] = Choice(operand, operand)
        rewrite(graph, choices)
