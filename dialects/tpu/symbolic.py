"""Symbolic sizes, as a kernel has them if it was exported with shape polymorphism.

JAX writes each such size as a *placeholder*, counting down from 2147483647, wherever the size would
stand: in types, in attributes and in constants. Two attributes of the module define it:

    tpu.dynamic_dimension_mapping_indices_2147483647 = [{operand_index = 0, dimension_index = 1}]
    tpu.dynamic_dimension_mapping_module_2147483647 = "<StableHLO: the size, from those dimensions>"

A symbolic bound of the grid is also a leading operand of the call, as a dynamic one is. A
`dimension_index` of -1 stands for its value.
"""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, functions
from mosaic_opt.core.signature import Signature
from mosaic_opt.mlir import ir

_INDICES = "tpu.dynamic_dimension_mapping_indices_"
_FORMULA = "tpu.dynamic_dimension_mapping_module_"
_MAX_CALL_DEPTH = 20

SizeOf = Callable[[str, int], int]
"""Takes an input's name and a `dimension_index`, and returns that size."""


def placeholders(op: AnyOp) -> list[int]:
    """Returns the numbers that stand for symbolic sizes in an op's module."""
    module = op.operation
    while module.name != "builtin.module" and module.parent is not None:
        module = module.parent
    suffixes = (name.removeprefix(_FORMULA) for name in module.attributes)
    return [int(suffix) for suffix in suffixes if re.fullmatch(r"\d{10}", suffix)]


def hide_placeholders(signature: Signature, numbers: Collection[int]) -> Signature:
    """Returns a signature with None in the place of each symbolic size."""

    def hide(sizes: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(None if size in numbers else size for size in sizes)

    operands = (replace(operand, shape=hide(operand.shape)) for operand in signature.operands)
    return Signature(signature.grid, tuple(operands))


def deciding_inputs(module: ir.Operation) -> list[str]:
    """Returns the names of the inputs from which the symbolic sizes follow."""
    sources = (_sources(module, placeholder) for placeholder in placeholders(module))
    return sorted({name for listed in sources for name, _ in listed})


def specialize(module: ir.Operation, size_of: SizeOf) -> ir.Operation:
    """Returns a copy of a module with real sizes in the places of its placeholders.

    A constant that happens to equal a placeholder is replaced too, as nothing tells the two apart.
    """
    sizes, copy = {}, module.clone(ip=False).operation
    for placeholder in placeholders(module):
        arguments = [size_of(name, dim) for name, dim in _sources(module, placeholder)]
        try:
            formula = ir.StringAttr(module.attributes[f"{_FORMULA}{placeholder}"]).value
            sizes[str(placeholder)] = str(evaluate(formula, arguments)[0])
        except (LookupError, ValueError, TypeError, ZeroDivisionError) as error:
            message = f"cannot work out the symbolic size {placeholder}: {error}"
            raise OpError(module, message) from None
        del copy.attributes[f"{_FORMULA}{placeholder}"], copy.attributes[f"{_INDICES}{placeholder}"]
    for function in functions(copy).values():
        bounds = function.attributes.get("iteration_bounds")
        if isinstance(bounds, ir.DenseI64ArrayAttr):
            dynamic = ir.ShapedType.get_dynamic_size()
            grid = [dynamic if str(bound) in sizes else bound for bound in bounds]
            function.attributes["iteration_bounds"] = ir.DenseI64ArrayAttr.get(grid, copy.context)
    # The bindings cannot replace a number inside every type and attribute, so the text is edited.
    text = str(copy.get_asm(print_generic_op_form=True, enable_debug_info=True))
    numbers = r'"(?:[^"\\]|\\.)*"|(?<![\d.-])\d{10}(?![\d.])'  # A string matches to be skipped.
    text = re.sub(numbers, lambda found: sizes.get(found[0], found[0]), text)
    return ir.Operation.parse(text, context=module.context).operation


def _sources(module: ir.Operation, placeholder: int) -> list[tuple[str, int]]:
    try:
        entries = map(ir.DictAttr, ir.ArrayAttr(module.attributes[f"{_INDICES}{placeholder}"]))
        return [
            (
                f"in{ir.IntegerAttr(entry['operand_index']).value}",
                ir.IntegerAttr(entry["dimension_index"]).value,
            )
            for entry in entries
        ]
    except (KeyError, ValueError):
        raise OpError(module, f"{_INDICES}{placeholder} is missing or malformed") from None


def _divide(a: int, b: int) -> int:
    """Rounds towards zero, as StableHLO does."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATIONS: Mapping[str, Callable[..., int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "remainder": lambda a, b: a - b * _divide(a, b),
    "negate": operator.neg,
    "sign": lambda a: (a > 0) - (a < 0),
    "maximum": max,
    "minimum": min,
    "and": operator.and_,
    "or": operator.or_,
    "convert": int,
    "select": lambda condition, a, b: a if condition else b,
    **{
        f"compare {name}": getattr(operator, name.lower())
        for name in ["EQ", "NE", "LT", "LE", "GT", "GE"]
    },
}
_FUNCTION = re.compile(r"func\.func \w+ @(\w+)\(.*\n((?:.*\n)*?) *return (.*?) :")
_VALUE = re.compile(r"%[\w#]+")
_STATEMENT = re.compile(r"(%\w+)(?::\d+)? = (?:stablehlo\.|func\.)?(\w+) +(.*?) :")


def evaluate(
    formula: str, arguments: Sequence[int], name: str = "main", depth: int = 0
) -> list[int]:
    """Runs a function of scalar StableHLO, as JAX prints one for a size.

    >>> evaluate('''func.func public @main(%arg0: tensor<i32>) -> tensor<i32> {
    ...   %c = stablehlo.constant dense<8> : tensor<i32>
    ...   %0 = stablehlo.multiply %arg0, %c : tensor<i32>
    ...   return %0 : tensor<i32>''', [3])
    [24]
    """
    if depth > _MAX_CALL_DEPTH:
        raise ValueError("its formula calls itself")
    body, returned = {found[0]: found[1:] for found in _FUNCTION.findall(formula)}[name]
    values = {f"%arg{number}": argument for number, argument in enumerate(arguments)}
    for target, op, rest in _STATEMENT.findall(body):
        operands = [values[operand] for operand in _VALUE.findall(rest)]
        if op == "constant":
            values[target] = int(rest.removeprefix("dense<").removesuffix(">"))
        elif op == "call":
            results = evaluate(formula, operands, rest[1:].partition("(")[0], depth + 1)
            values[target] = results[0]
            values |= {f"{target}#{number}": result for number, result in enumerate(results)}
        else:
            key = f"compare {rest.partition(',')[0]}" if op == "compare" else op
            values[target] = int(_OPERATIONS[key](*operands))
    return [values[result] for result in _VALUE.findall(returned)]
