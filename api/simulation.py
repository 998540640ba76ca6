"""Running JAX code on the CPU as if it had a chip, with our simulator for its kernels."""

import os
import sys
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mosaic_opt.api.backends import TARGETS
from mosaic_opt.api.from_jax import require_hooked_jax
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.call import Names
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Allowance, Kind, MosaicWarning
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.text import printable

ALLOWED_IN_PROGRAMS = (Kind.UNDEFINED_OUTPUT.value,)
"""The program around a kernel may slice the undefined part of an output away."""


@dataclass(frozen=True)
class Simulated:
    """What has happened so far inside a `simulate` block."""

    calls: Counter[str] = field(default_factory=Counter)
    """How often the kernels of each name have been run."""
    warnings: list[MosaicWarning] = field(default_factory=list)
    profiles: list[dict[str, Any]] = field(default_factory=list)
    """With `profile`, that of each call, with the name of its `kernel`."""
    watched: list[dict[str, np.ndarray]] = field(default_factory=list)
    """With `watch`, the values of each call that ran a watched line."""


def _print_to_stderr(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def simulate(
    target: str,
    *,
    devices: int | None = None,
    lower: bool = False,
    seed: int = 0,
    allow: Names = (),
    chip_numerics: bool = False,
    strict_ordering: bool = False,
    save: str | os.PathLike[str] | None = None,
    profile: bool = False,
    watch: Names = (),
    watch_steps: Sequence[Sequence[int]] = (),
    why: str | None = None,
    find_nans: bool = False,
    log: Callable[[str], None] = _print_to_stderr,
    warn: Callable[[MosaicWarning], None] = warnings.warn,
) -> Iterator[Simulated]:
    """Has JAX behave, inside the block, as if it had this chip. Its kernels are simulated.

    A finding is raised as a `MosaicError` from the call of the jitted function. `devices` is how
    many there are to be, and by default as many as JAX has CPU devices. With `lower`, each kernel
    goes through our lowering first. `save` names a folder for the calls that fail.
    docs/profile.md has `profile`, and docs/debugging.md the four after it. The rest are as for
    `run`. It affects every thread, and clears JAX's caches on the way in and out.
    """
    name = resolve_target(TARGETS, target)
    allowed = [allow] if isinstance(allow, str) else list(allow)
    for text in allowed:
        Allowance.parse(text)  # So that a mistake shows now, and not at the first kernel.
    if devices is not None and devices < 1:
        raise MosaicError.at("simulate", f"there must be at least 1 device, not {devices}")
    require_hooked_jax("simulate")
    from mosaic_opt.api.inspection import Inspection
    from mosaic_opt.api.kernel_calls import KernelRunner
    from mosaic_opt.programs import jax_internals

    simulated, pending = Simulated(), deque[MosaicWarning]()  # XLA's threads add to this.

    def show_warnings() -> None:
        while pending:
            simulated.warnings.append(pending.popleft())
            warn(simulated.warnings[-1])

    options = RunOptions(
        target=name,
        seed=seed,
        allow=[*allowed, *ALLOWED_IN_PROGRAMS],
        chip_numerics=chip_numerics,
        strict_ordering=strict_ordering,
        log=log,
        warn=pending.append,
    )
    runner = KernelRunner(
        options=options,
        lowers=lower,
        save_folder=None if save is None else Path(save),
        calls=simulated.calls,
        inspection=Inspection(
            profile=profile,
            watch=[watch] if isinstance(watch, str) else list(watch),
            watch_steps=list(map(tuple, watch_steps)),
            why=why,
            find_nans=find_nans,
            profiles=simulated.profiles,
            watched=simulated.watched,
        ),
    )
    chip = next(chip.jax_device for chip in TARGETS if chip.name == name)
    cpus = jax_internals.cpu_devices(devices, "simulate")
    with jax_internals.standing_in_for(chip, cpus, runner.prepare, show_warnings):
        yield simulated
    if watch and not simulated.watched:
        message = "no kernel gave a value on the watched lines, at those steps"
        pending.append(MosaicWarning.at("simulate", message, "warning"))
        show_warnings()
