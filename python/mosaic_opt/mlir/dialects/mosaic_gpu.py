"""A class for each `mosaic_gpu` op, attribute, type and enum, and a builder function for each op.

A context loads this dialect when it first parses some of it. To build its ops in a new context, ask
for `context.dialects["mosaic_gpu"]` first.
"""

from collections.abc import Sequence
from typing import Self

from ..ir import Attribute, Context, Type
from ._classes import DialectAttribute, DialectType
from ._mosaic_gpu_enum_gen import *  # noqa: F403
from ._mosaic_gpu_ops_gen import *  # noqa: F403
from ._mosaic_gpu_ops_gen import _Dialect  # noqa: F401  # `Context.dialects` looks for it.


def _list(items: Sequence[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


class BarrierType(DialectType):
    """An mbarrier."""

    example = "!mosaic_gpu.barrier"

    @classmethod
    def get(cls, orders_tensor_core: bool = False, context: Context | None = None) -> Self:
        flag = "true" if orders_tensor_core else "false"
        return cls(Type.parse(f"!mosaic_gpu.barrier<orders_tensor_core = {flag}>", context))

    @property
    def orders_tensor_core(self) -> bool:
        return bool(self._number)


class B6x16P32Type(DialectType):
    """Elements of 6 bits, with 32 bits of padding after every 16."""

    example = "!mosaic_gpu.b6x16_p32<i6>"

    @classmethod
    def get(cls, element_type: Type) -> Self:
        return cls(Type.parse(f"!mosaic_gpu.b6x16_p32<{element_type}>", element_type.context))

    @property
    def element_type(self) -> Type:
        return self._parts[0]


class P2B6Type(DialectType):
    """Elements of 6 bits, each padded to a byte."""

    example = "!mosaic_gpu.p2b6<i6>"

    @classmethod
    def get(cls, element_type: Type) -> Self:
        return cls(Type.parse(f"!mosaic_gpu.p2b6<{element_type}>", element_type.context))

    @property
    def element_type(self) -> Type:
        return self._parts[0]


class _Plain(DialectAttribute):
    """An attribute that has no parameters."""

    @classmethod
    def get(cls, context: Context | None = None) -> Self:
        return cls(Attribute.parse(cls.example, context))


class TmemAttr(_Plain):
    """The memory space of tensor memory."""

    example = "#mosaic_gpu.tmem"


class SmemClusterAttr(_Plain):
    """The memory space of the shared memory of any block in the cluster."""

    example = "#mosaic_gpu.smem_cluster"


class CopyReplicatedAttr(_Plain):
    """Both blocks of a pair get all of a copy."""

    example = "#mosaic_gpu.copy_replicated"


class CopyPartitionedAttr(DialectAttribute):
    """Each block of a pair gets half of a copy."""

    example = "#mosaic_gpu.copy_partitioned<axis = 0>"

    @classmethod
    def get(cls, axis: int, context: Context | None = None) -> Self:
        return cls(Attribute.parse(f"#mosaic_gpu.copy_partitioned<axis = {axis:d}>", context))

    @property
    def axis(self) -> int:
        return self._number


class SmemAllocAttr(DialectAttribute):
    """Asks `run_scoped` for a buffer in shared memory."""

    example = "#mosaic_gpu.smem_alloc"

    @classmethod
    def get(cls, alignment: int | None = None, context: Context | None = None) -> Self:
        parameters = "" if alignment is None else f"<alignment = {alignment:d}>"
        return cls(Attribute.parse(f"#mosaic_gpu.smem_alloc{parameters}", context))

    @property
    def alignment(self) -> int | None:
        return self._number


class TileTransformAttr(DialectAttribute):
    """Stores the trailing dimensions of a buffer as row-major tiles."""

    example = "#mosaic_gpu.tile<[8]>"

    @classmethod
    def get(cls, tiling: Sequence[int], context: Context | None = None) -> Self:
        return cls(Attribute.parse(f"#mosaic_gpu.tile<{_list(tiling)}>", context))

    @property
    def tiling(self) -> list[int]:
        return list(self._parts[0])


class SwizzleTransformAttr(DialectAttribute):
    """Permutes the 16-byte pieces of each row of a buffer."""

    example = "#mosaic_gpu.swizzle<16 : i32>"

    @classmethod
    def get(cls, swizzle: int, context: Context | None = None) -> Self:
        return cls(Attribute.parse(f"#mosaic_gpu.swizzle<{swizzle:d} : i32>", context))

    @property
    def swizzle(self) -> int:
        return self._parts[0].value


class WGSplatFragLayoutAttr(DialectAttribute):
    """The layout in which every thread holds the one value that fills a shape."""

    example = "#mosaic_gpu.WGSplatFragLayout<[]>"

    @classmethod
    def get(cls, shape: Sequence[int], context: Context | None = None) -> Self:
        return cls(Attribute.parse(f"#mosaic_gpu.WGSplatFragLayout<{_list(shape)}>", context))

    @property
    def shape(self) -> list[int]:
        return list(self._parts[0])


class WGStridedFragLayoutAttr(DialectAttribute):
    """The layout that deals runs of `vector_size` flat elements out to the threads."""

    example = "#mosaic_gpu.WGStridedFragLayout<[128], 1>"

    @classmethod
    def get(cls, shape: Sequence[int], vector_size: int, context: Context | None = None) -> Self:
        text = f"#mosaic_gpu.WGStridedFragLayout<{_list(shape)}, {vector_size:d}>"
        return cls(Attribute.parse(text, context))

    @property
    def shape(self) -> list[int]:
        return list(self._parts[0])

    @property
    def vector_size(self) -> int:
        return self._number


class ReplicatedAttr(DialectAttribute):
    """Stands in a tiled layout for warps or lanes that hold copies."""

    example = "#mosaic_gpu.Replicated<times = 2>"

    @classmethod
    def get(cls, times: int, context: Context | None = None) -> Self:
        return cls(Attribute.parse(f"#mosaic_gpu.Replicated<times = {times:d}>", context))

    @property
    def times(self) -> int:
        return self._number


Dimensions = Sequence[int | ReplicatedAttr]


class TiledLayoutAttr(DialectAttribute):
    """The layout that tiles a shape, and names the dimensions of warps, lanes and a register."""

    example = "#mosaic_gpu.TiledLayout<[[1]], warp_dims = [], lane_dims = [], vector_dim = -1>"

    @classmethod
    def get(
        cls,
        tiling: Sequence[Sequence[int]],
        warp_dims: Dimensions,
        lane_dims: Dimensions,
        vector_dim: int,
        context: Context | None = None,
    ) -> Self:
        tiles = _list([_list(tile) for tile in tiling])
        dims = f"warp_dims = {_list(warp_dims)}, lane_dims = {_list(lane_dims)}"
        text = f"#mosaic_gpu.TiledLayout<{tiles}, {dims}, vector_dim = {vector_dim:d}>"
        return cls(Attribute.parse(text, context))

    @property
    def tiling(self) -> list[list[int]]:
        return [[size.value for size in tile] for tile in self._parts[0]]

    @property
    def warp_dims(self) -> Dimensions:
        return _read_dimensions(self._parts[1])

    @property
    def lane_dims(self) -> Dimensions:
        return _read_dimensions(self._parts[2])

    @property
    def vector_dim(self) -> int:
        return self._number


def _read_dimensions(dims: Attribute) -> Dimensions:
    return [dim if isinstance(dim, ReplicatedAttr) else dim.value for dim in dims]
