"""Keeps the values of some lines of the source, at some steps of the grid."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.launch import GridIndex
from mosaic_opt.core.locations import call_stack
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Moment
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.observers.observer import Observer, after, given_elements, stored_operands
from mosaic_opt.sim.values import Value

MAX_VALUES = 10_000
_MAX_BYTES = 1 << 30


class Line(NamedTuple):
    """A line of the source. The file is any end of its path."""

    file: PurePath
    number: int

    @classmethod
    def parse(cls, text: str) -> "Line":
        if not (found := re.fullmatch(r"(.+):(\d{1,9})", text)):
            raise MosaicError.at("--watch", f"{text!r} is no line; write one as in kernel.py:12")
        return cls(PurePath(found[1]), int(found[2]))

    def has(self, location: ir.Location) -> bool:
        """Says whether an op is on this line, or in a function that this line calls."""
        end = self.file.parts
        return any(
            frame.line == self.number and PurePath(frame.file).parts[-len(end) :] == end
            for frame in call_stack(location)
        )


class Sighting(NamedTuple):
    """One value. What is undefined in it is masked."""

    line: Line
    moment: Moment
    verb: str
    numbers: np.ma.MaskedArray


class Watch(Observer):
    """A line's values are those that it stores, and those that it leaves for other lines.

    With no `steps`, each line is watched at the first step at which it runs.
    """

    def __init__(self, lines: Sequence[Line], steps: Sequence[GridIndex]) -> None:
        self._lines = lines
        self._steps = {line: list(map(_without_last_zeros, steps)) for line in lines}
        self._bytes = 0
        self.lines_with_ops: set[Line] = set()
        self.sightings: list[Sighting] = []
        self.is_cut_short = False

    def wrap(self, op: Op, compute: Compute) -> Compute:
        for line in self._lines:
            if line.has(op.source.location):
                self.lines_with_ops.add(line)
                compute = self._watch(line, op, compute)
        return compute

    def _watch(self, line: Line, op: Op, compute: Compute) -> Compute:
        if positions := stored_operands(op):
            elements = {n: op.type(op.source.operands[n]).element for n in positions}

            def store(frame: Frame, *operands: Any) -> Any:
                for position, element in elements.items():
                    self._see(frame, line, op, "stores", operands[position], element)
                return compute(frame, *operands)

            return store
        if op.name == "arith.constant":
            return compute
        given, values = given_elements(op), list(op.source.results)
        leaving = [
            number
            for number, result in enumerate(values if op.has_numbers else values * len(given))
            if not all(line.has(use.owner.location) for use in result.uses)
        ]

        def see(frame: Frame, operands: Sequence[Any], results: list[Any]) -> None:
            for number in leaving:
                self._see(frame, line, op, "gives", results[number], given[number])

        return after(compute, see) if leaving else compute

    def _see(
        self, frame: Frame, line: Line, op: Op, verb: str, value: Any, element: Element
    ) -> None:
        step, steps = _without_last_zeros(frame.agent.place_in_grid()), self._steps[line]
        if not steps:
            steps.append(step)
        if step not in steps or not isinstance(value, Value):
            return
        value = value.peek()
        self._bytes += value.bits.nbytes
        if len(self.sightings) == MAX_VALUES or self._bytes > _MAX_BYTES:
            self.is_cut_short = True
            return
        numbers: Array = element.number(np.array(value.bits))
        if element.width == 1:
            numbers = numbers.astype(bool)
        hidden = (value.full_shadow() != 0) | ~frame.agent.lanes_in_use()
        moment = frame.agent.moment()._replace(site=op.site)
        self.sightings.append(Sighting(line, moment, verb, np.ma.MaskedArray(numbers, hidden)))


def _without_last_zeros(step: GridIndex) -> GridIndex:
    """Lets `3` stand for the block (3, 0, 0)."""
    return _without_last_zeros(step[:-1]) if step and step[-1] == 0 else step
