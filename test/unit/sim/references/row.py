"""A row of the table, and the kernel that it stands for.

    Row("arith.subi", "%r = arith.subi %a, %b : $a", [i32([5, 1]), i32([2, 3])], [i32([3, -2])])

The inputs are called a, b, c and d, and the outputs r, s and t. A body may use these names:

    %a, $a    the value of an input, and its type
    %r, $r    a value that the body defines, which is then stored to the output, and its type
    %A, $A    the memref of an input or output, and its type
    %c3, %n3  any constant, as an index and as an i32

Masks are kept in memory as i32, and scalars in SMEM. Outputs start filled with `UNTOUCHED`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import Template

import numpy as np

from references.values import FORMATS, Operand

UNTOUCHED = 7
"""What an output holds where nothing is stored. Every element type can hold it."""

SUBCORE = {"core_type": "sc_vector_subcore", "lowers": False}
"""The settings of a row for an op that only a SparseCore has."""


@dataclass(frozen=True, eq=False)
class Row:
    """A small kernel that uses an op, with its inputs and the outputs that it must give."""

    ops: str
    """The op that the row is for. Ops that only work together share a row, between spaces."""
    body: str
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    case: str = ""
    """Tells the row from its op's others, where the element types do not."""
    rtol: float = 0.0
    signed_zeros: bool = True
    """Whether the op's definition says which zero it gives."""
    lowers: bool = True
    """Whether the kernel is of logical vectors, so that it must give the same once it is lowered."""
    prints: Sequence[str] = ()
    error: str | None = None
    """A pattern for the error that the kernel must stop with."""
    core_type: str = "tc"
    grid: Sequence[str] = ()
    """The function's arguments before the inputs."""
    scratch: Sequence[str] = ()
    """The function's arguments after the outputs."""
    attributes: Sequence[str] = ()
    functions: str = ""
    """Other functions of the module."""
    options: dict = field(default_factory=dict)
    """Keywords for `mosaic_opt.run`. With `devices`, each array has a leading axis of devices."""
    grid_bounds: Sequence[int] = ()
    """The dynamic bounds of the grid, which come before the inputs in a call."""

    def __str__(self):
        elements = dict.fromkeys(operand.element for operand in (*self.inputs, *self.outputs))
        return "-".join(filter(None, [self.ops.split()[0], self.case, *elements]))

    def text(self):
        """Returns the kernel as MLIR."""
        inputs = dict(zip("abcd", self.inputs, strict=False))
        outputs = dict(zip("rst", self.outputs, strict=False))
        types, arguments = {}, [*self.grid]
        for name, operand in (inputs | outputs).items():
            types[name] = self._value_type(operand, operand.element)
            types[name.upper()] = self._memref_type(operand)
            arguments.append(f"%{name.upper()}: ${name.upper()}")
        lines = [self._load(*named) for named in inputs.items() if self._uses(named[0])]
        lines.append(self.body)
        lines += [self._store(*named) for named in outputs.items() if self._uses(named[0])]
        body = "\n".join(lines)
        attributes = [
            f"tpu.core_type = #tpu.core_type<{self.core_type}>",
            f"scratch_operands = {len(self.scratch)} : i64",
            *self.attributes,
        ]
        head = f"func.func @main({', '.join([*arguments, *self.scratch])}) attributes {{{', '.join(attributes)}}}"
        text = f"{head} {{\n{_define_constants(body)}{body}\nreturn\n}}\n{self.functions}"
        return Template(text).substitute(types)

    def operands(self):
        """Returns the arrays for `mosaic_opt.run`."""
        inputs = [np.int32(bound) for bound in self.grid_bounds]
        inputs += [self.in_memory(operand, operand.values) for operand in self.inputs]
        arrays = {f"in{n}": array for n, array in enumerate(inputs)}
        for n, output in enumerate(self.outputs):
            arrays[f"out{n}"] = self.in_memory(output, np.full(output.values.shape, UNTOUCHED))
        return arrays

    def in_memory(self, operand, values):
        """Returns values in the shape of the operand's memref, and a numpy type that holds them."""
        array = np.asarray(values, np.float32 if operand.element in FORMATS else np.int32)
        return array if self._shape(operand) else array[..., None]

    def _uses(self, name):
        return re.search(rf"%{name}\b", self.body)

    def _shape(self, operand):
        return operand.values.shape[1:] if "devices" in self.options else operand.values.shape

    def _value_type(self, operand, element):
        shape = self._shape(operand)
        return f"vector<{'x'.join(map(str, shape))}x{element}>" if shape else element

    def _memref_type(self, operand):
        shape = self._shape(operand)
        element = "i32" if operand.element == "i1" else operand.element
        parts = [f"{'x'.join(map(str, shape or [1]))}x{element}"]
        if operand.tiling:
            parts.append(f"#tpu.tiled<{operand.tiling}>")
        parts.append(f"#tpu.memory_space<{operand.space or ('vmem' if shape else 'smem')}>")
        return f"memref<{', '.join(parts)}>"

    def _access(self, name, operand, element):
        """Returns the dialect that loads and stores a whole operand, and the op's last part."""
        ref, rank = name.upper(), len(self._shape(operand))
        if rank == 0:
            return "memref", f"%{ref}[%c0] : ${ref}"
        start = ", ".join(["%c0"] * rank)
        return "vector", f"%{ref}[{start}] : ${ref}, {self._value_type(operand, element)}"

    def _load(self, name, operand):
        if operand.element != "i1":
            dialect, place = self._access(name, operand, operand.element)
            return f"%{name} = {dialect}.load {place}"
        dialect, place = self._access(name, operand, "i32")
        words = self._value_type(operand, "i32")
        zero = "dense<0>" if dialect == "vector" else "0"
        return (
            f"%{name}.words = {dialect}.load {place}\n"
            f"%{name}.zero = arith.constant {zero} : {words}\n"
            f"%{name} = arith.cmpi ne, %{name}.words, %{name}.zero : {words}"
        )

    def _store(self, name, operand):
        if operand.element != "i1":
            dialect, place = self._access(name, operand, operand.element)
            return f"{dialect}.store %{name}, {place}"
        dialect, place = self._access(name, operand, "i32")
        return (
            f"%{name}.words = arith.extui %{name} : ${name} to {self._value_type(operand, 'i32')}\n"
            f"{dialect}.store %{name}.words, {place}"
        )


def _define_constants(body):
    types = {"c": "index", "n": "i32"}
    return "".join(
        f"%{prefix}{number} = arith.constant {number} : {types[prefix]}\n"
        for prefix, number in sorted(set(re.findall(r"%([cn])(\d+)\b", body)))
    )
