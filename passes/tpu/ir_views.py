"""Reading types, attributes and constants in the terms that the passes use."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from mosaic_opt.core.ir import constant_bits
from mosaic_opt.mlir import ir

Shape = tuple[int, ...]


@cache
def width_of(element: str) -> int:
    """Bits in a vreg. A mask has a flag for each word, unless its layout says otherwise."""
    if element in ("i1", "index") or "semaphore" in element:
        return 32
    bits = 8 if element.startswith("!") else int(re.findall(r"\d+", element)[0])
    return 8 if bits == 6 else bits


def is_float(element: str) -> bool:
    return element[0] in "fb!t"


class Kind(NamedTuple):
    """A scalar or vector type. `str` gives its text."""

    shape: Shape | None
    element: str

    @classmethod
    def of(cls, value: ir.Value) -> "Kind":
        return _kind(str(value.type))

    @property
    def width(self) -> int:
        return width_of(self.element)

    def like(self, element: str) -> "Kind":
        return Kind(self.shape, element)

    def __str__(self) -> str:
        if self.shape is None:
            return self.element
        return f"vector<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


@lru_cache(maxsize=4096)
def _kind(text: str) -> Kind:
    """From the type's text, as MLIR's own types may not outlive their context."""
    if (found := re.fullmatch(r"vector<((?:\[?\d+]?x)*)(.*)>", text)) is None:
        return Kind(None, text)
    return Kind(tuple(map(int, re.findall(r"\d+", found[1]))), found[2])


def is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def shape_of(value: ir.Value) -> Shape:
    return tuple(ir.ShapedType(value.type).shape) if isinstance(value.type, ir.ShapedType) else ()


def attribute(op: ir.Operation, key: str, default: Any = None) -> Any:
    """Numbers, flags and lists as Python's, and enums by name."""
    found = op.attributes.get(key)
    if found is None:
        return default
    if isinstance(found, ir.IntegerAttr | ir.BoolAttr):
        return found.value
    if isinstance(found, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr):
        return list(found)
    if isinstance(found, ir.ArrayAttr):
        return [ir.IntegerAttr(each).value for each in found]
    return str(found).rpartition("<")[2].removesuffix(">")


def without_layouts(op: ir.Operation) -> dict[str, ir.Attribute]:
    """An op's attributes, for a copy of it on other types."""
    return {key: value for key, value in op.attributes.items() if not key.endswith("_layout")}


def definition(value: ir.Value) -> ir.Operation | None:
    return value.owner.operation if isinstance(value, ir.OpResult) else None


def constant_integer(value: ir.Value) -> int | None:
    op = definition(value)
    if op is None or op.name != "arith.constant":
        return None
    number = op.attributes["value"]
    return number.value if isinstance(number, ir.IntegerAttr) else None


def trip_count(op: ir.Operation) -> int | None:
    """How often an op runs its body at most. None for a loop whose bounds are not constants."""
    if op.name != "scf.for":
        return None if op.name == "scf.while" else 1
    start, end, step = map(constant_integer, list(op.operands)[:3])
    return None if start is None or end is None or not step else len(range(start, end, step))


def splat_bits(value: ir.Value) -> int | None:
    """The bits of a constant whose elements are all the same."""
    op = definition(value)
    if op is not None and op.name == "tpu.relayout":
        return splat_bits(op.operands[0])
    if op is None or op.name != "arith.constant":
        return None
    words = constant_bits(op.attributes["value"])
    return words[0] if len(words) == 1 else None


def dense_array(values: Sequence[object], element: str = "i32") -> str:
    listed = ", ".join(str(value).lower() for value in values)
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"
