"""Marks some data, to see whether it reaches one element of an output.

A mark travels as undefined data does, in the shadow, so every op and every memory knows how to
pass it on, bit by bit. It has a *label* in place of an origin. Where several meet, one survives,
which is mostly the highest. The values themselves do not change.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Site
from mosaic_opt.sim.interpreter import Compute, Frame, Op
from mosaic_opt.sim.observers.observer import Observer, after, given_elements, stored_operands
from mosaic_opt.sim.poison import FIRST_LABEL
from mosaic_opt.sim.values import SHADOW, TRACKED_WIDTH, Value, all_bits, derive

UNMARKED = -1


def _shadow(labels: Array, width: int) -> Array:
    marked = np.asarray(labels + FIRST_LABEL).astype(SHADOW) << SHADOW(TRACKED_WIDTH)
    return np.where(labels == UNMARKED, SHADOW(0), marked | all_bits(width))


class Probe(Observer):
    """Looks at one element of an output, which is given by its row-major index."""

    def __init__(self, output: str, index: int) -> None:
        self._output, self._index = output, index
        self.label = UNMARKED
        """The one that has reached it."""

    def leave(self, name: str, value: Value) -> None:
        if name == self._output and value.shadow is not None:
            origin = int(value.shadow.flat[self._index]) >> TRACKED_WIDTH
            self.label = max(origin - FIRST_LABEL, UNMARKED)


class Indirection(Observer):
    """Passes the marks of an access's address and mask on to what it loads or stores."""

    def wrap(self, op: Op, compute: Compute) -> Compute:
        if positions := stored_operands(op):
            width = op.type(op.source.operands[positions[0]]).element.width

            def store(frame: Frame, *operands: Any) -> Any:
                marked = list(operands)
                others = [x for n, x in enumerate(operands) if n not in positions]
                for position in positions:
                    marked[position] = _with_marks_of(others, operands[position], width)
                return compute(frame, *marked)

            return store
        if "load" not in op.name or not op.has_numbers or op.name == "ttg.local_load":
            return compute
        other = getattr(op.view, "other", None)
        count = len(op.source.operands) - (other is not None)

        def see(frame: Frame, operands: Sequence[Any], results: list[Any]) -> None:
            results[0] = _with_marks_of(operands[:count], results[0], op.result.element.width)

        return after(compute, see)


def _with_marks_of(sources: Sequence[Any], value: Any, width: int) -> Any:
    for source in sources:
        if type(value) is not Value or type(source) is not Value or source.shadow is None:
            continue
        if source.shape == value.shape[len(value.shape) - len(source.shape) :]:
            value = derive(value.bits, width, value, source)
    return value


class InputMarks(Observer):
    """Marks an operand.

    `labels` broadcasts to `shape`, which is that of the array as it was given.
    """

    def __init__(self, name: str, shape: tuple[int, ...], labels: Array) -> None:
        self._name, self._shape, self._labels = name, shape, labels

    def enter(self, name: str, value: Value, width: int) -> Value:
        if name != self._name:
            return value
        shadow = np.broadcast_to(_shadow(self._labels, width), self._shape)
        return Value(value.bits, shadow.reshape(value.shape))


class OpMarks(Observer):
    """Marks what some ops give or store, in place of any mark that it had.

    `group` says which ops share a label, and gives None for an op that is to have none.
    """

    def __init__(self, group: Callable[[Op], Hashable]) -> None:
        self._group = group
        self._labels: dict[Hashable, int] = {}
        self.sites: list[Site] = []
        """The first op with each label."""

    def wrap(self, op: Op, compute: Compute) -> Compute:
        positions = stored_operands(op)
        elements = [op.type(op.source.operands[n]).element for n in positions] or given_elements(op)
        only_passes_on = op.name.startswith(("scf.", "func.", "tt.call"))
        if only_passes_on or not elements or (group := self._group(op)) is None:
            return compute
        if group not in self._labels:
            self._labels[group] = len(self.sites)
            self.sites.append(op.site)
        label = np.array(self._labels[group])
        shadows = [_shadow(label, element.width) for element in elements]

        def mark(items: list[Any], numbers: Sequence[int]) -> None:
            for number, shadow in zip(numbers, shadows, strict=True):
                if isinstance(value := items[number], Value):
                    bits = value.peek().bits
                    items[number] = Value(bits, np.broadcast_to(shadow, bits.shape))

        def store(frame: Frame, *operands: Any) -> Any:
            mark(marked := list(operands), positions)
            return compute(frame, *marked)

        if positions:
            return store
        return after(compute, lambda frame, operands, results: mark(results, range(len(results))))
