"""One call of a kernel: its operands in, the grid on each core, and its results out."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mosaic_opt.sim.tpu.ops  # noqa: F401  # It registers the rules.
from mosaic_opt.core.ir import memory_uses
from mosaic_opt.dialects.tpu.convention import KernelFunction
from mosaic_opt.mlir import ir
from mosaic_opt.sim import arrays
from mosaic_opt.sim.concurrency.scheduler import Scheduler
from mosaic_opt.sim.elements import I32, Array, Type
from mosaic_opt.sim.errors import Fault, Site, spell_shape
from mosaic_opt.sim.interpreter import Program
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.device import Device
from mosaic_opt.sim.tpu.entry import watch_for_races
from mosaic_opt.sim.tpu.machine import Allocation, Machine, Settings
from mosaic_opt.sim.tpu.operands import Operand, as_array, match, mismatch, operands_of
from mosaic_opt.sim.tpu.semaphores import Blocking
from mosaic_opt.sim.tpu.topology import MAX_CORES, CoreId, Share, Step, shares
from mosaic_opt.sim.tpu.windows import IndexMap, Pipeline
from mosaic_opt.sim.values import Value

_SIGNALS = ("tpu.sem_signal", "tpu.enqueue_dma", "tpu.enqueue_indirect_dma")


class Launch:
    """Of one kernel for each type of core. They take the same operands."""

    def __init__(
        self, module: ir.Operation, kernels: Sequence[ir.Operation], settings: Settings
    ) -> None:
        self._module, self._kernels, self._settings = module, kernels, settings
        self._signatures = [KernelFunction.of(each) for each in kernels]
        self.machine = Machine(settings)
        self._program = Program(module, self.machine.poison)
        self._bodies = {
            each: self._program.function(ir.StringAttr(each.attributes["sym_name"]).value)
            for each in kernels
        }
        self._devices = [Device(self.machine, n) for n in range(settings.devices or 1)]
        self._ticks: Iterator[Step] = iter(())
        self.hasty: list[CoreId] = []
        """After a run: the cores that may show a race if they go last."""

    def complete(self, given: Mapping[str, Array], seed: int) -> dict[str, Array]:
        """The given arrays, and made-up ones for the rest. An operand spans the blocks visited."""
        operands = match(self._signatures, given)
        leading = [each for each in operands if each.role in ("grid bound", "scalar prefetch")]
        unknown = [
            each
            for each in operands
            if each.name not in given
            and (each in leading or (None in each.type.shape and not each.window))
        ]
        if unknown:
            names = ", ".join(f"{each.name} ({each.role})" for each in unknown)
            raise mismatch(
                f"cannot make up {names}: only the caller knows them; give them with --args",
                unknown,
            )
        self._bind(leading, given)
        made, devices = {}, self._devices if leading else self._devices[:1]
        for number, each in enumerate(operands):
            if each.name in given:
                made[each.name] = given[each.name]
                continue
            spans = zip(*(self._span(each, device) for device in devices), strict=True)
            shape = (*filter(None, [self._settings.devices]), *map(max, spans))
            View.extent(Type(each.type.element), shape)
            if each.role == "output":
                made[each.name] = np.zeros(shape, arrays.result_dtype(each.type.element, None))
            else:
                made[each.name] = arrays.made_up(
                    shape, each.type.element, np.random.default_rng([seed, number])
                )
        return made

    def run(self, given: Mapping[str, Array]) -> dict[str, Array]:
        operands, machine = match(self._signatures, given), self.machine
        if missing := [each.name for each in operands if each.name not in given]:
            remedy = "give them with --args, or have them made up with --random"
            raise mismatch(f"the operands lack {', '.join(missing)}; {remedy}", operands)
        self._bind(operands, given)
        outputs, crew = [each for each in operands if each.role == "output"], self._crew()
        work = {core: self._enter(core, *job, len(outputs)) for core, job in crew.items()}
        if self._settings.check_races:
            watch_for_races(machine, self._module, self._kernels)
        if self._settings.progress:
            parts = [share for _, share in crew.values()]
            steps = itertools.chain.from_iterable(each.steps() for each in parts)
            self._ticks = iter(self._settings.progress(steps, sum(each.size for each in parts)))
        self.hasty = Scheduler(machine, work).run(self._signallers)
        next(self._ticks, None)
        for allocation, _, semaphores in machine.residents.values():
            for each in () if allocation.is_operand else semaphores.values():
                each.check_zero((Site.of(self._kernels[0]), "the kernel ends here"))
        return {each.name: self._result(each) for each in outputs}

    def _bind(self, operands: list[Operand], given: Mapping[str, Array]) -> None:
        count = self._settings.devices
        for each in operands:
            array = as_array(each.name, given)
            if count is not None and array.shape[:1] != (count,):
                raise Fault(
                    f"{each.name} has shape {spell_shape(array.shape)}, but with {count} devices "
                    f"it needs a leading axis of {count}; stack the devices' arrays"
                )
            for device in self._devices:
                device.bind(each, array if count is None else array[device.number, ...])

    def _result(self, operand: Operand) -> Array:
        parts = [each.result(operand) for each in self._devices]
        return parts[0] if self._settings.devices is None else np.stack(parts)

    def _crew(self) -> dict[Core, tuple[KernelFunction, Share]]:
        devices, target = self._settings.devices, self._settings.target
        found = (
            (id, signature, grid, share)
            for device in self._devices
            for signature in self._signatures
            for grid in [device.grid(signature.grid)]
            for id, share in shares(signature, grid, device.number, target)
        )
        jobs = list(itertools.islice(found, MAX_CORES + 1))
        if len(jobs) > MAX_CORES:
            raise Fault(f"the call needs more than {MAX_CORES} cores, which is the limit")

        def name(id: CoreId) -> str:
            if len(jobs) > len(self._devices):
                return id.spell(devices)
            return f"device {id.device}" * (devices is not None)

        return {
            Core(self.machine, id, name(id), grid): (signature, share)
            for id, signature, grid, share in jobs
        }

    def _span(self, operand: Operand, device: Device) -> tuple[int, ...]:
        window = operand.window
        if window is None:
            return operand.type.shape
        grid = device.grid(self._signatures[0].grid)
        core = self.machine.running = Core(self.machine, CoreId(device.number), grid=grid)
        index_map, ends = IndexMap(self._program, operand.name, window), list(window.shape)
        for step in Share([range(each) for each in grid]).steps():
            core.begin_step(step)
            start = index_map.start(index_map.index(core, _leading(core.step, device)))
            ends = [
                max(end, i + size) for end, i, size in zip(ends, start, window.shape, strict=True)
            ]
        self.machine.running = None
        high = window.padding[1] if window.padding else [0] * len(ends)
        return tuple(max(end - after, 1) for end, after in zip(ends, high, strict=True))

    def _enter(
        self, core: Core, signature: KernelFunction, share: Share, outputs: int
    ) -> Blocking[None]:
        """Readies a core's memory, with the first blocks in their windows, and returns its work."""
        device, count = self._devices[core.id.device], len(signature.operands)
        self.machine.running = core
        views, pipelines = [], []
        for each in operands_of(signature, count - outputs)[-count:] if count else ():
            views.append(device.views[each.name])
            if each.window:
                index_map = IndexMap(self._program, each.name, each.window)
                pipelines.append(Pipeline(core, each, views[-1], index_map))
                views[-1] = pipelines[-1].view
        views += (self._scratch(core, *each) for each in enumerate(signature.scratch))
        if signature.device_table is not None:
            views.append(self._device_table(core, signature.device_table))
        for core.step in itertools.islice(share.steps(), 1):
            for pipeline in pipelines:
                pipeline.advance(_leading(core.step, device))
        return self._work(core, signature, share, views, pipelines)

    def _work(
        self,
        core: Core,
        signature: KernelFunction,
        share: Share,
        views: list[View],
        pipelines: list[Pipeline],
    ) -> Blocking[None]:
        body, device = self._bodies[signature.function], self._devices[core.id.device]
        for number, core.step in enumerate(share.steps()):
            next(self._ticks, None)
            core.begin_step(core.step)
            leading = _leading(core.step, device)
            for pipeline in pipelines if number else ():
                pipeline.advance(leading)
            if self.machine.trace:
                self.machine.trace.step(core.id, core.step, begins=True)
            yield from body.call(core, [*leading, *views])
            if self.machine.trace:
                self.machine.trace.step(core.id, core.step, begins=False)
        for pipeline in pipelines:
            pipeline.flush()

    def _scratch(self, core: Core, number: int, argument: ir.BlockArgument) -> View:
        type, name = Type.of(argument.type), f"scratch operand {number}"
        if None in type.shape:
            raise Fault(f"{name} needs a static shape")
        self._program.declared[name][argument] = None
        return self.machine.view(Allocation(name, name, type, type.shape), core.id)

    def _device_table(self, core: Core, argument: ir.BlockArgument) -> View:
        """Here a device's physical id is its logical one."""
        type, name = Type.of(argument.type), "the table of devices"
        view = self.machine.view(Allocation(name, name, type, type.shape), core.id)
        view.write_all(Value(I32.bits(np.arange(type.shape[0]))))
        return view

    def _signallers(self, key: Hashable) -> list[Site]:
        ops = (op for value in self._program.declared[key] for op, _ in memory_uses(value))
        return [Site.of(op) for op in dict.fromkeys(ops) if op.name in _SIGNALS]


def _leading(step: Step, device: Device) -> list[Any]:
    return [*(Value(I32.bits(index)) for index in step), *device.prefetched]
