"""The TPU simulator's front door, where schedules are tried and faults become errors."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.locations import source_position
from mosaic_opt.dialects.tpu.convention import KernelFunction, find_kernels
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Outcome, Schedule, search_schedules
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.errors import Fault, Site
from mosaic_opt.sim.tpu.operands import count_inputs
from mosaic_opt.sim.tpu.random_operands import complete_operands
from mosaic_opt.sim.tpu.run import Run
from mosaic_opt.sim.tpu.topology import MAX_CORES

Results = dict[str, np.ndarray]


class Simulation:
    """The `Launch` of a TPU kernel."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        if options.devices is not None and not 1 <= options.devices <= MAX_CORES:
            message = f"there can be 1 to {MAX_CORES} devices, not {options.devices}"
            raise MosaicError.at(kernel.source_name, message)
        self._kernel = kernel
        self._options = options

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> Results:
        with self._open_functions() as functions:
            signature = functions[0].signature(count_inputs(functions, given))
            return complete_operands(
                self._kernel.module, signature, given, seed=seed, options=self._options
            )

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        options = self._options
        with self._open_functions() as functions:
            return search_schedules(
                lambda schedule: self._try_schedule(functions, operands, schedule),
                first_seed=options.seed,
                seed_count=options.schedules,
            )

    def _try_schedule(
        self, functions: list[KernelFunction], operands: Mapping[str, ArrayLike], schedule: Schedule
    ) -> Outcome[Results]:
        """Only the first schedule prints. The trace is its own, unless a later one fails."""
        is_first = schedule == Schedule(self._options.seed)
        options = replace(self._options, seed=schedule.seed)
        if not is_first:
            options = replace(options, log=lambda text: None)
        trace = Trace() if options.trace else None
        scheduler = Scheduler(schedule, trace)
        try:
            run = Run(self._kernel, functions, operands, options=options, scheduler=scheduler)
            outcome = run.execute()
        except Fault as fault:
            if scheduler.has_choices:
                fault.notes.append((None, f"--seed {schedule.seed} repeats this schedule"))
            self._save_trace(trace)
            raise
        if is_first:
            self._save_trace(trace)
        return outcome if options.check_races else Outcome(outcome.result, suspects=[])

    def _save_trace(self, trace: Trace | None) -> None:
        if self._options.trace and trace and not trace.is_empty:
            with replacing(os.fspath(self._options.trace)) as file:
                file.write(trace.to_json().encode())

    @contextmanager
    def _open_functions(self) -> Iterator[list[KernelFunction]]:
        """Gives the functions of the call, and turns whatever stops the block into an error."""
        module, source_name = self._kernel.module, self._kernel.source_name
        try:
            with np.errstate(all="ignore"), module.context:
                functions = find_kernels(module, self._options.function)
                yield [KernelFunction.of(function) for function in functions]
        except OpError as error:
            where = source_position(error.location) or source_name
            raise MosaicError.at(where, str(error)) from None
        except MemoryError:
            raise MosaicError.at(source_name, "the simulation ran out of memory") from None
        except Fault as fault:
            fault.site = fault.site or Site.of(functions[0])
            raise fault.to_error(source_name) from None
