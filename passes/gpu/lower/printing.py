"""The ops that print a vector when the kernel runs, or a layout now."""

import sys
from collections.abc import Sequence

import numpy as np

from mosaic_opt.core.ir import is_vector, shape_of
from mosaic_opt.core.text import printable
from mosaic_opt.layout.gpu.pieces import first_holders
from mosaic_opt.layout.gpu.registers import THREADS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.conversions import is_narrow_float
from mosaic_opt.passes.gpu.lower.lowering import NOT_INFERRED, Lowering, Result, inferred, lowers
from mosaic_opt.passes.gpu.lower.writer import bit_width, require
from mosaic_opt.passes.rewrite import integer_type


@lowers("mosaic_gpu.debug_print")
def lower_print(op: mosaic_gpu.DebugPrintOp, w: Lowering) -> Sequence[Result]:
    """Each element gets a line, on which its index comes before it. A splat gets one in all."""
    registers, shape = w.held(op.value), shape_of(op.value)
    require(not is_narrow_float(registers.type), f"cannot print {registers.type}; extend it first")
    before, found, after = op.format.value.replace("%", "%%").partition("{}")
    require(found, "must have {} in its format, where the element goes")
    is_float = isinstance(registers.type, ir.FloatType)
    dims = 0 if registers.is_splat else len(shape)
    index = f"[{', '.join(['%d'] * dims)}]: " if dims else ""
    line = ir.StringAttr.get(f"{before}{index}{'%f' if is_float else '%lld'}{after}\n")
    held = registers.table.reshape(THREADS, -1)
    for element, own, is_first in zip(
        registers.elements, held.T, first_holders(held).T, strict=True
    ):
        inside = w.only_if(w.threads.flag(w, is_first))
        place = [inside.value(inside.by_thread(x)) for x in np.unravel_index(own, shape)[:dims]]
        type = ir.F64Type.get() if is_float else integer_type(64)
        number = inside.resize(inside.scalar(element), type, signed=bit_width(registers.type) > 1)
        inside.create("gpu.printf", [], [*place, number], {"format": line})
    return []


@lowers("mosaic_gpu.print_layout")
def lower_print_layout(op: mosaic_gpu.PrintLayoutOp, w: Lowering) -> Sequence[Result]:
    """It prints to standard error, since the module may go to standard output."""
    layouts = inferred(op, "in_layouts" if is_vector(op.value) else "in_tmem_layouts")
    require(layouts, f"has no layout; {NOT_INFERRED}")
    print(printable(op.format.value.replace("{}", str(layouts[0]))), file=sys.stderr)
    return []
