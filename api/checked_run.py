"""The job of `mosaic-run`: complete the operands, simulate, and check the results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.comparison import (
    F32_ROUNDING,
    Arrays,
    Tolerance,
    find_changes,
    find_differences,
    rounding_of,
)
from mosaic_opt.api.debugging import Debugger
from mosaic_opt.api.execution import launch
from mosaic_opt.api.from_jax import require_hooked_jax
from mosaic_opt.api.kernels import open_file
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Launch, Results, RunOptions

if TYPE_CHECKING:
    from mosaic_opt.api.program_runs import ProgramLaunch


@dataclass(frozen=True, kw_only=True)
class CheckedRun:
    """A run of one kernel or program. Each stage happens once, when it is first needed."""

    subject: Launch
    given: Arrays | None = None
    random_seed: int | None = None
    """The seed for the operands that are not given. With none, they must all be given."""
    expected: Arrays | None = None
    other: Launch | None = None
    """A second one that should compute the same."""
    other_goes_first: bool = False
    """Whether the other is the reference, which must run with no error before the subject may."""
    rounding: float = 0
    """How far floats may differ from the other's, if there is no `tolerance`."""
    tolerance: Tolerance | None = None
    simulated: Sequence[tuple[Kernel, RunOptions]] = ()
    """The subject and the other, if they are kernels on the simulator."""
    programs: Sequence["ProgramLaunch"] = ()
    """The same two, if they are programs."""

    @cached_property
    def operands(self) -> Arrays:
        """The given operands, and any that were made up. Two kernels can be compared on none."""
        compares_on_none = self.other is not None and self.given is None
        if self.random_seed is None and not compares_on_none:
            return self.given or {}
        return self.subject.random_operands(self.given or {}, self.random_seed or 0)

    @cached_property
    def results(self) -> Results:
        if self.other_goes_first:
            _ = self._other_results
        return self.subject.run(self.operands)

    @cached_property
    def _other_results(self) -> Results:
        return Results() if self.other is None else self.other.run(self.operands)

    def unexpected_results(self) -> list[str]:
        """Returns a report for each output that is not as `expected` has it."""
        if self.expected is None:
            return []
        return list(find_differences(self.results, self.expected, self.tolerance or Tolerance()))

    def differences_from_other(self) -> list[str]:
        """Runs `other`, and returns a report for each output that differs."""
        if self.other is None:
            return []
        want, got = self.results, self._other_results
        if self.other_goes_first:
            want, got = got, want
        return list(find_changes(got, want, tolerance=self.tolerance, rounding=self.rounding))

    def debuggers(self) -> list[Debugger]:
        return [Debugger(kernel, self.operands, options) for kernel, options in self.simulated]

    def explain_mismatch(self, *, with_other: bool) -> list[str]:
        """Returns notes on where the versions diverge, and on the first NaN or the like in each."""
        count, notes = 2 if with_other else 1, list[str]()
        debuggers = self.debuggers()[:count]
        if len(debuggers) == 2:
            notes += debuggers[0].find_divergence(debuggers[1], self.tolerance, self.rounding)
        for debugger in debuggers:
            notes += debugger.find_trouble()
        for program in self.programs[:count]:
            notes += program.find_trouble(self.operands)
        return list(dict.fromkeys(notes))


def check_kernel(
    kernel: Kernel, other: Kernel | None, options: RunOptions, **rest: Any
) -> CheckedRun:
    """Returns the run of a kernel. `rest` has the other fields of a `CheckedRun`."""
    if other is None:
        return CheckedRun(subject=launch(kernel, options), simulated=[(kernel, options)], **rest)
    if other.call.arrays is None:  # It is to stand in the first kernel's place.
        other = replace(other, call=kernel.call)
    return CheckedRun(
        subject=launch(kernel, options),
        other=launch(other, _silently(options)),
        simulated=[(kernel, options), (other, options)],
        rounding=rounding_of(kernel),
        **rest,
    )


def check_on_gpu(
    kernel: Kernel, other: Kernel | None, options: RunOptions, *, simulates: bool, **rest: Any
) -> CheckedRun:
    """Returns the run of a kernel on this machine's GPU, perhaps beside another or the simulator.

    The simulator goes first, so that a kernel with a race or a deadlock never reaches the GPU.
    """
    subject = backend_of(kernel).launch_on_chip(kernel, options)
    if simulates:
        reference = launch(kernel, _silently(options))
    elif other is not None:
        other = other if other.call.arrays is not None else replace(other, call=kernel.call)
        reference = backend_of(other).launch_on_chip(other, options)
    else:
        return CheckedRun(subject=subject, **rest)
    return CheckedRun(
        subject=subject,
        other=reference,
        other_goes_first=simulates,
        rounding=rounding_of(kernel),
        **rest,
    )


def check_program(
    path: str, other: str | None, platform: str | None, options: RunOptions, **rest: Any
) -> CheckedRun:
    """Returns the run of the program in a file, as `check_kernel` does for a kernel."""
    host = open_file(path, may_have_none=True)
    require_hooked_jax(host.file.name)
    from mosaic_opt.api.program_runs import ProgramLaunch

    ours = ProgramLaunch(host, platform, options)
    if other is None:
        return CheckedRun(subject=ours, programs=[ours], **rest)
    theirs = ProgramLaunch(open_file(other, may_have_none=True), platform, _silently(options))
    return CheckedRun(
        subject=ours, other=theirs, programs=[ours, theirs], rounding=F32_ROUNDING, **rest
    )


def _silently(options: RunOptions) -> RunOptions:
    return replace(options, log=lambda text: None, trace=None)
