"""The backends. This is the one place that lists them."""

from mosaic_opt.api.backends.tpu import TpuBackend
from mosaic_opt.core.backend import Backend
from mosaic_opt.core.kernel import Kernel

BACKENDS: tuple[Backend, ...] = (TpuBackend(),)
"""A bare module belongs to the first that owns it."""

TARGET_NAMES = tuple(name for backend in BACKENDS for name in backend.targets)


def backend_of(kernel: Kernel) -> Backend:
    """Returns a kernel's backend. A `Kernel` that a user made from a module has none set."""
    return kernel.backend or next(backend for backend in BACKENDS if backend.owns(kernel.module))
