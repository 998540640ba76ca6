"""Runs the GPU's passes on a copy of a kernel."""

from typing import NamedTuple

from mosaic_opt.core.ir import bridge, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.mlir import ir


class Binary(NamedTuple):
    """A kernel's PTX, and the name of its entry."""

    entry: str
    ptx: bytes


def compile_to_ptx(kernel: Kernel, architecture: str, entry: str | None = None) -> Binary:
    name = f" kernel-name={entry}" if entry else ""
    module = run_pipeline(kernel, f"gpu-compile{{target={architecture}{name}}}").module
    binary = module.regions[0].blocks[0].operations[0]
    parts = bridge.inner_attributes(ir.ArrayAttr(binary.attributes["objects"])[0])
    ptx = next(part.value_bytes for part in parts if isinstance(part, ir.StringAttr))
    return Binary(ir.StringAttr(binary.attributes["sym_name"]).value, ptx)


def for_single_threads(kernel: Kernel) -> Kernel:
    """Lowers a dump. JAX has already lowered any other kernel."""
    if any(op.name.startswith("mosaic_gpu.") for op in nested_ops(kernel.module)):
        return run_pipeline(kernel, "mosaic-gpu-lower")
    return kernel
