"""Writes the bodies of small dumps, in the `mosaic_gpu` dialect with inferred layouts.

A function that returns a dict gives keywords for `gpu_text.gpu_kernel`.
"""


def tiled(tiles, warp_dims, lane_dims, vector_dim=-1):
    """Returns a layout. A positive number among the dimensions stands for that many copies."""

    def listed(dims):
        return ", ".join(f"#mosaic_gpu.Replicated<times = {n}>" if n > 0 else str(n) for n in dims)

    dims = f"warp_dims = [{listed(warp_dims)}], lane_dims = [{listed(lane_dims)}]"
    return f"#mosaic_gpu.TiledLayout<{tiles}, {dims}, vector_dim = {vector_dim}>"


def by_lane(packing=1):
    return tiled([[128, packing], [32, packing]], [-4], [-2])


def folded(columns):
    return tiled([[64, columns], [16, columns // 2], [1]], [-5], [-4, -3])


LAYOUTS = {
    "wgmma": tiled([[64, 8], [16, 8], [8, 8], [2]], [-7], [-3, -2]),
    "wgmma_by_4": tiled([[64, 16], [16, 16], [8, 16], [4]], [-7], [-3, -2]),
    "wgmma_transposed": tiled([[64, 8], [16, 8], [8, 8], [2, 2], [2, 1]], [-10], [-6, -3, -5], -2),
    "tcgen05": tiled([[128, 8], [32, 8], [8, 8], [2]], [-7], [-3, -2]),
    "rows": tiled([[64], [16], [8], [1]], [-4], [-2, 4]),
    "columns": tiled([[8], [2]], [4], [8, -2]),
    "by_lane": by_lane(),
    "by_lane_2": by_lane(2),
    "scales": tiled([[128, 4], [32, 1]], [4], [-2], -3),
    "strided": "#mosaic_gpu.WGStridedFragLayout<[128], 1>",
}
ALIASES = " ".join(f"#{name} = {layout}" for name, layout in LAYOUTS.items()) + (
    " #smem = #gpu.address_space<workgroup> #tmem = #mosaic_gpu.tmem"
    " !barrier = memref<!mosaic_gpu.barrier, #smem>"
)
BITS = {"f32": 32, "i32": 32, "f16": 16, "bf16": 16, "i16": 16, "i4": 4}
BARRIER = "%barrier = builtin.unrealized_conversion_cast %bar_ptr : !llvm.ptr<3> to !barrier"


def sizes(*shape):
    return "x".join(map(str, shape))


def transforms(tile=None, swizzle=None):
    listed = [f"#mosaic_gpu.tile<{list(tile)}>"] if tile else []
    listed += [f"#mosaic_gpu.swizzle<{swizzle} : i32>"] if swizzle else []
    return f"[{', '.join(listed)}]"


def shared(name, type, offset=0, tile=None, swizzle=None):
    return (
        f'%{name} = "mosaic_gpu.slice_smem"() <{{offset = {offset} : i32}}>'
        f" {{out_transforms = [{transforms(tile, swizzle)}]}} : () -> memref<{type}, #smem> "
    )


def load(name, source, type, layout, space=""):
    return (
        f'%{name} = "mosaic_gpu.vector_load"(%{source}) {{out_layouts = [{layout}]}}'
        f" : (memref<{type}{space}>) -> vector<{type}> "
    )


def store(name, target, type, layout, space="", properties=""):
    return (
        f'"mosaic_gpu.vector_store"(%{name}, %{target}) <{{{properties}}}>'
        f" {{in_layouts = [{layout}]}} : (vector<{type}>, memref<{type}{space}>) -> () "
    )


def tensor(name, type, layout, properties=""):
    """Allocates tensor memory."""
    return shared(f"{name}_slot", "i32", 16400) + (
        f'%{name} = "mosaic_gpu.tmem_alloc"(%{name}_slot) <{{{properties}}}>'
        f" {{out_tmem_layouts = [{layout}]}}"
        f" : (memref<i32, #smem>) -> memref<{type}, #tmem> "
    )


def dump(before="", **keywords):
    return {"threads": 128, "before": f"{BARRIER} {before}", **keywords}


def async_load(shape, lengths, type="f16", *, tile=None, swizzle=None, over=(), **keywords):
    """Loads the first box of buffer 0 into %tile, perhaps over some axes of the cluster."""
    far, near = sizes(*shape, type), sizes(*lengths, type)
    axes = ", ".join(f"{axis} : i32" for axis in over)
    op = f"""
    "mosaic_gpu.async_load"(%b0, %tile, %barrier{", %c0" * len(shape)})
      <{{collective = [{axes}], slice_lengths = array<i64: {str(list(lengths))[1:-1]}>,
         operandSegmentSizes = array<i32: 1, 1, 1, {len(shape)}, 0, 0>}}>
      : (memref<{far}>, memref<{near}, #smem>, !barrier{", i32" * len(shape)}) -> ()"""
    return dump(shared("tile", near, 0, tile, swizzle) + op, buffers=(far,), **keywords)


def tcgen05_mma(
    m=128, n=128, k=64, a="f16", b=None, total="f32", *,
    transposes="", swizzle=128, tile=None, blocks=1, scales=0, b_k=None, total_n=None,
):  # fmt: skip
    """Multiplies row-major matrices, or the transposes of those that `transposes` names."""
    b, total_type = b or a, sizes(m, total_n or n * blocks, total)
    collective = f"collective = {str(blocks == 2).lower()}"
    text = tensor("d", total_type, by_lane() if m != 64 else folded(n), collective)
    types = [f"memref<{total_type}, #tmem>"]
    for name, (rows, columns), type, at in ("a", (m, k), a, 0), ("b", (b_k or k, n), b, 65536):
        own = tile or (8, 8 * (swizzle or 16) // BITS.get(type, 8))
        if name not in transposes:
            text += shared(name, sizes(rows, columns, type), at, own, swizzle)
            types.append(f"memref<{sizes(rows, columns, type)}, #smem>")
            continue
        stored = sizes(columns, rows, type)
        types.append(f"memref<{sizes(rows, columns, type)}, strided<[1, {rows}]>, #smem>")
        text += shared(f"{name}_t", stored, at, own, swizzle)
        text += f"%{name} = memref.transpose %{name}_t (i, j) -> (j, i)"
        text += f" : memref<{stored}, #smem> to {types[-1]} "
    operands, types = "%d, %a, %b, %is_block0", [*types, "i1"]
    for name, rows in (("sa", m), ("sb", n)) if scales else ():
        text += tensor(name, sizes(rows, scales, "f8E8M0FNU"), "#scales")
        operands += f", %{name}"
        types.append(f"memref<{sizes(rows, scales, 'f8E8M0FNU')}, #tmem>")
    segments = f"array<i32: 1, 1, 1, 1, {int(bool(scales))}, {int(bool(scales))}, 0>"
    text += f'"mosaic_gpu.tcgen05_mma"({operands})'
    text += f" <{{{collective}, operandSegmentSizes = {segments}}}> : ({', '.join(types)}) -> ()"
    return dump(text, grid=blocks, cluster=blocks, shared=200_000)


def tensor_load(columns, type="f32", layout="#by_lane", *, at=None, row=0, registers="#tcgen05"):
    """Loads a matrix from tensor memory into buffer 0, or its 16 columns from `at` on."""
    whole = own = sizes(128, columns, type)
    text, name, strides = tensor("d", whole, layout), "d", ""
    if at is not None:
        own, name = sizes(128 - row, 16, type), "part"
        strides = f", strided<[{columns}, 1], offset: {row * columns + at}>"
        text += f"%part = memref.subview %d[{row}, {at}] [{128 - row}, 16] [1, 1]"
        text += f" : memref<{whole}, #tmem> to memref<{own}{strides}, #tmem> "
    text += f'%v = "mosaic_gpu.async_load_tmem"(%{name}) {{out_layouts = [{registers}]}}'
    text += f" : (memref<{own}{strides}, #tmem>) -> vector<{own}> "
    return dump(text + store("v", "b0", own, registers), buffers=(own,))


def inline_tensor_load(form, count):
    """Loads some registers from tensor memory, by inline PTX."""
    registers = ", ".join(f"r{n}" for n in range(count))
    ptx = f"{{ .reg .b32 r<{count}>; tcgen05.ld.sync.aligned.{form}.b32 {{{registers}}}, [$0]; }}"
    return dump(f'llvm.inline_asm has_side_effects "{ptx}", "r" %c0 : (i32) -> ()')
