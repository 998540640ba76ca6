"""Loading kernels from files of any form, and serializing them."""

import io
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mosaic_opt.api.backends import WIRE_FORMATS, backend_of, backend_of_stored
from mosaic_opt.api.backends.triton import open_folder, with_triton_kernels
from mosaic_opt.core.call import Aliases, Call, Names
from mosaic_opt.core.files import display_name, read_input
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import source
from mosaic_opt.serde.hosts.host import Host, InputFile
from mosaic_opt.serde.hosts.recognition import recognize, require_kernels
from mosaic_opt.serde.hosts.stored_kernel import StoredKernel, select_kernel

FileOrContents = str | os.PathLike[str] | bytes | bytearray | memoryview

_JAX_BYTECODE_VERSION = 0
"""The version of MLIR's bytecode that JAX stores kernels in, which every release reads."""


def load(kernel: FileOrContents, *, name: str | None = None) -> Kernel:
    """Opens a file, or a file's contents, in any form. `name` chooses among several kernels."""
    if isinstance(kernel, bytes | bytearray | memoryview):
        host = open_bytes(bytes(kernel), "<bytes>")
    else:
        host = open_file(kernel)
    return deserialize(select_kernel(host, name))


def parse(text: str, *, name: str | None = None) -> Kernel:
    """Does for a file's text what `load` does for its bytes."""
    host = open_bytes(text.encode(errors="replace"), "<text>")
    return deserialize(select_kernel(host, name))


def serialize(kernel: Kernel, version: int | None = None, released_only: bool = False) -> bytes:
    """Returns the kernel as JAX stores it in a custom call, before any base64.

    `version` is the wire version, by default the newest. With `released_only`, forms that only
    mosaic-opt reads are refused.
    """
    wire = backend_of(kernel).wire
    if version is None:
        version = wire.latest_version
    return write_bytecode(wire.serialize(kernel, version, released_only=released_only).module)


def open_file(path: str | os.PathLike[str], *, may_have_none: bool = False) -> Host:
    """Finds the kernels of every backend in a file or a folder, or in stdin for `-`."""
    path = os.fspath(path)
    if os.path.isdir(path):
        return open_folder(path, InputFile(b"", display_name(path), WIRE_FORMATS))
    return open_bytes(read_input(path), display_name(path), may_have_none=may_have_none, path=path)


def open_bytes(
    data: bytes, name: str, *, may_have_none: bool = False, path: str | None = None
) -> Host:
    """Finds the kernels of every backend in a file's contents, which errors call `name`."""
    host = with_triton_kernels(recognize(data, name, WIRE_FORMATS, may_have_none=True), path)
    if not may_have_none:
        require_kernels(host)
    return host


def as_kernel(
    kernel: Kernel | FileOrContents, alias: Aliases = (), undefined: Names = ()
) -> Kernel:
    """Loads a kernel if need be, and adds what `--alias` and `--undefined` say of its call."""
    if not isinstance(kernel, Kernel):
        kernel = load(kernel)
    return replace(kernel, call=kernel.call.with_flags(alias, undefined))


def read_call(stored: StoredKernel) -> Call:
    """Returns all that a stored kernel's program and config say of its call."""
    call, config = stored.read_call(), stored.payload.config
    return stored.wire.codec.describe_call(config, call) if stored.wire and config else call


def deserialize(stored: StoredKernel, *, with_call: bool = True) -> Kernel:
    """Returns a stored kernel in today's ops, and settles its backend."""
    backend = backend_of_stored(stored)
    kernel = Kernel(
        module=stored.module,
        source_name=stored.where,
        name=stored.name,
        config=stored.payload.config or {},
        call=read_call(stored) if with_call else Call(),
        backend=backend,
    )
    return kernel if stored.version is None else backend.wire.deserialize(kernel)


def write_bytecode(module: ir.Operation) -> bytes:
    """Returns a module's bytecode, in the version that JAX writes."""
    file = io.BytesIO()
    module.write_bytecode(file, _JAX_BYTECODE_VERSION)
    return file.getvalue()


class DriverInput(NamedTuple):
    """What MLIR's own driver is to parse, and how to learn the call of the kernel in it."""

    source: bytes
    read_call: Callable[[], Call] = Call


def prepare_for_driver(path: str, name: str, choice: str | None) -> DriverInput:
    """Returns the chosen kernel as it is stored.

    A file of plain MLIR is not parsed here, because the driver may be told to split it first.
    """
    host = open_file(path) if os.path.isdir(path) else open_bytes(read_input(path), name)
    if host.is_whole_mlir and choice is None:
        return DriverInput(source.prepare(host.file.data, name, host.file.quirks))
    stored = select_kernel(host, choice)
    if stored.is_text:
        prepared = source.prepare(stored.payload.body, name, host.file.quirks)
    else:
        file = io.BytesIO()
        stored.module.write_bytecode(file)  # Unlike the payload's body, this has the locations.
        prepared = file.getvalue()
    return DriverInput(prepared, partial(read_call, stored))
