"""Random views of memory. Each takes the type that a view is to have, and gives its source's.

With that comes the op's text, in which `{}` stands for the source. None means that it does not apply.
"""


def _slice(p, shape, element):
    chance = p.chance
    start = [chance.choice([0, 0, 1, 3, 8, 16]) for _ in shape[-2:]]
    start = [*(chance.randrange(2) for _ in shape[:-2]), *start]
    start[-1] = chance.choice([0, 0, 0, 5, 128])
    whole = tuple(a + b + chance.choice([0, 0, 1]) for a, b in zip(start, shape, strict=True))
    hides = chance.random() < 0.3 and len(p.scalars) < 24
    index = [p.number(each, "i32", hidden=hides and chance.random() < 0.5) for each in start]
    return whole, element, f"tpu.memref_slice {{}}[{', '.join(index)}]"


def _squeeze(p, shape, element):
    axis = p.chance.choice([0, 0, len(shape) - 1, p.chance.randint(0, len(shape))])
    whole = (*shape[:axis], 1, *shape[axis:])
    return (whole, element, "tpu.memref_squeeze {}") if p.fits(whole[-3:]) else None


def _reshape(p, shape, element):
    if len(shape) < 2:
        return None
    *leading, rows, lanes = shape
    parts = p.chance.choice([each for each in (1, 2, 3, 4, 8) if rows % each == 0])
    whole = (*leading, parts, rows // parts, lanes)
    if leading and p.chance.random() < 0.5:
        whole = (*leading[:-1], leading[-1] * rows, lanes)
    return whole, element, "tpu.memref_reshape {}"


def _bitcast(p, shape, element):
    if len(shape) < 2 or "f" in element:
        return None
    width = p.chance.choice([32, 16, 8])
    rows, rest = divmod(shape[-2] * int(element[1:]), width)
    return None if rest else ((*shape[:-2], rows, shape[-1]), f"i{width}", "tpu.memref_bitcast {}")


PARTS = [_slice, _slice, _slice, _squeeze, _squeeze]
"""Any load or store through these lowers."""
ALL = [*PARTS, _reshape, _bitcast]
