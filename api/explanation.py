"""Explaining a kernel, and drawing a layout, through the backends."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mosaic_opt.api.backends import BACKENDS, backend_of
from mosaic_opt.api.kernels import FileOrContents, as_kernel
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.call import Aliases, Names
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ExplainOptions, Report
from mosaic_opt.core.signature import stray_names

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.sections import Picture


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
) -> dict[str, Any]:
    """Says whether a kernel fits, what it costs and what to change, as the JSON of docs/explain.md.

    With no `target` the report is for five chips. `memory_only` leaves out the spills and the cost,
    and is much faster. `vmem_limit`, in bytes, overrides the kernel's own. `operands`, named as for
    `run`, give the arrays' shapes and the prefetched values, and `alias` and `undefined` are as for
    `run` too. Without `with_source`, no text of a source file is read.
    """
    options = ExplainOptions(
        target=target,
        memory_only=memory_only,
        vmem_limit=vmem_limit,
        operands=operands,
        with_source=with_source,
    )
    kernel = as_kernel(kernel, alias, undefined)
    caveats = list(kernel.call.caveats)
    if strays := stray_names(operands or {}):
        caveats.append(f"these arrays are no operands, and are not used: {', '.join(strays)}")
    for caveat in caveats:
        warnings.warn(MosaicWarning.at(kernel.source_name, caveat, "note"), stacklevel=2)
    return dict(make_report(kernel, options).json)


def make_report(kernel: Kernel, options: ExplainOptions) -> Report:
    """Asks the kernel's backend for its report."""
    backend = backend_of(kernel)
    if options.target is not None:
        options = replace(options, target=resolve_target(backend.targets.values(), options.target))
    return backend.explain(kernel, options)


def draw_layout(layout: str, shape: str, max_panels: int) -> Picture:
    """Has the first backend that knows a layout's notation draw it."""
    for backend in BACKENDS:
        if picture := backend.draw_layout(layout, shape, max_panels):
            return picture
    raise MosaicError.at("<layout>", "no backend has such a layout; see --help for examples")
