"""Where one element of an output came from: which lines, and which elements of the inputs.

Each question is a run with some data marked; see `sim/observers/marks.py`. A mark that arrives is a
true source, and if none arrives there is none among the marked. So a search needs no op to know how
to go backwards. To find the last row of `in0` that counts, cut its rows into 8 groups with rising
labels, see which label arrives, and go on with that group and those above it.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mosaic_opt.api.comparison import Arrays
from mosaic_opt.api.execution import launch
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Kind
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.core.locations import source_line
from mosaic_opt.core.signature import is_operand_name
from mosaic_opt.sim.errors import Site, format_shape
from mosaic_opt.sim.interpreter import Op
from mosaic_opt.sim.observers.marks import UNMARKED, Indirection, InputMarks, OpMarks, Probe
from mosaic_opt.sim.observers.observer import Observer, stored_operands

_GROUPS = 8
"""A matmul takes as long again for each label in its operands."""
_MAX_LISTED = 16


def rerun(kernel: Kernel, operands: Arrays, options: RunOptions, *observers: Observer) -> Results:
    """Runs a kernel again for some observers, in one schedule, and says nothing of its findings."""
    quiet = replace(
        options,
        observers=observers,
        track_poison=True,
        check_races=False,
        schedules=1,
        allow=list(Kind),
        trace=None,
        progress=None,
        log=lambda text: None,
        warn=lambda warning: None,
    )
    return launch(kernel, quiet).run(operands)


class Element(NamedTuple):
    """One element of an output."""

    output: str
    place: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> "Element":
        if not (found := re.fullmatch(r"(out\d{1,9})\[((?:\d{1,12},?)*)\]", text.replace(" ", ""))):
            raise MosaicError.at("--why", f"{text!r} is no element; write one as in out0[3,17]")
        return cls(found[1], tuple(map(int, re.findall(r"\d+", found[2]))))

    def __str__(self) -> str:
        return f"{self.output}[{', '.join(map(str, self.place))}]"


class Provenance:
    """Asks about one element. `results` are those of a plain run."""

    def __init__(
        self,
        kernel: Kernel,
        operands: Arrays,
        options: RunOptions,
        results: Arrays,
        element: Element,
    ) -> None:
        if options.devices:
            raise MosaicError.at("--why", "it follows an element on one device, with no --devices")
        if element.output not in results:
            raise MosaicError.at("--why", f"the kernel has no {element.output}")
        shape = results[element.output].shape
        if len(shape) != len(element.place) or any(map(int.__ge__, element.place, shape)):
            problem = f"{element.output} has the shape {format_shape(shape)}, with no {element}"
            raise MosaicError.at("--why", problem)
        self._kernel, self._operands, self._options = kernel, operands, options
        self._output, self._flat = element.output, int(np.ravel_multi_index(element.place, shape))

    def _follow(self, marks: Observer) -> tuple[int, bool]:
        """Returns the label that arrives, and whether a mark steers something on its way.

        The marks come last, so that those of an op replace those of its address.
        """
        probe = Probe(self._output, self._flat)
        results = rerun(self._kernel, self._operands, self._options, Indirection(), marks, probe)
        return probe.label, any(found.kind == Kind.UNDEFINED for found in results.findings)

    def _arriving(self, marks: Observer) -> int:
        return self._follow(marks)[0]

    def last_store(self) -> Site | None:
        """Returns the store that it last went through. A copy is no store."""
        marks = OpMarks(lambda op: op.site if stored_operands(op) else None)
        label = self._arriving(marks)
        return None if label == UNMARKED else marks.sites[label]

    def lines(self) -> list[tuple[str, int]]:
        """Returns the lines that count, file by file, starting with the file of the last store.

        Each run finds one more line, since a line's mark replaces those of earlier ones. Files stay
        in the order in which they are found, which does not depend on where they lie.
        """
        found: list[tuple[str, int] | None] = [None]

        def group(op: Op) -> tuple[str, int] | None:
            line = source_line(op.source.location)
            return None if line in found else line

        while (label := self._arriving(marks := OpMarks(group))) != UNMARKED:
            found.append(source_line(marks.sites[label].op.location))
        lines = [line for line in found if line]
        files = [file for file, _ in lines]
        return sorted(lines, key=lambda line: (files.index(line[0]), line[1]))

    def inputs(self) -> tuple[list[str], list[str]]:
        """Returns the operands that count, as in `in0[3, 0:128]`, and the others that steer.

        No mark passes through a branch or a copy's address, so those may or may not count.
        """
        sources, steering = [], []
        names = filter(is_operand_name, self._operands)
        for name in sorted(names, key=lambda name: (name[0], len(name), name)):
            shape = np.shape(self._operands[name])
            label, steers = self._follow(InputMarks(name, shape, np.array(0)))
            if label != UNMARKED:
                indices = (self._describe_axis(name, shape, axis) for axis in range(len(shape)))
                sources.append(f"{name}[{', '.join(indices)}]" if shape else name)
            elif steers:
                steering.append(name)
        return sources, steering

    def _find_last(
        self, name: str, shape: tuple[int, ...], axis: int, indices: range
    ) -> int | None:
        """Returns the last of some indices that counts."""
        found = None
        while len(indices):
            size = -(-len(indices) // _GROUPS)
            labels = np.full(shape[axis], UNMARKED)
            labels[list(indices)] = np.arange(len(indices)) // size
            along_axis = labels.reshape(-1, *[1] * (len(shape) - axis - 1))
            if (label := self._arriving(InputMarks(name, shape, along_axis))) == UNMARKED:
                break
            group = indices[label * size : (label + 1) * size]
            found = group[0] if size == 1 else self._find_last(name, shape, axis, group)
            indices = indices[(label + 1) * size :]  # The highest label need not have won.
        return found

    def _describe_axis(self, name: str, shape: tuple[int, ...], axis: int) -> str:
        """Lists scattered indices.

        Once two are neighbours, it gives only the range that has the rest.
        """
        if shape[axis] == 1:
            return "0"
        listed: list[int] = []
        end = shape[axis]
        while (last := self._find_last(name, shape, axis, range(end))) is not None:
            if len(listed) == _MAX_LISTED or (listed and last == end - 1):
                first = self._find_last(name, shape, axis, range(last, -1, -1))
                return "|".join([f"{first}:{listed.pop() + 1}", *map(str, reversed(listed))])
            listed.append(end := last)
        return "|".join(map(str, reversed(listed)))
