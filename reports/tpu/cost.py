"""What each line of the source costs: static counts of the vreg ops in a recorded lowering."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from mosaic_opt.core.ir import Shape, definition, element_type, is_vector, shape_of
from mosaic_opt.core.locations import source_line
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.costs import Unit, unit_of
from mosaic_opt.layout.tpu.targets import VREG_BYTES
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.accesses import LOADS
from mosaic_opt.passes.tpu.apply.builder import Node, Scope, reachable
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.op_classes import FOLLOWERS
from mosaic_opt.reports.schema import place_of
from mosaic_opt.reports.source import read_source_line
from mosaic_opt.reports.tpu.layouts import padding_share
from mosaic_opt.reports.tpu.runs import StepRuns
from mosaic_opt.reports.tpu.schema import LineJson, RelayoutJson, ValueJson

UNITS: tuple[Unit, ...] = get_args(Unit)
_SHARE_DIGITS = 4


class PlacedVector(NamedTuple):
    """A vector that an op gives, in its layout. It outlives the IR, so a page can draw it."""

    op_name: str
    type: str
    shape: Shape
    element: str
    layout: VectorLayout

    @property
    def vreg_count(self) -> int:
        return self.layout.vreg_count(self.shape)

    @property
    def padding(self) -> float:
        return padding_share(self.layout, self.shape)

    def to_json(self) -> ValueJson:
        return {
            "op": self.op_name,
            "type": self.type,
            "layout": str(self.layout),
            "vregs": self.vreg_count,
            "padding": round(self.padding, _SHARE_DIGITS),
        }


class Line(NamedTuple):
    """The cost of one line of the source, and the distinct vectors that it computes."""

    json: LineJson
    vectors: list[PlacedVector]


class Relayout(NamedTuple):
    """A `tpu.relayout` that takes some vreg ops."""

    op: ir.Operation
    vreg_count: int
    runs: int
    json: RelayoutJson


def count_vreg_ops(lowering: Lowering) -> Counter[tuple[ir.Operation, ir.Block, Unit]]:
    """Returns the vreg ops of each logical op, in one run of the block that they are put into."""
    by_scope = Counter[tuple[ir.Operation, Scope, Unit]]()
    for node in reachable(lowering.builder.effects):
        template, place = node.template, node.place
        if template.cost and (unit := unit_of(template.name, dict(template.attributes))):
            by_scope[place.origin, place.scope, unit] += _weigh(node)
    counts = Counter[tuple[ir.Operation, ir.Block, Unit]]()
    for (op, scope, unit), count in by_scope.items():
        counts[op, (scope.before or op).block, unit] += count
    return counts


class Tally:
    """The vreg ops of one grid step, each charged to the logical op that it came from.

    It reads the logical ops, so it is of use only until the lowering is finished.
    """

    def __init__(self, lowering: Lowering, runs: StepRuns) -> None:
        self._lowering, self._runs = lowering, runs
        self._counts: dict[ir.Operation, Counter[Unit]] = defaultdict(Counter)
        self._in_unknown_loops: set[ir.Operation] = set()
        self._transposing: set[ir.Operation] = set()

        self.totals = Counter[Unit]()
        """Unlike the lines, these leave out the branches that more expensive ones exclude."""
        for (op, block, unit), count in count_vreg_ops(lowering).items():
            self._counts[op][unit] += count * runs.of(block)
            self.totals[unit] += count * runs.in_worst_step(block)
            if runs.is_in_unknown_loop(block):
                self._in_unknown_loops.add(op)
        for node in reachable(lowering.builder.effects):
            if node.template.name == "tpu.transpose" and node.template.cost:
                self._transposing.add(node.place.origin)

    def transposing_ops(self) -> list[ir.Operation]:
        """Returns the logical ops that use the transpose unit, in order."""
        return [op for op in self._lowering.lowered_ops if op in self._transposing]

    def lines(self, source_folder: Path | None) -> list[Line]:
        """Returns the lines that cost something. Ops with no location are grouped by name.

        With no `source_folder`, the text of the lines is left out.
        """
        ops_by_line: dict[tuple[str, int], list[ir.Operation]] = defaultdict(list)
        for op in self._lowering.lowered_ops:
            ops_by_line[source_line(op.location) or (op.name, 0)].append(op)
        return [
            self._describe_line(ops_by_line[key], source_folder)
            for key in sorted(ops_by_line)
            if any(map(self._total, ops_by_line[key]))
        ]

    def _total(self, op: ir.Operation) -> int:
        return self._counts[op].total()

    def _describe_line(self, ops: list[ir.Operation], source_folder: Path | None) -> Line:
        counts = sum((self._counts[op] for op in ops), Counter[Unit]())
        vectors = [vector for op in ops for vector in self._results(op)]
        distinct, place = list(dict.fromkeys(vectors)), place_of(ops[0].location)
        source = None
        if source_folder is not None:
            source = read_source_line(place["file"], place["line"], source_folder)
        json: LineJson = {
            **place,
            "op": max(ops, key=self._total).name,
            "ops": {unit: counts[unit] for unit in UNITS},
            "total": counts.total(),
            "has_unknown_trips": not self._in_unknown_loops.isdisjoint(ops),
            "padding": _mean_padding(vectors),
            "values": [vector.to_json() for vector in distinct],
            "source": source,
        }
        return Line(json, distinct)

    def _results(self, op: ir.Operation) -> Iterator[PlacedVector]:
        for value in filter(is_vector, op.results):
            yield PlacedVector(
                op_name=op.name,
                type=str(value.type),
                shape=shape_of(value),
                element=str(element_type(value)),
                layout=self._lowering.layout(value),
            )

    def relayouts(self) -> list[Relayout]:
        """Returns the relayouts that take some op.

        The others fold into a load, or find their vregs as they need them.
        """
        views = (op.opview for op in self._lowering.lowered_ops if self._total(op))
        return [self._describe_relayout(op) for op in views if isinstance(op, tpu.RelayoutOp)]

    def _describe_relayout(self, op: tpu.RelayoutOp) -> Relayout:
        producer = definition(op.input)
        consumer = next((use.owner for use in op.output.uses), op)
        new_layout = self._lowering.layout(op.output)
        place = place_of(op.location)
        json: RelayoutJson = {
            "file": place["file"],
            "line": place["line"],
            "type": str(op.input.type),
            "ops": self._total(op.operation),
            "from": {
                "op": producer.operation.name if producer else "an argument",
                **place_of(op.input.location),
                "layout": str(self._lowering.layout(op.input)),
            },
            "to": {
                "op": consumer.operation.name,
                **place_of(consumer.location),
                "layout": str(new_layout),
            },
        }
        runs = self._runs.of(op.operation.block)
        return Relayout(op.operation, new_layout.vreg_count(shape_of(op.output)), runs, json)


def _weigh(node: Node) -> int:
    """Returns 1, or for a matmul or transpose the number of vregs that go in and come out."""
    if node.template.name not in ("tpu.matmul", "tpu.transpose"):
        return 1
    # A matmul's third operand, its accumulator, does not pass through the unit.
    return sum(map(_count_vregs, (*node.operands[:2], node)))


def _count_vregs(node: Node) -> int:
    type = ir.VectorType(ir.Type.parse(node.template.type))
    return -(-math.prod(type.shape) * bitwidth(type.element_type) // (8 * VREG_BYTES))


def _mean_padding(vectors: Iterable[PlacedVector]) -> float | None:
    """Returns the share of padding in the vectors that are loaded or computed.

    The result of a reshape or the like is left out, as it may never be put in vregs.
    """
    held = [v for v in vectors if v.op_name in LOADS or v.op_name not in FOLLOWERS]
    vreg_count = sum(vector.vreg_count for vector in held)
    if not vreg_count:
        return None
    padded_vregs = sum(vector.vreg_count * vector.padding for vector in held)
    return round(padded_vregs / vreg_count, _SHARE_DIGITS)
