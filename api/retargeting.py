"""Writing a kernel for a JAX release, or for whichever releases read a wire version."""

from collections.abc import Sequence

from mosaic_opt.api.kernels import serialized
from mosaic_opt.core.diagnostics import MosaicError, locating_errors
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import copy_kernel
from mosaic_opt.passes.tpu.older_ops import rewrite_for
from mosaic_opt.serde.framework.releases import Release, numbers, releases
from mosaic_opt.serde.tpu import older_forms

_FIRST_WITH_NAMED_KERNELS = (0, 10, 1)
"""Earlier releases call the kernel's function `main`."""


def _attempt(kernel: Kernel, release: Release, version: int) -> Kernel:
    kernel = copy_kernel(kernel)
    with locating_errors(kernel.module, kernel.source_name):
        names_kernels = numbers(release.name) >= _FIRST_WITH_NAMED_KERNELS
        rewrite_for(kernel.module, release.knows, names_kernels)
    kernel = serialized(kernel, min(version, release.version), released_only=True)
    with locating_errors(kernel.module, kernel.source_name):
        older_forms.fit(kernel.module, release)
    return kernel


def for_the_first_of(
    kernel: Kernel, candidates: Sequence[Release], version: int
) -> tuple[Kernel, Release]:
    """The serialized kernel for the first candidate that can have it, at `version` or below."""
    for release in candidates:
        try:
            return _attempt(kernel, release, version), release
        except MosaicError as error:
            refusal = str(error)
    raise MosaicError(f"{refusal}\n{kernel.source_name}: note: {_advice(kernel, candidates[-1])}")


def _advice(kernel: Kernel, refuser: Release) -> str:
    for release in releases()[releases().index(refuser) + 1 :]:
        try:
            _attempt(kernel, release, release.version)
        except MosaicError:
            continue
        return (
            f"the oldest release that would do is JAX {release.name}, of version {release.version}"
        )
    return "no later release of JAX would do either"


def readers_of_version(version: int) -> list[Release]:
    """The releases that read up to this version. If none stops there, those of the next one."""
    least = min(each.version for each in releases() if each.version >= version)
    return [each for each in releases() if each.version == least]
