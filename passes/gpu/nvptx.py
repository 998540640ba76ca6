"""Calls the code generator of `core/nvptx`, which is a large library and so loads on first use."""

import ctypes
import io
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.locations import source_position
from mosaic_opt.mlir import ir

_Receive = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
_Complain = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(bridge.__file__).with_name("libMosaicNVPTX.so")))


@cache
def architectures() -> list[str]:
    """Returns the names of the architectures that LLVM knows."""
    names: list[str] = []
    _library().mosaicListArchitectures(
        _Receive(lambda data, size: names.extend(ctypes.string_at(data, size).decode().split()))
    )
    return names


def run_passes(module: ir.Operation, pipeline: str) -> ir.Operation:
    """Returns what MLIR's conversions make of a module, as a new one in the same context."""
    bytecode = _call(_library().mosaicRunPasses, module, pipeline)
    return ir.Module.parse(bytecode, module.context).operation


def emit_ptx(
    module: ir.Operation, *, architecture: str, features: str, libdevice: Path | None, flags: str
) -> bytes:
    """Compiles the first op of a module, which holds `llvm.func`s. `flags` are as for `llc`."""
    library = str(libdevice or "")
    return _call(_library().mosaicEmitPTX, module, architecture, features, library, flags)


def _call(function: Callable[..., None], module: ir.Operation, *texts: str) -> bytes:
    """Returns the function's result, or raises its first error as an `OpError`."""
    file = io.BytesIO()
    module.write_bytecode(file)
    bytecode = file.getvalue()
    results: list[bytes] = []
    errors: list[tuple[bytes, bytes]] = []
    function(
        bytecode,
        ctypes.c_size_t(len(bytecode)),
        *map(os.fsencode, texts),
        _Receive(lambda data, size: results.append(ctypes.string_at(data, size))),
        _Complain(lambda location, message: errors.append((location, message))),
    )
    if results:
        return results[0]
    where, message = (text.decode(errors="replace") for text in errors[0])
    error = OpError(module, " ".join(message.split()))
    location = ir.Location.from_attr(ir.Attribute.parse(where, module.context), module.context)
    if source_position(location):
        error.location = location
    raise error
