"""An open toolchain for Mosaic, the MLIR dialect behind JAX's Pallas TPU kernels.

These names, and MLIR's own bindings under `mosaic_opt.mlir`, are the public API.
"""

from mosaic_opt.api.backends import LATEST_VERSION
from mosaic_opt.api.execution import random_operands, run
from mosaic_opt.api.explanation import explain
from mosaic_opt.api.from_jax import experimental_lowering, jax_kernels
from mosaic_opt.api.kernels import load, parse, serialize
from mosaic_opt.api.simulation import simulate
from mosaic_opt.core.diagnostics import MosaicError, OpError
from mosaic_opt.core.findings import Finding, MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.core.registry import option, register_pass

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
]
