"""Random kernels. Each is simulated before and after lowering, with poisoned padding."""

import math
import re

import numpy as np
from views import PARTS

import mosaic_opt
from mosaic_opt.layout.tpu.vector import VectorLayout
from mosaic_opt.mlir import ir

WIDTHS = {"i32": 32, "f32": 32, "bf16": 16, "i16": 16, "i8": 8, "f8E5M2": 8, "i4": 4}
TARGETS = ["v4", "v5e", "v5p", "v6e", "7x"]
ROWS, LANES = (
    [1, 1, 2, 3, 5, 8, 8, 11, 16, 17, 24, 35],
    [1, 3, 7, 32, 64, 100, 128, 128, 130, 256, 257],
)


def dims(shape):
    return "".join(f"{size}x" for size in shape)


def memref(shape, element, space="vmem"):
    return f"memref<{dims(shape)}{element}, #tpu.memory_space<{space}>>"


class Program:
    """A kernel under construction. Its values are triples of a name, a shape and an element type."""

    def __init__(self, chance=None, most_vregs=48, views=PARTS):
        self.most_vregs, self.views = most_vregs, views
        self.chance, self.lines, self.inputs, self.outputs, self.scalars = chance, [], [], [], []

    def fits(self, shape):
        *leading, rows, lanes = (1, *shape)
        vregs = math.prod(leading) * math.ceil(rows / 8) * math.ceil(lanes / 128)
        return len(shape) <= 4 and vregs <= self.most_vregs and lanes <= 4096

    def shape(self):
        while not self.fits(shape := random_shape(self.chance)):
            pass
        return shape

    def op(self, text, shape, element):
        """`{}` in the text stands for the result's type."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text.replace('{}', self.type((name, shape, element)))}")
        return name, shape, element

    @staticmethod
    def type(value):
        return value[2] if value[1] is None else f"vector<{dims(value[1])}{value[2]}>"

    def number(self, value, type="index", hidden=False):
        """A hidden number is read from memory, so the compiler knows nothing of it."""
        if not hidden:
            return self.op(f"arith.constant {value} : {type}", None, type)[0]
        self.scalars.append(value)
        at = self.number(len(self.scalars) - 1)
        word = self.op(
            f"memref.load %scalars[{at}] : memref<64xi32, #tpu.memory_space<smem>>", None, "i32"
        )[0]
        return (
            word
            if type == "i32"
            else self.op(f"arith.index_cast {word} : i32 to index", None, type)[0]
        )

    def view(self, prefix, shape, element, depth, space="vmem"):
        """A memref that is a new argument, or a view of one."""
        found = self.chance.choice(self.views)(self, shape, element) if depth else None
        if found is None:
            arguments = self.inputs if prefix == "in" else self.outputs
            arguments.append((shape, element, memref(shape, element, space)))
            return f"%{prefix}{len(arguments) - 1}"
        *type, text = found
        text = text.format(self.view(prefix, *type, depth - 1, space))
        types = f"{memref(*type, space)} -> {memref(shape, element, space)}"
        return self.op(f"{text} : {types}", None, "")[0]

    def _block(self, prefix, shape, element, exact):
        """A memref around a block with the block's indices, and its type."""
        chance = self.chance
        exact = exact or chance is None or chance.random() < 0.4
        start = [
            0 if exact else chance.choice([0, 0, 1, 3, 8, 130 if dim == len(shape) - 1 else 2])
            for dim in range(len(shape))
        ]
        whole = tuple(
            first + size + (0 if exact else chance.choice([0, 0, 1, 9]))
            for first, size in zip(start, shape, strict=True)
        )
        hides = not exact and chance.random() < 0.25
        index = [
            self.number(each, hidden=hides and chance.random() < 0.5 and len(self.scalars) < 24)
            for each in start
        ]
        depth = 0 if exact else chance.choice([0, 0, 0, 1, 2, 4])
        name = self.view(prefix, whole, element, depth)
        return f"{name}[{', '.join(index)}]", memref(whole, element)

    def load(self, shape, element, exact=False, attributes=""):
        at, type = self._block("in", shape, element, exact)
        return self.op(f"vector.load {at} {attributes} : {type}, {{}}", shape, element)

    def store(self, value, exact=False, attributes=""):
        if value[2] == "i1":
            value = self.op(f"arith.extui {value[0]} : {self.type(value)} to {{}}", value[1], "i32")
        at, type = self._block("out", value[1], value[2], exact)
        self.lines.append(
            f"vector.store {value[0]}, {at} {attributes} : {type}, {self.type(value)}"
        )

    def text(self):
        arguments = ["%scalars: memref<64xi32, #tpu.memory_space<smem>>"]
        for prefix, memrefs in ("in", self.inputs), ("out", self.outputs):
            arguments += [f"%{prefix}{n}: {type}" for n, (*_, type) in enumerate(memrefs)]
        attributes = "{dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 0 : i64, tpu.core_type = #tpu.core_type<tc>}"
        return "\n".join(
            [
                f"func.func @main({', '.join(arguments)}) attributes {attributes} {{",
                *self.lines,
                "return }",
            ]
        )

    def operands(self):
        """Small whole numbers, on which arithmetic is exact in any order."""
        random = np.random.default_rng(0)

        def array(shape, element):
            limit = {4: 8, 8: 8 if "f" in element else 128}.get(WIDTHS.get(element, 8), 100)
            return random.integers(-limit, limit, shape).astype(
                np.float32 if "f" in element else np.int32
            )

        arrays = {"in0": np.array([*self.scalars, *[0] * 64][:64], np.int32)}
        arrays |= {f"in{n + 1}": array(*each[:2]) for n, each in enumerate(self.inputs)}
        return arrays | {f"out{n}": array(*each[:2]) for n, each in enumerate(self.outputs)}

    def check(self, target, rtol=0.0, **given):
        """Returns the lowered kernel."""
        module = ir.Module.parse(self.text(), ir.Context())  # `parse` would try it in a child.
        kernel, operands = mosaic_opt.Kernel(module.operation, "<random>"), self.operands() | given
        lowered = mosaic_opt.run_pipeline(kernel, f"tpu-compile{{target={target}}}")
        for line in str(lowered).splitlines():
            if not re.search(r"roll_vectors|tpu\.matmul|tpu\.transpose", line):
                assert not re.search(r"vector<(?!8x128x(\d+x)?[a-z!])", line), line
        want, got = mosaic_opt.run(kernel, operands), mosaic_opt.run(lowered, operands)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], rtol, err_msg=self.text())
        return lowered


def random_shape(chance):
    rank = chance.choice([1, 2, 2, 2, 3, 3, 4])
    if rank == 1:
        return (chance.choice([*LANES, 1024, 1030]),)
    return (
        *(chance.choice([1, 2, 3]) for _ in range(rank - 2)),
        chance.choice(ROWS),
        chance.choice(LANES),
    )


def random_layout(p, width, shape):
    chance, packing = p.chance, 32 // width
    tiling = chance.choice(
        [(8 * packing, 128)] * 3 + [(packing << n, 128) for n in range(3)] + [(1, 128 * packing)]
    )
    implicit = chance.choice(
        [(-2,), (-2,), (-1,)] if len(shape) == 1 else [()] * 6 + [(-2,), (-1,)]
    )
    layout = VectorLayout(width, (0, 0), tiling, implicit)
    sizes = layout.with_implicit(shape, 1)[-2:]
    offsets = tuple(
        chance.choice([0, chance.randrange(window), None if size == 1 else 0])
        for size, window in zip(sizes, layout.window, strict=True)
    )
    layout = VectorLayout(width, offsets, tiling, implicit)
    fits = math.prod(layout.vreg_grid(shape)) <= p.most_vregs + 2
    return layout if fits else random_layout(p, width, shape)


def random_relayout(chance, most_vregs=48):
    """A bitwise op in each makes the vregs of both layouts real, so that neither folds into memory."""
    program, element = Program(chance, most_vregs), chance.choice(["i32", "i32", "i16", "i8", "i4"])
    shape = program.shape()
    while math.prod(shape[:-1]) > 20 or math.prod(shape) > 3000:
        shape = program.shape()
    value = program.load(shape, element, exact=True)
    for _ in range(2):
        layout = f'#tpu.vpad<"{random_layout(program, WIDTHS[element], shape)}">'
        other = program.op(
            f"arith.constant dense<{len(program.lines) % 7 + 1}> : {{}}", shape, element
        )
        attributes = f"{{in_layout = [{layout}, {layout}], out_layout = [{layout}]}}"
        value = program.op(
            f"arith.{'xori' if _ else 'ori'} {value[0]}, {other[0]} {attributes} : {{}}",
            shape,
            element,
        )
    program.store(value, exact=True)
    return program


def _reshape(p, value):
    size, shape = math.prod(value[1]), []
    for _ in range(p.chance.randrange(3)):
        shape.append(p.chance.choice([each for each in range(1, 300) if size % each == 0]))
        size //= shape[-1]
    shape = p.chance.choice(
        [(*shape, size), (size, *shape), (*value[1], 1), (*value[1][:-1], 1, value[1][-1])]
    )
    return (
        p.op(f"vector.shape_cast {value[0]} : {p.type(value)} to {{}}", shape, value[2])
        if p.fits(shape)
        else value
    )


def _transpose(p, value):
    order = p.chance.sample(range(len(value[1])), len(value[1]))
    shape = tuple(value[1][dim] for dim in order)
    return (
        p.op(f"tpu.transpose {value[0]}, {order} : {p.type(value)} -> {{}}", shape, value[2])
        if p.fits(shape)
        else value
    )


def _slice(p, value):
    start = [p.chance.choice([0, p.chance.randrange(size)]) for size in value[1]]
    shape = [
        p.chance.choice([size - first, p.chance.randint(1, size - first)])
        for first, size in zip(start, value[1], strict=True)
    ]
    lists = f"offsets = {start}, sizes = {shape}, strides = {[1] * len(shape)}"
    return p.op(
        f"vector.extract_strided_slice {value[0]} {{{lists}}} : {p.type(value)} to {{}}",
        tuple(shape),
        value[2],
    )


def _another(p, shape, element):
    return _compare(p, p.load(shape, "i32")) if element == "i1" else p.load(shape, element)


def _concatenate(p, value):
    axis, shape = p.chance.randrange(len(value[1])), list(value[1])
    shape[axis] = p.chance.choice([1, 3, 8] if axis < len(shape) - 1 else LANES)
    whole = tuple(size + value[1][axis] * (dim == axis) for dim, size in enumerate(shape))
    if not p.fits(whole):
        return value
    a, b = p.chance.sample([value, _another(p, tuple(shape), value[2])], 2)
    return p.op(
        f"tpu.concatenate {a[0]}, {b[0]} in {axis} : {p.type(a)}, {p.type(b)} -> {{}}",
        whole,
        value[2],
    )


def _broadcast(p, value):
    shape = (
        *[2] * p.chance.randrange(2),
        *(p.chance.choice([1, 5, 8, 130]) if size == 1 else size for size in value[1]),
    )
    return (
        p.op(f"vector.broadcast {value[0]} : {p.type(value)} to {{}}", shape, value[2])
        if p.fits(shape)
        else value
    )


def _roll(p, value):
    axis = p.chance.randrange(len(value[1]))
    amount = p.number(p.chance.randint(-300, 300), "i32", hidden=p.chance.random() < 0.4)
    return p.op(
        f"tpu.dynamic_rotate {value[0]} by {amount} dim {axis} : {p.type(value)}, i32 -> {{}}",
        *value[1:],
    )


def _compare(p, value):
    if value[2] == "i1":
        return p.op(
            f"arith.xori {value[0]}, {p.op('arith.constant dense<true> : {}', *value[1:])[0]} : {{}}",
            *value[1:],
        )
    name = "cmpf olt" if "f" in value[2] else f"cmpi {p.chance.choice(['slt', 'ult'])}"
    return p.op(
        f"arith.{name}, {value[0]}, {p.load(*value[1:])[0]} : {p.type(value)}", value[1], "i1"
    )


def _meet(p, value):
    if value[2] == "i1":
        element = p.chance.choice(list(WIDTHS))
        a, b = (p.load(value[1], element) for _ in range(2))
        return p.op(
            f"arith.select {value[0]}, {a[0]}, {b[0]} : {p.type(value)}, {{}}", value[1], element
        )
    name = "maximumf" if "f" in value[2] else p.chance.choice(["addi", "xori", "minui", "maxsi"])
    return p.op(f"arith.{name} {value[0]}, {p.load(*value[1:])[0]} : {{}}", *value[1:])


def _convert(p, value):
    old, new = value[2], p.chance.choice(list(WIDTHS))
    if old == "i1" or old == new or ("f" in old) == ("f" in new) and WIDTHS[old] == WIDTHS[new]:  # noqa: RUF021
        return value
    if ("f" in old) != ("f" in new):
        name = "fptosi" if "f" in old else "sitofp"
    elif WIDTHS[old] < WIDTHS[new]:
        name = "extf" if "f" in old else p.chance.choice(["extsi", "extui"])
    else:
        name = "truncf" if "f" in old else "trunci"
    return p.op(f"arith.{name} {value[0]} : {p.type(value)} to {{}}", value[1], new)


def _bitcast(p, value):
    new = p.chance.choice(["i32", "i16", "i8", "i4"])
    if value[2] == "i1" or len(value[1]) < 2 or value[1][-2] * WIDTHS[value[2]] % WIDTHS[new]:
        return value
    shape = (*value[1][:-2], value[1][-2] * WIDTHS[value[2]] // WIDTHS[new], value[1][-1])
    return (
        p.op(f"tpu.bitcast {value[0]} : {p.type(value)} -> {{}}", shape, new)
        if p.fits(shape)
        else value
    )


def _reduce(p, value):
    if value[2] == "i1" or len(value[1]) < 2:
        return value
    axes = sorted(p.chance.sample(range(len(value[1])), p.chance.randint(1, len(value[1]) - 1)))
    shape = tuple(size for dim, size in enumerate(value[1]) if dim not in axes)
    if not p.fits(shape):
        return value
    kind = "maximumf" if "f" in value[2] else p.chance.choice(["add", "minsi", "maxui", "xor"])
    start = (
        p.load(shape, value[2])
        if p.chance.random() < 0.3
        else p.op(
            f"arith.constant dense<{'0.0' if 'f' in value[2] else 0}> : {{}}", shape, value[2]
        )
    )
    return p.op(
        f"vector.multi_reduction <{kind}>, {value[0]}, {start[0]} {axes} : {p.type(value)} to {{}}",
        shape,
        value[2],
    )


def _inner(p, value):
    """Something of the same type."""
    if value[2] == "i1":
        return _roll(p, value)
    for step in p.chance.choices([_roll, _meet], k=p.chance.randint(1, 2)):
        value = step(p, value)
    return value


def _loop(p, value):
    zero, one, trips = p.number(0), p.number(1), p.number(2, hidden=True)
    name, start = f"%loop{len(p.lines)}", len(p.lines)
    p.lines.append(
        f"{name} = scf.for %i{start} = {zero} to {trips} step {one} iter_args(%carried{start} = {value[0]}) -> {p.type(value)} {{"
    )
    result = _inner(p, (f"%carried{start}", *value[1:]))
    p.lines.append(f"scf.yield {result[0]} : {p.type(result)} }}")
    return name, *value[1:]


def _while(p, value):
    zero, one, trips = p.number(0, "i32"), p.number(1, "i32"), p.number(2, "i32", hidden=True)
    n, types = len(p.lines), f"{p.type(value)}, i32"
    p.lines.append(
        f"%loop{n}, %end{n} = scf.while (%a{n} = {value[0]}, %i{n} = {zero}) : ({types}) -> ({types}) {{"
        f"%more{n} = arith.cmpi slt, %i{n}, {trips} : i32 scf.condition(%more{n}) %a{n}, %i{n} : {types} }} "
        f"do {{ ^bb0(%b{n}: {p.type(value)}, %j{n}: i32): %k{n} = arith.addi %j{n}, {one} : i32"
    )
    result = _inner(p, (f"%b{n}", *value[1:]))
    p.lines.append(f"scf.yield {result[0]}, %k{n} : {types} }}")
    return f"%loop{n}", *value[1:]


def _branch(p, value):
    word, n = p.number(p.chance.randrange(2), "i32", hidden=True), len(p.lines)
    p.lines.append(
        f"%flag{n} = arith.trunci {word} : i32 to i1 %if{n} = scf.if %flag{n} -> {p.type(value)} {{"
    )
    result = _inner(p, value)
    p.lines.append(
        f"scf.yield {result[0]} : {p.type(value)} }} else {{ scf.yield {value[0]} : {p.type(value)} }}"
    )
    return f"%if{n}", *value[1:]


def _fork(p, value):
    """A value with two users."""
    p.store(p.chance.choice([_slice, _transpose, _convert, _meet])(p, value))
    return value


def _swap(p, value):
    """A load must still see what a later store overwrites."""
    if value[2] == "i1":
        return value
    steps = [p.chance.choice([1, 1, 2, 3]) for _ in value[1][:-1]] + [1]
    if WIDTHS[value[2]] < 32 or len(steps) < 2:
        steps = [1] * len(steps)
    spans = tuple((size - 1) * step + 1 for size, step in zip(value[1], steps, strict=True))
    (at, type), strides = p._block("out", spans, value[2], False), ", ".join(map(str, steps))
    if max(steps) == 1:
        old = p.op(f"vector.load {at} : {type}, {{}}", *value[1:])
        p.lines.append(f"vector.store {value[0]}, {at} : {type}, {p.type(value)}")
        return old
    strides = f"{{strides = array<i32: {strides}>}} : {type}, {p.type(value)}"
    old = p.op(f"tpu.strided_load {at} {strides}", *value[1:])
    p.lines.append(f"tpu.strided_store {at}, {value[0]} {strides}")
    return old


def _insert(p, value):
    part = _slice(p, _roll(p, value))
    start = [p.chance.randint(0, a - b) for a, b in zip(value[1], part[1], strict=True)]
    lists = f"offsets = {start}, strides = {[1] * len(start)}"
    return p.op(
        f"vector.insert_strided_slice {part[0]}, {value[0]} {{{lists}}} : {p.type(part)} into {{}}",
        *value[1:],
    )


def _count(p, value):
    if value[2] != "i32":
        return value
    axes = ", ".join(
        map(str, p.chance.sample(range(len(value[1])), p.chance.randint(1, len(value[1]))))
    )
    count = p.op(f"tpu.iota {{dimensions = array<i32: {axes}>}} : {{}}", *value[1:])
    return p.op(f"arith.addi {value[0]}, {count[0]} : {{}}", *value[1:])


def _bitcast_columns(p, value):
    new = p.chance.choice(["i32", "i16", "i8"])
    if value[2] == "i1" or value[1][-1] * WIDTHS[value[2]] % WIDTHS[new]:
        return value
    shape = (*value[1][:-1], value[1][-1] * WIDTHS[value[2]] // WIDTHS[new])
    text = f"vector.bitcast {value[0]} : {p.type(value)} to {{}}"
    return p.op(text, shape, new) if p.fits(shape) else value


def _total(p, value):
    """Over any axes, keeping them."""
    if value[2] != "i32":
        return value
    axes = sorted(p.chance.sample(range(len(value[1])), p.chance.randint(1, len(value[1]))))
    shape = tuple(1 if dim in axes else size for dim, size in enumerate(value[1]))
    attributes = f"dimensions = array<i64: {str(axes)[1:-1]}>, kind = #tpu.reduction_kind<sum>"
    return p.op(
        f'"tpu.reduce"({value[0]}) <{{{attributes}}}> : ({p.type(value)}) -> {{}}', shape, "i32"
    )


STEPS = [
    _reshape,
    _reshape,
    _transpose,
    _slice,
    _concatenate,
    _broadcast,
    _roll,
    _compare,
    _meet,
    _meet,
    _convert,
    _bitcast,
    _reduce,
    _loop,
    _while,
    _branch,
    _fork,
    _swap,
    _insert,
    _count,
    _bitcast_columns,
    _total,
]


def random_chain(chance, most_vregs=48, views=PARTS):
    program = Program(chance, most_vregs, views)
    value = program.load(program.shape(), chance.choice(list(WIDTHS)))
    for _ in range(chance.randrange(7)):
        value = chance.choice(STEPS)(program, value)
    program.store(value)
    return program
