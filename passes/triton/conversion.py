"""Takes TTIR to TTGIR with the plainest layouts, and then gives each access a layout of its own."""

import math

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_bits, functions, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import is_tensor, pointee_bytes
from mosaic_opt.layout.triton.cards import Architecture
from mosaic_opt.layout.triton.costs import VECTOR_BYTES
from mosaic_opt.layout.triton.distributed import (
    Blocked,
    DotOperand,
    Encoding,
    Threads,
    dealt_out,
    last_dim_first,
    plain_encoding,
)
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tt
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.kinds import threads_of_module
from mosaic_opt.passes.triton.relayout.graph import LayoutGraph
from mosaic_opt.passes.triton.relayout.nodes import Choice, Expansion, Node, Split
from mosaic_opt.passes.triton.relayout.rewriting import rewrite

_BY_TRITON = "compile it with Triton, and give the .ttgir to --triton-optimize"
_ACCESSES = tt.LoadOp, tt.StoreOp, tt.AtomicRMWOp, tt.AtomicCASOp


def _check(op: ir.OpView) -> None:
    values = [*op.operands, *op.results]
    if any(isinstance(value.type, tt.DescriptorType) for value in values):
        raise OpError(op, f"tensor descriptors cannot be compiled here; {_BY_TRITON}")
    if isinstance(op, tt.DotScaledOp):
        raise OpError(op, f"a scaled dot cannot be compiled here; {_BY_TRITON}")
    if isinstance(op, tt.FuncOp):
        signature = ir.FunctionType(op.function_type.value)
        if any(isinstance(x, ir.RankedTensorType) for x in signature.inputs + signature.results):
            raise OpError(op, "a function cannot take or give a tensor; let Triton inline it")
    if any(is_tensor(value) and not shape_of(value) for value in values):
        raise OpError(op, "a tensor of rank 0 has no layout; use a scalar")
    if isinstance(op, arith.ConstantOp) and len(constant_bits(op.attributes["value"])) > 1:
        raise OpError(op, "Triton takes only constants whose elements are all the same")


def _concatenate_by_joining(op: tt.CatOp) -> None:
    """`tt.cat` may give any order, and this one needs no rule of its own for layouts."""
    writer, type = OpWriter(op), ir.RankedTensorType(op.lhs.type)
    rank, element = type.rank, type.element_type
    pairs = writer.op("tt.join", ir.RankedTensorType.get([*type.shape, 2], element), op.lhs, op.rhs)
    order = ir.DenseI32ArrayAttr.get([rank, *range(rank)])
    halves = writer.op(
        "tt.trans", ir.RankedTensorType.get([2, *type.shape], element), pairs, order=order
    )
    op.result.replace_all_uses_with(writer.op("tt.reshape", op.result.type, halves))
    op.erase()


def _plain_choice(node: Node, threads: Threads) -> Choice:
    before = after = plain_encoding(node.shape, threads)
    if isinstance(node.op, tt.DotOp) and node.uses and (side := node.uses[0].number) < 2:
        operand = DotOperand(side, plain_encoding(shape_of(node.op.result), threads))
        return Choice(operand, operand)
    ends: tuple[Encoding | None, Encoding | None]
    if isinstance(node, Expansion | Split):
        ends = node.backward(after := plain_encoding(node.result_shape, threads)), after
    else:
        ends = before, node.forward(before)
    assert ends[0] and ends[1], "every op takes a plain encoding"
    return Choice(ends[0], ends[1])


def convert_to_ttgir(module: ir.Operation, target: Architecture, warps: int) -> None:
    if "ttg.num-warps" in module.attributes:
        raise OpError(module, "this is TTGIR already; give the .ttir, or use --triton-optimize")
    if not any(op.name == "tt.func" for op in nested_ops(module)):
        raise OpError(module, "this is not Triton IR, since it has no tt.func")
    for op in (op.opview for op in nested_ops(module)):
        _check(op)
        if isinstance(op, tt.CatOp):
            _concatenate_by_joining(op)
        elif isinstance(op, tt.ReshapeOp) and op.allow_reorder:
            del op.attributes["allow_reorder"]
    threads = Threads(target.lanes, warps)
    for function in functions(module).values():
        graph = LayoutGraph(function)
        rewrite(graph, {node: _plain_choice(node, threads) for node in graph.nodes})
    for name, number in ("num-ctas", 1), ("num-warps", warps), ("threads-per-warp", target.lanes):
        module.attributes[f"ttg.{name}"] = integer_attribute(number, 32)
    module.attributes["ttg.target"] = ir.StringAttr.get(str(target))


def _coalesced(pointers: ir.Value, analysis: AxisAnalysis, threads: Threads) -> Blocked:
    """A mask may narrow the access, but it does not change the layout."""
    shape, axes, size = shape_of(pointers), analysis.of(pointers).axes, pointee_bytes(pointers)
    order = tuple(sorted(last_dim_first(len(shape)), key=lambda dim: -axes[dim].contiguity))
    contiguity, divisibility, _ = axes[order[0]]
    per_thread = math.prod(shape) // math.prod(threads)
    run = max(min(contiguity, divisibility // size, VECTOR_BYTES // size, per_thread), 1)
    sizes = tuple(run if dim == order[0] else 1 for dim in range(len(shape)))
    return dealt_out(shape, sizes=sizes, order=order, threads=threads)


def coalesce(module: ir.Operation) -> None:
    threads, analysis, plans = threads_of_module(module), AxisAnalysis(module), []
    for function in functions(module).values():
        graph = LayoutGraph(function)
        plans.append((graph, choices := graph.present_choices()))
        for node in graph.nodes:
            if isinstance(node.op, _ACCESSES):
                encoding = _coalesced(node.op.operands[0], analysis, threads)
                choices[node] = Choice(encoding, encoding)
    for plan in plans:
        rewrite(*plan)
