"""Questions about IR that MLIR's Python bindings do not answer, for any dialect.

This is the only module that imports the C++ bridge. Read an op through its generated class
(`op.mask`), a type or an attribute through its own (`isinstance(type, ir.FloatType)`), and the
rest through these functions. Never match printed text.
"""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge

AnyOp = ir.Operation | ir.OpView
Shape = tuple[int, ...]

MAX_RANK = 56
"""The most dimensions of a vector or memref. numpy has 64, and tiles and lanes take some."""

SEGMENTS = "operandSegmentSizes"
"""The attribute that says how many operands each of an op's optional or variadic ones has."""

bridge = _bridge
"""The bridge itself, for registering passes and for driving MLIR's own tools."""

OpWriter = _bridge.OpWriter
"""Creates ops in bulk; core/bridge/Bridge.h describes it."""


def nested_ops(root: AnyOp) -> list[ir.Operation]:
    """Returns the ops inside `root`, in pre-order. An op's `opview` is its generated class."""
    return _bridge.nested_ops(root.operation)


def named_ops(root: AnyOp, names: Iterable[str]) -> list[ir.Operation]:
    """Returns those of `nested_ops` that have one of these names, at less cost than a filter."""
    return _bridge.named_ops(root.operation, list(names))


def vector_ops(root: AnyOp) -> list[ir.Operation]:
    """Returns those of `nested_ops` that take or give a vector, or hold an op that does."""
    return _bridge.vector_ops(root.operation)


def erase_dead_ops(root: AnyOp) -> None:
    """Erases the ops inside `root` that have neither a use nor an effect."""
    _bridge.erase_dead_ops(root.operation)


def rename_op(op: AnyOp, name: str) -> str | None:
    """Replaces `op` by one that differs in its name alone.

    If the new op cannot hold one of the attributes, this returns its name and changes nothing.
    """
    return _bridge.rename(op.operation, name) or None


def functions(module: AnyOp) -> dict[str, ir.Operation]:
    """Returns the functions that have a body, by name."""
    return {
        ir.StringAttr(op.attributes["sym_name"]).value: op
        for op in nested_ops(module)
        if op.name in ("func.func", "tt.func") and len(op.regions[0].blocks)
    }


def is_for_a_gpu(module: AnyOp) -> bool:
    """Says whether a module has ops that only a Mosaic GPU kernel has, serialized or not."""
    if not module.context.is_registered_operation("gpu.launch"):  # Any of those ops loads it.
        return False
    prefixes = ("gpu.", "mosaic_gpu.", "nvvm.", "stable_mosaic_gpu.")
    return any(op.name.startswith(prefixes) for op in nested_ops(module))


def enclosing_op(op: AnyOp, attribute: str) -> ir.Operation | None:
    """Returns the nearest op around `op` that has the attribute."""
    parent = op.operation.parent
    while parent is not None and attribute not in parent.attributes:
        parent = parent.parent
    return parent


def definition(value: ir.Value) -> ir.OpView | None:
    """Returns the op that gives a value, as its generated class. A block's argument has none."""
    return value.owner if isinstance(value, ir.OpResult) else None


def is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def shape_of(value: ir.Value) -> Shape:
    """Returns the shape of a vector, memref or tensor, and `()` for a scalar."""
    type = value.type
    return tuple(type.shape) if isinstance(type, ir.ShapedType) else ()


def element_type(value: ir.Value) -> ir.Type:
    """Returns the type of the elements of a vector, memref or tensor, or a scalar's own."""
    type = value.type
    return type.element_type if isinstance(type, ir.ShapedType) else type


def holds_numbers(type: ir.Type) -> bool:
    """Says whether a type is that of a number, or of a vector or tensor of them."""
    element = type.element_type if isinstance(type, ir.VectorType | ir.RankedTensorType) else type
    return isinstance(element, ir.IntegerType | ir.IndexType | ir.FloatType)


def is_integer(type: ir.Type, width: int) -> bool:
    """Says whether this is the signless integer type of that width, such as `i32`."""
    return isinstance(type, ir.IntegerType) and type.is_signless and type.width == width


def constant_bits(attribute: ir.Attribute) -> memoryview:
    """Returns the bits of each element of a scalar or dense constant, as unsigned 64-bit words.

    A splat has one word, and any other kind of attribute has none.
    """
    return memoryview(_bridge.constant_bits(attribute)).cast("Q")


def constant_integer(value: ir.Value) -> int | None:
    """Returns the number that a scalar integer or index constant holds. An `i1` gives None."""
    op = definition(value)
    if op is None or op.operation.name != "arith.constant":
        return None
    number = op.attributes["value"]
    return number.value if isinstance(number, ir.IntegerAttr) else None


def entries_of(dictionary: ir.Attribute) -> dict[str, ir.Attribute]:
    """Returns a dictionary attribute as Python's."""
    own = ir.DictAttr(dictionary)
    return {own[number].name: own[number].attr for number in range(len(own))}


def enum_case(attribute: ir.Attribute) -> str:
    """Returns the name of the case in an upstream enum attribute: `add` for `#vector.kind<add>`.

    MLIR's bindings can build these attributes, but not read them. Ours have a `value`.
    """
    case = _bridge.enum_case(attribute)
    if not case:
        raise TypeError(f"{attribute} is no enum attribute that the bridge knows")
    return case


class Effect(enum.Flag):
    """What an op does to the memory behind one of its operands."""

    NONE = 0
    READ = enum.auto()
    WRITE = enum.auto()


def effects(op: AnyOp, operand_number: int) -> Effect | None:
    """Returns what an op declares that it does to an operand, by `MemoryEffectOpInterface`.

    None stands for an op that declares no effects, and so may have any.
    """
    declared = _bridge.operand_effects(op.operation)
    if declared is None:
        return None
    found = Effect.NONE
    for position, is_write in declared:
        if position == operand_number:
            found |= Effect.WRITE if is_write else Effect.READ
    return found


class MemoryUse(NamedTuple):
    """An op that uses the contents of a memref."""

    op: ir.Operation
    writes: bool


def memory_uses(memref: ir.Value) -> Iterator[MemoryUse]:
    """Yields each use of a memref's contents, through any views of it.

    An op that declares no effects counts as a read.
    """
    pending = [memref]
    while pending:
        for use in pending.pop().uses:
            op = use.owner.operation
            views = [result for result in op.results if isinstance(result.type, ir.MemRefType)]
            if views:
                pending += views
                continue
            effect = effects(op, use.operand_number)
            if effect is None:
                yield MemoryUse(op, writes=False)
            elif effect:
                yield MemoryUse(op, writes=Effect.WRITE in effect)
