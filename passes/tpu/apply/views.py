"""Gives tilings to the memref views that are left for copies and scalar accesses.

Until now those views have had plain types, behind a `tpu.erase_memref_layout`. libtpu needs each to
be a tiled memref that starts and ends at whole tiles. One that does not is retiled if it can be
(`retiling.py`), and else refused (`view_errors.py`).
"""

from collections.abc import Iterable

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer, definition, erase_dead_ops, named_ops, shape_of
from mosaic_opt.dialects.tpu.attributes import MemorySpace, tiled_layout
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.apply.retiling import retile
from mosaic_opt.passes.tpu.apply.view_errors import (
    REGROUPING_VIEWS,
    no_tiling_error,
    split_tile_error,
    viewed_memref,
)
from mosaic_opt.passes.tpu.memref_layouts import with_layout
from mosaic_opt.passes.tpu.queries import proven_divisor

_VIEWS = {
    *REGROUPING_VIEWS,
    "tpu.erase_memref_layout",
    # These have the tiling of their source:
    "tpu.memref_slice",
    "tpu.memref_pad",
    "tpu.annotate",
    "memref.cast",
    "memref.memory_space_cast",
}
_RETILABLE_VIEWS = ("tpu.memref_slice", "tpu.memref_squeeze")
"""`retile` takes a whole chain of these at once."""
_COPIES = {"tpu.enqueue_dma", "tpu.wait_dma", "tpu.wait_dma2"}
_PASS_VALUES_ON = ("func.call", "scf.yield", "scf.for", "scf.while")


def expose_tilings(function: ir.Operation) -> None:
    """Removes every `tpu.erase_memref_layout`, and gives whole tiles to each view that is used."""
    ops = named_ops(function, _VIEWS | _COPIES)
    views = [op for op in ops if op.name in _VIEWS]
    copies = [op for op in ops if op.name in _COPIES]

    problems = _propagate_tilings(views)
    for copy in copies:
        _drop_casts(copy)
    for memref in dict.fromkeys(operand for copy in copies for operand in copy.operands):
        if memref not in problems and _ends_in_partial_tile(memref):
            _retile_for_users(memref)
    for memref, problem in problems.items():
        if not _retile_for_users(memref):
            raise problem
    if copies or problems:
        erase_dead_ops(function)


def _propagate_tilings(views: Iterable[ir.Operation]) -> dict[ir.Value, OpError]:
    """Gives each view its source's tiling. Returns the error for each that this does not suit."""
    problems: dict[ir.Value, OpError] = {}
    for view in views:
        source = viewed_memref(view)
        layout = tiled_layout(source.type)
        if layout is not None:
            _check_not_passed_on(view.result)
        if view.name == "tpu.erase_memref_layout":
            view.result.replace_all_uses_with(source)
            view.erase()
        elif source in problems:
            problems[view.result] = problems[source]
        elif layout is not None and (problem := _inherit_tiling(view, layout)):
            problems[view.result] = problem
    return problems


def _check_not_passed_on(memref: ir.Value) -> None:
    """Refuses the ops whose own types would have to change with that of the memref."""
    for use in memref.uses:
        if (name := use.owner.name) in _PASS_VALUES_ON:
            raise OpError(
                use.owner,
                f"a memref cannot pass through '{name}' on a TensorCore; "
                "use it directly, or --inline the call",
            )


def _inherit_tiling(view: ir.Operation, layout: TiledLayout) -> OpError | None:
    """Gives a view the tiling of its source, and returns the error if that does not suit it."""
    if view.name in REGROUPING_VIEWS:  # If it can have a tiling, it was given one earlier.
        return None if tiled_layout(view.result.type) else no_tiling_error(view, view.result)
    view.result.set_type(with_layout(ir.MemRefType(view.result.type), layout))
    op = view.opview
    return _find_split_tile(op, layout) if isinstance(op, tpu.MemRefSliceOp) else None


def _find_split_tile(op: tpu.MemRefSliceOp, layout: TiledLayout) -> OpError | None:
    """Returns an error if a slice may start or end inside a tile, except at its source's end."""
    space = MemorySpace.of(op.mem_ref.type)
    if space and space.name == "smem":  # It is addressed word by word.
        return None
    dynamic_sizes = iter(op.dynamic_sizes)
    extents = zip(op.base_idx, shape_of(op.result), shape_of(op.mem_ref), strict=True)
    for dim, (start, size, whole) in enumerate(extents):
        tile, first = layout.first_tile[dim], constant_integer(start)
        if proven_divisor(start) % tile:
            return split_tile_error(op, dim, "start", start, tile)
        if ir.ShapedType.is_dynamic_size(size):
            dynamic_size = next(dynamic_sizes)
            if proven_divisor(dynamic_size) % tile:
                return split_tile_error(op, dim, "size", dynamic_size, tile)
        elif size % tile and (first is None or first + size < whole):
            return split_tile_error(op, dim, "size", size, tile)
    return None


def _retile_for_users(memref: ir.Value) -> bool:
    """Gives a view's users the same elements in whole tiles. Says whether that could be done."""
    uses = [(op, number) for op, number in _live_uses(memref) if op.name not in _RETILABLE_VIEWS]
    if not uses:
        return True
    if any(op.name in _VIEWS or op.name == "tpu.reinterpret_cast" for op, _ in uses):
        return False  # Such a view has its type already, which is for the old tiles.
    retiled = retile(memref.owner.operation)
    if retiled is None:
        return False
    for op, number in uses:
        op.operands[number] = retiled
    return True


def _live_uses(memref: ir.Value) -> list[tuple[ir.Operation, int]]:
    """Returns the op and operand number of each use, but for views that nothing uses in turn."""
    uses = ((use.owner.operation, use.operand_number) for use in memref.uses)
    return [(op, number) for op, number in uses if op.name not in _VIEWS or _live_uses(op.result)]


def _ends_in_partial_tile(memref: ir.Value) -> bool:
    """Says whether a view is cut from its buffer's last, partial tile, which libtpu refuses."""
    view = definition(memref)
    if view is None or view.name not in _RETILABLE_VIEWS:
        return False
    source = viewed_memref(view)
    layout = tiled_layout(source.type)
    if layout is None:
        return False
    if isinstance(view, tpu.MemRefSliceOp):
        sizes = zip(shape_of(memref), shape_of(source), layout.first_tile, strict=True)
        if any(0 < size < whole and size % tile for size, whole, tile in sizes):
            return True
    return _ends_in_partial_tile(source)


def _drop_casts(copy: ir.Operation) -> None:
    """Lets a copy use the views under its `memref.cast`s, if they agree in shape.

    A size that turns out constant leaves such a cast, which libtpu refuses in the space `any`.
    """
    ends = {
        number: _without_cast(operand)
        for number, operand in enumerate(copy.operands)
        if shape_of(operand)  # Semaphores and ids have no dimensions.
    }
    if len({shape_of(memref) for memref in ends.values()}) == 1:
        for number, memref in ends.items():
            copy.operands[number] = memref


def _without_cast(memref: ir.Value) -> ir.Value:
    view = definition(memref)
    return viewed_memref(view) if view is not None and view.name == "memref.cast" else memref
