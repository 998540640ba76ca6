"""An open toolchain for Mosaic, the MLIR behind JAX's Pallas kernels and for Triton's IR.

These names, and MLIR's own bindings under `mosaic_opt.mlir`, are the public API.
"""

import importlib
from typing import TYPE_CHECKING

from mosaic_opt.api.backends import LATEST_VERSION
from mosaic_opt.api.kernels import load, parse, serialize
from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.core.registry import option, register_pass

if TYPE_CHECKING:
    from mosaic_opt.api.execution import random_operands, run
    from mosaic_opt.api.explanation import explain
    from mosaic_opt.api.from_jax import experimental_lowering, jax_kernels
    from mosaic_opt.api.simulation import simulate
    from mosaic_opt.api.sweep import sweep
    from mosaic_opt.core.findings import Finding, MosaicWarning

__all__ = [
    "LATEST_VERSION",
    "Finding",
    "Kernel",
    "MosaicError",
    "MosaicWarning",
    "OpError",
    "experimental_lowering",
    "explain",
    "jax_kernels",
    "load",
    "option",
    "parse",
    "random_operands",
    "register_pass",
    "run",
    "run_pipeline",
    "serialize",
    "simulate",
    "sweep",
]

_IMPORTED_ON_FIRST_USE = {
    "Finding": "core.findings",
    "MosaicWarning": "core.findings",
    "experimental_lowering": "api.from_jax",
    "explain": "api.explanation",
    "jax_kernels": "api.from_jax",
    "random_operands": "api.execution",
    "run": "api.execution",
    "simulate": "api.simulation",
    "sweep": "api.sweep",
}
"""The module of each name that `mosaic-opt` does not need, and should not pay for as it starts."""


def __getattr__(name: str) -> object:
    if name not in _IMPORTED_ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_IMPORTED_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
