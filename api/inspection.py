"""What `simulate` is asked to find out about each call of a kernel, besides its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mosaic_opt.api.debugging import Debugger
from mosaic_opt.api.explanation import profile_call
from mosaic_opt.api.provenance import Element
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.launch import GridIndex
from mosaic_opt.sim.observers.watch import Line


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """The questions, and the lists that get their answers. Each question takes more runs."""

    profile: bool = False
    watch: Sequence[str] = ()
    watch_steps: Sequence[GridIndex] = ()
    why: str | None = None
    find_nans: bool = False
    profiles: list[dict[str, Any]] = field(default_factory=list)
    watched: list[dict[str, np.ndarray]] = field(default_factory=list)
    troubles: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A mistake shows now, and not at the first kernel."""
        for line in self.watch:
            Line.parse(line)
        if self.why:
            Element.parse(self.why)

    def before(self, call: Debugger) -> None:
        """The lines that are watched may lead to a fault."""
        if not self.watch:
            return
        watched = call.watch(self.watch, self.watch_steps)
        for text in watched.as_text(whole=False):
            call.options.log(text)
        if watched.sightings:
            self.watched.append(watched.as_arrays())

    def after(self, call: Debugger, results: Mapping[str, np.ndarray]) -> None:
        kernel, options = call.kernel, call.options
        if self.profile and options.target:
            (profile,) = profile_call(kernel, call.operands, options, [options.target]).values()
            self.profiles.append({"kernel": kernel.name, **profile})
        if self.find_nans and (notes := call.find_trouble()):
            self.troubles.append(notes)
            for note in notes:
                options.warn(MosaicWarning(note))
        if self.why:
            try:
                options.log(f"{kernel.name}: {call.why(self.why, results)}")
            except MosaicError as error:  # Another kernel of the program may have that element.
                options.log(f"{kernel.name}: {str(error).partition('error: ')[2]}")
