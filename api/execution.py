"""Running kernels on the CPU. numpy and the simulator are imported on first use."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from mosaic_opt.api.kernels import chip_named, load
from mosaic_opt.core.diagnostics import MosaicError, OpError, source_position
from mosaic_opt.core.files import replacing
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.dialects.tpu.convention import find_kernels

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from mosaic_opt.sim.tpu.launch import Launch
    from mosaic_opt.sim.tpu.machine import Settings
    from mosaic_opt.sim.tpu.topology import Step

MAX_STEPS = 1_000_000


def run(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    operands: Mapping[str, ArrayLike],
    *,
    function: str | None = None,
    track_poison: bool = True,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    log: Callable[[str], None] = print,
    progress: Callable[[Iterable[Step], int], Iterable[Step]] | None = None,
    devices: int | None = None,
    target: str | None = None,
    schedules: int = 1,
    check_races: bool = True,
    entry_barrier: bool | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> dict[str, np.ndarray]:
    """Simulates one call of a kernel, and returns `out0`, `out1`, ...

    `operands` holds the call's `in0`, `in1`, ..., and the outputs' first contents. They are not
    changed. `seed` is for the schedule, for random ops, and for undefined data if `track_poison` is
    off. `max_steps` limits the loop iterations in one grid step. `log` gets what the kernel prints,
    and `progress` may wrap the grid's steps, given their number. The rest are the flags of
    docs/concurrency.md.
    """
    from mosaic_opt.sim.concurrency.trace import Trace
    from mosaic_opt.sim.tpu.machine import Settings

    kernel = kernel if isinstance(kernel, Kernel) else load(kernel)
    chip = None if target is None else chip_named(target)
    meets = _has_entry_barrier(kernel) if entry_barrier is None else entry_barrier
    common = Settings(
        track_poison, seed, max_steps, log, progress, devices, chip, check_races, meets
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


def random_operands(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    seed: int = 0,
    given: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | None = None,
    devices: int | None = None,
) -> dict[str, np.ndarray]:
    """Makes up the operands that are not `given`: random inputs, and outputs of zeros.

    Dynamic grid bounds, scalar prefetch and operands of dynamic shape have to be given.
    """
    from mosaic_opt.sim.tpu.machine import Settings

    kernel = kernel if isinstance(kernel, Kernel) else load(kernel)
    with _launch(kernel, function, Settings(max_steps=MAX_STEPS, devices=devices)) as launch:
        return launch.complete(given or {}, seed)


def _has_entry_barrier(kernel: Kernel) -> bool | None:
    """Known only from the call. A `collective_id` goes with a barrier of the kernel's own."""
    call = kernel.config.get("custom_call_config")
    if not isinstance(call, dict) or not call.get("has_communication"):
        return None
    return call.get("collective_id") is None and not call.get("skip_device_barrier")


@contextmanager
def _launch(kernel: Kernel, function: str | None, settings: Settings) -> Iterator[Launch]:
    """Turns whatever stops a run into a `MosaicError`."""
    import numpy as np

    from mosaic_opt.sim.errors import Fault, Site
    from mosaic_opt.sim.tpu.launch import Launch
    from mosaic_opt.sim.tpu.topology import MAX_CORES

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
