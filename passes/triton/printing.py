"""What the two analyses print. It goes to standard error, as the module goes to standard output."""

import sys

from mosaic_opt.core.ir import element_type, nested_ops
from mosaic_opt.core.locations import nearest_location, source_position
from mosaic_opt.core.text import printable
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.passes.triton.allocation import Allocation
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.hazards import HazardAnalysis


def say(op: ir.OpView | ir.Operation, severity: str, text: str) -> None:
    where = source_position(nearest_location(op)) or "<unknown>"
    print(printable(f"{where}: {severity}: '{op.operation.name}' {text}"), file=sys.stderr)


def print_hazards(module: ir.Operation) -> None:
    for earlier, later in HazardAnalysis(Allocation(module)).find():
        both, verbs = earlier.bytes & later.bytes, ("read", "write")
        extent = f"{both.bit_count():,} bytes from {(both & -both).bit_length() - 1:,} on"
        say(
            later.op,
            "remark",
            f"has a hazard on {extent}: {verbs[later.writes]} after {verbs[earlier.writes]}",
        )
        say(earlier.op, "note", f"{verbs[earlier.writes]}s them, with no barrier between")


def print_axis_facts(module: ir.Operation) -> None:
    analysis = AxisAnalysis(module)
    for op in nested_ops(module):
        for result in op.results:
            if isinstance(element_type(result), ir.IntegerType | tt.PointerType):
                contiguity, divisibility, constancy = map(
                    list, zip(*analysis.of(result).axes, strict=True)
                )
                say(op, "remark", f"has {contiguity = }, {divisibility = }, {constancy = }")
