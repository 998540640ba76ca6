"""What a backend's simulator is given, and what it offers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from mosaic_opt.core.findings import Finding, MosaicWarning
    from mosaic_opt.sim.observers.observer import Observer
    from mosaic_opt.sim.observers.profile import Profile

MAX_STEPS = 1_000_000
"""The default limit on loop iterations in one grid step, past which a kernel counts as stuck."""

GridIndex = tuple[int, ...]
Progress = Callable[[Iterable[GridIndex], int], Iterable[GridIndex]]
"""Wraps the steps of a grid, given how many there are, to show how far a run is."""


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How to simulate a kernel. These are the keywords of `mosaic_opt.run`, which explains them."""

    function: str | None = None
    track_poison: bool = True
    seed: int = 0
    max_steps: int = MAX_STEPS
    log: Callable[[str], None] = print
    progress: Progress | None = None
    devices: int | None = None
    target: str | None = None
    """One of the names in the backend's `targets`."""
    schedules: int = 1
    check_races: bool = True
    entry_barrier: bool | None = None
    trace: str | os.PathLike[str] | None = None
    allow: Sequence[str] = ()
    keep_going: bool = False
    chip_numerics: bool = False
    blocks: Sequence[str] = ()
    strict_ordering: bool = False
    grid: Sequence[int] = ()
    observers: Sequence[Observer] = ()
    profile: Profile | None = None
    """One of the observers, for the rules that have something to count."""
    warn: Callable[[MosaicWarning], None] = warnings.warn

    def counted_by(self, profile: Profile) -> RunOptions:
        """Returns the options of a run that only this profile observes."""
        return replace(self, observers=[profile], profile=profile)


class Results(dict[str, "np.ndarray"]):
    """The outputs of a run, by name."""

    findings: Sequence[Finding] = ()
    """The run's warnings."""


class Launch(Protocol):
    """A kernel that is ready to be simulated. Its methods raise `MosaicError` for a fault."""

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        """Simulates one call, and returns its outputs by name. The operands are not changed."""

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> dict[str, np.ndarray]:
        """Returns the given operands, and made-up ones for the rest."""
