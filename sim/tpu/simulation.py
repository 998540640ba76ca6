"""The TPU simulator's front door, where schedules are tried and faults become errors."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.core.locations import source_position
from mosaic_opt.dialects.tpu.convention import KernelFunction, find_kernels
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Outcome, Schedule, search_schedules
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.errors import Fault, Site
from mosaic_opt.sim.findings import FindingLog, Reporter
from mosaic_opt.sim.tpu.arguments import Arguments
from mosaic_opt.sim.tpu.run import Run, TranslatedKernel
from mosaic_opt.sim.tpu.sizes import with_sizes_of
from mosaic_opt.sim.tpu.topology import MAX_CORES

Arrays = dict[str, np.ndarray]


class _Session(NamedTuple):
    """What all the schedules of one call share."""

    kernel: Kernel
    """The kernel, with no symbolic size."""
    translation: TranslatedKernel
    functions: list[KernelFunction]
    arguments: Arguments
    log: FindingLog


class Simulation:
    """The `Launch` of a TPU kernel. It can be run again and again, by one thread at a time."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        if options.devices is not None and not 1 <= options.devices <= MAX_CORES:
            message = f"there can be 1 to {MAX_CORES} devices, not {options.devices}"
            raise MosaicError.at(kernel.source_name, message)
        self._kernel = kernel
        self._options = replace(options, warn=self._warn_once)
        self._warn = options.warn
        self._warnings: set[str] = set()
        self._translation = TranslatedKernel(kernel, options)

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> Arrays:
        with self._begin(given) as session:
            return session.arguments.with_random(seed)

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        options = self._options
        with self._begin(operands) as session:
            try_schedule = partial(self._try_schedule, session, session.arguments.for_run())
            arrays = search_schedules(
                try_schedule, first_seed=options.seed, seed_count=options.schedules
            )
        session.log.raise_errors()
        results = Results(arrays)
        results.findings = tuple(session.log.findings)
        return results

    def _try_schedule(
        self, session: _Session, arrays: Mapping[str, ArrayLike], schedule: Schedule
    ) -> Outcome[Arrays]:
        """Only the first schedule prints. The trace is its own, unless a later one fails."""
        kernel, translation, functions, arguments, log = session
        is_first = schedule == Schedule(self._options.seed)
        options = replace(self._options, seed=schedule.seed)
        if not is_first:
            options = replace(options, log=lambda text: None)
        trace = Trace() if options.trace else None
        scheduler = Scheduler(schedule, trace)
        report = Reporter(log, scheduler, schedule.seed)
        try:
            outcome = Run(
                kernel,
                functions,
                arguments,
                arrays,
                options=options,
                scheduler=scheduler,
                interpreter=translation.begin_run(schedule.seed, report),
            ).execute()
        except Fault as fault:
            report.add_seed(fault)
            self._save_trace(trace)
            raise
        if is_first:
            self._save_trace(trace)
        return outcome if options.check_races else Outcome(outcome.result, suspects=[])

    def _save_trace(self, trace: Trace | None) -> None:
        if self._options.trace and trace and not trace.is_empty:
            with replacing(os.fspath(self._options.trace)) as file:
                file.write(trace.to_json().encode())

    def _warn_once(self, warning: MosaicWarning) -> None:
        if str(warning) not in self._warnings:
            self._warnings.add(str(warning))
            self._warn(warning)

    @contextmanager
    def _begin(self, given: Mapping[str, ArrayLike]) -> Iterator[_Session]:
        """Matches the arrays to the kernel, and turns whatever stops the block into an error."""
        options = self._options
        kernel = with_sizes_of(self._kernel, given, options.devices)
        translation = (
            self._translation if kernel is self._kernel else TranslatedKernel(kernel, options)
        )
        log = FindingLog(kernel.source_name, options)
        try:
            with np.errstate(all="ignore"), kernel.module.context:
                found = find_kernels(kernel.module, options.function)
                functions = [KernelFunction.of(function) for function in found]
                arguments = Arguments(kernel, functions, given, options)
                yield _Session(kernel, translation, functions, arguments, log)
        except OpError as error:
            where = source_position(error.location) or kernel.source_name
            raise MosaicError.at(where, str(error)) from None
        except MemoryError:
            raise MosaicError.at(kernel.source_name, "the simulation ran out of memory") from None
        except Fault as fault:
            fault.site = fault.site or Site.of(found[0])
            log.fail(fault)
