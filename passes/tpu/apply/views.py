"""The views that are left for copies and scalar accesses. They must be real tiled memrefs."""

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import erase_dead_ops, nested_ops
from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.layout.tpu.vector import SUBLANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import proven_divisor
from mosaic_opt.passes.tpu.apply.retiling import retiled
from mosaic_opt.passes.tpu.ir_views import constant_integer, definition, shape_of, width_of
from mosaic_opt.passes.tpu.memref_layouts import with_layout

_KEEPS_THE_LAYOUT = (
    "tpu.memref_slice",
    "memref.cast",
    "memref.memory_space_cast",
    "tpu.annotate",
    "tpu.memref_pad",
)
_REGROUPS = ("tpu.memref_squeeze", "tpu.memref_reshape", "tpu.memref_bitcast")
_COMPOSES = ("tpu.memref_slice", "tpu.memref_squeeze")
_COPIES = ("tpu.enqueue_dma", "tpu.wait_dma", "tpu.wait_dma2")
_VIEWS = {*_KEEPS_THE_LAYOUT, *_REGROUPS, "tpu.erase_memref_layout"}
_VIEWS_AND_COPIES = {*_VIEWS, *_COPIES}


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


def expose_tilings(function: ir.Operation) -> None:
    """Removes every `tpu.erase_memref_layout`, and gives whole tiles to each view that is used."""
    ops = [op for op in nested_ops(function) if op.name in _VIEWS_AND_COPIES]
    views, copies = ([op for op in ops if op.name in each] for each in (_VIEWS, _COPIES))
    problems: dict[ir.Value, OpError] = {}
    for op in views:
        source, layout = op.operands[0], tiled_layout(op.operands[0].type)
        for user in (use.owner.operation for use in op.result.uses) if layout else ():
            if user.name in ("func.call", "scf.yield", "scf.for", "scf.while"):
                raise OpError(
                    user,
                    f"a memref cannot pass through '{user.name}' on a TensorCore; "
                    "use it directly, or --inline the call",
                )
        if op.name == "tpu.erase_memref_layout":
            op.result.replace_all_uses_with(source)
            op.erase()
        elif problem := problems.get(source) or _inherit_tiling(op, layout):
            problems[op.result] = problem
    for op in copies:
        _drop_casts(op)
    for memref in dict.fromkeys(each for op in copies for each in op.operands):
        if memref not in problems and _is_tail(memref):
            _retile(memref)
    for memref, problem in problems.items():
        if not _retile(memref):
            raise problem
    if copies or problems:
        erase_dead_ops(function)


def _retile(memref: ir.Value) -> bool:
    """Gives its users the view in whole tiles, if that can be done."""
    if not (uses := [(op, n) for op, n in _uses(memref) if op.name not in _COMPOSES]):
        return True
    if any(op.name in (*_VIEWS, "tpu.reinterpret_cast") for op, _ in uses):
        return False  # Such a view has its type already, which is for the old tiles.
    if (new := retiled(memref.owner.operation)) is None:
        return False
    for op, position in uses:
        op.operands[position] = new
    return True


def _uses(memref: ir.Value) -> list[tuple[ir.Operation, int]]:
    """A view that nothing needs is no use."""
    uses = ((each.owner.operation, each.operand_number) for each in memref.uses)
    return [(op, n) for op, n in uses if op.name not in _VIEWS or _uses(op.result)]


def _is_tail(memref: ir.Value) -> bool:
    """Whether it is cut from a last, partial tile. libtpu takes no slice that ends there."""
    op = definition(memref)
    if op is None or op.name not in _COMPOSES or not (layout := tiled_layout(op.operands[0].type)):
        return False
    if op.name == "tpu.memref_slice":
        sizes = zip(shape_of(memref), shape_of(op.operands[0]), layout.first_tile, strict=True)
        if any(0 < size < whole and size % tile for size, whole, tile in sizes):
            return True
    return _is_tail(op.operands[0])


def _drop_casts(copy: ir.Operation) -> None:
    """A size that turns out constant leaves a cast, which libtpu refuses in the space `any`."""

    def uncast(memref: ir.Value) -> ir.Value:
        op = definition(memref)
        return op.operands[0] if op is not None and op.name == "memref.cast" else memref

    ends = {n: uncast(each) for n, each in enumerate(copy.operands) if shape_of(each)}
    if len({shape_of(each) for each in ends.values()}) == 1:
        for position, each in ends.items():
            copy.operands[position] = each


def _inherit_tiling(op: ir.Operation, layout: TiledLayout | None) -> OpError | None:
    if layout is None:
        return None
    if op.name in _REGROUPS:
        return None if tiled_layout(op.result.type) else untileable(op, op.result)
    op.result.set_type(with_layout(ir.MemRefType(op.result.type), layout))
    return _split_tile(op, layout) if op.name == "tpu.memref_slice" else None


def _split_tile(op: ir.Operation, layout: TiledLayout) -> OpError | None:
    source = op.operands[0]
    space = MemorySpace.of(source.type)
    if space and space.name == "smem":
        return None
    shape, rank = shape_of(op.result), len(shape_of(source))
    sizes = iter(list(op.operands)[1 + rank :])
    for dim, tile in enumerate(layout.first_tile):
        start, size = op.operands[1 + dim], next(sizes) if shape[dim] < 0 else None
        fixed = constant_integer(start)
        if proven_divisor(start) % tile:
            return _refusal(op, dim, "start", fixed, proven_divisor(start), tile)
        reaches_the_end = (
            size is None and fixed is not None and fixed + shape[dim] >= shape_of(source)[dim]
        )
        if size is not None and proven_divisor(size) % tile:
            return _refusal(op, dim, "size", constant_integer(size), proven_divisor(size), tile)
        if size is None and shape[dim] % tile and not reaches_the_end:
            return _refusal(op, dim, "size", shape[dim], shape[dim], tile)
    return None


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
            f"misaligned: {need}, but it is {value}; a copy moves only evenly spaced sublanes, "
            f"so copy whole tiles and slice the loaded value{elsewhere}",
        )
    return OpError(
        op,
        f"unproven: {need}, but only a multiple of {proven} could be proved; "
        f"if it is one, say so with pl.multiple_of(..., {tile}){elsewhere}",
    )
