"""The ops that apply a region to elements: reductions, scans and maps.

The region's ops are scalar, but compute just as well on whole arrays, so it runs once for each step
of a tree. With a layout the steps are a GPU's: each thread's registers in turn, then the lanes by
halves, and then the warps. That gives its rounding too.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mosaic_opt.dialects.triton.encodings import layout_of
from mosaic_opt.layout.triton.linear import LinearLayout, independent, span
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.triton.ops.shared import with_scratch
from mosaic_opt.sim.triton.types import reading_encodings
from mosaic_opt.sim.values import Value, arrange

RULES = RuleSet()

Values = Sequence[Value]
_ELEMENTWISE = (
    "arith.",
    "math.",
    "tt.bitcast",
    "tt.clampf",
    "tt.extern_",
    "tt.fp_to_fp",
    "tt.mulhiui",
    "tt.precise_",
)
_MAX_IN_TURN = 32
"""A thread's further registers are combined as a tree, which takes fewer steps."""


def _on_arrays(op: Op) -> Callable[[Frame, Values], Values]:
    """Returns a function that runs the op's region for each element of some arrays of one shape."""
    source = op.source.regions[0]
    expect(len(source.blocks), "has an empty region")
    region, ops = op.translate(source), list(source.blocks[0])[:-1]
    is_plain = len(source.blocks) == 1 and all(
        x.operation.name.startswith(_ELEMENTWISE) for x in ops
    )

    def run(frame: Frame, arguments: Values) -> Values:
        try:
            next(region.run(frame, arguments))
        except StopIteration as end:
            return [value.broadcast(arguments[0].shape) for value in end.value]
        finally:
            frame.agent.site = op.site
        raise Fault("waits inside its region, which cannot be simulated")

    def run_one_by_one(frame: Frame, arguments: Values) -> Values:
        shape = arguments[0].shape
        each = [run(frame, [x[index] for x in arguments]) for index in np.ndindex(shape)]
        return [arrange(lambda *xs: np.reshape(xs, shape), *own) for own in zip(*each, strict=True)]

    return run if is_plain else run_one_by_one


def _order(layout: LinearLayout | None, axis: int, size: int) -> tuple[np.ndarray, int]:
    """Returns the positions along the axis, as (threads, registers), and how many registers.

    The lanes' bits are the highest, as they are combined first of the threads'.
    """
    if layout is None:
        return np.arange(size), 1
    own, lanes, warps = (
        [x[axis] for x in bases] for bases in (layout.registers, layout.lanes, layout.warps)
    )
    steps = independent(own + lanes + warps)
    count = len(independent(own))
    in_lanes = len(independent(own + lanes))
    steps = steps[:count] + steps[in_lanes:] + steps[count:in_lanes]
    expect(1 << len(steps) == size, "has a layout that does not reach every element")
    return span(steps), min(1 << count, _MAX_IN_TURN)


@RULES.add("tt.reduce")
def reduce(op: Op[tt.ReduceOp]) -> Compute:
    combine, axis = _on_arrays(op), op.view.axis.value
    with reading_encodings():
        order, in_turn = _order(layout_of(op.view.srcs[0].type), axis, op.operands[0].shape[axis])

    def compute(frame: Frame, *sources: Value) -> Values:
        lines = [
            source.move(lambda array: np.moveaxis(array, axis, 0)[order]) for source in sources
        ]
        totals: Values = [line[::in_turn] for line in lines]
        for register in range(1, in_turn):
            totals = combine(frame, [*totals, *(line[register::in_turn] for line in lines)])
        while half := totals[0].shape[0] // 2:
            totals = combine(frame, [*(x[:half] for x in totals), *(x[half:] for x in totals)])
        return [total[0] for total in totals]

    return with_scratch(op, compute)


def _joined(*parts: Values) -> Values:
    return [arrange(lambda *xs: np.concatenate(xs), *own) for own in zip(*parts, strict=True)]


@RULES.add("tt.scan")
def scan(op: Op[tt.ScanOp]) -> Compute:
    """Each thread scans its run of neighbours, and the runs' totals are scanned by doubling."""
    combine, axis = _on_arrays(op), op.view.axis.value
    size, step = op.operands[0].shape[axis], -1 if op.view.reverse.value else 1
    with reading_encodings():
        layout = layout_of(op.view.srcs[0].type)
    run = min(layout.run_along(axis), _MAX_IN_TURN) if layout else 1

    def compute(frame: Frame, *sources: Value) -> Values:
        lines = [
            source.move(lambda array: np.moveaxis(array, axis, 0)[::step]) for source in sources
        ]
        prefixes: list[Values] = [[line[::run] for line in lines]]
        for register in range(1, run):
            prefixes.append(combine(frame, [*prefixes[-1], *(x[register::run] for x in lines)]))
        totals, distance = prefixes.pop(), 1
        while distance < size // run:
            later = combine(
                frame, [*(x[:-distance] for x in totals), *(x[distance:] for x in totals)]
            )
            totals, distance = _joined([x[:distance] for x in totals], later), 2 * distance
        for number, own in enumerate(prefixes if size > run else ()):
            later = combine(frame, [*(x[:-1] for x in totals), *(x[1:] for x in own)])
            prefixes[number] = _joined([x[:1] for x in own], later)

        def restore(*by_register: np.ndarray) -> np.ndarray:
            whole = np.stack(by_register, axis=1).reshape(lines[0].shape)
            return np.moveaxis(whole[::step], 0, axis)

        return [arrange(restore, *own) for own in zip(*prefixes, totals, strict=True)]

    return with_scratch(op, compute)


@RULES.add("tt.map_elementwise")
def map_elements(op: Op[tt.MapElementwiseOp]) -> Compute:
    apply, count = _on_arrays(op), len(op.source.regions[0].blocks[0].arguments)
    expect(
        op.view.pack.value == 1 and count == len(op.operands),
        "can be simulated only with a pack of 1",
    )
    return lambda frame, *sources: apply(frame, sources)
