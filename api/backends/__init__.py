"""The backends. This is the one place that lists them."""

from mosaic_opt.api.backends import serde_pass
from mosaic_opt.api.backends.gpu import GpuBackend
from mosaic_opt.api.backends.tpu import TpuBackend
from mosaic_opt.api.backends.triton import TritonBackend
from mosaic_opt.core.backend import Backend
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir
from mosaic_opt.passes import passes  # noqa: F401  # It registers the passes of every backend.
from mosaic_opt.serde.hosts.stored_kernel import StoredKernel

GPU: Backend = GpuBackend()
TPU: Backend = TpuBackend()

TRITON: Backend = TritonBackend()
VERSIONED: tuple[Backend, ...] = (GPU, TPU)
"""The backends whose kernels JAX serializes."""
BACKENDS: tuple[Backend, ...] = (TRITON, *VERSIONED)
"""A bare module belongs to the first that owns it. The TPU owns any, so it stays the last."""

WIRE_FORMATS = tuple(backend.wire for backend in VERSIONED)
TARGETS = tuple(target for backend in (TPU, GPU) for target in backend.targets.values())

LATEST_VERSION = TPU.wire.latest_version
"""The newest wire version of Mosaic TPU, which is what we write unless told otherwise."""


def backend_of(kernel: Kernel) -> Backend:
    """Returns a kernel's backend. A `Kernel` that a user made from a module has none set."""
    return kernel.backend or _find_owner(kernel.module)


def backend_of_stored(stored: StoredKernel) -> Backend:
    """Returns the backend that a stored kernel's call or envelope names, or else its ops."""
    for backend in VERSIONED:
        if backend.wire is stored.wire:
            return backend
    return _find_owner(stored.module)


def _find_owner(module: ir.Operation) -> Backend:
    return next(backend for backend in BACKENDS if backend.owns(module))


serde_pass.register(lambda module: _find_owner(module).wire, newest=LATEST_VERSION)
