"""Random kernels that take a value from one layout to another."""

import math

from programs import LANES, SUBLANES, WIDTHS

from mosaic_opt.layout.tpu.vector import VectorLayout
from random_kernels.program import RandomProgram


def _random_layout(p, width, shape):
    chance, packing = p.chance, 32 // width
    native, one_row = (SUBLANES * packing, LANES), (1, LANES * packing)
    lower = [(packing << n, LANES) for n in range(3)]
    implicits = [(-2,), (-2,), (-1,)] if len(shape) == 1 else [()] * 6 + [(-2,), (-1,)]
    while True:
        tiling = chance.choice([native, native, native, *lower, one_row])
        implicit = chance.choice(implicits)
        at_origin = VectorLayout(width, (0, 0), tiling, implicit)
        sizes = at_origin.with_implicit(shape, 1)[-2:]
        # Only a dimension of size 1 can be replicated, which the offset None says.
        offsets = tuple(
            chance.choice([0, chance.randrange(span), None if size == 1 else 0])
            for size, span in zip(sizes, at_origin.vreg_slice, strict=True)
        )
        layout = VectorLayout(width, offsets, tiling, implicit)
        if math.prod(layout.vreg_grid(shape)) <= p.most_vregs + 2:
            return layout


def random_relayout(chance, most_vregs=48):
    """Returns a kernel with a bitwise op in each of two layouts. The ops make the vregs of both
    real, so that neither layout folds into the load or the store."""
    p = RandomProgram(chance, most_vregs)
    element = chance.choice(["i32", "i32", "i16", "i8", "i4"])
    shape = p.random_shape()
    while math.prod(shape[:-1]) > 20 or math.prod(shape) > 3000:
        shape = p.random_shape()
    value = p.load(shape, element)
    for op, bits in ("arith.ori", 2), ("arith.xori", 5):
        layout = f'#tpu.vpad<"{_random_layout(p, WIDTHS[element], shape)}">'
        constant = p.op_like(f"arith.constant dense<{bits}> : {{}}", value)
        layouts = f"{{in_layout = [{layout}, {layout}], out_layout = [{layout}]}}"
        value = p.op_like(f"{op} {value}, {constant} {layouts} : {{}}", value)
    p.store(value)
    return p
