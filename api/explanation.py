"""Explaining a kernel, and drawing a layout, through the backends."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mosaic_opt.api.backends import BACKENDS, TRITON, backend_of
from mosaic_opt.api.kernels import FileOrContents, as_kernel
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.call import Aliases, Names
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.report import ExplainOptions, ProfileOptions, Report
from mosaic_opt.core.signature import stray_names

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.sections import Picture, Section
    from mosaic_opt.reports.profile import ProfileJson


def explain(
    kernel: Kernel | FileOrContents,
    target: str | None = None,
    *,
    memory_only: bool = False,
    vmem_limit: int | None = None,
    operands: Mapping[str, ArrayLike] | None = None,
    alias: Aliases = (),
    undefined: Names = (),
    with_source: bool = True,
    profile: bool = False,
    devices: int | None = None,
    grid: Sequence[int] = (),
) -> dict[str, Any]:
    """Says whether a kernel fits, what it costs and what to change, as the JSON of docs/explain.md.

    With no `target` the report is for five chips. `memory_only` leaves out the spills and the cost,
    and is much faster. `vmem_limit`, in bytes, overrides the kernel's own. `operands`, named as for
    `run`, give the arrays' shapes and the prefetched values, and `alias` and `undefined` are as for
    `run` too. Without `with_source`, no text of a source file is read. With `profile`, the
    kernel is simulated too, with `devices` and `grid` as for `run`; see docs/profile.md.
    """
    options = ExplainOptions(
        target=target,
        memory_only=memory_only,
        vmem_limit=vmem_limit,
        operands=operands,
        with_source=with_source,
        profile=RunOptions(devices=devices, grid=tuple(grid)) if profile else None,
    )
    kernel = as_kernel(kernel, alias, undefined)
    caveats = list(kernel.call.caveats)
    strays = stray_names(operands or {})
    if backend_of(kernel) is TRITON and "grid" in strays:
        strays.remove("grid")
    if strays:
        caveats.append(f"these arrays are no operands, and are not used: {', '.join(strays)}")
    for caveat in caveats:
        warnings.warn(MosaicWarning.at(kernel.source_name, caveat, "note"), stacklevel=2)
    return dict(make_report(kernel, options).json)


def make_report(kernel: Kernel, options: ExplainOptions) -> Report:
    """Asks the kernel's backend for its report."""
    backend = backend_of(kernel)
    if options.target is not None:
        options = replace(options, target=resolve_target(backend.targets.values(), options.target))
    if options.profile is None:
        return backend.explain(kernel, options)
    from mosaic_opt.reports.profile import chips_of, with_profiles

    # With several devices, each array has one more axis than the static part expects.
    static = replace(options, operands=None) if options.profile.devices else options
    report = backend.explain(kernel, static)
    run, given = replace(options.profile, target=options.target), options.operands or {}
    notes: list[MosaicWarning] = []
    operands = backend.launch(kernel, replace(run, warn=notes.append)).random_operands(given, 0)
    made_up = [name for name in operands if name.startswith("in") and name not in given]
    if made_up and not notes:  # A backend that has to guess sizes says so itself.
        message = f"the profile is of made-up {', '.join(made_up)}; --args gives real ones"
        notes.append(MosaicWarning.at(kernel.source_name, message, "note"))
    for note in notes:
        run.warn(note)
    targets = [chip["target"] for chip in chips_of(report)]
    return with_profiles(report, profile_call(kernel, operands, run, targets, options.with_source))


def profile_call(
    kernel: Kernel,
    operands: Mapping[str, ArrayLike],
    run: RunOptions,
    targets: Sequence[str],
    with_source: bool = True,
) -> Mapping[str, ProfileJson]:
    """A profile looks for no race and no undefined data, which makes it quick."""
    run = replace(run, check_races=False, track_poison=False, schedules=1, log=lambda text: None)
    folder = Path(kernel.source_name).parent if with_source else None
    options = ProfileOptions(operands=operands, run=run, source_folder=folder)
    return backend_of(kernel).profile(kernel, targets, options)


def compare_reports(first: Report, second: Report, files: tuple[str, str]) -> Report:
    """Sets two kernels side by side, on the first chip that both reports have."""

    def make_sections() -> list[Section]:
        ours, theirs = first.make_sections(), second.make_sections()
        pairs = ((a, b) for a in ours for b in theirs if a.target == b.target)
        pair = next(pairs, (ours[0], theirs[0]))
        return [
            own._replace(target=f"{name} on {own.target}")
            for name, own in zip("AB", pair, strict=True)
        ]

    a, b = (Path(file).name for file in files)
    return Report(
        kernel_name=f"A is {first.kernel_name} of {a}, and B is {second.kernel_name} of {b}",
        json={"schema": first.json["schema"], "kernels": [first.json, second.json]},
        make_sections=make_sections,
        refusals=[*first.refusals, *second.refusals],
        overfull_targets=list(dict.fromkeys([*first.overfull_targets, *second.overfull_targets])),
        is_comparison=True,
    )


def draw_layout(layout: str, shape: str, max_panels: int) -> Picture:
    """Has the first backend that knows a layout's notation draw it."""
    for backend in BACKENDS:
        if picture := backend.draw_layout(layout, shape, max_panels):
            return picture
    raise MosaicError.at("<layout>", "no backend has such a layout; see --help for examples")
