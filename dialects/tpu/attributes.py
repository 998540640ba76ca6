"""The dialect's attributes as plain values, which need no MLIR context to live or to compare."""

from dataclasses import dataclass
from enum import StrEnum

from mosaic_opt.core.ir import AnyOp, enclosing_op
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu


class CoreType(StrEnum):
    """A TensorCore, or one of a SparseCore's two kinds of subcore."""

    TENSOR_CORE = "tc"
    SCALAR_SUBCORE = "sc_scalar_subcore"
    VECTOR_SUBCORE = "sc_vector_subcore"

    @classmethod
    def of(cls, attribute: ir.Attribute | None) -> "CoreType | None":
        """Reads a `#tpu.core_type`. Anything else gives None."""
        return cls(attribute.value) if isinstance(attribute, tpu.CoreTypeAttr) else None

    @property
    def attribute(self) -> ir.Attribute:
        return tpu.CoreTypeAttr.get(self.value)


@dataclass(frozen=True)
class MemorySpace:
    """A memory such as `vmem` or `hbm`, and the type of core that owns it, if that is stated."""

    name: str
    owner: CoreType | None = None

    @classmethod
    def of(cls, type: ir.Type) -> "MemorySpace | None":
        """Returns the memory space of a memref type that states one."""
        space = type.memory_space if isinstance(type, ir.MemRefType) else None
        if not isinstance(space, tpu.MemorySpaceAttr):
            return None
        return cls(space.value, CoreType(space.owner) if space.owner else None)

    @property
    def attribute(self) -> ir.Attribute:
        return tpu.MemorySpaceAttr.get(self.name, self.owner)


def owner(memref: ir.Type) -> CoreType | None:
    """Returns the type of core that a memref type names as the owner of its memory."""
    space = MemorySpace.of(memref)
    return space.owner if space else None


def stated_core_type(function: AnyOp) -> CoreType | None:
    """Returns the type of core that a function says it runs on."""
    return CoreType.of(function.attributes.get("tpu.core_type"))


def issuer(op: AnyOp) -> CoreType:
    """Returns the type of core that runs `op`. It is a TensorCore unless a function says else."""
    function = enclosing_op(op, "tpu.core_type")
    stated = stated_core_type(function) if function else None
    return stated or CoreType.TENSOR_CORE


def is_compressed(access: tpu.VectorLoadOp | tpu.VectorStoreOp) -> bool:
    """Says whether the enabled elements of a load or store lie side by side in memory.

    That is what a mask means on a SparseCore. JAX 0.12 has separate ops for it.
    """
    return access.mask is not None and issuer(access) != CoreType.TENSOR_CORE


def dimension_semantics(function: AnyOp) -> list[str | None]:
    """Returns how each grid dimension may run, as far as the function says.

    Each is `parallel`, `arbitrary`, `core_parallel` or `subcore_parallel`.
    """
    entries = function.attributes.get("dimension_semantics")
    if not isinstance(entries, ir.ArrayAttr):
        return []
    return [
        entry.value if isinstance(entry, tpu.DimensionSemanticsAttr) else None for entry in entries
    ]


def tiled_layout(type: ir.Type) -> TiledLayout | None:
    """Returns the tiling of a memref type that has one."""
    layout = type.layout if isinstance(type, ir.MemRefType) else None
    if not isinstance(layout, tpu.TiledLayoutAttr):
        return None
    return TiledLayout(tuple(map(tuple, layout.tiles)), tuple(layout.strides))


def tiled_layout_attribute(layout: TiledLayout) -> ir.Attribute:
    return tpu.TiledLayoutAttr.get(layout.tiles, layout.strides)


def vector_layouts(attribute: ir.Attribute | None) -> list[VectorLayout | None]:
    """Reads an `in_layout` or `out_layout`. A value that is no vector has None.

    Some tools write a single entry with no array around it.
    """
    if attribute is None:
        return []
    entries = list(attribute) if isinstance(attribute, ir.ArrayAttr) else [attribute]
    return [
        VectorLayout.parse(entry.value) if isinstance(entry, tpu.VectorLayoutAttr) else None
        for entry in entries
    ]


def vector_layout_attribute(layout: VectorLayout | None) -> ir.Attribute:
    return tpu.VectorLayoutAttr.get("none" if layout is None else str(layout))
