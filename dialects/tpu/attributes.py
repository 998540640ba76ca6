"""Typed views of the dialect's attributes."""

import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir


def parameters(attribute: ir.Attribute | None, mnemonic: str) -> str | None:
    """What stands between the brackets of `#tpu.MNEMONIC<...>`; None for any other attribute."""
    text, prefix = str(attribute), f"#tpu.{mnemonic}<"
    return text[len(prefix) : -1] if text.startswith(prefix) else None


class CoreType(StrEnum):
    TENSOR_CORE = "tc"
    SCALAR_SUBCORE = "sc_scalar_subcore"
    VECTOR_SUBCORE = "sc_vector_subcore"

    @classmethod
    def of(cls, attribute: ir.Attribute | None) -> "CoreType | None":
        name = parameters(attribute, "core_type")
        return cls(name) if name else None

    @property
    def attribute(self) -> ir.Attribute:
        return ir.Attribute.parse(f"#tpu.core_type<{self}>")


@dataclass(frozen=True)
class MemorySpace:
    name: str
    owner: CoreType | None = None

    @classmethod
    def of(cls, type: ir.Type) -> "MemorySpace | None":
        """The memory space of a memref type that states one."""
        if not isinstance(type, ir.MemRefType):
            return None
        name, _, owner = (parameters(type.memory_space, "memory_space") or "").partition(", ")
        return cls(name, CoreType(owner) if owner else None) if name else None

    @property
    def attribute(self) -> ir.Attribute:
        owner = f", {self.owner}" if self.owner else ""
        return ir.Attribute.parse(f"#tpu.memory_space<{self.name}{owner}>")


def owner(memref: ir.Type) -> CoreType | None:
    space = MemorySpace.of(memref)
    return space.owner if space else None


def enclosing(op: ir.Operation, attribute: str) -> ir.Operation | None:
    """The nearest op around `op` that has the attribute."""
    parent = op.parent
    while parent is not None and attribute not in parent.attributes:
        parent = parent.parent
    return parent


def issuer(op: ir.Operation) -> CoreType:
    """The core type that runs `op`."""
    function = enclosing(op, "tpu.core_type")
    stated = CoreType.of(function.attributes["tpu.core_type"]) if function else None
    return stated or CoreType.TENSOR_CORE


def dimension_semantics(function: ir.Operation) -> list[str | None]:
    """For each grid dimension: `parallel`, `arbitrary`, `core_parallel` or `subcore_parallel`."""
    entries = function.attributes.get("dimension_semantics")
    if not isinstance(entries, ir.ArrayAttr):
        return []
    return [parameters(entry, "dimension_semantics") for entry in entries]


def tiled_layout(type: ir.Type) -> TiledLayout | None:
    text = parameters(type.layout, "tiled") if isinstance(type, ir.MemRefType) else None
    return None if text is None else TiledLayout.parse(text)


def vector_layouts(attribute: ir.Attribute | None) -> list[VectorLayout | None]:
    """The entries of an `in_layout` or `out_layout`. Some tools write one entry with no array."""
    if attribute is None:
        return []
    entries = list(attribute) if isinstance(attribute, ir.ArrayAttr) else [attribute]
    texts = (parameters(entry, "vpad") or "none" for entry in entries)
    return [VectorLayout.parse(text.strip('"')) for text in texts]


def number_lists(attribute: ir.Attribute | None, mnemonic: str) -> list[Any] | None:
    """The numbers and lists of dimension numbers or an element window."""
    text = parameters(attribute, mnemonic)
    return None if text is None else list(json.loads(f"[{text}]"))
