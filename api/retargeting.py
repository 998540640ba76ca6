"""Choosing the release of JAX to write a kernel for, and saying which would do if none can."""

from collections.abc import Sequence

from mosaic_opt.api.backends import VERSIONED, backend_of, backend_of_stored
from mosaic_opt.core.backend import Retargeted
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.serde.framework.releases import Release
from mosaic_opt.serde.hosts.stored_kernel import StoredKernel


def find_release(name: str) -> Release:
    """Returns a release as the first backend that knows it has it, or raises `ValueError`."""
    refusals = []
    for backend in VERSIONED:
        try:
            return backend.releases.named(name)
        except ValueError as refusal:
            refusals.append(refusal)
    raise refusals[-1]


def readers_of(stored: StoredKernel) -> list[Release]:
    """Returns the releases that read a kernel as it is stored, the oldest first.

    The kernel must be valid, which deserializing it shows.
    """
    if stored.version is None:
        return []
    releases = backend_of_stored(stored).releases
    return releases.readers(stored.module, stored.version, stored.bytecode_files)


def retarget_to_first(kernel: Kernel, candidates: Sequence[Release], version: int) -> Retargeted:
    """Serializes a kernel, at `version` or below, for the first candidate that can read it.

    If none can, the error is that of the last, with a note on the later releases.
    """
    backend = backend_of(kernel)
    for release in candidates:
        try:
            return backend.retarget(kernel, release, min(version, release.version))
        except MosaicError as error:
            refusal = str(error)
    advice = _advise_later_release(kernel, candidates[-1])
    raise MosaicError(f"{refusal}\n{kernel.source_name}: note: {advice}")


def _advise_later_release(kernel: Kernel, refused: Release) -> str:
    """Says which is the oldest release after `refused` that the kernel can be written for."""
    backend = backend_of(kernel)
    for release in backend.releases.since(refused)[1:]:
        try:
            backend.retarget(kernel, release, release.version)
        except MosaicError:
            continue
        return (
            f"the oldest release that would do is JAX {release.name}, of version {release.version}"
        )
    return "no later release of JAX would do either"
