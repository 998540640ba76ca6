"""The ways to make a module smaller. An edit may leave invalid IR, which the search then drops.

An edit takes one op. It returns False, having changed nothing, if it does not apply to that op.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from mosaic_opt.core.ir import (
    constant_bits,
    constant_integer,
    definition,
    holds_numbers,
    nested_ops,
)
from mosaic_opt.mlir import ir
from mosaic_opt.passes.rewrite import OpWriter

Edit = Callable[[ir.Operation], bool]

_FUNCTIONS = ("func.func", "tt.func")
_FRAMES = (*_FUNCTIONS, "gpu.launch", "builtin.module")
_FLOATS = 1.5, 0.25, 3.0, 0.75, 2.0
"""Different constants keep the difference between, say, a maximum and a minimum."""
_MAX_ANCESTORS = 200


def _is_terminator(op: ir.Operation) -> bool:
    ops = op.block.operations
    return op.parent is not None and op.parent.name != "builtin.module" and ops[len(ops) - 1] == op


def _is_used(value: ir.Value) -> bool:
    return any(True for _ in value.uses)


def _constant(op: ir.Operation, type: ir.Type, integer: int) -> ir.Value:
    """A flag is true, so that a masked access still happens."""
    element = type.element_type if isinstance(type, ir.ShapedType) else type
    value: ir.Attribute
    if isinstance(element, ir.FloatType):
        value = ir.FloatAttr.get(element, _FLOATS[len(op.name) % len(_FLOATS)])
    else:
        is_flag = isinstance(element, ir.IntegerType) and element.width == 1
        value = ir.IntegerAttr.get(element, 1 if is_flag else integer)
    if isinstance(type, ir.ShapedType):
        value = ir.DenseElementsAttr.get_splat(type, value)
    return OpWriter(op).op("arith.constant", type, value=value)


def drop(op: ir.Operation, integer: int = 0) -> bool:
    """Erases an op, and puts constants in place of its results."""
    if op.name in (*_FRAMES, "arith.constant") or _is_terminator(op):
        return False
    used = [result for result in op.results if _is_used(result)]
    if not all(holds_numbers(result.type) for result in used):
        return False
    for result in used:
        result.replace_all_uses_with(_constant(op, result.type, integer))
    op.erase()
    return True


def drop_for_ones(op: ir.Operation) -> bool:
    """A divisor or a count cannot be 0."""
    return bool(len(op.results)) and drop(op, 1)


def drop_effect(op: ir.Operation) -> bool:
    """Erases only an op whose results nothing uses, such as a store or a branch."""
    return not any(map(_is_used, op.results)) and drop(op)


def drop_region(op: ir.Operation) -> bool:
    return bool(len(op.regions)) and drop(op)


def drop_load(op: ir.Operation) -> bool:
    """Takes only a load of an array, since scalars steer the kernel."""
    is_load = "load" in op.name and any(isinstance(x, ir.ShapedType) for x in op.results.types)
    return is_load and drop(op)


def drop_for_noise(op: ir.Operation) -> bool:
    """Replaces a loaded vector by one of varied numbers, since a splat hides a fault of a softmax.

    Integers get the bits of floats near 1, as they may be such floats, packed.
    """
    type = op.results[0].type if "load" in op.name and len(op.results) == 1 else None
    if not isinstance(type, ir.VectorType) or not isinstance(
        type.element_type, ir.IntegerType | ir.FloatType
    ):
        return False
    if (width := type.element_type.width) not in (16, 32):
        return False
    halves = 0x3E00 + np.random.default_rng(0).integers(
        0x180, size=math.prod(type.shape) * width // 16
    )
    words = halves.astype(np.uint16).view(f"u{width // 8}").reshape(type.shape)
    noise = OpWriter(op).op(
        "arith.constant", type, value=ir.DenseElementsAttr.get(words.data, type=type)
    )
    op.result.replace_all_uses_with(noise)
    op.erase()
    return True


def argument_of(op: ir.Operation) -> int | None:
    """Returns the number of the function's argument that an op's first operand is a view of."""
    value = op.operands[0] if len(op.operands) else None
    while value is not None and (view := definition(value)):
        value = view.operands[0] if len(view.operands) else None
    return None if value is None else ir.BlockArgument(value).arg_number


def only_of(argument: int | None, edit: Edit) -> Edit:
    """Returns an edit for the loads of one buffer."""
    return lambda op: "load" in op.name and argument_of(op) == argument and edit(op)


def make_splat(op: ir.Operation) -> bool:
    if op.name != "arith.constant" or len(constant_bits(op.attributes["value"])) <= 1:
        return False
    op.result.replace_all_uses_with(_constant(op, op.result.type, 1))
    op.erase()
    return True


def drop_synchronization(op: ir.Operation) -> bool:
    """Takes any effect but a store: copies, waits, signals and barriers."""
    return not len(op.regions) and "store" not in op.name and drop_effect(op)


def _ancestors(op: ir.Operation) -> Iterator[ir.Value]:
    """Yields the values that an op is computed from, the nearest first."""
    pending, seen = list(op.operands), set()
    for value in pending:
        if value not in seen:
            seen.add(value)
            yield value
            pending += source.operands if (source := definition(value)) else ()


def bypass(choice: int) -> Edit:
    """Returns the edit that replaces a result by the nth value of its type that it comes from."""

    def edit(op: ir.Operation) -> bool:
        if len(op.results) != 1:
            return False
        alike = [x for x in islice(_ancestors(op), _MAX_ANCESTORS) if x.type == op.result.type]
        if len(alike) <= choice:
            return False
        op.result.replace_all_uses_with(alike[choice])
        op.erase()
        return True

    return edit


def _inline(op: ir.Operation, region: int, arguments: list[ir.Value]) -> bool:
    if len(op.regions[region].blocks) != 1:
        return False
    block = op.regions[region].blocks[0]
    if len(block.arguments) != len(arguments):
        return False
    for argument, value in zip(block.arguments, arguments, strict=True):
        argument.replace_all_uses_with(value)
    *body, end = block
    for inner in body:
        inner.move_before(op)
    results = list(end.operands)[end.operation.name == "scf.condition" :]
    for result, value in zip(op.results, results, strict=True):
        result.replace_all_uses_with(value)
    op.erase()
    return True


def inline_first(op: ir.Operation) -> bool:
    """Replaces a branch by its first side, and a loop by its first trip."""
    if op.name == "scf.for":
        return _inline(op, 0, [op.operands[0], *list(op.operands)[3:]])
    if op.name == "scf.while":
        return _inline(op, 0, list(op.operands))
    return op.name in ("scf.if", "scf.execute_region", "tpu.region") and _inline(op, 0, [])


def inline_second(op: ir.Operation) -> bool:
    """Replaces a branch by its other side, and a `while` by its first trip."""
    if op.name != "scf.while":
        return op.name == "scf.if" and _inline(op, 1, [])
    before, after = (region.blocks[0] for region in op.regions)
    *tests, condition = before
    *body, end = after
    if [x.type for x in end.operands] != list(op.results.types):
        return False
    for block, ops, sources in (before, tests, op), (after, body, condition):
        for argument, value in zip(
            block.arguments, list(sources.operands)[sources is condition :], strict=True
        ):
            argument.replace_all_uses_with(value)
        for inner in ops:
            inner.move_before(op)
    for result, value in zip(op.results, end.operands, strict=True):
        result.replace_all_uses_with(value)
    op.erase()
    return True


def _halve_operand(op: ir.Operation, number: int, least: int) -> bool:
    size = constant_integer(op.operands[number])
    if size is None or size <= least:
        return False
    op.operands[number] = OpWriter(op).constant(op.operands[number].type, max(size // 2, least))
    return True


def shorten_loop(op: ir.Operation) -> bool:
    """Halves a loop, down to two trips, which a fault may need."""
    if op.name != "scf.for":
        return False
    start, step = (constant_integer(op.operands[number]) for number in (0, 2))
    return start is not None and step is not None and _halve_operand(op, 1, start + 2 * step)


def shorten_grid(axis: int, *, at_once: bool) -> Edit:
    """Returns the edit that halves one axis of a grid, or leaves it one step."""

    def edit(op: ir.Operation) -> bool:
        if op.name == "gpu.launch":
            return axis < 3 and _halve_operand(op, axis, 1)
        stated = op.attributes.get("iteration_bounds")
        if not isinstance(stated, ir.DenseI64ArrayAttr) or axis >= len(stated) or stated[axis] <= 1:
            return False
        bounds = list(stated)
        bounds[axis] = 1 if at_once else bounds[axis] // 2
        op.attributes["iteration_bounds"] = ir.DenseI64ArrayAttr.get(bounds)
        return True

    return edit


def drop_function(op: ir.Operation) -> bool:
    """Erases a function that no other op names."""
    if op.name not in _FUNCTIONS or op.parent is None:
        return False
    name = str(ir.FlatSymbolRefAttr.get(ir.StringAttr(op.attributes["sym_name"]).value))
    others = [
        other
        for other in nested_ops(op.parent)
        if other.name in (*_FUNCTIONS, "func.call", "tt.call")
    ]
    if any(name in str(other.attributes[key]) for other in others for key in other.attributes):
        return False
    op.erase()
    return True
