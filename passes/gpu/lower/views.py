"""Where the elements of a memref are in shared or global memory.

A memref's type says nothing of tiles and swizzles. So each use follows the memref back to its
`slice_smem`, which has them, and applies the views on the way to that. The old view ops stay for
as long as any other op uses them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mosaic_opt.core.ir import constant_integer, definition, shape_of
from mosaic_opt.layout.gpu.launch import BUFFER_ALIGNMENT, CHUNK
from mosaic_opt.layout.gpu.storage import Dim, Storage
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, llvm, memref, mosaic_gpu
from mosaic_opt.passes.gpu.lower.descriptors import pointer_of
from mosaic_opt.passes.gpu.lower.lowering import Lowering, inferred
from mosaic_opt.passes.gpu.lower.threads import SHARED_SPACE, linear_index
from mosaic_opt.passes.gpu.lower.writer import (
    WORD,
    Int,
    Output,
    Refusal,
    bit_width,
    pointer_type,
    require,
)
from mosaic_opt.passes.rewrite import integer_type

GLOBAL, SHARED, CLUSTER = 0, 3, 7
"""LLVM's address spaces. Global memory is reached by generic pointers."""
ASSUME_MULTIPLE = "promise that with mosaic_gpu.assume_multiple"
VIEW_OPS = (
    memref.SubViewOp,
    memref.TransposeOp,
    memref.CastOp,
    memref.ExpandShapeOp,
    memref.CollapseShapeOp,
    memref.ReinterpretCastOp,
    mosaic_gpu.WithTransformsOp,
    mosaic_gpu.GetClusterRefOp,
)
"""The ops whose result is another view of their first operand."""


@dataclass(frozen=True, kw_only=True)
class View:
    """The elements of a memref."""

    root: ir.Value
    space: int
    base: Int
    """The address of the root: an integer in shared memory, and a pointer in global memory."""
    type: ir.Type
    storage: Storage
    swizzle: int = CHUNK
    offset: Int = 0
    """The elements from the root's first to this view's."""
    alignment: int
    """A power of two that is known to divide the view's address, in bits."""

    @property
    def width(self) -> int:
        return 64 if isinstance(self.type, mosaic_gpu.BarrierType) else bit_width(self.type)

    @property
    def is_transformed(self) -> bool:
        return self.swizzle != CHUNK or any(dim.tile for dim in self.storage.dims)

    def to_bytes(self, w: Lowering, elements: Int) -> Int:
        if self.width < 8:
            return w.divide(elements, 8 // self.width)
        return w.multiply(elements, self.width // 8)

    def start(self, w: Lowering, offset: Int = 0) -> Int:
        """Returns the address of an element, before any swizzle."""
        aligned = f"uses a view that may start inside a byte; if it does not, {ASSUME_MULTIPLE}"
        require(self.alignment >= 8, aligned)
        if self.space == GLOBAL and not isinstance(offset, int):
            offset = w.value(offset, 64)
        offset = self.to_bytes(w, w.add(self.offset, offset))
        if self.space == GLOBAL:
            return w.offset_pointer(self.base, offset)  # type: ignore[arg-type]
        return w.add(self.base, offset)

    def swizzled(self, w: Lowering, address: Int) -> Int:
        """The hardware swizzles whole addresses, so a buffer may start anywhere in the pattern."""
        if self.swizzle == CHUNK:
            return address
        return w.xor(address, w.mask(w.divide(address, 8), self.swizzle - CHUNK))

    def pointer(self, w: Lowering, address: Int) -> ir.Value:
        if self.space == GLOBAL:
            return address  # type: ignore[return-value]
        return w.op("llvm.inttoptr", pointer_type(self.space), w.value(address))

    def sliced(self, w: Lowering, starts: Sequence[Int], sizes: Sequence[int]) -> "View":
        """Returns a box of this view. `starts` are numbers, or indices of the old ops."""
        offset, alignment, dims = self.offset, self.alignment, []
        for number, (dim, start, size) in enumerate(
            zip(self.storage.dims, starts, sizes, strict=True)
        ):
            multiple = w.divisor(start)
            index = w.integer(start, 64 if self.space == GLOBAL else WORD)
            if dim.tile and (multiple % dim.tile or size % dim.tile):
                dim = dim.simplified()
            step = multiple * dim.stride
            if dim.tile and multiple % dim.tile == 0:
                step = multiple // dim.tile * dim.tile_stride
            elif dim.tile:
                inside = (
                    index % dim.tile
                    if isinstance(index, int)
                    else dim.tile - math.gcd(multiple, dim.tile)
                )
                problem = f"slices dimension {number} where a tile of {dim.tile} may not start"
                require(inside + size <= dim.tile, f"{problem}; if one does, {ASSUME_MULTIPLE}")
                step = math.gcd(math.gcd(multiple, dim.tile) * dim.stride, dim.tile_stride)
            offset = w.add(offset, offset_along(w, dim, index))
            alignment = math.gcd(alignment, step * self.width)
            is_inside_tile = dim.tile and multiple % dim.tile
            dims.append(Dim(size, dim.stride) if is_inside_tile else dim._replace(size=size))
        return replace(self, storage=Storage(tuple(dims)), offset=offset, alignment=alignment)


def offset_along(w: Lowering, dim: Dim, index: Int) -> Int:
    """Does what `Dim.offset` does, when the kernel runs."""
    dim = dim.simplified()
    if dim.tile is None:
        return w.multiply(index, dim.stride)
    tiles = w.multiply(w.divide(index, dim.tile), dim.tile_stride)
    return w.add(tiles, w.multiply(w.remainder(index, dim.tile), dim.stride))


def read_transforms(transforms: ir.Attribute) -> tuple[tuple[int, ...], int]:
    """Returns the tile and the swizzle."""
    listed = list(transforms) if isinstance(transforms, ir.ArrayAttr) else [transforms]
    tile: tuple[int, ...] = ()
    swizzle = CHUNK
    if listed and isinstance(listed[0], mosaic_gpu.TileTransformAttr):
        tile = tuple(mosaic_gpu.TileTransformAttr(listed.pop(0)).tiling)
    if listed and isinstance(listed[0], mosaic_gpu.SwizzleTransformAttr):
        swizzle = mosaic_gpu.SwizzleTransformAttr(listed.pop(0)).swizzle
    require(
        not listed, f"has the transforms {transforms}, and may have one tile and then a swizzle"
    )
    return tile, swizzle


def transforms_of(op: mosaic_gpu.SliceSMEMOp) -> tuple[tuple[int, ...], int]:
    lists = inferred(op, "out_transforms")
    return read_transforms(lists[0]) if lists else ((), CHUNK)


def space_of(value: ir.Value) -> int | None:
    """Returns None for tensor memory, and for any space that no kernel has."""
    space = ir.MemRefType(value.type).memory_space
    if space is None:
        return GLOBAL
    if isinstance(space, mosaic_gpu.SmemClusterAttr):
        return CLUSTER
    return SHARED if space == ir.Attribute.parse(SHARED_SPACE) else None


def view_chain(value: ir.Value) -> tuple[ir.Value, list[ir.OpView]]:
    """Returns the memref that another is a view of, and the ops that lead from it to that."""
    chain: list[ir.OpView] = []
    while isinstance(op := definition(value), VIEW_OPS):
        chain.append(op)
        value = op.operands[0]
    return value, chain[::-1]


def is_transformed(value: ir.Value) -> bool:
    root = definition(view_chain(value)[0])
    return isinstance(root, mosaic_gpu.SliceSMEMOp) and transforms_of(root) != ((), CHUNK)


def find_view(w: Lowering, value: ir.Value) -> View:
    root, chain = view_chain(value)
    view = _root_view(w, root)
    for op in chain:
        require(ir.MemRefType(op.result.type).has_static_shape, "uses a memref of a dynamic shape")
        view = _apply(w, op, view)
    return view


def _root_view(w: Lowering, root: ir.Value) -> View:
    type, space, op = ir.MemRefType(root.type), space_of(root), definition(root)
    if space is None:
        raise Refusal(f"cannot reach the memory space {type.memory_space}")
    require(type.has_static_shape, "uses a memref of a dynamic shape")
    strides, offset = _strides_and_offset(type)
    storage = Storage(tuple(map(Dim, type.shape, strides)))
    view = View(
        root=root, space=space, base=0, type=type.element_type, storage=storage, alignment=8
    )
    if isinstance(op, mosaic_gpu.SliceSMEMOp):
        tile, swizzle = transforms_of(op)
        if tile:
            order = sorted(range(type.rank), key=lambda dim: -storage.dims[dim].stride)
            storage = Storage.dense(tuple(type.shape), tile, order)
        base = w.add(w.threads.shared_address, op.offset.value)
        alignment = 8 * math.gcd(op.offset.value, 1024)
        return replace(view, base=base, storage=storage, swizzle=swizzle, alignment=alignment)

    sources = list(op.operands) if isinstance(op, builtin.UnrealizedConversionCastOp) else []
    if len(sources) == 1 and isinstance(sources[0].type, llvm.PointerType):
        base, offset = sources[0], 0
    else:
        base = pointer_of(w, root, space)
    if offset is None:
        types: list[ir.Type] = [
            ir.MemRefType.get([], type.element_type, memory_space=type.memory_space)
        ]
        types += [ir.IndexType.get()] * (1 + 2 * type.rank)
        metadata = w.create("memref.extract_strided_metadata", types, [root], {})
        offset = w.value(metadata.results[1], 64 if space == GLOBAL else WORD)
    alignment = max(view.width, 8)
    if root in w.kernel.buffers and isinstance(offset, int):
        alignment = math.gcd(8 * BUFFER_ALIGNMENT, offset * view.width)
    if space != GLOBAL:
        base = w.op("llvm.ptrtoint", integer_type(WORD), base)
    return replace(view, base=base, offset=offset, alignment=alignment)


def _strides_and_offset(type: ir.MemRefType) -> tuple[list[int], Int | None]:
    try:
        strides, offset = type.get_strides_and_offset()
    except RuntimeError:
        raise Refusal(
            f"uses a memref with the layout {type.layout}, which has no strides"
        ) from None
    is_dynamic = ir.ShapedType.is_dynamic_size
    require(not any(map(is_dynamic, strides)), "uses a memref whose strides are dynamic")
    return strides, None if is_dynamic(offset) else offset


def mixed(static: Iterable[int], dynamic: Sequence[ir.Value]) -> list[Int]:
    """Returns a list that an op keeps partly in an attribute, and partly in operands."""
    values = iter(dynamic)
    numbers = [next(values) if ir.ShapedType.is_dynamic_size(n) else n for n in static]
    known = [x if isinstance(x, int) else constant_integer(x) for x in numbers]
    return [x if number is None else number for x, number in zip(numbers, known, strict=True)]


def _apply(w: Lowering, op: ir.OpView, view: View) -> View:
    shape = shape_of(op.result)
    if isinstance(op, memref.SubViewOp):
        return _subview(w, op, view)
    if isinstance(op, memref.TransposeOp):
        order = [ir.AffineDimExpr(dim).position for dim in op.permutation.value.results]
        return replace(view, storage=Storage(tuple(view.storage.dims[dim] for dim in order)))
    if isinstance(op, memref.ExpandShapeOp | memref.CollapseShapeOp):
        return replace(view, storage=view.storage.reshaped(shape))
    if isinstance(op, memref.ReinterpretCastOp):
        return _reinterpret(w, op, view)
    if isinstance(op, mosaic_gpu.GetClusterRefOp):
        own = zip((op.x, op.y, op.z), w.threads.block_in_cluster, strict=True)
        coordinates = [ours if given is None else given for given, ours in own]
        rank = linear_index(w, coordinates, w.threads.cluster)
        return replace(view, space=CLUSTER, base=in_block(w, view.base, rank))
    return view


def in_block(w: Lowering, address: Int, rank: Int) -> ir.Value:
    """Returns the address that a place in shared memory has in another block of the cluster."""
    mapped = Output(integer_type(WORD))
    return w.ptx("mapa.shared::cluster.u32 ?, ?, ?;", mapped, address, rank, is_pure=True)[0]


def _subview(w: Lowering, op: memref.SubViewOp, view: View) -> View:
    sizes, steps = list(op.static_sizes), mixed(op.static_strides, op.strides)
    require(all(isinstance(step, int) for step in steps), "uses a slice with a dynamic step")
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, steps, strict=True)]
    view = view.sliced(w, mixed(op.static_offsets, op.offsets), spans)
    dims, kept = [], list(shape_of(op.result))
    for dim, size, step in zip(view.storage.dims, sizes, steps, strict=True):
        if step != 1:
            require(dim.simplified().tile is None, "uses a slice that steps across tiles")
            dim = Dim(size, dim.simplified().stride * step)
        if kept and kept[0] == size:
            dims.append(dim)
            kept.pop(0)
    return replace(view, storage=Storage(tuple(dims)))


def _reinterpret(w: Lowering, op: memref.ReinterpretCastOp, view: View) -> View:
    """Its offset counts from the root's first element. JAX reshapes with it, too."""
    shape, strides = shape_of(op.result), mixed(op.static_strides, op.strides)
    require(all(isinstance(n, int) for n in strides), "uses a memref whose strides are dynamic")
    storage = Storage(tuple(map(Dim, shape, strides)))
    (offset,) = mixed(op.static_offsets, op.offsets)
    source = definition(offset) if isinstance(offset, ir.Value) else None
    if isinstance(source, memref.ExtractStridedMetadataOp):
        keeps_start = source.source == op.source and offset == source.offset
    else:
        keeps_start = offset == _strides_and_offset(ir.MemRefType(op.source.type))[1]
    if any(dim.tile for dim in view.storage.dims):
        is_reshape = keeps_start and math.prod(shape) == math.prod(view.storage.shape)
        require(is_reshape and storage.is_contiguous, "uses a reinterpret_cast of tiles")
        return replace(view, storage=view.storage.reshaped(shape))
    if keeps_start:
        return replace(view, storage=storage)
    alignment = math.gcd(_root_view(w, view.root).alignment, w.divisor(offset) * view.width)
    offset = w.integer(offset, 64 if view.space == GLOBAL else WORD)
    return replace(view, storage=storage, offset=offset, alignment=alignment)


def shared_address(w: Lowering, value: ir.Value) -> Int:
    """Returns the address of a barrier, or of anything else that has one piece."""
    require(not is_transformed(value), "needs a buffer with no transforms")
    return find_view(w, value).start(w)
