"""A kernel's grid and named operands: what `--list`, `--args`, `--random` and reports share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from mosaic_opt.mlir import ir


class Role(StrEnum):
    """What an operand is for. The values are those of the JSON that the commands write."""

    GRID_BOUND = "grid bound"
    """The size of a grid dimension, given at run time."""
    PREFETCH = "prefetch"
    """Scalars that are in place before the grid starts, for index maps to read."""
    INPUT = "input"
    OUTPUT = "output"
    SCRATCH = "scratch"
    """Memory of the kernel's own, which its call does not pass."""


@dataclass(frozen=True)
class Operand:
    """One array that a kernel works on. A backend may add fields in a subclass."""

    name: str
    """The name that `--args` and messages use: `in0`, `out1` or `scratch2`."""
    role: Role
    shape: tuple[int | None, ...]
    """The shape that the kernel sees. None stands for a size that is known only at run time."""
    element_type: ir.Type
    memory: str | None = None
    """The memory space, if the kernel states one."""
    value: ir.Value | None = None
    """What stands for it in the kernel's body. A grid bound has nothing."""


OperandT = TypeVar("OperandT", bound=Operand, covariant=True)


@dataclass(frozen=True)
class Signature(Generic[OperandT]):
    """A kernel's grid, and its operands: the call's inputs, then its outputs, then scratch."""

    grid: tuple[int | None, ...]
    """The grid's bounds. None stands for one that is given at run time."""
    operands: tuple[OperandT, ...]

    def with_role(self, *roles: Role) -> list[OperandT]:
        return [operand for operand in self.operands if operand.role in roles]

    @property
    def passed(self) -> list[OperandT]:
        """The operands that the call passes or returns, which is all but scratch."""
        return [operand for operand in self.operands if operand.role != Role.SCRATCH]


def is_operand_name(name: str) -> bool:
    return re.fullmatch(r"(in|out)\d+", name) is not None


def stray_names(names: Iterable[str]) -> list[str]:
    """Returns the names that are neither an operand's, nor an expected result's such as `want0`."""
    return [name for name in names if not re.fullmatch(r"(in|out|want)\d+", name)]
