"""Running kernels on the CPU. numpy and the simulator are imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.kernels import load
from mosaic_opt.core.backend import check_target
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import MAX_STEPS, Launch, Progress, RunOptions

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike


def run(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    operands: Mapping[str, ArrayLike],
    *,
    function: str | None = None,
    track_poison: bool = True,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    log: Callable[[str], None] = print,
    progress: Progress | None = None,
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
    options = RunOptions(
        function=function,
        track_poison=track_poison,
        seed=seed,
        max_steps=max_steps,
        log=log,
        progress=progress,
        devices=devices,
        target=target,
        schedules=schedules,
        check_races=check_races,
        entry_barrier=entry_barrier,
        trace=trace,
    )
    return launch(kernel, options).run(operands)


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
    options = RunOptions(function=function, devices=devices)
    return launch(kernel, options).random_operands(given or {}, seed)


def launch(kernel: Kernel | str | os.PathLike[str] | bytes, options: RunOptions) -> Launch:
    """Has the kernel's backend ready it for the simulator."""
    if not isinstance(kernel, Kernel):
        kernel = load(kernel)
    backend = backend_of(kernel)
    check_target(backend, options.target)
    return backend.launch(kernel, options)
