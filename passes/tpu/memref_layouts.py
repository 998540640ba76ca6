"""Choosing how memory is tiled.

A tile is 128 lanes wide, and usually 8 rows high. Narrow elements get a second tile, which packs
neighbouring rows into 32-bit words. Strides count tiles.

| Memref             | Tiling                  | Why                                            |
| 32x256xf32         | (8,128),[2,1]           | The usual tile                                 |
| 32x256xbf16        | (8,128)(2,1),[2,1]      | Two rows share a word                          |
| 3x256xf32          | (4,128),[2,1]           | Few rows: the next power of two                |
| 32x128xf32 scratch | (1,128),[1,1]           | One tile wide, so its rows are consecutive     |

An operand of the call must have the tiling that XLA gives it. Scratch and allocations are ours to
tile, and may have *large tiles*, as high as a vreg of their type: (16,128)(2,1) for `bf16`.
"""

import math
from collections.abc import Container

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import Shape, named_ops
from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout_attribute
from mosaic_opt.dialects.tpu.types import WORD_BITS, bitwidth, is_semaphore
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.limits import check_rank

Tiles = tuple[Shape, ...]
_ALLOCATIONS = ("memref.alloca", "memref.alloc", "tpu.sem_alloc", "tpu.sem_barrier")


def tile_memrefs(function: ir.Operation, target: Target, large_widths: tuple[int, ...]) -> None:
    """Tiles a function's arguments and allocations, and hides each tiling from the memref's users.

    `large_widths` are the element widths whose scratch gets large tiles, besides the chip's own.
    """
    block = function.regions[0].blocks[0]
    scratch = function.attributes.get("scratch_operands")
    scratch_count = scratch.value if isinstance(scratch, ir.IntegerAttr) else 0
    first_scratch = len(block.arguments) - scratch_count
    large = {2, *large_widths}
    if target.generation >= 6:
        large.add(16)
    allocations = named_ops(function, _ALLOCATIONS)

    start = ir.InsertionPoint(block.operations[0])
    for number, argument in enumerate(block.arguments):
        _tile(function, argument, start, target, large if number >= first_scratch else None)
    for op in allocations:
        _tile(op, op.result, ir.InsertionPoint.after(op), target, large)
    results = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).results
    function.attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get(list(block.arguments.types), results)
    )


def _tile(
    op: ir.Operation,
    memref: ir.Value,
    at: ir.InsertionPoint,
    target: Target,
    large: set[int] | None,
) -> None:
    """Tiles a memref that has no layout yet. `op` and `large` are as for `tilings`."""
    plain = memref.type
    if not isinstance(plain, ir.MemRefType) or not isinstance(plain.layout, ir.AffineMapAttr):
        return
    check_rank(op, plain)
    layout, by_rows = tilings(op, plain, target, large, shows_padding(memref))
    if by_rows is not None and _has_gaps(tuple(plain.shape), by_rows) and _is_reshaped(memref):
        by_rows = None  # A reshape needs a source with no gaps, which the operand's own tiling is.
    uses = [(use.owner.operation, use.operand_number) for use in memref.uses]
    memref.set_type(with_layout(plain, layout))
    if not uses:
        return
    tiled = memref
    if large is None and by_rows is not None and by_rows != layout:
        view = with_layout(plain, by_rows)
        only_the_input = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0, 0])}
        tiled = ir.Operation.create(
            "tpu.reinterpret_cast", [view], [memref], only_the_input, loc=memref.location, ip=at
        ).result
    erased = ir.Operation.create(
        "tpu.erase_memref_layout", [plain], [tiled], loc=memref.location, ip=at
    )
    for user, position in uses:
        user.operands[position] = erased.result


def _has_gaps(shape: Shape, by_rows: TiledLayout) -> bool:
    """Says whether a view by rows skips the padding at the end of each matrix."""
    *leading, rows, _ = shape
    sublanes = -(-rows // by_rows.first_tile[-2])
    return math.prod(leading) > 1 and by_rows.strides[-3] != sublanes


def _is_reshaped(memref: ir.Value) -> bool:
    """Says whether a `tpu.memref_reshape` that `--canonicalize` would keep takes the memref."""
    return any(
        isinstance(view := use.owner, tpu.MemRefReshapeOp)
        and view.result.type != memref.type
        and next(iter(view.result.uses), None) is not None
        for use in memref.uses
    )


def shows_padding(memref: ir.Value) -> bool:
    """Says whether a view exposes the padding of its tiles, which consecutive rows would lack."""
    return any(
        isinstance(use.owner, tpu.MemRefPadOp) or shows_padding(view)
        for use in memref.uses
        for view in use.owner.operation.results
        if isinstance(view.type, ir.MemRefType)
    )


def tilings(
    op: ir.Operation,
    type: ir.MemRefType,
    target: Target,
    large: Container[int] | None,
    is_padded: bool = False,
) -> tuple[TiledLayout, TiledLayout | None]:
    """Returns a memref's tiling, and a view of the same memory as consecutive rows if it has one.

    `large` holds the element widths that get large tiles, and is None for an operand of the call.
    `is_padded` is what `shows_padding` says. A type that cannot be tiled is an error at `op`.
    """
    shape, element = tuple(type.shape), type.element_type
    if any(map(ir.ShapedType.is_dynamic_size, shape[1:])):
        raise OpError(op, f"cannot tile {type}: only its first dimension may be dynamic")
    if (width := bitwidth(element)) > WORD_BITS:
        raise OpError(op, f"no TPU has memory of {element}; use a type of at most 32 bits")
    if is_semaphore(element) or not shape:
        return contiguous(shape, tiles=()), None

    packing = WORD_BITS // width
    tiles = tiles_of_height(_tile_height(shape, width, large, target), len(shape), packing)
    space = MemorySpace.of(type)
    if is_padded or (space is not None and space.name == "smem"):
        return contiguous(shape, tiles), None
    by_rows = _view_by_rows(shape, tiles, packing)
    if by_rows is not None and large is not None:
        tiles = by_rows.tiles  # Our own memory can be in rows from the start.
    return contiguous(shape, tiles), by_rows


def with_layout(type: ir.MemRefType, layout: TiledLayout) -> ir.MemRefType:
    attribute = tiled_layout_attribute(layout)
    return ir.MemRefType.get(type.shape, type.element_type, attribute, type.memory_space)


def _tile_height(shape: Shape, width: int, large: Container[int] | None, target: Target) -> int:
    """Returns the rows of a tile. A memref of one dimension counts as rows of 128 elements."""
    packing = WORD_BITS // width
    lowest = packing * (2 if target.generation < 4 else 1)
    if len(shape) == 1 and large is None:
        return lowest
    rows = shape[-2] if len(shape) > 1 else -(-shape[0] // LANES)
    if len(shape) > 1 and width in (large or ()) and rows % (SUBLANES * packing) == 0:
        return SUBLANES * packing
    usual, is_dynamic = max(target.sublanes, lowest), rows < 0
    if rows >= usual or is_dynamic:
        return usual
    next_power_of_two = 1 << max(rows - 1, 0).bit_length()
    return max(next_power_of_two, lowest)


def tiles_of_height(height: int, rank: int, packing: int) -> Tiles:
    """Returns the tiles of a memref whose first tile has `height` rows of 128 elements.

    >>> tiles_of_height(8, rank=2, packing=2)
    ((8, 128), (2, 1))
    >>> tiles_of_height(8, rank=1, packing=2)
    ((1024,), (128,), (2, 1))
    """
    first = (height, LANES) if rank > 1 else (height * LANES,)
    if packing == 1:
        return (first,)
    return (first, (packing, 1)) if rank > 1 else (first, (LANES,), (packing, 1))


def contiguous(shape: Shape, tiles: Tiles) -> TiledLayout:
    """Returns the layout in which the tiles follow one another in row-major order."""
    tile = TiledLayout(tiles, (1,) * len(shape)).first_tile
    counts = [-(-size // extent) for size, extent in zip(shape, tile, strict=True)]
    return TiledLayout(tiles, tuple(math.prod(counts[dim + 1 :]) for dim in range(len(shape))))


def _view_by_rows(shape: Shape, tiles: Tiles, packing: int) -> TiledLayout | None:
    """Describes memory that is one tile wide by tiles of one sublane each.

    Its rows are consecutive whatever the height of its tiles, so a slice may start at any sublane.
    """
    if len(shape) < 2 or shape[-1] > LANES or any(map(ir.ShapedType.is_dynamic_size, shape)):
        return None
    height = tiles[0][0]
    leading = [(stride or 0) * height // packing for stride in contiguous(shape, tiles).strides]
    return TiledLayout(((packing, LANES), *tiles[1:]), (*leading[:-2], 1, 1))
