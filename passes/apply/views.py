"""The views that are left for copies and scalar accesses. They must be real tiled memrefs."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout
from mosaic_opt.layout.vector import SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.accesses import proven_divisor
from mosaic_opt.passes.ir_views import constant_integer, definition, shape_of, width_of
from mosaic_opt.passes.memref_layouts import with_layout

_KEEPS_THE_LAYOUT = (
    "tpu.memref_slice",
    "memref.cast",
    "memref.memory_space_cast",
    "tpu.annotate",
    "tpu.memref_pad",
)
_REGROUPS = ("tpu.memref_squeeze", "tpu.memref_reshape", "tpu.memref_bitcast")
VIEWS = {*_KEEPS_THE_LAYOUT, *_REGROUPS, "tpu.erase_memref_layout"}


def untileable(op: ir.Operation, memref: ir.Value) -> OpError:
    """Explains why a memref has no tiling."""
    view = definition(memref)
    source = view.operands[0] if view is not None and view.name in _REGROUPS else None
    while source is not None and tiled_layout(source.type) is None:
        earlier = definition(source)
        source = earlier.operands[0] if earlier is not None and len(earlier.operands) else None
    if view is None or source is None:
        return OpError(
            op,
            f"{memref.type} has no known tiling; "
            "run --tpu-infer-memref-layout and --canonicalize first",
        )
    return OpError(
        view,
        f"'{view.name}' to {memref.type} would cut across the tiles {_tiles(source)} "
        "of its source, on every chip; "
        "keep the two minor dimensions whole, or load the value and reshape that",
    )


def _tiles(memref: ir.Value) -> str:
    return str(tiled_layout(memref.type)).partition(",[")[0]


def expose_tilings(views: list[ir.Operation]) -> None:
    """Removes every `tpu.erase_memref_layout`, and checks the slices."""
    for op in views:
        layout = tiled_layout(op.operands[0].type)
        for user in (use.owner.operation for use in op.result.uses) if layout else ():
            if user.name in ("func.call", "scf.yield", "scf.for", "scf.while"):
                raise OpError(
                    user,
                    f"a memref cannot pass through '{user.name}' on a TensorCore; "
                    "use it directly, or --inline the call",
                )
        if op.name == "tpu.erase_memref_layout":
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()
        elif op.name in _KEEPS_THE_LAYOUT and layout:
            op.result.set_type(with_layout(ir.MemRefType(op.result.type), layout))
            if op.name == "tpu.memref_slice":
                _check_slice(op)
        elif layout and tiled_layout(op.result.type) is None:
            raise untileable(op, op.result)


def _check_slice(op: ir.Operation) -> None:
    source, layout = op.operands[0], tiled_layout(op.operands[0].type)
    space = MemorySpace.of(source.type)
    if layout is None or (space and space.name == "smem"):
        return
    shape, rank = shape_of(op.result), len(shape_of(source))
    sizes = iter(list(op.operands)[1 + rank :])
    for dim, tile in enumerate(layout.first_tile):
        start, size = op.operands[1 + dim], next(sizes) if shape[dim] < 0 else None
        fixed = constant_integer(start)
        if proven_divisor(start) % tile:
            raise _refusal(op, dim, "start", fixed, proven_divisor(start), tile)
        reaches_the_end = (
            size is None and fixed is not None and fixed + shape[dim] >= shape_of(source)[dim]
        )
        if size is not None and proven_divisor(size) % tile:
            raise _refusal(op, dim, "size", constant_integer(size), proven_divisor(size), tile)
        if size is None and shape[dim] % tile and not reaches_the_end:
            raise _refusal(op, dim, "size", shape[dim], shape[dim], tile)


def _refusal(
    op: ir.Operation, dim: int, what: str, value: int | None, proven: int, tile: int
) -> OpError:
    need = (
        f"a slice of memory tiled {_tiles(op.operands[0])} needs its {what} "
        f"in dimension {dim} to be a multiple of {tile}"
    )
    is_large = width_of(str(ir.MemRefType(op.result.type).element_type)) == 16 and tile == 16
    elsewhere = "; it works on v4, v5e and v5p, whose scratch has tiles of 8 rows" * (
        is_large and proven % SUBLANES == 0
    )
    if value is not None:
        return OpError(
            op,
            f"misaligned: {need}, but it is {value}; no chip can copy part of a tile, "
            f"so copy whole tiles and slice the loaded value{elsewhere}",
        )
    return OpError(
        op,
        f"unproven: {need}, but only a multiple of {proven} could be proved; "
        f"if it is one, say so with pl.multiple_of(..., {tile}){elsewhere}",
    )
