"""What a run can tell of its values: watched lines, the first NaN, and diverging stores."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mosaic_opt.api.comparison import Arrays, Tolerance, find_wrong, tolerance_for
from mosaic_opt.api.provenance import Element, Provenance, rerun
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import GridIndex, RunOptions
from mosaic_opt.core.locations import source_position
from mosaic_opt.core.text import printable
from mosaic_opt.reports.source import read_source_line
from mosaic_opt.sim.errors import Moment, format_extent, format_shape
from mosaic_opt.sim.observers.stores import Divergence, StoreLog
from mosaic_opt.sim.observers.trouble import Trouble
from mosaic_opt.sim.observers.watch import Line, Sighting, Watch

_LINE_WIDTH = 100
"""For a file or a pipe. A terminal has its own."""
_MAX_ELEMENTS_SHOWN = 64
"""Of a larger array only the corners are shown, unless the whole is asked for."""


def format_array(array: np.ndarray, *, whole: bool) -> str:
    return np.array2string(
        array,
        max_line_width=sys.maxsize if whole else shutil.get_terminal_size((_LINE_WIDTH, 0)).columns,
        threshold=sys.maxsize if whole else _MAX_ELEMENTS_SHOWN,
        separator=", ",
        formatter={"all": str},
    )


@dataclass(frozen=True)
class Debugger:
    """One call of a kernel, which it runs again for each question."""

    kernel: Kernel
    operands: Arrays
    options: RunOptions

    def _note(self, moment: Moment, text: str) -> str:
        where = (moment.site and source_position(moment.site.location)) or self.kernel.source_name
        return printable(f"{where}: note: {moment.describe(text)}")

    def find_trouble(self) -> list[str]:
        """Returns a note for the first NaN, infinity and narrow overflow, in their order."""
        inputs = [
            np.asarray(self.operands[name]) for name in self.operands if name.startswith("in")
        ]
        trouble = Trouble(self.kernel.module, inputs)
        rerun(self.kernel, self.operands, self.options, trouble)
        return [self._note(*pair) for pair in trouble.found.values()]

    def watch(self, lines: Sequence[str], steps: Sequence[GridIndex]) -> "Watched":
        """It keeps what it has seen until a fault stops the run, which the plain run reports."""
        parsed = list(map(Line.parse, lines))
        watch = Watch(parsed, steps)
        with suppress(MosaicError):
            rerun(self.kernel, self.operands, self.options, watch)
        notes, seen = [], {sighting.line for sighting in watch.sightings}
        for text, line in zip(lines, parsed, strict=True):
            if line not in watch.lines_with_ops:
                notes.append(f"{text} has no op in this kernel")
            elif line not in seen:
                notes.append(
                    f"{text} stores nothing, and gives no other line a value, at these steps"
                )
        if watch.is_cut_short:
            notes.append(
                f"only the first {len(watch.sightings):,} values are kept; choose fewer steps"
            )
        return Watched(watch.sightings, notes)

    def why(self, text: str, results: Arrays) -> str:
        element = Element.parse(text)
        provenance = Provenance(self.kernel, self.operands, self.options, results, element)
        lines, folder = [], Path(self.kernel.source_name).parent
        for file, number in provenance.lines():
            source = (read_source_line(file, number, folder) or "").strip()
            lines.append(f"{file}:{number}  {source}".rstrip())
        sources, steering = provenance.inputs()
        parts = {"lines": lines, "inputs": sources}
        report = [f"{element} is {results[element.output][element.place]!s}"]
        for title, items in parts.items():
            report.append(
                f"It comes from {'these' if items else 'no'} {title}{':' if items else '.'}"
            )
            report += (f"  {item}" for item in items)
        if steering:
            names = ", ".join(steering)
            report.append(f"These steer a branch or an address, and may count too: {names}")
        return printable("\n".join(report))

    def find_divergence(
        self, other: "Debugger", tolerance: Tolerance | None, rounding: float
    ) -> Iterator[str]:
        """Yields notes on the first store at which the other version differs from this one."""

        def differ(got: np.ndarray, want: np.ndarray) -> np.ndarray:
            return find_wrong(got, want, tolerance or tolerance_for(want, rounding))

        want = rerun(self.kernel, self.operands, self.options, log := StoreLog())
        got = rerun(
            other.kernel, other.operands, other.options, divergence := Divergence(log, differ)
        )
        if divergence.found:
            ours, theirs, flags = divergence.found
            first = np.argmax(flags)
            text = f"is the first store that diverges, in {format_extent(flags)}"
            yield other._note(theirs.moment, f"{text}: it has {theirs.numbers.flat[first]!s}")
            yield self._note(ours.moment, f"has {ours.numbers.flat[first]!s} there")
            return
        for name in want:
            if name in got and got[name].shape == want[name].shape and not self.options.devices:
                flags = differ(got[name].astype(np.float64), want[name])
                if flags.any():
                    index = tuple(map(int, np.unravel_index(np.argmax(flags), flags.shape)))
                    yield from other._name_store(got, Element(name, index))
                    yield from self._name_store(want, Element(name, index))
                    return

    def _name_store(self, results: Arrays, element: Element) -> Iterator[str]:
        """Where the versions' stores cannot be paired, this names the one that differs."""
        site = Provenance(self.kernel, self.operands, self.options, results, element).last_store()
        if site:
            value = results[element.output][element.place]
            yield self._note(
                Moment(site), f"is the store of the first that diverges: {element}, as {value!s}"
            )
        else:
            yield self._note(Moment(None), f"no store writes {element}, the first that diverges")


@dataclass(frozen=True)
class Watched:
    """The values of the watched lines."""

    sightings: Sequence[Sighting]
    notes: Sequence[str]

    def as_text(self, *, whole: bool) -> Iterator[str]:
        """An element that is undefined, or in an idle lane, shows as `--`."""
        for line, moment, verb, numbers in self.sightings:
            type = f"{format_shape(numbers.shape)} {numbers.dtype}"
            shown = (
                np.where(numbers.mask, "--", numbers.data.astype(str))
                if numbers.mask.any()
                else numbers.data
            )
            heading = printable(f"{line.file}:{line.number}: {moment.describe(f'{verb} {type}')}")
            yield f"{heading}\n{format_array(shown, whole=whole)}"

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Names them `line12_0`, `line12_1`, ... in their order. What is undefined is NaN, or 0."""
        arrays: dict[str, np.ndarray] = {}
        counts: dict[int, int] = {}
        for line, _, _, numbers in self.sightings:
            counts[line.number] = count = counts.get(line.number, -1) + 1
            arrays[f"line{line.number}_{count}"] = numbers.filled(
                np.nan if numbers.dtype.kind == "f" else 0
            )
        return arrays
