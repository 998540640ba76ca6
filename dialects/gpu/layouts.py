"""Reads the layout attributes of the `mosaic_gpu` dialect."""

from mosaic_opt.layout.gpu.registers import (
    SPLAT,
    Copies,
    Layout,
    LayoutError,
    StridedLayout,
    TiledLayout,
)
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu


def read_layout(attribute: ir.Attribute) -> Layout:
    """Raises `LayoutError` for any other attribute."""
    if isinstance(attribute, mosaic_gpu.WGSplatFragLayoutAttr):
        return SPLAT
    if isinstance(attribute, mosaic_gpu.WGStridedFragLayoutAttr):
        return StridedLayout(tuple(attribute.shape), attribute.vector_size)
    if not isinstance(attribute, mosaic_gpu.TiledLayoutAttr):
        raise LayoutError("it is no layout")
    return TiledLayout(
        tuple(map(tuple, attribute.tiling)),
        _read_dims(attribute.warp_dims),
        _read_dims(attribute.lane_dims),
        attribute.vector_dim,
    )


def _read_dims(dims: mosaic_gpu.Dimensions) -> tuple[int | Copies, ...]:
    return tuple(dim if isinstance(dim, int) else Copies(dim.times) for dim in dims)
