"""Says why a view of memory cannot be lowered, and what to do about it."""

from typing import Literal

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import AnyOp, constant_integer, definition, element_type
from mosaic_opt.dialects.tpu.attributes import tiled_layout
from mosaic_opt.dialects.tpu.types import bitwidth
from mosaic_opt.layout.tpu.vector import SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.accesses import is_never_a_multiple
from mosaic_opt.passes.tpu.queries import proven_divisor

REGROUPING_VIEWS = ("tpu.memref_squeeze", "tpu.memref_reshape", "tpu.memref_bitcast")
"""The views that change the dimensions or the elements, and so need a tiling of their own."""


def viewed_memref(view: AnyOp) -> ir.Value:
    """Returns the memref under a view. Each kind has its own name for it, but all take it first."""
    return view.operands[0]


def no_tiling_error(op: AnyOp, memref: ir.Value) -> OpError:
    """Returns the error for an op that needs a memref's tiling, if it has none."""
    view = definition(memref)
    if view is not None and view.name in REGROUPING_VIEWS:
        source = _nearest_tiled(viewed_memref(view))
        if source is not None:
            return OpError(
                view,
                f"'{view.name}' to {memref.type} would cut across the tiles "
                f"{_format_tiles(source)} of its source, on every chip; "
                "keep the two minor dimensions whole, or load the value and reshape that",
            )
    remedy = "run --tpu-infer-memref-layout and --canonicalize first"
    return OpError(op, f"{memref.type} has no known tiling; {remedy}")


def split_tile_error(
    op: tpu.MemRefSliceOp,
    dim: int,
    what: Literal["start", "size"],
    value: ir.Value | int,
    tile: int,
) -> OpError:
    """Returns the error for a slice whose start or size, `value`, may be no multiple of `tile`."""
    known = value if isinstance(value, int) else constant_integer(value)
    proven = value if isinstance(value, int) else proven_divisor(value)
    need = (
        f"a slice of memory tiled {_format_tiles(op.mem_ref)} needs its {what} "
        f"in dimension {dim} to be a multiple of {tile}"
    )
    if known is not None or (isinstance(value, ir.Value) and is_never_a_multiple(value, tile)):
        message = (
            f"misaligned: {need}, but it is {'never one' if known is None else known}; a copy "
            "moves only evenly spaced sublanes, so copy whole tiles and slice the loaded value"
        )
    else:
        message = (
            f"unproven: {need}, but only a multiple of {proven} could be proved; "
            f"if it is one, say so with pl.multiple_of(..., {tile})"
        )
    has_tall_tiles = bitwidth(element_type(op.result)) == 16 and tile == 16
    if has_tall_tiles and proven % SUBLANES == 0:
        message += "; it works on v4, v5e and v5p, whose scratch has tiles of 8 rows"
    return OpError(op, message)


def _nearest_tiled(memref: ir.Value) -> ir.Value | None:
    """Returns the memref if it has a tiling, or else the first under its views that has."""
    while tiled_layout(memref.type) is None:
        view = definition(memref)
        if view is None or not len(view.operands):
            return None
        memref = viewed_memref(view)
    return memref


def _format_tiles(memref: ir.Value) -> str:
    """Returns the tiles of a tiled memref as its type shows them, such as `(8,128)(2,1)`."""
    layout = tiled_layout(memref.type)
    tiles = layout.tiles if layout else ()
    return "".join(f"({','.join(map(str, tile))})" for tile in tiles)
