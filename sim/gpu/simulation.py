"""The GPU simulator's front door, where a kernel is checked and schedules are tried."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.dialects.gpu.architecture import choose_target
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu.targets import Target
from mosaic_opt.sim.concurrency.search import Schedule
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.gpu.arguments import Arguments
from mosaic_opt.sim.gpu.machine import Machine
from mosaic_opt.sim.gpu.program import Program
from mosaic_opt.sim.gpu.run import Run
from mosaic_opt.sim.sessions import Arrays, as_errors, one_schedule, warning_once


class Simulation:
    """The `Launch` of a GPU kernel. It can be run again and again, by one thread at a time."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        if options.devices is not None or options.function is not None:
            message = "--devices and --function are not for Mosaic GPU, which has one of each"
            raise MosaicError.at(kernel.source_name, message)
        if options.grid:
            message = "--grid is for Triton; a Mosaic GPU kernel states its own grid"
            raise MosaicError.at(kernel.source_name, message)
        self._kernel = kernel
        self._options = warning_once(options)

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> Arrays:
        with self._begin(given) as (arguments, _):
            return arguments.with_random(seed)

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        first = self._options.seed
        with self._begin(operands) as (arguments, log):
            program, target = self._prepared
            log.fail_with_any(program.broken_rules())
            arrays, results = arguments.for_run(), None
            for seed in range(first, first + self._options.schedules):
                with one_schedule(self._options, log, Schedule(seed)) as (
                    options,
                    scheduler,
                    report,
                ):
                    program.begin_run(seed, report)
                    machine = Machine(
                        plan=program.plan,
                        options=options,
                        poison=program.interpreter.poison,
                        scheduler=scheduler,
                        report=report,
                        local_bytes=program.interpreter.allocated_bytes,
                        descriptors={made.address: made.descriptor for made in program.descriptors},
                    )
                    arguments.bind(machine, arrays)
                    Run(program, machine, target).execute()
                    own = Results(arguments.take_results(machine, arrays))
                results = own if results is None else results
        log.raise_errors()
        assert results is not None, "there is at least one schedule"
        results.findings = tuple(log.findings)
        return results

    @cached_property
    def _host(self) -> HostFunction:
        return HostFunction(self._kernel.module)

    @cached_property
    def _prepared(self) -> tuple[Program, Target]:
        module = self._kernel.module
        if op := self._host.find_use_of_other_gpus():
            raise OpError(op, "this kernel is for several GPUs, and only one can be simulated")
        target = choose_target(module, self._options.target)
        return Program(self._kernel, self._options), target

    @contextmanager
    def _begin(self, given: Mapping[str, ArrayLike]) -> Iterator[tuple[Arguments, FindingLog]]:
        log = FindingLog(self._kernel.source_name, self._options)
        with as_errors(self._kernel, log, lambda: self._host.function):
            yield Arguments(self._kernel, self._host, given, self._options), log
