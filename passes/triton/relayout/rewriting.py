"""Gives a function the encodings that were chosen, with the conversions and copies they need."""

from collections import defaultdict
from collections.abc import Container

from mosaic_opt.core.ir import definition
from mosaic_opt.dialects.triton.encodings import encoded_type, is_tensor
from mosaic_opt.layout.triton.distributed import Encoding, Slice
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf, tt, ttg
from mosaic_opt.passes.triton.loops import Carried, carried_by, carry, erase_unused
from mosaic_opt.passes.triton.relayout.graph import Choices, LayoutGraph
from mosaic_opt.passes.triton.relayout.recomputation import tensor_operands, unconverted

Version = tuple[ir.Value, Encoding]
"""A tensor of the old function, in one encoding."""


def _set_encoding(value: ir.Value, encoding: Encoding) -> None:
    value.set_type(type := encoded_type(value, encoding))
    if isinstance(op := definition(value), arith.ConstantOp):
        element = ir.DenseElementsAttr(op.attributes["value"]).get_splat_value()
        op.attributes["value"] = ir.DenseElementsAttr.get_splat(type, element)


def _block_of(value: ir.Value) -> ir.Block:
    op = definition(value)
    return op.operation.block if op else ir.BlockArgument(value).owner


def _ancestor_in(block: ir.Block, op: ir.Operation) -> ir.Operation:
    """Returns the op of a block that holds another, or the block's last if none does."""
    while op.block != block:
        if op.name == "tt.func" or op.parent is None:
            return list(block)[-1].operation
        op = op.parent
    return op


class _Rewriter:
    """New ops go beside the old ones, which stay until nothing uses them."""

    def __init__(self, graph: LayoutGraph, loaded_again: Container[Version]) -> None:
        self._graph, self._loaded_again = graph, loaded_again
        self.versions: dict[Version, ir.Value] = {}
        self.sources = {node: [unconverted(x.value) for x in node.uses] for node in graph.nodes}
        """What the operands of each node were at first."""
        self._producers = {edge.value: edge.producer for edge in graph.edges}
        self._conversions: dict[Version, ir.Operation] = {}
        self._added: dict[ir.Value, list[Carried]] = defaultdict(list)
        """What each loop is to carry besides. Its counter stands for it: an op's hash changes."""

    def get(self, value: ir.Value, encoding: Encoding, user: ir.Operation) -> ir.Value:
        if (known := self.versions.get((value, encoding))) is not None:
            return known
        if value in self._graph.recomputed or (value, encoding) in self._loaded_again:
            self._recompute(value, encoding)
            return self.versions[value, encoding]
        return self._convert(value, encoding, user)

    def _convert(self, value: ir.Value, encoding: Encoding, user: ir.Operation) -> ir.Value:
        """Converts as late as it can without entering a loop, since buffers may be free by then."""
        place = _ancestor_in(_block_of(value), user)
        if (op := self._conversions.get((value, encoding))) is None:
            type, ip = encoded_type(value, encoding), ir.InsertionPoint(place)
            op = ttg.ConvertLayoutOp(type, value, loc=user.location, ip=ip).operation
            self._conversions[value, encoding] = op
        elif place.is_before_in_block(op):
            op.move_before(place)
        return op.result

    def _recompute(self, value: ir.Value, encoding: Encoding) -> None:
        """The copy goes right beside the op, so that a load passes no store."""
        op = definition(value) or _block_of(value).owner
        if isinstance(op, scf.ForOp):
            self._carry_again(op, value, encoding)
            return
        copy = op.operation.clone(ir.InsertionPoint(op)).operation
        _set_encoding(copy.result, encoding)
        self.versions[value, encoding] = copy.result
        before = Slice(op.axis.value, encoding) if isinstance(op, tt.ExpandDimsOp) else encoding
        numbers = [number for number, operand in enumerate(op.operands) if is_tensor(operand)]
        load = self._producers.get(value)
        sources = self.sources[load] if load else tensor_operands(op)
        for number, source in zip(numbers, sources, strict=True):
            copy.operands[number] = self.get(source, before, copy)

    def _carry_again(self, loop: scf.ForOp, value: ir.Value, encoding: Encoding) -> None:
        """The loop's new result has a stand-in until the loop is made anew."""
        old = next(x for x in carried_by(loop) if value in (x.argument, x.result))
        assert old.result is not None
        type, location = encoded_type(value, encoding), loop.location
        argument = loop.body.add_argument(type, location)
        after = ir.InsertionPoint.after(loop)
        result = ir.Operation.create("ub.poison", [type], loc=location, ip=after).result
        self.versions[old.argument, encoding], self.versions[old.result, encoding] = (
            argument,
            result,
        )
        added = self._added[loop.induction_variable]
        place = len(added)
        added.append(old)
        first, yielded = (
            self.get(unconverted(end), encoding, loop.operation) for end in (old.first, old.yielded)
        )
        added[place] = Carried(first, argument, yielded, result)

    def finish_loops(self) -> None:
        """One loop's new result may be what another carries, so the stand-ins are replaced last."""
        replacements: list[tuple[Carried, ir.Value]] = []
        for counter, added in self._added.items():
            loop = _block_of(counter).owner
            assert isinstance(loop, scf.ForOp)
            new = carry(loop, carried_by(loop) + [x._replace(result=None) for x in added])
            replacements += zip(added, list(new.results)[-len(added) :], strict=True)
        for carried, result in replacements:
            assert carried.result is not None
            carried.result.replace_all_uses_with(result)


def rewrite(graph: LayoutGraph, choices: Choices, loaded_again: Container[Version] = ()) -> None:
    """Leaves the graph stale. `loaded_again` has the loads that are repeated, and not converted."""
    rewriter = _Rewriter(graph, loaded_again)
    for node in graph.nodes:
        for result in node.results:
            _set_encoding(result, choices[node].after)
            rewriter.versions[result, choices[node].after] = result
    for node in graph.nodes:
        for (op, number), source in zip(node.uses, rewriter.sources[node], strict=True):
            op.operands[number] = rewriter.get(source, choices[node].before, op.operation)
    rewriter.finish_loops()
    erase_unused(graph.function)
