"""The TPU simulator's front door."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError, OpError, source_position
from mosaic_opt.core.files import replacing
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.dialects.tpu.convention import find_kernels
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.sim.concurrency.trace import Trace
from mosaic_opt.sim.errors import Fault, Site
from mosaic_opt.sim.tpu.machine import Settings
from mosaic_opt.sim.tpu.run import Launch
from mosaic_opt.sim.tpu.topology import MAX_CORES


class Simulation:
    """The `Launch` of a TPU kernel."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self._kernel, self._options = kernel, options

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> dict[str, np.ndarray]:
        settings = Settings(max_steps=self._options.max_steps, devices=self._options.devices)
        with _launch(self._kernel, self._options.function, settings) as launch:
            return launch.complete(given, seed)

    def run(self, operands: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        kernel, options = self._kernel, self._options
        function, trace, check_races = options.function, options.trace, options.check_races
        seed, schedules, meets = options.seed, options.schedules, options.entry_barrier
        common = Settings(
            track_poison=options.track_poison,
            seed=seed,
            max_steps=options.max_steps,
            log=options.log,
            progress=options.progress,
            devices=options.devices,
            target=None if options.target is None else TARGETS[options.target],
            check_races=check_races,
            entry_barrier=_has_entry_barrier(kernel) if meets is None else meets,
        )

        def once(settings: Settings, is_first: bool) -> dict[str, np.ndarray]:
            """The trace is of the first schedule, unless a later one fails."""
            settings = settings if is_first else replace(settings, log=lambda text: None)
            record, is_kept = Trace() if trace else None, True
            try:
                with _launch(kernel, function, replace(settings, trace=record)) as launch:
                    results = launch.run(operands)
                is_kept = is_first
            finally:
                if trace and record and record.events and is_kept:
                    with replacing(os.fspath(trace)) as file:
                        file.write(json.dumps({"traceEvents": record.events}).encode())
            for core in launch.hasty if check_races and settings.last is None else ():
                once(replace(settings, last=core), is_first=False)
            return results

        first = once(common, is_first=True)
        for other in range(seed + 1, seed + schedules):
            once(replace(common, seed=other), is_first=False)
        return first


def _has_entry_barrier(kernel: Kernel) -> bool | None:
    """Known only from the call. A `collective_id` goes with a barrier of the kernel's own."""
    call = kernel.config.get("custom_call_config")
    if not isinstance(call, dict) or not call.get("has_communication"):
        return None
    return call.get("collective_id") is None and not call.get("skip_device_barrier")


@contextmanager
def _launch(kernel: Kernel, function: str | None, settings: Settings) -> Iterator[Launch]:
    """Turns whatever stops a run into a `MosaicError`."""
    if settings.devices is not None and not 1 <= settings.devices <= MAX_CORES:
        message = f"there can be 1 to {MAX_CORES} devices, not {settings.devices}"
        raise MosaicError.at(kernel.source_name, message)
    launch, site = None, None
    try:
        with np.errstate(all="ignore"), kernel.module.context:
            site = Site.of((found := find_kernels(kernel.module, function))[0])
            yield (launch := Launch(kernel.module, found, settings))
    except OpError as error:
        raise MosaicError.at(
            source_position(error.location) or kernel.source_name, str(error)
        ) from None
    except MemoryError:
        raise MosaicError.at(kernel.source_name, "the simulation ran out of memory") from None
    except Fault as fault:
        fault.site = fault.site or site
        if launch and (core := launch.machine.running):
            fault.moment = fault.moment or core.moment()
        if launch and launch.machine.has_choices:
            fault.notes.append((None, f"--seed {settings.seed} repeats this schedule"))
        raise fault.to_error(kernel.source_name) from None
    finally:  # A machine has cycles, so its memory would wait for the collector.
        for buffer in launch.machine.residents if launch else ():
            buffer.discard()
