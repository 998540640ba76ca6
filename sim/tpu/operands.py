"""Matching the arrays of a call to the arguments of a kernel."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mosaic_opt.dialects.tpu.convention import KernelFunction, Window
from mosaic_opt.sim.elements import I32, Array, Type
from mosaic_opt.sim.errors import Fault, spell_shape


@dataclass(frozen=True)
class Operand:
    """One operand or result of the custom call."""

    name: str
    role: str
    """`grid bound`, `scalar prefetch`, `input` or `output`."""
    type: Type
    window: Window | None = None

    def __str__(self) -> str:
        if self.window:
            block = self.window.shape
            shape = f"any shape of rank {len(block)}, in blocks of {spell_shape(block)}"
        else:
            shape = spell_shape(self.type.shape)
        return f"{self.name}: {self.role}, {self.type.element.name}, {shape}"

    def whole_shape(self, array: Array) -> tuple[int, ...]:
        """The array's shape as the kernel sees it. Fails if it cannot be this operand."""
        expected, layout = self.type.shape, self.type.layout
        shape: tuple[int, ...] = array.shape
        if array.size == 1 and len(shape) < 2 and len(expected) < 2:  # JAX passes scalars as [1].
            shape = (1,) * len(expected)
        if len(shape) == len(expected):
            # Lowering may have rounded the argument up to whole tiles.
            padded = layout.padded(shape) if layout else shape
            sizes = zip(shape, expected, padded, strict=True)
            if self.window or all(
                want is None or size <= want <= most for size, want, most in sizes
            ):
                return shape
        raise Fault(
            f"{self.name} has shape {spell_shape(array.shape)}, but the kernel expects {self}"
        )


def operands_of(signature: KernelFunction, input_count: int) -> list[Operand]:
    leading = [("grid bound", Type(I32), None) for bound in signature.grid if bound is None]
    prefetch = [("scalar prefetch", Type.of(each.type), None) for each in signature.prefetch]
    rest = [
        ("input" if number < input_count else "output", Type.of(each.type), window)
        for number, (each, window) in enumerate(
            zip(signature.operands, signature.windows, strict=True)
        )
    ]
    inputs = len(leading) + len(prefetch) + input_count
    return [
        Operand(f"in{number}" if number < inputs else f"out{number - inputs}", *fields)
        for number, fields in enumerate([*leading, *prefetch, *rest])
    ]


def match(signatures: Sequence[KernelFunction], names: Iterable[str]) -> list[Operand]:
    """The call's operands. A full set of names says where the inputs end; else that is guessed."""
    signature = signatures[0]
    given = {name for name in names if re.fullmatch(r"(in|out)\d+", name)}
    outputs = sum(name.startswith("out") for name in given)
    if outputs <= len(signature.operands):
        stated = operands_of(signature, len(signature.operands) - outputs)
        if {each.name for each in stated} == given and (outputs or not signature.operands):
            return stated
    guessed = operands_of(signature, min(each.guess_input_count() for each in signatures))
    if extra := sorted(given - {each.name for each in guessed}):
        raise mismatch(f"the kernel has no operand {', '.join(extra)}", guessed)
    return guessed


def mismatch(message: str, operands: list[Operand]) -> Fault:
    return Fault(message, [(None, f"the kernel expects {each}") for each in operands])


def as_array(name: str, arrays: Mapping[str, Array]) -> Array:
    try:
        return np.asarray(arrays[name])
    except ValueError as error:
        raise Fault(f"{name} is no array of numbers: {error}") from None
