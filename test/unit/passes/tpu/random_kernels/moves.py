"""The steps of a chain that move elements or their bits, and compute nothing."""

import math

from programs import WIDTHS, join

from random_kernels.arithmetic import compare
from random_kernels.program import COLUMN_COUNTS


def _if_it_fits(p, text, value, shape, element=None):
    """Adds an op and returns its result, or returns `value` if the result would be too large."""
    return p.op(text, shape, element or value.element) if p.fits(shape) else value


def reshape(p, value):
    rest, factors = math.prod(value.shape), []
    for _ in range(p.chance.randrange(3)):
        factors.append(p.chance.choice([size for size in range(1, 300) if rest % size == 0]))
        rest //= factors[-1]
    *leading, columns = value.shape
    shapes = [(*factors, rest), (rest, *factors), (*leading, columns, 1), (*leading, 1, columns)]
    text = f"vector.shape_cast {value} : {value.type} to {{}}"
    return _if_it_fits(p, text, value, p.chance.choice(shapes))


def transpose(p, value):
    rank = len(value.shape)
    order = p.chance.sample(range(rank), rank)
    text = f"tpu.transpose {value}, {order} : {value.type} -> {{}}"
    return _if_it_fits(p, text, value, tuple(value.shape[dim] for dim in order))


def extract(p, value):
    start = [p.chance.choice([0, p.chance.randrange(size)]) for size in value.shape]
    sizes = [
        p.chance.choice([size - first, p.chance.randint(1, size - first)])
        for first, size in zip(start, value.shape, strict=True)
    ]
    window = f"offsets = {start}, sizes = {sizes}, strides = {[1] * len(sizes)}"
    text = f"vector.extract_strided_slice {value} {{{window}}} : {value.type} to {{}}"
    return p.op(text, tuple(sizes), value.element)


def insert(p, value):
    part = extract(p, roll(p, value))
    start = [
        p.chance.randint(0, whole - size)
        for whole, size in zip(value.shape, part.shape, strict=True)
    ]
    window = f"offsets = {start}, strides = {[1] * len(start)}"
    text = f"vector.insert_strided_slice {part}, {value} {{{window}}} : {part.type} into {{}}"
    return p.op_like(text, value)


def concatenate(p, value):
    axis = p.chance.randrange(len(value.shape))
    extra = p.chance.choice([1, 3, 8] if axis < len(value.shape) - 1 else COLUMN_COUNTS)

    def with_size(size):
        return (*value.shape[:axis], size, *value.shape[axis + 1 :])

    whole = with_size(value.shape[axis] + extra)
    if not p.fits(whole):
        return value
    if value.element == "i1":
        other = compare(p, p.load(with_size(extra), "i32"))
    else:
        other = p.load(with_size(extra), value.element)
    a, b = p.chance.sample([value, other], 2)
    text = f"tpu.concatenate {a}, {b} in {axis} : {a.type}, {b.type} -> {{}}"
    return p.op(text, whole, value.element)


def broadcast(p, value):
    leading = p.chance.choice([(), (2,)])
    grown = [p.chance.choice([1, 5, 8, 130]) if size == 1 else size for size in value.shape]
    text = f"vector.broadcast {value} : {value.type} to {{}}"
    return _if_it_fits(p, text, value, (*leading, *grown))


def roll(p, value):
    axis = p.chance.randrange(len(value.shape))
    amount = p.number(p.chance.randint(-300, 300), "i32", hidden=p.chance.random() < 0.4)
    return p.op_like(
        f"tpu.dynamic_rotate {value} by {amount} dim {axis} : {{}}, i32 -> {{}}", value
    )


def _bitcast(p, value, text, axis, element):
    """Adds a bitcast that changes the size of one axis, if the bits along it divide evenly."""
    if value.element == "i1" or len(value.shape) < -axis:
        return value
    shape = list(value.shape)
    shape[axis], rest = divmod(shape[axis] * WIDTHS[value.element], WIDTHS[element])
    return value if rest else _if_it_fits(p, text, value, tuple(shape), element)


def bitcast_rows(p, value):
    text = f"tpu.bitcast {value} : {value.type} -> {{}}"
    return _bitcast(p, value, text, -2, p.chance.choice(["i32", "i16", "i8", "i4"]))


def bitcast_columns(p, value):
    text = f"vector.bitcast {value} : {value.type} to {{}}"
    return _bitcast(p, value, text, -1, p.chance.choice(["i32", "i16", "i8"]))


def swap_with_memory(p, value):
    """Stores the value and returns what was there, which the load must see despite the store."""
    if value.element == "i1":
        return value
    allowed = [1, 1, 2, 3] if WIDTHS[value.element] == 32 else [1]
    strides = [*(p.chance.choice(allowed) for _ in value.shape[:-1]), 1]
    spans = tuple((size - 1) * step + 1 for size, step in zip(value.shape, strides, strict=True))
    place, buffer = p.block("out", spans, value.element)
    types = f"{buffer}, {value.type}"
    if max(strides) == 1:
        old = p.op_like(f"vector.load {place} : {types}", value)
        p.lines.append(f"vector.store {value}, {place} : {types}")
        return old
    attributes = f"{{strides = array<i32: {join(strides)}>}}"
    old = p.op_like(f"tpu.strided_load {place} {attributes} : {types}", value)
    p.lines.append(f"tpu.strided_store {place}, {value} {attributes} : {types}")
    return old


STEPS = [reshape, reshape, transpose, extract, insert, concatenate, broadcast, roll]
STEPS += [bitcast_rows, bitcast_columns, swap_with_memory]
