"""Chooses a module's layouts by their cost."""

from mosaic_opt.core.ir import functions
from mosaic_opt.dialects.triton.origins import Origins
from mosaic_opt.layout.triton import costs
from mosaic_opt.layout.triton.distributed import DotOperand, Mma, lay_out, unsliced
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.dots import loads_feeding_dots
from mosaic_opt.passes.triton.kinds import threads_of_module
from mosaic_opt.passes.triton.relayout.graph import LayoutGraph
from mosaic_opt.passes.triton.relayout.nodes import Choice, Node
from mosaic_opt.passes.triton.relayout.pricing import FORBIDDEN, Prices
from mosaic_opt.passes.triton.relayout.rewriting import rewrite
from mosaic_opt.passes.triton.relayout.search import Search


def _is_consistent(node: Node, choice: Choice) -> bool:
    """A reshape that may reorder need not be, nor a broadcast of Triton 3.9."""
    if not node.results or not node.uses:
        return True
    after = node.forward(choice.before)
    if after is None:
        return node.backward(choice.after) == choice.before
    return lay_out(after, node.result_shape) == lay_out(choice.after, node.result_shape)


def _must_stay(node: Node, choice: Choice) -> bool:
    op = node.op
    if isinstance(op, tt.AtomicRMWOp | tt.AtomicCASOp):
        return True  # Its time is that of contention, which no model of one program knows.
    if isinstance(op, tt.LoadOp) and op.isVolatile.value:
        return True
    if isinstance(unsliced(choice.after), DotOperand):
        return True
    if type(node) is Node and isinstance(choice.after, Mma) and choice.after.version == 3:
        return True  # It may be the accumulator of a dot that is still in flight.
    return "efficient_layout" in op.attributes or not _is_consistent(node, choice)


def choose_layouts(module: ir.Operation, least_gain: float = 0) -> None:
    """A function stays as it is unless that share of its modelled time is saved."""
    threads, plans = threads_of_module(module), []
    analysis, origins = AxisAnalysis(module), Origins(module)
    for function in functions(module).values():
        graph, feeding = LayoutGraph(function), loads_feeding_dots(function)
        prices = Prices(graph, analysis, origins)
        for node, choice in prices.present.items():
            node.is_pinned = node.is_pinned or node.op in feeding or _must_stay(node, choice)
        search = Search(graph, prices, threads)
        is_miscompiled = search.time >= FORBIDDEN
        search.run()
        limit = (1 - least_gain) * costs.nanoseconds(prices.present_events())
        if not least_gain or is_miscompiled or search.time < limit:
            plans.append((graph, search.choices, prices.loaded_again(search.choices)))
    for plan in plans:
        rewrite(*plan)
