"""Choosing how memory is tiled."""

import math
from collections.abc import Container

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import Shape, width_of

_ALLOCATIONS = ("memref.alloca", "memref.alloc", "tpu.sem_alloc", "tpu.sem_barrier")


def tile_memrefs(function: ir.Operation, target: Target, large_widths: tuple[int, ...]) -> None:
    block = function.regions[0].blocks[0]
    scratch = function.attributes.get("scratch_operands")
    operand_count = len(block.arguments) - (
        scratch.value if isinstance(scratch, ir.IntegerAttr) else 0
    )
    large = {2, *large_widths, *([16] if target.generation >= 6 else [])}
    allocations = [op for op in nested_ops(function) if op.name in _ALLOCATIONS]

    start = ir.InsertionPoint(block.operations[0])
    for number, argument in enumerate(block.arguments):
        _tile(function, argument, start, target, None if number < operand_count else large)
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
    """`large` is None for an operand of the call, whose tiling has to be XLA's."""
    plain = memref.type
    if not isinstance(plain, ir.MemRefType) or not isinstance(plain.layout, ir.AffineMapAttr):
        return
    layout, rows = tilings(op, plain, target, large, shows_padding(memref))
    uses = [(use.owner.operation, use.operand_number) for use in memref.uses]
    memref.set_type(with_layout(plain, layout))
    tiled = memref
    if uses and rows and large is None and rows != layout:
        tiled = ir.Operation.create(
            "tpu.reinterpret_cast",
            [with_layout(plain, rows)],
            [memref],
            {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0, 0])},
            loc=memref.location,
            ip=at,
        ).result
    if uses:
        erased = ir.Operation.create(
            "tpu.erase_memref_layout", [plain], [tiled], loc=memref.location, ip=at
        )
        for user, position in uses:
            user.operands[position] = erased.result


def shows_padding(memref: ir.Value) -> bool:
    """Whether a view exposes the padding of its tiles, which consecutive rows would not have."""
    views = [
        (use.owner.operation.name, result)
        for use in memref.uses
        for result in use.owner.operation.results
        if isinstance(result.type, ir.MemRefType)
    ]
    return any(name == "tpu.memref_pad" or shows_padding(view) for name, view in views)


def tilings(
    op: ir.Operation,
    type: ir.MemRefType,
    target: Target,
    large: Container[int] | None,
    is_padded: bool = False,
) -> tuple[TiledLayout, TiledLayout | None]:
    """How the memory is laid out, and how it can be viewed as consecutive rows if it can."""
    shape, element = tuple(type.shape), str(type.element_type)
    if min(shape[1:], default=0) < 0:
        raise OpError(op, f"cannot tile {type}: only its first dimension may be dynamic")
    if (width := width_of(element)) > 32:
        raise OpError(op, f"no TPU has memory of {element}; use a type of at most 32 bits")
    is_scalar = (space := MemorySpace.of(type)) is not None and space.name == "smem"
    tiles = () if "semaphore" in element or not shape else _tiles(shape, width, target, large)
    rows = None if is_scalar or is_padded else _by_rows(shape, tiles, 32 // width)
    # An allocation can be in rows from the start. An operand can only be viewed that way.
    return _contiguous(shape, rows.tiles if rows and large is not None else tiles), rows


def with_layout(type: ir.MemRefType, layout: TiledLayout) -> ir.MemRefType:
    return ir.MemRefType.get(
        type.shape,
        type.element_type,
        ir.Attribute.parse(f"#tpu.tiled<{layout}>"),
        type.memory_space,
    )


def _tiles(
    shape: Shape, width: int, target: Target, large: Container[int] | None
) -> tuple[Shape, ...]:
    packing = 32 // width
    rows = shape[-2] if len(shape) > 1 else -(-shape[0] // LANES)
    if len(shape) == 1 and large is None:
        height = packing
    elif len(shape) > 1 and width in (large or ()) and rows % (SUBLANES * packing) == 0:
        height = SUBLANES * packing
    elif rows >= max(SUBLANES, packing) or rows < 0:
        height = max(SUBLANES, packing)
    else:
        height = max(1 << max(rows - 1, 0).bit_length(), packing)
    return tiles_of_height(height, len(shape), packing)


def tiles_of_height(height: int, rank: int, packing: int) -> tuple[Shape, ...]:
    packed = ((packing, 1),) if packing > 1 else ()
    if rank > 1:
        return (height, LANES), *packed
    return (height * LANES,), *(((LANES,), *packed) if packed else ())


def _contiguous(shape: Shape, tiles: tuple[Shape, ...]) -> TiledLayout:
    tile = TiledLayout(tiles, (1,) * len(shape)).first_tile
    counts = [-(-size // each) for size, each in zip(shape, tile, strict=True)]
    return TiledLayout(tiles, tuple(math.prod(counts[dim + 1 :]) for dim in range(len(shape))))


def _by_rows(shape: Shape, tiles: tuple[Shape, ...], packing: int) -> TiledLayout | None:
    """Memory that is one tile wide has consecutive rows, so a view may start at any sublane."""
    if len(shape) < 2 or not tiles or shape[-1] > LANES or min(shape) < 0:
        return None
    leading = _contiguous(shape, tiles).strides[:-2]
    return TiledLayout(
        ((packing, LANES), *tiles[1:]),
        (*((stride or 0) * tiles[0][0] // packing for stride in leading), 1, 1),
    )
