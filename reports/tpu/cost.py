"""What each line of the source costs: static counts, from a lowering that is recorded."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

from mosaic_opt.core.diagnostics import source_line
from mosaic_opt.core.ir import nested_ops, vector_ops
from mosaic_opt.dialects.tpu.convention import KernelFunction
from mosaic_opt.layout.tpu.costs import Unit, unit_of
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS
from mosaic_opt.passes.tpu.apply.builder import Node, Scope, reachable
from mosaic_opt.passes.tpu.apply.lowering import Lowering
from mosaic_opt.passes.tpu.ir_views import (
    Kind,
    definition,
    is_float,
    is_vector,
    shape_of,
    trip_count,
    width_of,
)
from mosaic_opt.passes.tpu.legalize.matmul import dimension_numbers
from mosaic_opt.passes.tpu.op_classes import FLOAT_ARITHMETIC, FOLLOWERS, REDUCTIONS
from mosaic_opt.reports.tpu.subject import Record, place

UNITS: tuple[Unit, ...] = get_args(Unit)


def _vregs(type: str) -> int:
    return -(-math.prod(map(int, re.findall(r"\d+", type)[:3])) // (SUBLANES * LANES * 32))


def counted(node: Node) -> tuple[Unit, int] | None:
    """A matmul or transpose counts the vregs that go in and come out."""
    spec = node.spec
    if not spec.cost or (unit := unit_of(spec.name, dict(spec.attributes))) is None:
        return None
    if spec.name not in ("tpu.matmul", "tpu.transpose"):
        return unit, 1
    return unit, sum(_vregs(each.spec.type) for each in (*node.operands[:2], node))


def runs(scope: Scope) -> tuple[int, bool]:
    """How often a block runs in a grid step, and whether a loop of unknown length counts as 1."""
    trips = [each.trips for each in scope.visible]
    return math.prod(1 if each is None else each for each in trips), None in trips


def times(op: ir.Operation) -> int:
    count = 1
    while (parent := op.parent) is not None:
        trips, op = trip_count(parent), parent
        count *= 1 if trips is None else trips
    return count


def padding_share(ctx: Lowering, value: ir.Value) -> tuple[int, float]:
    """A value's vregs, and how much of them holds no element. Copies are no padding."""
    layout, shape = ctx.layout(value), shape_of(value)
    *leading, rows, columns = layout.with_implicit(shape, 1)
    sides = (
        n if offset is not None else w
        for n, offset, w in zip((rows, columns), layout.offsets, layout.window, strict=True)
    )
    count = layout.vreg_count(shape)
    return count, 1 - math.prod((*leading, *sides)) / (count * math.prod(layout.window))


class Tally:
    def __init__(self, ctx: Lowering) -> None:
        self.ctx = ctx
        self.by_op: dict[ir.Operation, Counter[str]] = defaultdict(Counter)
        self.open_ended: set[ir.Operation] = set()
        self.transposers: set[ir.Operation] = set()
        groups = Counter[tuple[ir.Operation, Scope, Unit]]()
        for node in reachable(ctx.builder.effects):
            if found := counted(node):
                groups[node.place.origin, node.place.scope, found[0]] += found[1]
                if node.spec.name == "tpu.transpose":
                    self.transposers.add(node.place.origin)
        for (op, scope, unit), count in groups.items():
            repeats, is_open = runs(scope)
            self.by_op[op][unit] += count * repeats
            self.open_ended |= {op} if is_open else set()

    def lines(self) -> list[Record]:
        """Ops that have no location are put together by name."""
        ops: dict[tuple[str, int], list[ir.Operation]] = defaultdict(list)
        for op in self.ctx.replaced:
            ops[source_line(op.location) or (op.name, 0)].append(op)
        records = (self._line(ops[key]) for key in sorted(ops))
        return [each for each in records if each["total"]]

    def _line(self, ops: list[ir.Operation]) -> Record:
        units = sum((self.by_op.get(op, Counter()) for op in ops), Counter[str]())
        values, shares = {}, []
        for op in ops:
            for value in filter(is_vector, op.results):
                count, share = padding_share(self.ctx, value)
                record = {
                    "op": op.name,
                    "type": str(value.type),
                    "layout": str(self.ctx.layout(value)),
                }
                values[tuple(record.values())] = record | {
                    "vregs": count,
                    "padding": round(share, 4),
                }
                if op.name not in FOLLOWERS or op.name in LOADS:
                    shares.append((count, share))
        vregs = sum(count for count, _ in shares)
        return {
            **place(ops[0].location),
            "op": max(ops, key=lambda op: self.by_op.get(op, Counter()).total()).name,
            "ops": {unit: units[unit] for unit in UNITS},
            "total": units.total(),
            "has_unknown_trips": not self.open_ended.isdisjoint(ops),
            "padding": round(sum(count * share for count, share in shares) / vregs, 4)
            if vregs
            else None,
            "values": list(values.values()),
        }

    def relayouts(self) -> Iterator[tuple[ir.Operation, Record]]:
        """Those that take some op. The others fold into a load, or find the vregs as they are."""
        for op in (each for each in self.ctx.replaced if each.name == "tpu.relayout"):
            source, count = op.operands[0], self.by_op.get(op, Counter()).total()
            user = next((use.owner.operation for use in op.result.uses), op)
            if count:
                maker = definition(source)
                yield (
                    op,
                    {
                        **place(op.location),
                        "type": str(source.type),
                        "ops": count,
                        "from": {
                            "op": maker.name if maker else "an argument",
                            **place(source.location),
                            "layout": str(self.ctx.layout(source)),
                        },
                        "to": {
                            "op": user.name,
                            **place(user.location),
                            "layout": str(self.ctx.layout(op.result)),
                        },
                    },
                )


def flops(signature: KernelFunction) -> Record:
    """Of the kernel as it was written. A product and a sum are two."""
    matrix = vector = 0
    for op in vector_ops(signature.function):
        if op.name == "tpu.matmul":
            depth = math.prod(shape_of(op.operands[0])[dim] for dim in dimension_numbers(op)[0])
            matrix += 2 * depth * math.prod(shape_of(op.result)) * times(op)
        elif op.name in (*FLOAT_ARITHMETIC, *REDUCTIONS) and is_float(
            Kind.of(op.operands[0]).element
        ):
            vector += math.prod(shape_of(op.operands[0])) * times(op)
    return {"matrix": matrix, "vector": vector}


def copied_bytes(signature: KernelFunction) -> int:
    """By the kernel's own DMAs. A dynamic size counts as 1."""
    total = 0
    for op in (each for each in nested_ops(signature.function) if each.name == "tpu.enqueue_dma"):
        type = ir.MemRefType(op.operands[0].type)
        total += (
            math.prod(max(each, 1) for each in type.shape)
            * width_of(str(type.element_type))
            // 8
            * times(op)
        )
    return total
