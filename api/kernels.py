"""Loading kernels, running passes on them, and writing them back."""

import dataclasses
import io
import os

from mosaic_opt.core.diagnostics import MosaicError, raising_errors
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge
from mosaic_opt.mlir.passmanager import PassManager
from mosaic_opt.passes import definitions  # noqa: F401  # It registers the passes.
from mosaic_opt.serde import envelope, serde_pass, source  # noqa: F401  # It registers the pass.
from mosaic_opt.serde.container import MAGIC
from mosaic_opt.serde.versions import LATEST_VERSION


def load(kernel: str | os.PathLike[str] | bytes) -> Kernel:
    """Opens a file, or a file's contents: text or bytecode, serialized or not."""
    if isinstance(kernel, bytes):
        return _open(kernel, "<bytes>")
    path = os.fspath(kernel)
    return _open(read_input(path), display_name(path))


def parse(text: str) -> Kernel:
    """Like `load`, for a module's text."""
    return _open(text.encode(errors="replace"), "<text>")


def run_pipeline(kernel: Kernel, pipeline: str) -> Kernel:
    """Returns what the passes make of a copy of the kernel.

    The pipeline is spelled as for `--pass-pipeline`; the outer `builtin.module(...)` is optional.
    """
    copy = dataclasses.replace(kernel, module=kernel.module.clone(ip=False).operation)
    _run(copy, pipeline)
    return copy


def serialize(kernel: Kernel, version: int = LATEST_VERSION, released_only: bool = False) -> bytes:
    """The kernel as JAX stores it in a custom call, before base64."""
    options = f"serialize=true target-version={version:d} released-only={released_only:d}"
    file = io.BytesIO()
    run_pipeline(kernel, f"mosaic-serde{{{options}}}").module.write_bytecode(file, 0)
    return file.getvalue()


def _open(data: bytes, name: str) -> Kernel:
    data = source.prepare(data, name)
    if not data.startswith(MAGIC):  # Bytecode has been tried. A crash here is the caller's crash.
        source.try_in_child(data, name, "MLIR's parser cannot finish this text")
    context = ir.Context()
    with raising_errors(context, name):
        module = _bridge.parse_module(context, data, os.fsencode(name))
    if module is None:
        raise MosaicError.at(name, "this is no MLIR module")
    kernel = Kernel(module, name)
    if envelope.is_serialized(module):
        _run(kernel, "mosaic-serde{serialize=false keep-version-attr=false}")
    return kernel


def _run(kernel: Kernel, pipeline: str) -> None:
    context = kernel.module.context
    if not pipeline.lstrip().startswith("builtin.module("):
        pipeline = f"builtin.module({pipeline})"
    try:
        passes = PassManager.parse(pipeline, context)
    except ValueError as error:
        raise MosaicError.at("<pipeline>", " ".join(str(error).split())) from None
    with raising_errors(context, kernel.source_name):
        passes.run(kernel.module)
