"""What surrounds a run on any backend: its schedule, its trace, and turning faults into errors."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.locations import source_position
from mosaic_opt.mlir import ir
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Schedule
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.errors import Fault, Site
from mosaic_opt.sim.findings import FindingLog, Reporter

Arrays = dict[str, np.ndarray]


def warning_once(options: RunOptions) -> RunOptions:
    """Returns options whose `warn` gets each text once, however often the kernel runs."""
    shown: set[str] = set()

    def warn(warning: MosaicWarning) -> None:
        if str(warning) not in shown:
            shown.add(str(warning))
            options.warn(warning)

    return replace(options, warn=warn)


class Scheduled(NamedTuple):
    """What one run under one schedule needs."""

    options: RunOptions
    scheduler: Scheduler
    report: Reporter


@contextmanager
def one_schedule(options: RunOptions, log: FindingLog, schedule: Schedule) -> Iterator[Scheduled]:
    """Only the first schedule prints. The trace is its own, unless a later one fails."""
    is_first = schedule == Schedule(options.seed)
    own = replace(options, seed=schedule.seed)
    if not is_first:
        own = replace(own, log=lambda text: None)
    trace = Trace() if options.trace else None
    scheduler = Scheduler(schedule, trace)
    report = Reporter(log, scheduler, schedule.seed)

    def save_trace() -> None:
        if options.trace and trace and not trace.is_empty:
            with replacing(os.fspath(options.trace)) as file:
                file.write(trace.to_json().encode())

    try:
        yield Scheduled(own, scheduler, report)
    except Fault as fault:
        report.add_seed(fault)
        save_trace()
        raise
    if is_first:
        save_trace()


@contextmanager
def as_errors(
    kernel: Kernel, log: FindingLog, function: Callable[[], ir.Operation]
) -> Iterator[None]:
    """Turns whatever stops the block into an error. A fault with no op is put at the function."""
    try:
        with np.errstate(all="ignore"), kernel.module.context, kernel.module.location:
            yield
    except OpError as error:
        where = source_position(error.location) or kernel.source_name
        raise MosaicError.at(where, str(error)) from None
    except MemoryError:
        raise MosaicError.at(kernel.source_name, "the simulation ran out of memory") from None
    except Fault as fault:
        fault.site = fault.site or Site.of(function())
        log.fail(fault)
