"""The TPU simulator's front door, where schedules are tried and faults become errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.dialects.tpu.convention import KernelFunction, find_kernels
from mosaic_opt.sim.concurrency.search import Outcome, Schedule, search_schedules
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.sessions import Arrays, as_errors, one_schedule, warning_once
from mosaic_opt.sim.tpu.arguments import Arguments
from mosaic_opt.sim.tpu.run import Run, TranslatedKernel
from mosaic_opt.sim.tpu.sizes import with_sizes_of
from mosaic_opt.sim.tpu.topology import MAX_CORES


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
        if options.grid:
            message = "--grid is for Triton; a TPU's kernel states its own grid"
            raise MosaicError.at(kernel.source_name, message)
        if options.blocks or options.strict_ordering:
            message = (
                "--blocks and --strict-ordering are for Mosaic GPU, and this is a TPU's kernel"
            )
            raise MosaicError.at(kernel.source_name, message)
        self._kernel = kernel
        self._options = warning_once(options)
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
        kernel, translation, functions, arguments, log = session
        with one_schedule(self._options, log, schedule) as (options, scheduler, report):
            outcome = Run(
                kernel,
                functions,
                arguments,
                arrays,
                options=options,
                scheduler=scheduler,
                interpreter=translation.begin_run(schedule.seed, report),
            ).execute()
        return outcome if options.check_races else Outcome(outcome.result, suspects=[])

    @contextmanager
    def _begin(self, given: Mapping[str, ArrayLike]) -> Iterator[_Session]:
        """Matches the arrays to the kernel, and turns whatever stops the block into an error."""
        options = self._options
        kernel = with_sizes_of(self._kernel, given, options.devices)
        translation = (
            self._translation if kernel is self._kernel else TranslatedKernel(kernel, options)
        )
        log = FindingLog(kernel.source_name, options)
        with as_errors(kernel, log, lambda: find_kernels(kernel.module, options.function)[0]):
            found = find_kernels(kernel.module, options.function)
            functions = [KernelFunction.of(function) for function in found]
            arguments = Arguments(kernel, functions, given, options)
            yield _Session(kernel, translation, functions, arguments, log)
