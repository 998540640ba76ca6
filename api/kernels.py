"""Loading kernels, running passes on them, and writing them back."""

import io
import os

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.layout.tpu.targets import TARGETS, Target
from mosaic_opt.passes.tpu import passes  # noqa: F401  # It registers the passes.
from mosaic_opt.serde.hosts.held import Held, the_one
from mosaic_opt.serde.hosts.recognition import recognize
from mosaic_opt.serde.tpu import serde_pass  # noqa: F401  # It registers the pass.
from mosaic_opt.serde.tpu.versions import LATEST_VERSION


def load(kernel: str | os.PathLike[str] | bytes, *, name: str | None = None) -> Kernel:
    """Opens a file, or a file's contents, in any form. `name` chooses among several kernels."""
    if isinstance(kernel, bytes):
        return _open(kernel, "<bytes>", name)
    path = os.fspath(kernel)
    return _open(read_input(path), display_name(path), name)


def parse(text: str, *, name: str | None = None) -> Kernel:
    """Like `load`, for text."""
    return _open(text.encode(errors="replace"), "<text>", name)


def _open(data: bytes, source_name: str, name: str | None) -> Kernel:
    return deserialized(the_one(recognize(data, source_name), name, source_name))


def deserialized(held: Held) -> Kernel:
    kernel = Kernel(held.module, held.where, held.name, held.stored.config or {}, held.stored.call)
    reading = "mosaic-serde{serialize=false keep-version-attr=false}"
    return kernel if held.version is None else run_pipeline(kernel, reading)


def serialized(
    kernel: Kernel, version: int = LATEST_VERSION, released_only: bool = False
) -> Kernel:
    options = f"serialize=true target-version={version:d} released-only={released_only:d}"
    return run_pipeline(kernel, f"mosaic-serde{{{options}}}")


def serialize(kernel: Kernel, version: int = LATEST_VERSION, released_only: bool = False) -> bytes:
    """The kernel as JAX stores it in a custom call, before base64."""
    serialized(kernel, version, released_only).module.write_bytecode(file := io.BytesIO(), 0)
    return file.getvalue()


def chip_named(name: str) -> Target:
    if name not in TARGETS:
        raise MosaicError.at(
            "<target>", f"there is no chip '{name}'; there are: {', '.join(TARGETS)}"
        )
    return TARGETS[name]
