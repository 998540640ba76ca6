"""Explaining a kernel."""

import os
from collections.abc import Mapping
from typing import Any

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.kernels import load
from mosaic_opt.core.backend import check_target
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.report import ExplainOptions, Report


def explain(
    kernel: Kernel | str | os.PathLike[str] | bytes,
    target: str | None = None,
    *,
    memory_only: bool = False,
    vmem_limit: int | None = None,
    operands: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Whether a kernel fits, what it costs and what to change, as docs/explain.md lays out.

    With no `target` it is for every chip. `vmem_limit`, in bytes, overrides the kernel's own.
    `operands`, named as for `run`, give the arrays' shapes and the prefetched values.
    """
    options = ExplainOptions(
        target=target, memory_only=memory_only, vmem_limit=vmem_limit, operands=operands
    )
    return make_report(kernel if isinstance(kernel, Kernel) else load(kernel), options).json


def make_report(kernel: Kernel, options: ExplainOptions) -> Report:
    """Asks the kernel's backend for its report."""
    backend = backend_of(kernel)
    check_target(backend, options.target)
    return backend.explain(kernel, options)
