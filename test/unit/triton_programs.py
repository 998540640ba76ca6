"""Random TTIR on integers, whose results no layout may change.

A kernel reads `%x`, which has `SIZE` numbers, and writes some of its tensors to `%y`, end to end.
"""

import math

SIZE = 1 << 15
_SIZES = [1, 2, 4, 8, 16, 32, 64, 128]


def _type(shape, element="i32"):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


class _Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.tensors, self.count, self.stored = rng, [], [], 0, 0

    def new(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def expand(self, value, shape, axis):
        wider = (*shape[:axis], 1, *shape[axis:])
        types = f"{_type(shape)} -> {_type(wider)}"
        return self.new(f"tt.expand_dims {value} {{axis = {axis} : i32}} : {types}"), wider

    def pointers(self, array, shape, start):
        """Any dimension may be the contiguous one."""
        type, stride = _type(shape), 1
        offsets = self.new(f"arith.constant dense<{start}> : {type}")
        for dim in self.rng.sample(range(len(shape)), len(shape)):
            own = (shape[dim],)
            index = self.new(
                f"tt.make_range {{start = 0 : i32, end = {own[0]} : i32}} : {_type(own)}"
            )
            for axis in range(len(shape)):
                if axis != dim:
                    index, own = self.expand(index, own, axis)
            index = self.new(f"tt.broadcast {index} : {_type(own)} -> {type}")
            factor = self.new(f"arith.constant dense<{stride}> : {type}")
            steps = self.new(f"arith.muli {index}, {factor} : {type}")
            offsets = self.new(f"arith.addi {offsets}, {steps} : {type}")
            stride = stride * shape[dim]
        pointers = _type(shape, "!tt.ptr<i32>")
        base = self.new(f"tt.splat {array} : !tt.ptr<i32> -> {pointers}")
        return self.new(f"tt.addptr {base}, {offsets} : {pointers}, {type}"), pointers

    def load(self, shape):
        address, type = self.pointers("%x", shape, self.rng.choice([0, 1, 64]))
        return self.new(f"tt.load {address} : {type}"), shape

    def store(self, value, shape):
        address, type = self.pointers("%y", shape, self.stored)
        self.lines.append(f"tt.store {address}, {value} : {type}")
        self.stored += max(math.prod(shape), 4)

    def combine(self, op, attributes, value, shape, result):
        body = f"^bb0(%a: i32, %b: i32): %c = arith.addi %a, %b : i32 tt.{op}.return %c : i32"
        types = f"({_type(shape)}) -> {_type(result)}"
        return self.new(f'"tt.{op}"({value}) <{{{attributes}}}> ({{ {body} }}) : {types}'), result

    def add(self, value, shape):
        others = [tensor for tensor in self.tensors if tensor[1] == shape and tensor[0] != value]
        other, _ = self.rng.choice(others) if others else self.load(shape)
        return self.new(f"arith.addi {value}, {other} : {_type(shape)}"), shape

    def reduce(self, value, shape):
        if len(shape) == 1:
            return self.add(value, shape)
        axis = self.rng.randrange(len(shape))
        rest = shape[:axis] + shape[axis + 1 :]
        self.tensors.append(self.combine("reduce", f"axis = {axis} : i32", value, shape, rest))
        if self.rng.random() < 0.5:
            return self.tensors[-1]
        kept, narrow = self.expand(*self.tensors[-1], axis)
        spread = self.new(f"tt.broadcast {kept} : {_type(narrow)} -> {_type(shape)}")
        return self.new(f"arith.subi {value}, {spread} : {_type(shape)}"), shape

    def scan(self, value, shape):
        attributes = f"axis = {self.rng.randrange(len(shape))} : i32, reverse = false"
        return self.combine("scan", attributes, value, shape, shape)

    def transpose(self, value, shape):
        order = self.rng.sample(range(len(shape)), len(shape))
        turned, dims = tuple(shape[dim] for dim in order), ", ".join(map(str, order))
        types = f"{_type(shape)} -> {_type(turned)}"
        return self.new(f"tt.trans {value} {{order = array<i32: {dims}>}} : {types}"), turned

    def reshape(self, value, shape, new_shape=None):
        size = math.prod(shape)
        rows = math.gcd(size, self.rng.choice(_SIZES))
        groups = math.gcd(size // rows, 4)
        shapes = [(size,), (rows, size // rows), (rows, groups, size // rows // groups)]
        new_shape = new_shape or self.rng.choice(shapes)
        return self.new(f"tt.reshape {value} : {_type(shape)} -> {_type(new_shape)}"), new_shape

    def swap_pairs(self, value, shape):
        if shape[-1] < 4 or len(shape) > 2:
            return self.add(value, shape)
        half = (*shape[:-1], shape[-1] // 2)
        value, pairs = self.reshape(value, shape, (*half, 2))
        halves = self.new(f"tt.split {value} : {_type(pairs)} -> {_type(half)}")
        self.lines[-1] = self.lines[-1].replace(" =", ":2 =", 1)
        value = self.new(f"tt.join {halves}#1, {halves}#0 : {_type(half)} -> {_type(pairs)}")
        return self.reshape(value, pairs, shape)

    def loop(self, value, shape):
        """It carries a sum and some pointers."""
        (address, pointers), type = self.pointers("%x", shape, 0), _type(shape)
        step, name = self.new(f"arith.constant dense<16> : {type}"), f"%loop{self.count}"
        stages = self.rng.choice(["", "{tt.num_stages = 2 : i32}", "{tt.num_stages = 4 : i32}"])
        self.lines.append(f"""
            {name}:2 = scf.for %i = %zero to %n step %one
                iter_args(%sum = {value}, %p = {address}) -> ({type}, {pointers}) : i32 {{
              %loaded = tt.load %p : {pointers}
              %more = arith.addi %sum, %loaded : {type}
              %next = tt.addptr %p, {step} : {pointers}, {type}
              scf.yield %more, %next : {type}, {pointers}
            }} {stages}""")
        self.tensors.append((self.new(f"tt.load {name}#1 : {pointers}"), shape))
        return f"{name}#0", shape

    def branch(self, value, shape):
        (other, _), type = self.add(value, shape), _type(shape)
        sides = f"{{ scf.yield {value} : {type} }} else {{ scf.yield {other} : {type} }}"
        return self.new(f"scf.if %is_short -> {type} {sides}"), shape


def random_ttir(rng):
    writer = _Writer(rng)
    writer.tensors.append(writer.load((rng.choice(_SIZES[:-1]), rng.choice(_SIZES))))
    steps = [writer.add, writer.reduce, writer.reduce, writer.scan, writer.transpose]
    steps += [writer.reshape, writer.swap_pairs, writer.loop, writer.branch]
    for _ in range(rng.randint(1, 5)):
        writer.tensors.append(rng.choice(steps)(*rng.choice(writer.tensors[-2:])))
    for tensor in writer.tensors[-rng.randint(1, 3) :]:
        writer.store(*tensor)
    body, pointer = "\n".join(writer.lines), "!tt.ptr<i32> {tt.divisibility = 16 : i32}"
    return f"""
        tt.func public @random(%x: {pointer}, %y: {pointer}, %n: i32) {{
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %is_short = arith.cmpi sle, %n, %one : i32
          {body}
          tt.return
        }}"""
