"""Builds a kernel op by op, and checks that it computes the same once it is lowered."""

from typing import NamedTuple

import numpy as np
from support import all_ops, parse_trusted

import mosaic_opt
from mosaic_opt.mlir import ir

TARGETS = ["v4", "v5e", "v5p", "v6e", "7x"]
WIDTHS = {"i32": 32, "f32": 32, "bf16": 16, "i16": 16, "i8": 8, "f8E5M2": 8, "i4": 4}
SUBLANES, LANES = 8, 128

_HIDDEN_ROOM = 64
_HIDDEN_TYPE = f"memref<{_HIDDEN_ROOM}xi32, #tpu.memory_space<smem>>"
_OPS_ON_BLOCKS = {"tpu.roll_vectors", "tpu.unroll_vectors", "tpu.matmul", "tpu.transpose"}
"""The only ops of a lowered kernel whose vectors may be larger than a vreg."""


def is_float(element):
    return element.startswith(("f", "bf"))


def _shaped(shape, element):
    return "".join(f"{size}x" for size in shape) + element


class Value(NamedTuple):
    """An SSA value. A scalar has the shape None."""

    name: str
    shape: tuple[int, ...] | None
    element: str

    @property
    def type(self):
        if self.shape is None:
            return self.element
        return f"vector<{_shaped(self.shape, self.element)}>"

    def __str__(self):
        return self.name


class Buffer(NamedTuple):
    """The type of a memref."""

    shape: tuple[int, ...]
    element: str
    space: str = "vmem"

    def __str__(self):
        return f"memref<{_shaped(self.shape, self.element)}, #tpu.memory_space<{self.space}>>"


class Program:
    """A kernel under construction.

    Its arguments are `%hidden`, which holds the hidden numbers, then `%in0`, `%in1`, ... and
    `%out0`, `%out1`, ... Each load or store adds one.
    """

    def __init__(self):
        self.lines = []
        self.hidden_numbers = []
        self.buffers = {"in": [], "out": []}

    def op(self, text, shape, element):
        """Adds an op and returns its result. In the text, `{}` stands for the result's type."""
        result = Value(f"%v{len(self.lines)}", shape, element)
        self.lines.append(f"{result} = {text.replace('{}', result.type)}")
        return result

    def op_like(self, text, value):
        """Adds an op whose result has the type of `value`."""
        return self.op(text, value.shape, value.element)

    def number(self, number, type="index", hidden=False):
        """Returns a scalar. A hidden one is read from memory, so the compiler knows nothing of it."""
        if not hidden:
            return self.op(f"arith.constant {number} : {type}", None, type)
        self.hidden_numbers.append(number)
        position = self.number(len(self.hidden_numbers) - 1)
        word = self.op(f"memref.load %hidden[{position}] : {_HIDDEN_TYPE}", None, "i32")
        if type == "i32":
            return word
        return self.op(f"arith.index_cast {word} : i32 to index", None, type)

    def argument(self, side, buffer):
        """Adds an argument on the side "in" or "out", and returns its name."""
        self.buffers[side].append(buffer)
        return f"%{side}{len(self.buffers[side]) - 1}"

    def block(self, side, shape, element):
        """Returns a new place for a block, as `%memref[indices]`, and the memref's type."""
        indices = [self.number(0) for _ in shape]
        buffer = Buffer(shape, element)
        return f"{self.argument(side, buffer)}[{join(indices)}]", buffer

    def load(self, shape, element):
        place, buffer = self.block("in", shape, element)
        return self.op(f"vector.load {place} : {buffer}, {{}}", shape, element)

    def store(self, value):
        if value.element == "i1":
            value = self.op(f"arith.extui {value} : {value.type} to {{}}", value.shape, "i32")
        place, buffer = self.block("out", value.shape, value.element)
        self.lines.append(f"vector.store {value}, {place} : {buffer}, {value.type}")

    def text(self):
        arguments = [f"%hidden: {_HIDDEN_TYPE}"]
        for side, buffers in self.buffers.items():
            arguments += [f"%{side}{n}: {buffer}" for n, buffer in enumerate(buffers)]
        attributes = "{dimension_semantics = [], scalar_prefetch = 0 : i64, scratch_operands = 0 : i64, tpu.core_type = #tpu.core_type<tc>}"
        head = f"func.func @main({join(arguments)}) attributes {attributes} {{"
        return "\n".join([head, *self.lines, "return }"])

    def operands(self):
        """Returns arrays of small whole numbers, on which arithmetic is exact in any order.

        `in0` holds the hidden numbers, so the argument `%inN` is the operand after `inN`.
        """
        random = np.random.default_rng(0)

        def array(buffer):
            limit = {"i4": 8, "f8E5M2": 8, "f16": 8, "i8": 128}.get(buffer.element, 100)
            numbers = random.integers(-limit, limit, buffer.shape)
            return numbers.astype(np.float32 if is_float(buffer.element) else np.int32)

        hidden = np.zeros(_HIDDEN_ROOM, np.int32)
        hidden[: len(self.hidden_numbers)] = self.hidden_numbers
        inputs = [hidden, *map(array, self.buffers["in"])]
        arrays = {f"in{n}": values for n, values in enumerate(inputs)}
        return arrays | {f"out{n}": array(buffer) for n, buffer in enumerate(self.buffers["out"])}

    def check(self, target, rtol=0.0, **given):
        """Lowers the kernel, simulates both forms with poisoned padding, and compares the outputs.

        `given` replaces operands. Returns the lowered kernel.
        """
        kernel, operands = parse_trusted(self.text()), self.operands() | given
        lowered = mosaic_opt.run_pipeline(kernel, f"tpu-compile{{target={target}}}")
        _assert_all_vectors_are_vregs(lowered)
        want, got = mosaic_opt.run(kernel, operands), mosaic_opt.run(lowered, operands)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], rtol, err_msg=self.text())
        return lowered


def join(items):
    return ", ".join(map(str, items))


def _assert_all_vectors_are_vregs(kernel):
    types = set()
    for op in all_ops(kernel):
        if op.name not in _OPS_ON_BLOCKS:
            types.update(value.type for value in (*op.operands, *op.results))
    for type in types:
        if isinstance(type, ir.VectorType):
            assert type.rank <= 3 and type.shape[:2] == [SUBLANES, LANES], f"{type} is no vreg"
