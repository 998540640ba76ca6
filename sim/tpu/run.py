"""One run of a call, under one schedule: operands in, the grid on each core, results out."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.ir import memory_uses
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import GridIndex, RunOptions
from mosaic_opt.core.signature import Role
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.dialects.tpu.convention import KernelFunction
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.concurrency.agent import Agent, Blocking, Synchronizer
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.concurrency.search import Outcome
from mosaic_opt.sim.elements import I32, Array
from mosaic_opt.sim.errors import Fault, Report, Site, raise_fault
from mosaic_opt.sim.interpreter import Interpreter
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.tpu import numerics, operands, ops
from mosaic_opt.sim.tpu.arguments import Arguments
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.device import Device
from mosaic_opt.sim.tpu.entry import plan_race_check
from mosaic_opt.sim.tpu.machine import Machine
from mosaic_opt.sim.tpu.memories import Allocation, Memories
from mosaic_opt.sim.tpu.topology import Share, Topology, limit_cores, share_grid
from mosaic_opt.sim.tpu.types import read_type
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.tpu.windows import IndexMap, Pipeline, leading_arguments
from mosaic_opt.sim.values import Value

_SIGNALLING_OPS = (tpu.SemaphoreSignalOp, tpu.EnqueueDMAOp, tpu.EnqueueIndirectDMAOp)


class _Job(NamedTuple):
    """What one core runs."""

    core: Core
    function: KernelFunction
    share: Share


class TranslatedKernel:
    """A kernel's functions as Python closures, which all its runs share, one after another."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self._report: Report = raise_fault
        self._interpreter = Interpreter(
            kernel.module,
            numerics.RULES if options.chip_numerics else ops.RULES,
            Poison(options.track_poison, options.seed, self._pass_on),
            read_type=read_type,
            source_name=kernel.source_name,
            report=self._pass_on,
            checks_loads=kernel.call.checks_bounds,
            observers=options.observers,
        )

    def begin_run(self, seed: int, report: Report) -> Interpreter:
        self._report = report
        self._interpreter.poison.reseed(seed)
        return self._interpreter

    def _pass_on(self, fault: Fault) -> None:
        self._report(fault)


class Run:
    """A call of one function for each type of core, all of which take the same operands.

    It also serves the scheduler as the call's `Declarations`.
    """

    def __init__(
        self,
        kernel: Kernel,
        functions: Sequence[KernelFunction],
        arguments: Arguments,
        arrays: Mapping[str, ArrayLike],
        *,
        options: RunOptions,
        scheduler: Scheduler,
        interpreter: Interpreter,
    ) -> None:
        """`arrays` has an array for each operand of `arguments`."""
        self._functions = functions
        self._arguments = arguments
        self._arrays = arrays
        self._signature = arguments.signature
        self._options = options
        self._interpreter = interpreter
        self._bodies = {
            function.name: self._interpreter.function(function.name) for function in functions
        }

        bounds = operands.read_grid_bounds(self._signature, arrays, options.devices)
        target = None if options.target is None else TARGETS[options.target]
        shares = limit_cores(
            core_and_share
            for device, own in enumerate(bounds)
            for function in functions
            for core_and_share in share_grid(
                function, operands.fill_grid(function.grid, own), device, target
            )
        )
        self._machine = self._build_machine(kernel, Topology(shares, options.devices), scheduler)
        self._devices = [Device(self._machine, number) for number in range(len(bounds))]
        by_core_type = {
            stated_core_type(function.function) or CoreType.TENSOR_CORE: function
            for function in functions
        }
        self._jobs = []
        for id, share in shares.items():
            function = by_core_type[id.type]
            core = Core(self._machine, id, operands.fill_grid(function.grid, bounds[id.device]))
            self._jobs.append(_Job(core, function, share))

    def _build_machine(self, kernel: Kernel, topology: Topology, scheduler: Scheduler) -> Machine:
        options, poison, race_check = self._options, self._interpreter.poison, None
        report, stated = self._interpreter.report, options.entry_barrier
        if options.check_races:
            race_check = plan_race_check(
                kernel.module,
                [function.function for function in self._functions],
                topology,
                scheduler,
                report,
                has_entry_barrier=kernel.call.has_entry_barrier if stated is None else stated,
            )
        return Machine(
            options=options,
            topology=topology,
            poison=poison,
            scheduler=scheduler,
            memories=Memories(topology, poison, race_check),
            report=report,
            call=kernel.call,
        )

    def execute(self) -> Outcome[dict[str, Array]]:
        """Runs the call to its end, and gives the outputs by name. Call it once."""
        try:
            self._bind_operands()
            ticks = self._start_progress()
            work: dict[Agent, Blocking[None]] = {}
            for job in self._jobs:
                with job.core.locating_faults():
                    work[job.core] = self._prepare(job, ticks)
            suspects = self._machine.scheduler.run(work, self)
            next(ticks, None)
            self._check_semaphores_are_zero()
            in_order = sorted(self._jobs, key=lambda job: job.core.id)
            numbers = [job.core.number for job in in_order if job.core in suspects]
            return Outcome(self._take_results(), numbers)
        finally:
            self._machine.memories.discard()

    def _bind_operands(self) -> None:
        """Puts the arrays in each device's memory. An aliased output is bound with its input."""
        arguments, aliases = self._arguments, self._machine.call.aliases
        outputs = self._signature.with_role(Role.OUTPUT)
        output_of = {aliases[output.name]: output for output in outputs if output.name in aliases}
        for operand in self._signature.with_role(Role.PREFETCH, Role.INPUT, Role.OUTPUT):
            array = self._arrays[operand.name]
            parts = operands.split_by_device(operand.name, array, self._options.devices)
            arguments.check_against_call(operand, parts[0])
            is_undefined = arguments.starts_undefined(operand, array)
            alias = output_of.get(operand.name)
            if operand.name in aliases:
                arguments.check_alias(operand.name, array, self._arrays[aliases[operand.name]])
            for device, part in zip(self._devices, parts, strict=True):
                if operand.name not in aliases:
                    device.bind(operand, part, is_undefined=is_undefined, alias=alias)
                if operand.role == Role.OUTPUT:
                    device.expect_result(operand, part)

    def _start_progress(self) -> Iterator[GridIndex]:
        """Returns an iterator that is to be advanced once for each step of any core."""
        if self._options.progress is None:
            return iter(())
        steps = itertools.chain.from_iterable(job.share.steps() for job in self._jobs)
        return iter(self._options.progress(steps, sum(job.share.size for job in self._jobs)))

    def _prepare(self, job: _Job, ticks: Iterator[GridIndex]) -> Blocking[None]:
        """Readies a core's memory, with the first blocks in their windows, and returns its work."""
        core, function, share = job
        device = self._devices[core.id.device]
        views, pipelines = [], []
        for operand in function.signature(self._arguments.input_count).with_role(
            Role.INPUT, Role.OUTPUT
        ):
            view = device.views[operand.name]
            if operand.window:
                index_map = IndexMap(self._interpreter, operand.name, operand.window)
                pipelines.append(Pipeline(core, operand, view, index_map))
                view = pipelines[-1].view
            views.append(view)
        for number, argument in enumerate(function.scratch):
            views.append(self._allocate_argument(core, f"scratch operand {number}", argument))
        if function.device_table is not None:
            table = self._allocate_argument(core, "the table of devices", function.device_table)
            table.write_all(Value(I32.bits(np.arange(table.shape[0]))))  # Both ids are the same.
            views.append(table)
        if share.size:
            core.begin_step(next(share.steps()))
            for pipeline in pipelines:
                pipeline.advance(leading_arguments(core.step, device.prefetched))
        return self._run_steps(job, views, pipelines, ticks)

    def _allocate_argument(self, core: Core, name: str, argument: ir.BlockArgument) -> TpuView:
        type = self._interpreter.type(argument.type)
        if None in type.shape:
            raise Fault(f"{name} needs a static shape")
        self._interpreter.declared[name][argument] = None
        return self._machine.memories.view(Allocation(name, name, type, type.shape), core.id)

    def _run_steps(
        self,
        job: _Job,
        views: Sequence[TpuView],
        pipelines: Sequence[Pipeline],
        ticks: Iterator[GridIndex],
    ) -> Blocking[None]:
        core, scheduler = job.core, self._machine.scheduler
        body, device = self._bodies[job.function.name], self._devices[core.id.device]
        for number, step in enumerate(job.share.steps()):
            next(ticks, None)
            core.begin_step(step)
            leading = leading_arguments(step, device.prefetched)
            if number > 0:  # `_prepare` has brought in the first blocks.
                for pipeline in pipelines:
                    pipeline.advance(leading)
            if scheduler.trace:
                scheduler.trace.begin_step(core)
            yield from body.call(core, [*leading, *views])
            if scheduler.trace:
                scheduler.trace.end_step(core)
        for pipeline in pipelines:
            pipeline.flush()

    def _check_semaphores_are_zero(self) -> None:
        """Those that are operands may carry a count to a later call."""
        end = Site.of(self._functions[0].function), "the kernel ends here"
        for semaphore in self._machine.memories.semaphores(with_operands=False):
            self._machine.end_life_of(semaphore, end)

    def _take_results(self) -> dict[str, Array]:
        results = {}
        for output in self._signature.with_role(Role.OUTPUT):
            parts = [device.take_result(output.name) for device in self._devices]
            results[output.name] = parts[0] if self._options.devices is None else np.stack(parts)
        return results

    # What the scheduler asks, to explain a deadlock.

    def synchronizers(self) -> Iterable[Synchronizer]:
        return self._machine.memories.semaphores()

    def signalling_ops(self, key: Hashable) -> list[Site]:
        uses = (use for value in self._interpreter.declared[key] for use in memory_uses(value))
        users = dict.fromkeys(use.op for use in uses)
        return [Site.of(op) for op in users if isinstance(op.opview, _SIGNALLING_OPS)]
