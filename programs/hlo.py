"""Questions about StableHLO in jaxlib's MLIR, whose objects are not those of our own."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

CUSTOM_CALL = "stablehlo.custom_call"
_PREFIXES = {"i": "int", "ui": "uint", "f": "float", "bf": "bfloat"}
_OTHER_TYPES = {"i1": "bool", "complex<f32>": "complex64", "complex<f64>": "complex128"}


class Spec(NamedTuple):
    """The shape and type of an array."""

    shape: tuple[int, ...]
    dtype: np.dtype


def numpy_type(name: str) -> np.dtype:
    """Returns the numpy type for one of MLIR's.

    >>> numpy_type("ui8").name, numpy_type("f8E4M3FN").name
    ('uint8', 'float8_e4m3fn')
    """
    if found := re.fullmatch(r"(i|ui|f|bf)(\d+)(E\w+)?", name):
        suffix = f"_{found[3].lower()}" if found[3] else ""
        name = _OTHER_TYPES.get(name, f"{_PREFIXES[found[1]]}{found[2]}{suffix}")
    return np.dtype(getattr(ml_dtypes, name, _OTHER_TYPES.get(name, name)))


def spec_of(value: ir.Value) -> Spec:
    type = ir.RankedTensorType(value.type)
    return Spec(tuple(type.shape), numpy_type(str(type.element_type)))


def find_ops(root: Any, *names: str) -> list[ir.Operation]:
    """Returns the ops with these names, or else all, under a module or op, as they are printed."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name in names or not names:
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def target_of(call: ir.Operation) -> str:
    return str(call.attributes["call_target_name"].value)


def settings_of(call: ir.Operation) -> dict[str, Any]:
    """Returns the numbers, flags and strings in a custom call's dictionary."""
    for key in "mhlo.backend_config", "backend_config":
        if key in call.attributes and isinstance(config := call.attributes[key], ir.DictAttr):
            return {entry.name: getattr(entry.attr, "value", entry.attr) for entry in config}
    return {}


def main_function(module: ir.Module) -> Any:
    """Raises `KeyError` if there is none."""
    return ir.SymbolTable(module.operation)["main"]


def result_types(module: ir.Module) -> list[ir.Type]:
    return list(main_function(module).attributes["function_type"].value.results)


def result_attributes(module: ir.Module) -> list[dict[str, ir.Attribute]]:
    """Returns the attributes of each result of `main`."""
    main = main_function(module)
    if "res_attrs" not in main.attributes:
        return [{} for _ in result_types(module)]
    return [{entry.name: entry.attr for entry in result} for result in main.attributes["res_attrs"]]


def has_dynamic_shapes(module: ir.Module) -> bool:
    """Says whether any value has a size that refinement has yet to work out."""
    types = (
        value.type
        for op in find_ops(module)
        for value in (*op.operands, *op.results)
        if isinstance(value.type, ir.RankedTensorType)
    )
    return not all(type.has_static_shape for type in types)


def count_partitions(module: ir.Module) -> int:
    """Returns how many devices a program is for."""
    attributes = module.operation.attributes
    return (
        int(attributes["mhlo.num_partitions"].value) if "mhlo.num_partitions" in attributes else 1
    )


def replace_op(op: ir.Operation, values: Iterable[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def constant_integer(value: ir.Value) -> int | None:
    """Returns a scalar that is a constant, or a conversion or clamp of constants."""
    if isinstance(value.owner, ir.Block):
        return None
    op = value.owner.operation
    if op.name == "stablehlo.constant":
        dense = op.attributes["value"]
        is_scalar = isinstance(dense, ir.DenseIntElementsAttr) and len(dense) == 1
        return int(dense[0]) if is_scalar else None
    if op.name not in ("stablehlo.convert", "stablehlo.reshape", "stablehlo.clamp"):
        return None
    numbers = [number for x in op.operands if (number := constant_integer(x)) is not None]
    if len(numbers) < len(op.operands):
        return None
    return sorted(numbers)[len(numbers) // 2]  # A clamp gives the middle one of its three.


def write_integer(type: ir.Type, number: int) -> ir.Value:
    """Writes a constant tensor that is this integer throughout."""
    element = ir.IntegerAttr.get(ir.RankedTensorType(type).element_type, number)
    return stablehlo.constant(ir.DenseElementsAttr.get_splat(type, element))


def write_conversion(value: ir.Value, element: ir.Type) -> ir.Value:
    shape: Sequence[int] = ir.RankedTensorType(value.type).shape
    return stablehlo.convert(ir.RankedTensorType.get(shape, element), value)
