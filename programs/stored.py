"""Reads a whole program from an export or a StableHLO module, and writes it back in that form."""

import dataclasses
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jax
from jaxlib.mlir import ir

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.programs import hlo, jax_internals
from mosaic_opt.serde.hosts import stablehlo
from mosaic_opt.serde.hosts.export import Export
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.outline import read_argument_shapes
from mosaic_opt.serde.hosts.programs import STABLEHLO_TEXT, BytecodeProgram

_PLATFORM_INDEX = "_platform_index"


@dataclass(kw_only=True)
class Program:
    """A module, and what its file says of it. Edits keep the two in step."""

    name: str
    """What errors call it."""
    module: ir.Module
    platforms: tuple[str, ...] = ()
    """Only an export names them."""
    shapes: Mapping[int, str] = field(default_factory=dict)
    """The shapes of the arguments, by their numbers, as in `8*b, 128`, as far as known."""
    kept: tuple[int, ...] | None = None
    """The numbers of the arguments that the module takes, if an export has dropped unused ones."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The symbolic sizes that have been fixed."""

    @property
    def arguments(self) -> dict[int, ir.BlockArgument]:
        """The arguments of `main` but the platform index, by their numbers."""
        main = hlo.main_function(self.module)
        arguments = list(main.regions[0].blocks[0].arguments)[takes_platform_index(main) :]
        return dict(zip(self.kept or range(len(arguments)), arguments, strict=False))

    def error(self, message: str) -> MosaicError:
        return MosaicError.at(self.name, message)


def takes_platform_index(function: Any) -> bool:
    """In a program for several platforms, a function's first argument says which one this is."""
    if "arg_attrs" not in function.attributes or not len(function.attributes["arg_attrs"]):
        return False
    first = {entry.name: entry.attr for entry in function.attributes["arg_attrs"][0]}
    return "jax.global_constant" in first and first["jax.global_constant"].value == _PLATFORM_INDEX


def evaluate_shape(shape: str, sizes: Mapping[str, int]) -> tuple[int, ...]:
    """Returns a symbolic shape at some sizes.

    >>> evaluate_shape("8*b, floordiv(b, 2), 128", {"b": 5})
    (40, 2, 128)
    """
    return tuple(
        jax_internals.evaluate_size(size, sizes) for size in jax.export.symbolic_shape(shape)
    )


@contextmanager
def open_program(host: Host) -> Iterator[Program]:
    """Yields a file's program, inside a context for editing it. A `vjp` is left out."""
    with jax_internals.make_context(), ir.Location.unknown():
        if isinstance(host, Export):
            yield _program_of(_read_export(host), host.file.name)
        else:
            yield _read_module(host)


def edit_program(host: Host, edit: Callable[[Program], None]) -> bytes:
    """Returns a file with its program edited, and each `vjp` of an export too."""
    if isinstance(host, Export):
        return _edit_export(host, edit)
    with open_program(host) as program:
        edit(program)
        if host.stablehlo:
            return jax_internals.write_portable(program.module, host.stablehlo)
        if isinstance(host, BytecodeProgram):
            program.module.operation.write_bytecode(file := io.BytesIO())
            return file.getvalue()
        has_locations = b" loc(" in host.file.data
        return bytes(program.module.operation.get_asm(enable_debug_info=has_locations, binary=True))


def _read_module(host: Host) -> Program:
    name, data = host.file.name, host.file.data
    if not isinstance(host, BytecodeProgram) and host.form != STABLEHLO_TEXT:
        message = f"this needs a jax.export artifact or a StableHLO module, and not {host.form}"
        raise MosaicError.at(name, message)
    try:
        if isinstance(host, BytecodeProgram):
            _try_in_another_process(data, name)
            module = jax_internals.read_portable(data) if host.stablehlo else ir.Module.parse(data)
        else:
            module = ir.Module.parse(data.decode("utf-8-sig", errors="replace"))
        hlo.main_function(module)
    except ir.MLIRError as error:
        diagnostic = error.error_diagnostics[0]
        position = "".join(re.findall(r":\d+", str(diagnostic.location))[:2])
        raise MosaicError.at(f"{name}{position}", diagnostic.message) from None
    except KeyError:
        raise MosaicError.at(name, "the program has no function named main") from None
    text = module.operation.get_asm(large_elements_limit=1, binary=True)
    program = Program(name=name, module=module)
    symbolic = [
        number
        for number, argument in program.arguments.items()
        if isinstance(argument.type, ir.RankedTensorType) and not argument.type.has_static_shape
    ]
    program.shapes = dict(zip(symbolic, read_argument_shapes(text), strict=False))
    return program


def _try_in_another_process(bytecode: bytes, name: str) -> None:
    """jaxlib's reader can crash on damaged bytecode."""
    try:
        stablehlo.print_program(bytecode)
    except stablehlo.Unreadable as reason:
        raise MosaicError.at(name, str(reason)) from None


def _read_export(host: Export) -> Any:
    try:
        return jax.export.deserialize(bytearray(host.file.data))
    except Exception as error:  # Damage, a newer format and an unknown pytree all differ in type.
        message = f"JAX {jax.__version__} cannot read this export: {error}"
        raise MosaicError.at(host.file.name, message) from None


def _program_of(exported: Any, name: str) -> Program:
    _try_in_another_process(exported.mlir_module_serialized, name)
    return Program(
        name=name,
        module=jax_internals.read_portable(exported.mlir_module_serialized),
        platforms=tuple(exported.platforms),
        shapes={number: _shape_of(aval) for number, aval in enumerate(exported.in_avals)},
        kept=tuple(exported.module_kept_var_idx),
    )


def _shape_of(aval: Any) -> str:
    return ", ".join(map(str, aval.shape))


def _edit_export(host: Export, edit: Callable[[Program], None]) -> bytes:
    chain = [_read_export(host)]
    while chain[-1].has_vjp():
        chain.append(chain[-1].vjp())
    edited = None
    for exported in reversed(chain):
        with jax_internals.make_context(), ir.Location.unknown():
            program = _program_of(exported, host.file.name)
            edit(program)
            edited = _with_program(exported, program, host.stablehlo or "", vjp=edited)
    assert edited is not None  # The chain is never empty.
    return bytes(edited.serialize(vjp_order=len(chain) - 1))


def _with_program(exported: Any, program: Program, version: str, vjp: Any) -> Any:
    """Returns an export whose fields describe its edited program."""

    def fix(aval: Any) -> Any:
        if not program.sizes:
            return aval
        return aval.update(shape=evaluate_shape(_shape_of(aval), program.sizes))

    inputs, outputs = tuple(map(fix, exported.in_avals)), list(map(fix, exported.out_avals))
    tokens = len(exported.ordered_effects)
    for number, entries in enumerate(hlo.result_attributes(program.module)[tokens:]):
        if "mhlo.memory_kind" in entries and entries["mhlo.memory_kind"].value.endswith("_host"):
            outputs[number] = outputs[number].update(memory_space=jax.memory.Space.Host)
    is_symbolic = any(not isinstance(size, int) for aval in inputs for size in aval.shape)
    has_constants = (
        is_symbolic or len(program.platforms) > 1 or hlo.has_dynamic_shapes(program.module)
    )
    changes = dataclasses.replace(
        exported,
        platforms=program.platforms,
        in_avals=inputs,
        out_avals=tuple(outputs),
        uses_global_constants=has_constants,
        mlir_module_serialized=jax_internals.write_portable(program.module, version),
    )
    return jax_internals.with_vjp(changes, vjp)
