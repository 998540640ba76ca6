"""Running kernels on the CPU. numpy and the simulator are imported on first use."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.kernels import FileOrContents, as_kernel
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.call import Aliases, Names
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import MAX_STEPS, Launch, Progress, Results, RunOptions

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike


def run(
    kernel: Kernel | FileOrContents,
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
    alias: Aliases = (),
    undefined: Names = (),
    allow: Names = (),
    keep_going: bool = False,
    chip_numerics: bool = False,
    blocks: Names = (),
    strict_ordering: bool = False,
    grid: Sequence[int] = (),
    warn: Callable[[MosaicWarning], None] = warnings.warn,
) -> Results:
    """Simulates one call of a kernel, and returns `out0`, `out1`, ...

    `operands` holds the call's `in0`, `in1`, ..., and the outputs' first contents. They are not
    changed. `seed` is for the schedule, for random ops, and for undefined data if `track_poison` is
    off. `max_steps` limits the loop iterations in one grid step. `log` gets what the kernel prints,
    and `progress` may wrap the grid's steps, given their number. `warn` gets each warning. The rest
    are the flags of docs/simulator.md, concurrency.md, gpu.md and triton.md.

    The result is a dictionary, whose `findings` are the run's warnings. Those of a `MosaicError`
    are its errors and its warnings.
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
        allow=[allow] if isinstance(allow, str) else list(allow),
        keep_going=keep_going,
        chip_numerics=chip_numerics,
        blocks=[blocks] if isinstance(blocks, str) else list(blocks),
        strict_ordering=strict_ordering,
        grid=tuple(grid),
        warn=warn,
    )
    return launch(as_kernel(kernel, alias, undefined), options).run(operands)


def random_operands(
    kernel: Kernel | FileOrContents,
    seed: int = 0,
    given: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | None = None,
    devices: int | None = None,
    alias: Aliases = (),
    undefined: Names = (),
) -> dict[str, np.ndarray]:
    """Makes up the operands that are not `given`: random inputs, and outputs of zeros.

    Where the call leaves an operand undefined, its zeros give `run` only a shape and a type.
    Dynamic grid bounds, scalar prefetch and operands of dynamic shape have to be given.
    """
    options = RunOptions(function=function, devices=devices)
    return launch(as_kernel(kernel, alias, undefined), options).random_operands(given or {}, seed)


def launch(kernel: Kernel, options: RunOptions) -> Launch:
    """Has the kernel's backend ready it for the simulator."""
    backend = backend_of(kernel)
    if options.target is not None:
        options = replace(options, target=resolve_target(backend.targets.values(), options.target))
    return backend.launch(kernel, options)
