"""All that there is to know to find, read and write one backend's kernels, as one value.

From the outside in, a kernel is stored like this, and the fields follow that order:

    a file       a program, a dump or a log      `serde/hosts`, for every backend
    a call       @tpu_custom_call                `call_targets`
    a payload    base64 in JSON                  `codec`
    a module     bytecode or text                `quirks`
    an envelope  stable_mosaic, version 9        `format`
"""

from collections.abc import Callable
from typing import NamedTuple

from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import TextError
from mosaic_opt.serde.framework.envelope import Envelope
from mosaic_opt.serde.framework.format import Format
from mosaic_opt.serde.framework.payload import PayloadCodec

SERDE_PASS = "mosaic-serde"


def _find_nothing(data: bytes, start: int) -> TextError | None:
    return None


class WireFormat(NamedTuple):
    """How the kernels of one backend travel from JAX to their compiler."""

    call_targets: tuple[str, ...]
    """The names of the custom calls that hold such a kernel, today's first."""
    codec: PayloadCodec
    quirks: Quirks
    """The text rules and the other repairs that come before parsing."""
    format: Format
    """The envelope, and the steps between its versions."""
    debug_heading: bytes
    """What starts the line above a module that `pallas_call(debug=True)` prints."""
    find_unreadable: Callable[[bytes, int], TextError | None] = _find_nothing
    """Searches text from an offset for a stage of the backend's compiler that we cannot read."""

    @property
    def envelope(self) -> Envelope:
        return self.format.envelope

    @property
    def latest_version(self) -> int:
        return self.format.latest

    def deserialize(self, kernel: Kernel) -> Kernel:
        """Returns a verified copy of a serialized kernel, in today's ops."""
        return run_pipeline(kernel, f"{SERDE_PASS}{{serialize=false keep-version-attr=false}}")

    def serialize(self, kernel: Kernel, version: int, *, released_only: bool = False) -> Kernel:
        """Returns a serialized copy of a kernel. `released_only` is that of `Route`."""
        options = f"serialize=true target-version={version:d} released-only={released_only:d}"
        return run_pipeline(kernel, f"{SERDE_PASS}{{{options}}}")
