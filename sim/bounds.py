"""Going on after an access out of bounds.

Some such loads are idioms. A kernel may read one entry past a table, and drop the value with a
`select`. So a scalar load out of bounds is no fault: it gives undefined data, which names that load
if it is ever used. The same goes for any load, if the call turns the chip's bounds checks off.

Every other access is reported. If the run goes on, the part that is out of bounds reads as
undefined data, and is not written.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mosaic_opt.core.ir import Effect, effects
from mosaic_opt.sim.errors import OutOfBounds, Report, Site
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.regions import Compute

_SCALAR_LOAD = "memref.load"


class BoundsRecovery:
    """Runs an op again on lenient views. An op finds that it is out of bounds before it acts."""

    def __init__(self, poison: Poison, report: Report, *, checks_loads: bool) -> None:
        self._poison = poison
        self._report = report
        self._checks_loads = checks_loads

    def __call__(
        self, fault: OutOfBounds, site: Site, compute: Compute, arguments: Sequence[Any]
    ) -> Any:
        frame, *operands = arguments
        origin = Origin(f"{site}, which {fault}", site)
        if site.name == _SCALAR_LOAD or not self._checks_loads:
            only_read = [effects(site.op, number) == Effect.READ for number in range(len(operands))]
            with suppress(OutOfBounds):  # Then it is a write that is out of bounds.
                return compute(frame, *self._loosen(operands, only_read, origin))
        fault.site = site
        self._report(fault)
        return compute(frame, *self._loosen(operands, [True] * len(operands), origin))

    def _loosen(self, operands: Sequence[Any], chosen: Sequence[bool], origin: Origin) -> list[Any]:
        """Makes the chosen operands lenient, if they are views of data."""
        filler, loosened = partial(self._poison.fill, origin=origin), list(operands)
        for number, operand in enumerate(operands):
            if chosen[number] and isinstance(operand, View) and not operand.element.is_semaphore:
                loosened[number] = operand.lenient(filler)
        return loosened
