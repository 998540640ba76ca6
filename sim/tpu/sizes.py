"""Settling a kernel's symbolic sizes by the arrays that it is given."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import OpError, locating_errors
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.dialects.tpu import symbolic


def with_sizes_of(
    kernel: Kernel, given: Mapping[str, ArrayLike], devices: int | None = None
) -> Kernel:
    """Returns the kernel for these arrays, with no symbolic size left. Raises `MosaicError`."""
    module = kernel.module
    if not symbolic.placeholders(module):
        return kernel

    def size_of(name: str, dim: int) -> int:
        array = np.asarray(given[name])
        if devices is not None and array.ndim:
            array = array[0, ...]
        if dim == -1 and array.size == 1 and array.dtype.kind in "iu":
            return int(array.item())
        if not 0 <= dim < array.ndim:
            raise OpError(module, f"{name} lacks the dimension that gives a symbolic size")
        return int(array.shape[dim])

    with locating_errors(module, kernel.source_name):
        if missing := [name for name in symbolic.deciding_inputs(module) if name not in given]:
            message = f"the kernel has symbolic sizes, which follow from {', '.join(missing)}"
            raise OpError(module, f"{message}; give that with --args")
        return replace(kernel, module=symbolic.specialize(module, size_of))
