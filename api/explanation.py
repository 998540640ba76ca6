"""Explaining a kernel, and drawing a layout, through the backends."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mosaic_opt.api.backends import BACKENDS, backend_of
from mosaic_opt.api.kernels import load
from mosaic_opt.core.backend import check_target
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ExplainOptions, Report

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.sections import Picture


def explain(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    target: str | None = None,
    *,
    memory_only: bool = False,
    vmem_limit: int | None = None,
    operands: Mapping[str, ArrayLike] | None = None,
) -> dict[str, Any]:
    """Says whether a kernel fits, what it costs and what to change, as the JSON of docs/explain.md.

    With no `target` the report is for every chip. `memory_only` leaves out the spills and the cost,
    and is much faster. `vmem_limit`, in bytes, overrides the kernel's own. `operands`, named as for
    `run`, give the arrays' shapes and the prefetched values.
    """
    if not isinstance(kernel, Kernel):
        kernel = load(kernel)
    options = ExplainOptions(
        target=target, memory_only=memory_only, vmem_limit=vmem_limit, operands=operands
    )
    return dict(make_report(kernel, options).json)


def make_report(kernel: Kernel, options: ExplainOptions) -> Report:
    """Asks the kernel's backend for its report."""
    backend = backend_of(kernel)
    check_target(backend, options.target)
    return backend.explain(kernel, options)


def draw_layout(layout: str, shape: str, max_panels: int) -> Picture:
    """Has the first backend that knows a layout's notation draw it."""
    for backend in BACKENDS:
        if picture := backend.draw_layout(layout, shape, max_panels):
            return picture
    raise MosaicError.at("<layout>", "no backend has such a layout; see --help for examples")
