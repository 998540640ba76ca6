"""Edits that make a program less general: one platform, fixed sizes, and placed results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

from mosaic_opt.programs import hlo, jax_internals
from mosaic_opt.programs.cpu_forms import PLACEMENT
from mosaic_opt.programs.stored import Program, evaluate_shape, takes_platform_index

_IS_POLYMORPHIC = "jax.uses_shape_polymorphism"
_MAX_SIZE = (1 << 31) - 1
"""JAX computes with symbolic sizes in 32 bits."""


# One platform.


def keep_platform(program: Program, platform: str) -> None:
    """Makes the platform index a constant, and drops the branches that this rules out."""
    module, index = program.module, _index_of(program, platform)
    functions = hlo.find_ops(module, "func.func")
    narrowed = {f.attributes["sym_name"].value for f in functions if takes_platform_index(f)}
    for call in hlo.find_ops(module, "func.call"):
        if call.attributes["callee"].value in narrowed:
            operands, attributes = list(call.operands)[1:], {"callee": call.attributes["callee"]}
            with ir.InsertionPoint(call), call.location:
                new = ir.Operation.create("func.call", call.results.types, operands, attributes)
            hlo.replace_op(call, new.results)
    for function in filter(takes_platform_index, functions):
        _bind_first_argument(function, index)
    _take_constant_branches(module)
    passes = "builtin.module(symbol-dce,cse)"  # The second also drops the unused constants.
    passmanager.PassManager.parse(passes).run(module.operation)
    if not hlo.has_dynamic_shapes(module):
        module.operation.attributes[_IS_POLYMORPHIC] = ir.BoolAttr.get(False)
    if program.platforms:
        program.platforms = (program.platforms[index],)


def _index_of(program: Program, platform: str) -> int:
    if platform in program.platforms:
        return program.platforms.index(platform)
    if program.platforms:
        listed = ", ".join(program.platforms)
        raise program.error(f"the program is not for '{platform}'; its platforms are: {listed}")
    if not takes_platform_index(hlo.main_function(program.module)):
        return 0
    count = max(_platform_counts(program.module), default=1)
    if not re.fullmatch(r"\d{1,2}", platform) or int(platform) >= count:
        remedy = f"give its place among those that it was exported for, from 0 to {count - 1}"
        raise program.error(f"a module does not name its platforms; {remedy}")
    return int(platform)


def _platform_counts(module: ir.Module) -> list[int]:
    """A branch on the platform index has one region for each platform."""
    counts = []
    for function in filter(takes_platform_index, hlo.find_ops(module, "func.func")):
        users = [use.owner.operation for use in function.regions[0].blocks[0].arguments[0].uses]
        for user in users:
            if user.name == "stablehlo.convert":
                users += [use.owner.operation for use in user.result.uses]
            counts.append(len(user.regions))
    return [count for count in counts if count]


def _bind_first_argument(function: ir.Operation, number: int) -> None:
    block = function.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(block):
        block.arguments[0].replace_all_uses_with(hlo.write_integer(block.arguments[0].type, number))
    block.erase_argument(0)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(list(function.attributes["arg_attrs"])[1:])
    _update_type(function)


def _update_type(function: Any) -> None:
    arguments = function.regions[0].blocks[0].arguments.types
    results = function.attributes["function_type"].value.results
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(arguments, results))


def _take_constant_branches(root: Any) -> None:
    """Puts the branch that is taken in the place of each `case` whose index is a constant."""
    for region in root.operation.regions:
        for block in region.blocks:
            for op in [view.operation for view in block.operations]:
                is_case = op.name == "stablehlo.case"
                index = hlo.constant_integer(op.operands[0]) if is_case else None
                _take_constant_branches(op)
                if index is None:
                    continue
                taken = op.regions[index if 0 <= index < len(op.regions) else len(op.regions) - 1]
                *body, end = taken.blocks[0].operations
                for inner in body:
                    inner.move_before(op)
                hlo.replace_op(op, list(end.operands))


# Fixed sizes.


def fix_sizes(program: Program, sizes: Mapping[str, int]) -> None:
    """Gives each symbolic size a value."""
    names = {name for shape in program.shapes.values() for name in _variables(shape)}
    if unknown := sorted(sizes.keys() - names):
        known = f"there are: {', '.join(sorted(names))}" if names else "the program has none"
        raise program.error(f"there is no symbolic size {', '.join(unknown)}; {known}")
    if missing := sorted(names - sizes.keys()):
        example = ",".join(f"{name}={sizes.get(name, 'N')}" for name in sorted(names))
        raise program.error(f"there is no value for '{missing[0]}'; give --sizes={example}")
    shapes = {}
    for number in program.arguments.keys() & program.shapes.keys():
        try:
            shapes[number] = evaluate_shape(program.shapes[number], sizes)
        except (ValueError, ArithmeticError):
            shapes[number] = (-1,)
        if not all(0 <= size <= _MAX_SIZE for size in shapes[number]):
            message = f"in{number} has the shape ({program.shapes[number]})"
            raise program.error(f"{message}, which these sizes take out of range")
    fix_shapes(program, shapes)
    program.sizes = sizes


def _variables(shape: str) -> list[str]:
    return re.findall(r"[A-Za-z_]\w*+(?!\()", shape)


def fix_shapes(program: Program, shapes: Mapping[int, Sequence[int]]) -> None:
    """Gives the arguments these shapes, and has StableHLO work out all the others."""
    main = hlo.main_function(program.module)
    for number, argument in program.arguments.items():
        old = argument.type
        if number in shapes and not old.has_static_shape:
            argument.set_type(ir.RankedTensorType.get(shapes[number], old.element_type))
            with ir.InsertionPoint.at_block_begin(main.regions[0].blocks[0]):
                cast = stablehlo.ConvertOp(old, argument)
            argument.replace_all_uses_except(cast.result, cast.operation)
    _update_type(main)
    try:
        refined = jax_internals.refine_shapes(program.module)
    except ValueError as error:
        reason = re.search(r"(?s)Input shapes do not match (.*?)\s*Using the following", str(error))
        message = (
            f"the sizes do not match {reason[1]}" if reason else f"cannot fix the sizes: {error}"
        )
        raise program.error(message) from None
    program.module = refined
    if not takes_platform_index(hlo.main_function(refined)):
        refined.operation.attributes[_IS_POLYMORPHIC] = ir.BoolAttr.get(False)


# Placed results.


def propagate_memory_kinds(program: Program) -> None:
    """Gives each result that a trailing `device_put` places the memory kind of that place."""
    module = program.module
    returned = _returned_by(hlo.main_function(module))
    kinds = [_placement_of(value, ir.SymbolTable(module.operation)) for value in returned]
    if not any(kinds):
        return
    attributes = hlo.result_attributes(module)
    for entries, kind in zip(attributes, kinds, strict=True):
        if kind or "mhlo.memory_kind" not in entries:  # JAX states all or none.
            entries["mhlo.memory_kind"] = ir.StringAttr.get(kind or "device")
    dictionaries = list(map(ir.DictAttr.get, attributes))
    hlo.main_function(module).attributes["res_attrs"] = ir.ArrayAttr.get(dictionaries)


def _returned_by(function: Any) -> list[ir.Value]:
    return list(list(function.regions[0].blocks[0].operations)[-1].operands)


def _placement_of(value: ir.Value, symbols: ir.SymbolTable) -> str | None:
    """Follows a value back through calls and shardings, to the op that places it."""
    visited = set()
    while not isinstance(value.owner, ir.Block) and value not in visited:
        visited.add(value)
        op = value.owner.operation
        target = hlo.target_of(op) if op.name == hlo.CUSTOM_CALL else None
        if target == PLACEMENT:
            return str(op.attributes["mhlo.frontend_attributes"]["_xla_buffer_placement"].value)
        if op.name == "func.call":
            value = _returned_by(symbols[op.attributes["callee"].value])[value.result_number]
        elif op.name == "sdy.sharding_constraint" or target in ("Sharding", "LayoutConstraint"):
            value = op.operands[0]
    return None
