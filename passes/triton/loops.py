"""Changes what an `scf.for` carries. An op's results are fixed, so that takes a new op."""

from collections.abc import Sequence
from typing import NamedTuple

from mosaic_opt.core.ir import definition, erase_dead_ops, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import scf
from mosaic_opt.passes.triton.kinds import is_pure

BOUNDS = 3
"""How many of a loop's operands come before the first values of what it carries."""


class Carried(NamedTuple):
    """One value that a loop carries."""

    first: ir.Value
    argument: ir.Value
    yielded: ir.Value
    result: ir.Value | None


def terminator(loop: scf.ForOp) -> ir.OpView:
    body: ir.Block = loop.body
    return body.operations[len(body.operations) - 1]


def carried_by(loop: scf.ForOp) -> list[Carried]:
    count, end = len(loop.results), terminator(loop)
    return [
        Carried(
            loop.operands[BOUNDS + n], loop.body.arguments[1 + n], end.operands[n], loop.results[n]
        )
        for n in range(count)
    ]


def carry(loop: scf.ForOp, values: Sequence[Carried]) -> scf.ForOp:
    """Replaces a loop by one that carries these. Its body must have their arguments already."""
    body, end = loop.body, terminator(loop)
    yielded = [value.yielded for value in values]
    ir.Operation.create("scf.yield", [], yielded, loc=end.location, ip=ir.InsertionPoint(end))
    end.erase()
    new = ir.Operation.create(
        "scf.for",
        [value.argument.type for value in values],
        [loop.lowerBound, loop.upperBound, loop.step, *(value.first for value in values)],
        {name: loop.attributes[name] for name in loop.attributes},
        regions=1,
        loc=loop.location,
        ip=ir.InsertionPoint(loop),
    )
    body.append_to(new.regions[0])
    for value, result in zip(values, new.results, strict=True):
        if value.result is not None:
            value.result.replace_all_uses_with(result)
    loop.erase()
    view = new.opview
    assert isinstance(view, scf.ForOp)
    return view


def erase_unused(root: ir.Operation) -> None:
    """Erases dead ops, and what a loop carries only to carry it on, such as an old pointer."""
    erase_dead_ops(root)
    for op in reversed(nested_ops(root)):
        if isinstance(loop := op.opview, scf.ForOp):
            _drop_unused(loop)
    erase_dead_ops(root)


def _drop_unused(loop: scf.ForOp) -> None:
    values, ops = carried_by(loop), list(loop.body)[:-1]
    yielded = {value.argument: value.yielded for value in values}
    pending = [
        x.argument for x in values if x.result is not None and any(True for _ in x.result.uses)
    ]
    for op in ops:
        if not is_pure(op):
            pending += [x for own in (op, *nested_ops(op)) for x in own.operands]
    live = set()
    while pending:
        if (value := pending.pop()) in live:
            continue
        live.add(value)
        if value in yielded:
            pending.append(yielded[value])
        elif (source := definition(value)) and source.operation.block == loop.body:
            pending += source.operands
    if all(value.argument in live for value in values):
        return
    body = carry(loop, [value for value in values if value.argument in live]).body
    for op in reversed(ops):
        if is_pure(op) and not any(result in live for result in op.results):
            op.erase()
    for number in reversed(range(len(values))):
        if values[number].argument not in live:
            body.erase_argument(1 + number)
