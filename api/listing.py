"""What `mosaic-translate --list` says of a kernel."""

from typing import Any

from mosaic_opt.api.kernels import deserialized
from mosaic_opt.core.diagnostics import locating_errors
from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.dialects.tpu.convention import KernelFunction, find_kernel
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework import releases
from mosaic_opt.serde.hosts.held import Held


def described(held: Held) -> dict[str, Any]:
    """The fields are listed in docs/translate.md."""
    kernel, readers = deserialized(held), releases.readers(held)
    with locating_errors(kernel.module, kernel.source_name):
        signature = KernelFunction.of(find_kernel(kernel.module))
    inputs = signature.guess_input_count()
    roles = {
        "prefetch": signature.prefetch,
        "input": signature.operands[:inputs],
        "output": signature.operands[inputs:],
        "scratch": signature.scratch,
    }
    return {
        "number": held.number,
        "name": held.name,
        "position": held.where,
        "version": held.version,
        "oldest_jax": readers[0].name if readers else None,
        "newest_jax": readers[-1].name if readers else None,
        "grid": list(signature.grid),
        "operands": [_operand(role, each) for role, values in roles.items() for each in values],
    }


def _operand(role: str, argument: ir.Value) -> dict[str, Any]:
    type, space = ir.MemRefType(argument.type), MemorySpace.of(argument.type)
    return {
        "role": role,
        "shape": [size if size >= 0 else None for size in type.shape],
        "type": str(type.element_type),
        "memory": space and space.name,
    }


def spelled(entry: dict[str, Any], newest: str) -> str:
    def sizes(shape: list[int | None]) -> list[str]:
        return ["?" if size is None else str(size) for size in shape]

    if entry["version"] is None:
        wire = "not serialized"
    elif entry["oldest_jax"] is None:
        wire = f"version {entry['version']}, which no JAX release reads as it is"
    else:
        until = "and later" if entry["newest_jax"] == newest else f"to {entry['newest_jax']}"
        wire = f"version {entry['version']}, read by JAX {entry['oldest_jax']} {until}"
    name = entry["name"] if entry["name"].isprintable() else ascii(entry["name"])
    lines = [
        f"{entry['number']}. {name}: {wire}",
        f"   grid      {' x '.join(sizes(entry['grid'])) or 'none'}",
    ]
    for each in entry["operands"]:
        type = "x".join([*sizes(each["shape"]), each["type"]])
        lines.append(
            f"   {each['role']:<9} {type}{' in ' + each['memory'] if each['memory'] else ''}"
        )
    return "\n".join(lines)
