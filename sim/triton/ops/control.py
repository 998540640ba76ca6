"""Calls, the grid, barriers, assertions and printing."""

from typing import Any

import numpy as np

from mosaic_opt.core.text import printable
from mosaic_opt.dialects.triton.scratch import OFFSET, number_of
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.sim.errors import Fault, format_extent, format_index
from mosaic_opt.sim.interpreter import Compute, Frame, Op, Results, RuleSet
from mosaic_opt.sim.ops import func
from mosaic_opt.sim.ops.common.elementwise import do_nothing
from mosaic_opt.sim.triton.program import Program
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_ORDERS_SHARED_MEMORY = 1
"""The bit of a `ttg.barrier` for `local`."""


@RULES.add("tt.call")
def call(op: Op[Any]) -> Compute:
    run, offset = func.call(op), number_of(op.source, OFFSET) or 0

    def compute(frame: Frame[Program], *arguments: Any) -> Results:
        frame.agent.frame_start += offset
        results = yield from run(frame, *arguments)
        frame.agent.frame_start -= offset
        return results  # type: ignore[no-any-return]

    return compute


@RULES.add("tt.return", "tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return")
def leave(op: Op) -> Compute:
    return lambda frame, *operands: operands


@RULES.add("tt.get_program_id")
def program_id(op: Op[tt.GetProgramIdOp]) -> Compute:
    axis = op.view.axis.value
    return lambda frame: Value(np.uint32(frame.agent.index[axis]))


@RULES.add("tt.get_num_programs")
def program_count(op: Op[tt.GetNumProgramsOp]) -> Compute:
    axis = op.view.axis.value
    return lambda frame: Value(np.uint32(frame.agent.machine.grid[axis]))


@RULES.add("gpu.barrier", "ttg.local_barrier", "ttg.barrier")
def barrier(op: Op) -> Compute:
    memories = number_of(op.source, "addrSpace")
    if memories is not None and not memories & _ORDERS_SHARED_MEMORY:
        return do_nothing
    return lambda frame: frame.agent.barrier()


@RULES.add(
    "ttg.local_dealloc",
    "ttng.fence_async_shared",
    "ttng.tensormap_fenceproxy_acquire",
    "rocdl.s.setprio",
    "rocdl.sched.barrier",
)
def hint(op: Op) -> Compute:
    return do_nothing


@RULES.add("tt.assert", "llvm.intr.assume")
def assertion(op: Op) -> Compute:
    message = "assumes what is false"
    if isinstance(op.view, tt.AssertOp):
        message = f"fails: {op.view.message.value}"

    def compute(frame: Frame, condition: Value, *others: Value) -> None:
        is_false = ~op.mask(condition, "an assertion's condition")
        if is_false.any():
            notes = [(None, f"it is false for {format_extent(is_false)}")] if is_false.shape else []
            op.interpreter.report(Fault(message, notes))

    return compute


@RULES.add("tt.print")
def print_values(op: Op[tt.PrintOp]) -> Compute:
    """Each element gets one line, with its program and its index, as on a GPU."""
    prefix, is_hex = printable(op.view.prefix.value), op.view.hex.value
    signs = list(map(bool, op.view.isSigned))

    def compute(frame: Frame[Program], *values: Value) -> None:
        log, start = frame.agent.machine.options.log, f"pid {format_index(frame.agent.index)}"
        if not values:
            log(f"{start}{prefix}")
        for number, (value, type, is_signed) in enumerate(
            zip(values, op.operands, signs, strict=True)
        ):
            label = f"{prefix}(operand {number}) " if len(values) > 1 else prefix
            numbers, shadow = type.element.reader(is_signed)(value.bits), value.full_shadow()
            for index in np.ndindex(value.shape):
                text = hex(value.bits[index]) if is_hex else numbers[index]
                line = f"{start} idx {format_index(index)}{label}"
                log(f"{line}{'undefined' if shadow[index] else text}")

    return compute
