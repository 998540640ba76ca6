"""Running kernels on the CPU. numpy and the simulator are imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError, OpError, source_position
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.dialects.tpu.convention import find_kernel

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from mosaic_opt.sim.launch import Launch, Settings, Step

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
) -> dict[str, np.ndarray]:
    """Simulates one call of a kernel, and returns `out0`, `out1`, ...

    `operands` holds the call's `in0`, `in1`, ..., and the outputs' first contents. They are not
    changed. `seed` is for random ops, and for undefined data if `track_poison` is off. `max_steps`
    limits the loop iterations in one grid step. `log` gets what the kernel prints, and `progress`
    may wrap the grid's steps, given their number.
    """
    from mosaic_opt.sim.launch import Settings

    with _launch(
        kernel, function, Settings(track_poison, seed, max_steps, log, progress)
    ) as launch:
        return launch.run(operands)


def random_operands(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    seed: int = 0,
    given: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | None = None,
) -> dict[str, np.ndarray]:
    """Makes up the operands that are not `given`: random inputs, and outputs of zeros.

    Dynamic grid bounds, scalar prefetch and operands of dynamic shape have to be given.
    """
    from mosaic_opt.sim.launch import Settings

    with _launch(kernel, function, Settings(True, seed, MAX_STEPS, print)) as launch:
        return launch.complete(given or {}, seed)


@contextmanager
def _launch(
    kernel: Kernel | str | os.PathLike[str] | bytes, function: str | None, settings: Settings
) -> Iterator[Launch]:
    """Turns whatever stops a run into a `MosaicError`."""
    import numpy as np

    from mosaic_opt.sim.errors import Fault, Site
    from mosaic_opt.sim.launch import Launch

    kernel = kernel if isinstance(kernel, Kernel) else load(kernel)
    launch, site = None, None
    try:
        with np.errstate(all="ignore"), kernel.module.context:
            site = Site.of(found := find_kernel(kernel.module, function))
            yield (launch := Launch(kernel.module, found, settings))
    except OpError as error:
        raise MosaicError.at(
            source_position(error.location) or kernel.source_name, str(error)
        ) from None
    except MemoryError:
        raise MosaicError.at(kernel.source_name, "the simulation ran out of memory") from None
    except Fault as fault:
        fault.site = fault.site or site
        fault.step = fault.step or (launch.core.step if launch else None)
        raise fault.to_error(kernel.source_name) from None
