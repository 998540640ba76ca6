"""Rewrites the ops of a TPU's or a GPU's program that XLA's CPU compiler lacks."""

import re

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from mosaic_opt.programs import hlo, solvers
from mosaic_opt.programs.callbacks import Callbacks

PLACEMENT = "annotate_device_placement"
_ALLOCATION = "AllocateBuffer"
_PINS = ("Pin", "Unpin", "CreateBuffer")
_NATIVE_CALLS = re.compile(
    r"(lapack|blas)_\w+|(xla\.sdy|mhlo|stablehlo|chlo)\..+|Sharding|SPMD\w+|ApproxTopK|TopK"
    r"|LayoutConstraint"
)
"""The custom calls that XLA's CPU compiler knows."""
_PLACING_ATTRIBUTES = ("mhlo.memory_kind", "mhlo.layout_mode")
_DONATING_ATTRIBUTES = ("tf.aliasing_output", "jax.buffer_donor")


def unpin_buffers(module: ir.Module) -> None:
    """Turns the memrefs of `jax.pin` into tensors. Only the chip cares that they do not move."""
    calls = [call for call in hlo.find_ops(module, hlo.CUSTOM_CALL) if hlo.target_of(call) in _PINS]
    if not calls:
        return

    def as_tensor(type: ir.Type) -> ir.Type:
        if not isinstance(type, ir.MemRefType):
            return type
        return ir.RankedTensorType.get(type.shape, type.element_type)

    for op in hlo.find_ops(module):
        blocks = (block for region in op.regions for block in region.blocks)
        for value in (*op.results, *(value for block in blocks for value in block.arguments)):
            value.set_type(as_tensor(value.type))
        if op.name == "func.func":
            old = op.attributes["function_type"].value
            new = ir.FunctionType.get([*map(as_tensor, old.inputs)], [*map(as_tensor, old.results)])
            op.attributes["function_type"] = ir.TypeAttr.get(new)
    for call in calls:
        if len(call.operands):
            hlo.replace_op(call, call.operands)
        else:
            call.attributes["call_target_name"] = ir.StringAttr.get(_ALLOCATION)


def adapt(module: ir.Module, callbacks: Callbacks) -> None:
    """Gives each op that needs one its form for the CPU."""
    for op in hlo.find_ops(module, hlo.CUSTOM_CALL, "stablehlo.dot_general", "stablehlo.composite"):
        with ir.InsertionPoint(op), op.location:
            if op.name == hlo.CUSTOM_CALL:
                _adapt_custom_call(op, callbacks)
            elif op.name == "stablehlo.dot_general":
                _widen_dot(op)
            elif op.attributes["name"].value == "chlo.scan":  # A GPU's cumulative op.
                decomposition = op.attributes["decomposition"]
                call = func.CallOp(list(op.results.types), decomposition, list(op.operands))
                hlo.replace_op(op, call.results)


def _adapt_custom_call(call: ir.Operation, callbacks: Callbacks) -> None:
    target = hlo.target_of(call)
    if target == _ALLOCATION:
        type = ir.RankedTensorType(call.result.type)
        zero = hlo.write_conversion(
            stablehlo.constant(ir.DenseElementsAttr.get(np.int32(0))), type.element_type
        )
        hlo.replace_op(call, [stablehlo.broadcast_in_dim(type, zero, [])])
    elif target == "ApproxTopK":  # This flag has XLA sort, which is exact.
        config = {entry.name: entry.attr for entry in call.attributes["mhlo.backend_config"]}
        config["is_fallback"] = ir.BoolAttr.get(True)
        call.attributes["mhlo.backend_config"] = ir.DictAttr.get(config)
    elif function := solvers.find(call):
        callbacks.replace(call, function)


def _widen_dot(dot: ir.Operation) -> None:
    """Multiplies narrow floats in f32, as a matrix unit does. The CPU lacks most algorithms too."""
    if "algorithm" in dot.attributes:
        del dot.attributes["algorithm"]
    f32 = ir.F32Type.get()
    *factors, product = (ir.RankedTensorType(x.type) for x in (*dot.operands, dot.result))
    elements = [type.element_type for type in (*factors, product)]
    if not isinstance(product.element_type, ir.FloatType) or ir.F64Type.get() in elements:
        return
    for number, factor in enumerate(factors):
        if factor.element_type != f32:
            widened = hlo.write_conversion(dot.operands[number], f32)
            if isinstance(factor.element_type, ir.BF16Type):  # Or XLA may skip the rounding to it.
                widened = stablehlo.reduce_precision(widened, exponent_bits=8, mantissa_bits=7)
            dot.operands[number] = widened
    if product.element_type != f32:
        wide = dot.clone().operation
        wide.result.set_type(ir.RankedTensorType.get(product.shape, f32))
        hlo.replace_op(dot, [hlo.write_conversion(wide.result, product.element_type)])


def drop_placements(module: ir.Module) -> None:
    """Puts everything in one memory and the usual layout, and has no argument donated."""
    for call in hlo.find_ops(module, hlo.CUSTOM_CALL):
        if hlo.target_of(call) == PLACEMENT:
            hlo.replace_op(call, call.operands)
    main = hlo.main_function(module)
    dropped = (*_PLACING_ATTRIBUTES, *_DONATING_ATTRIBUTES)
    for key in "arg_attrs", "res_attrs":
        if key in main.attributes:
            kept = (
                {entry.name: entry.attr for entry in entries if entry.name not in dropped}
                for entries in main.attributes[key]
            )
            main.attributes[key] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, kept)))


def find_foreign_calls(module: ir.Module, ours: tuple[str, ...]) -> list[str]:
    """Returns the custom calls that the CPU cannot run, given the targets that we run for it."""
    targets = {
        hlo.target_of(call)
        for call in hlo.find_ops(module, hlo.CUSTOM_CALL)
        if not solvers.find(call)
    }
    known = {*ours, *_PINS, _ALLOCATION, PLACEMENT}
    return sorted(target for target in targets - known if not _NATIVE_CALLS.fullmatch(target))
