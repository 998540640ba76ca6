"""Decides what becomes of each fault: the end of the run, one error among several, or a warning."""

from collections.abc import Hashable, Sequence
from typing import NoReturn

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Allowance, Finding, MosaicWarning, Severity
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.errors import Fault


class FindingLog:
    """The distinct findings of one simulation, over all its schedules."""

    def __init__(self, source_name: str, options: RunOptions) -> None:
        self.findings: list[Finding] = []
        self._source_name = source_name
        self._options = options
        self._allowances = list(map(Allowance.parse, options.allow))
        self._seen: set[Hashable] = set()

    def add(self, fault: Fault) -> None:
        """Takes a fault after which the run can go on, and raises it if the run is not to."""
        if fault.key in self._seen:
            return
        is_warning = fault.is_warning or self._is_allowed(fault)
        if not is_warning and not self._options.keep_going:
            raise fault
        self._seen.add(fault.key)
        severity = Severity.WARNING if is_warning else Severity.ERROR
        self.findings.append(fault.to_finding(self._source_name, severity))
        if is_warning:
            self._options.warn(MosaicWarning.of(self.findings[-1]))

    def fail(self, fault: Fault) -> NoReturn:
        """Takes the fault that has ended the run, and raises all the errors."""
        if self._is_allowed(fault):
            fault.notes.append((None, "--allow does not apply, as the run cannot go on from here"))
        self.findings.append(fault.to_finding(self._source_name, Severity.ERROR))
        raise MosaicError.of_findings(self.findings) from None

    def fail_with_any(self, faults: Sequence[Fault]) -> None:
        """Takes faults that keep the run from starting, and raises them all if there are any."""
        self.findings += [
            fault.to_finding(self._source_name, Severity.ERROR) for fault in faults[:-1]
        ]
        if faults:
            self.fail(faults[-1])

    def raise_errors(self) -> None:
        """Raises the errors that `--keep-going` has put off, if there are any."""
        if any(finding.severity == Severity.ERROR for finding in self.findings):
            raise MosaicError.of_findings(self.findings)

    def _is_allowed(self, fault: Fault) -> bool:
        if not self._allowances:
            return False
        finding = fault.to_finding(self._source_name, Severity.ERROR)
        return any(allowance.covers(finding) for allowance in self._allowances)


class Reporter:
    """The `Report` of one run. It adds to a fault where the running agent is, and the seed."""

    def __init__(self, log: FindingLog, scheduler: Scheduler, seed: int) -> None:
        self._log = log
        self._scheduler = scheduler
        self._seed_note = None, f"--seed {seed} repeats this schedule"

    def __call__(self, fault: Fault) -> None:
        if self._scheduler.is_looking_ahead:  # The data is wrong by now, so this is no finding.
            raise fault
        if agent := self._scheduler.running_agent():
            fault.site = fault.site or agent.site
            fault.moment = fault.moment or agent.moment()
        if not fault.is_warning:
            self.add_seed(fault)
        self._log.add(fault)

    def add_seed(self, fault: Fault) -> None:
        """Says how to repeat the run, if another schedule might have gone differently."""
        if self._scheduler.has_choices and self._seed_note not in fault.notes:
            fault.notes.append(self._seed_note)
