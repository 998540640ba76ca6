"""The steps of a chain that compute. Their results are exact, in whatever order they are taken."""

from programs import WIDTHS, is_float, join


def _random_axes(p, rank, most):
    return p.chance.sample(range(rank), p.chance.randint(1, most))


def compare(p, value):
    """Returns a mask: the value compared with a new input, or inverted if it is a mask already."""
    if value.element == "i1":
        ones = p.op_like("arith.constant dense<true> : {}", value)
        return p.op_like(f"arith.xori {value}, {ones} : {{}}", value)
    test = "cmpf olt" if is_float(value.element) else p.chance.choice(["cmpi slt", "cmpi ult"])
    other = p.load(value.shape, value.element)
    return p.op(f"arith.{test}, {value}, {other} : {value.type}", value.shape, "i1")


def combine(p, value):
    """Combines the value with a new input, which has a layout of its own. A mask selects."""
    if value.element == "i1":
        element = p.chance.choice(list(WIDTHS))
        a, b = p.load(value.shape, element), p.load(value.shape, element)
        return p.op_like(f"arith.select {value}, {a}, {b} : {value.type}, {{}}", a)
    names = ["maximumf"] if is_float(value.element) else ["addi", "xori", "minui", "maxsi"]
    other = p.load(value.shape, value.element)
    return p.op_like(f"arith.{p.chance.choice(names)} {value}, {other} : {{}}", value)


def convert(p, value):
    old, new = value.element, p.chance.choice(list(WIDTHS))
    if old in ("i1", new):
        return value
    if is_float(old) != is_float(new):
        name = "fptosi" if is_float(old) else "sitofp"
    elif WIDTHS[old] < WIDTHS[new]:
        name = "extf" if is_float(old) else p.chance.choice(["extsi", "extui"])
    else:
        name = "truncf" if is_float(old) else "trunci"
    return p.op(f"arith.{name} {value} : {value.type} to {{}}", value.shape, new)


def reduce(p, value):
    rank, element = len(value.shape), value.element
    if element == "i1" or rank < 2:
        return value
    axes = sorted(_random_axes(p, rank, most=rank - 1))
    shape = tuple(size for dim, size in enumerate(value.shape) if dim not in axes)
    if not p.fits(shape):
        return value
    kind = p.chance.choice(["maximumf"] if is_float(element) else ["add", "minsi", "maxui", "xor"])
    if p.chance.random() < 0.3:
        start = p.load(shape, element)
    else:
        zero = "0.0" if is_float(element) else "0"
        start = p.op(f"arith.constant dense<{zero}> : {{}}", shape, element)
    text = f"vector.multi_reduction <{kind}>, {value}, {start} {axes} : {value.type} to {{}}"
    return p.op_like(text, start)


def sum_keeping_axes(p, value):
    if value.element != "i32":
        return value
    rank = len(value.shape)
    axes = sorted(_random_axes(p, rank, most=rank))
    shape = tuple(1 if dim in axes else size for dim, size in enumerate(value.shape))
    return p.op(f"tpu.reduce <sum>, {value} {axes} : {value.type} -> {{}}", shape, "i32")


def add_positions(p, value):
    if value.element != "i32":
        return value
    rank = len(value.shape)
    axes = _random_axes(p, rank, most=rank)
    positions = p.op_like(f"tpu.iota {{dimensions = array<i32: {join(axes)}>}} : {{}}", value)
    return p.op_like(f"arith.addi {value}, {positions} : {{}}", value)


STEPS = [compare, combine, combine, convert, reduce, sum_keeping_axes, add_positions]
