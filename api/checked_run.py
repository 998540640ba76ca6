"""The job of `mosaic-run`: complete the operands, simulate, and check the results."""

from dataclasses import dataclass, replace
from functools import cached_property

from mosaic_opt.api.comparison import Arrays, Tolerance, find_changes, find_differences, rounding_of
from mosaic_opt.api.execution import launch
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions


@dataclass(frozen=True, kw_only=True)
class CheckedRun:
    """A run of one kernel. Each stage happens once, when it is first needed."""

    kernel: Kernel
    options: RunOptions
    given: Arrays | None = None
    random_seed: int | None = None
    """The seed for the operands that are not given. With none, they must all be given."""
    expected: Arrays | None = None
    other: Kernel | None = None
    """A second kernel that should compute the same."""
    tolerance: Tolerance | None = None

    @cached_property
    def operands(self) -> Arrays:
        """The given operands, and any that were made up. Two kernels can be compared on none."""
        compares_on_none = self.other is not None and self.given is None
        if self.random_seed is None and not compares_on_none:
            return self.given or {}
        simulation = launch(self.kernel, self.options)
        return simulation.random_operands(self.given or {}, self.random_seed or 0)

    @cached_property
    def results(self) -> Results:
        return launch(self.kernel, self.options).run(self.operands)

    def unexpected_results(self) -> list[str]:
        """Returns a report for each output that is not as `expected` has it."""
        if self.expected is None:
            return []
        return list(find_differences(self.results, self.expected, self.tolerance or Tolerance()))

    def differences_from_other(self) -> list[str]:
        """Runs `other` silently, and returns a report for each output that differs."""
        if self.other is None:
            return []
        options = replace(self.options, log=lambda text: None, trace=None)
        other = self.other
        if other.call.arrays is None:  # It is to stand in the first kernel's place.
            other = replace(other, call=self.kernel.call)
        theirs = launch(other, options).run(self.operands)
        rounding = rounding_of(self.kernel)
        return list(find_changes(theirs, self.results, tolerance=self.tolerance, rounding=rounding))
