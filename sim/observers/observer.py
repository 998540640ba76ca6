"""The base of all observers, and what they share. `RunOptions.observers` gives them to a run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from mosaic_opt.core.ir import holds_numbers
from mosaic_opt.sim.elements import Element
from mosaic_opt.sim.values import Value

if TYPE_CHECKING:
    from mosaic_opt.sim.interpreter import Compute, Frame, Op

_STORED_OPERANDS = {
    **dict.fromkeys(("vector.store", "memref.store", "llvm.store", "ttg.local_store"), 0),
    **dict.fromkeys(
        ("tpu.vector_store", "tpu.store", "tpu.strided_store", "tpu.shuffled_store"), 0
    ),
    **dict.fromkeys(("tt.store", "tt.descriptor_store"), 1),
    "tpu.vector_store_idx": 0,
    "vector.maskedstore": -1,
}
_PTX_STORE = re.compile(r"\s*(@\S+\s+)?st\.\S+\s+\[[^]]*\],(?P<values>[^[;]*)[^;]*;\s*")
"""One `st`, whose values stand between its address and any mbarrier's."""


class Observer:
    """As it is, it does nothing."""

    def wrap(self, op: Op, compute: Compute) -> Compute:
        """Returns what is to run in place of an op's compute. It is called once for each op."""
        return compute

    def enter(self, name: str, value: Value, width: int) -> Value:
        """Returns what an operand's array is to start as. Only its shadow may change."""
        return value

    def leave(self, name: str, value: Value) -> None:
        """Sees an output as the run has left it."""


def stored_operands(op: Op) -> Sequence[int]:
    """Returns the positions of the values that an op stores, of which most have none."""
    positions = range(len(op.source.operands))
    if op.name == "nvvm.stmatrix":
        return positions[1:]
    if op.name == "llvm.inline_asm":
        store = _PTX_STORE.fullmatch(op.view.asm_string.value)
        return [int(number) for number in re.findall(r"\$(\d+)", store["values"])] if store else ()
    if op.name not in _STORED_OPERANDS:
        return range(0)
    position = positions[_STORED_OPERANDS[op.name]]
    return range(position, position + holds_numbers(op.source.operands[position].type))


def given_elements(op: Op) -> list[Element]:
    """Returns the element of each result, if all are numbers. A struct from PTX is its fields."""
    if op.name == "llvm.inline_asm" and len(op.source.results) and not op.has_numbers:
        from mosaic_opt.mlir.dialects import llvm

        if isinstance(type := op.source.result.type, llvm.StructType):
            return [op.interpreter.type(field).element for field in type.body]
    return [result.element for result in op.results] if op.has_numbers else []


def after(compute: Compute, see: Callable[[Frame, Sequence[Any], list[Any]], None]) -> Compute:
    """Returns a compute that then shows `see` its operands and its results, which it may replace.

    It is not for a terminator, nor for an op with no result, whose outcome may be anything.
    """

    def finish(frame: Frame, operands: Sequence[Any], outcome: Any) -> list[Any]:
        if fields := list(getattr(outcome, "fields", ())):
            see(frame, operands, fields)
            return [type(outcome)(fields)]
        results = list(outcome) if type(outcome) in (list, tuple) else [outcome]
        see(frame, operands, results)
        return results

    def finish_later(frame: Frame, operands: Sequence[Any], work: Any) -> Any:
        return finish(frame, operands, (yield from work))

    def observed(frame: Frame, *operands: Any) -> Any:
        outcome = compute(frame, *operands)
        return (finish_later if type(outcome) is GeneratorType else finish)(
            frame, operands, outcome
        )

    return observed


def enter(observers: Sequence[Observer], name: str, value: Value, width: int) -> Value:
    for observer in observers:
        value = observer.enter(name, value, width)
    return value


def leave(observers: Sequence[Observer], name: str, value: Value) -> None:
    for observer in observers:
        observer.leave(name, value)
