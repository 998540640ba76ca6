"""The kinds of ops that the passes treat alike."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import element_type, nested_ops
from mosaic_opt.dialects.triton.encodings import (
    EncodingError,
    element_bytes,
    encoding_of,
    is_tensor,
)
from mosaic_opt.dialects.triton.scratch import TOTAL, number_of
from mosaic_opt.layout.triton.cards import Architecture
from mosaic_opt.layout.triton.distributed import Threads
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt

_ELEMENTWISE = {
    *("tt.addptr", "tt.bitcast", "tt.clampf", "tt.fp_to_fp", "tt.int_to_ptr", "tt.mulhiui"),
    *("tt.precise_divf", "tt.precise_sqrt", "tt.ptr_to_int", "ub.poison"),
}
_SHAPING = {
    *("tt.broadcast", "tt.expand_dims", "tt.make_range", "tt.splat", "tt.get_program_id"),
    *("tt.get_num_programs", "tt.join", "tt.reshape", "tt.split", "tt.trans", "ttg.convert_layout"),
}
_EVENTS = {
    "cast": "arith.extf arith.truncf arith.sitofp arith.uitofp arith.fptosi arith.fptoui"
    " tt.fp_to_fp",
    "special": "arith.divf math.exp math.exp2 math.sqrt math.rsqrt",
    "long": "arith.divsi arith.divui arith.remsi arith.remui arith.remf math.log math.log2 math.sin"
    " math.cos math.erf tt.precise_divf tt.precise_sqrt tt.extern_elementwise",
}
_EVENT_OF = {name: event for event, names in _EVENTS.items() for name in names.split()}


def is_elementwise(op: ir.OpView) -> bool:
    """Says whether each element of the results needs only the same element of the operands."""
    if isinstance(op, tt.ElementwiseInlineAsmOp):
        return bool(op.pure.value and op.packed_element.value == 1)
    if isinstance(op, tt.ExternElementwiseOp):
        return bool(op.pure.value)
    name = op.operation.name
    return name.startswith(("arith.", "math.")) or name in _ELEMENTWISE


def is_pure(op: ir.OpView) -> bool:
    """Says whether an op has no region, and may be repeated or dropped."""
    return op.operation.name in _SHAPING or is_elementwise(op)


def event_of(op: ir.OpView) -> str | None:
    """Returns the event of `layout/triton/costs.py` that an op takes for each register."""
    if not is_elementwise(op) or not len(op.operands):
        return None
    is_wide = element_bytes(element_type(op.results[0])) == 8
    return _EVENT_OF.get(op.operation.name, "wide" if is_wide else "simple")


def find_unknown(module: ir.Operation) -> tuple[ir.Operation, str] | None:
    """Returns the first op whose tensors we cannot place in threads, and what it uses."""
    known: set[ir.Type] = set()
    for op in nested_ops(module):
        if op.name.startswith(("ttng.tc_gen5", "ttng.tmem")):
            return op, "uses tensor memory, which is only read and written"
        arguments = [x for region in op.regions for block in region.blocks for x in block.arguments]
        for value in (*op.results, *arguments):
            if is_tensor(value) and value.type not in known:
                known.add(value.type)
                try:
                    encoding_of(value)
                except EncodingError as error:
                    return op, str(error)
    return None


def threads_of_module(module: ir.Operation) -> Threads:
    """Raises `OpError` unless the module is TTGIR whose layouts may still change."""
    if (warps := number_of(module, "ttg.num-warps")) is None:
        raise OpError(module, "this pass needs TTGIR; --triton-compile makes that from TTIR")
    if TOTAL in module.attributes:
        message = f"this module has {TOTAL}, so its layouts are final; give the .ttgir of the cache"
        raise OpError(module, message)
    if unknown := find_unknown(module):
        raise OpError(unknown[0], f"'{unknown[0].name}' {unknown[1]}")
    return Threads(number_of(module, "ttg.threads-per-warp") or 32, warps)


def architecture_of(module: ir.Operation) -> Architecture:
    target = module.attributes.get("ttg.target")
    try:
        return Architecture.parse(target.value if isinstance(target, ir.StringAttr) else "")
    except ValueError:
        raise OpError(module, 'this pass needs a ttg.target such as "cuda:90"') from None
