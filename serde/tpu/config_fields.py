"""The fields of a `backend_config`: what they say of the call, and which of them a release knows.

    {"custom_call_config": {"body": "TUzvUg...", "needs_layout_passes": true,
                            "has_communication": true, "collective_id": 0, ...},
     "scoped_memory_configs": [{"memory_space": 1, "offset": 0, "size": 33554432}]}

JAX writes numbers, and XLA writes the same 64-bit fields as strings. The inner object may also
stand alone.
"""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import functions, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.version import version_numbers
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.mlir.dialects import tpu

KEY = "custom_call_config"
Config = Mapping[str, Any]

_HBM, _VMEM, _NO_COLOR = 0, 1, -1
_SPACE_OF_COLOR = {_HBM: "hbm", _VMEM: "vmem", 2: "semaphore_mem", 4: "smem", 5: "host"}
"""A config names a memory by a number, its *color*."""


def _inner(config: Config) -> dict[str, Any]:
    fields = config.get(KEY, config)
    return fields if isinstance(fields, dict) else {}


def _number(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"-?\d{1,18}", str(value)) else None


def _entries(value: object) -> list[dict[str, Any]]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


# Reading.


def needs_layout_passes(config: Config) -> bool:
    """Says whether libtpu is to lower the kernel, which it does unless the config says not to."""
    return _inner(config).get("needs_layout_passes") is not False


def describe_call(config: Config, call: Call) -> Call:
    """Adds to a call what its config says.

    >>> config = {"scoped_memory_configs": [{"memory_space": "1", "size": "65536"}]}
    >>> describe_call(config, Call()).memory_limit
    65536
    """
    fields = _inner(config)
    limits = _entries(config.get("scoped_memory_configs"))
    sizes = (entry.get("size") for entry in limits if _number(entry.get("memory_space")) == _VMEM)
    colors = {f"out{number}": color for number, color in _output_colors(fields).items()}
    for entry in _entries(fields.get("input_memory_space_colors")):
        colors[f"in{_number(entry.get('operand_index', 0))}"] = _number(entry.get("color")) or _HBM
    has_entry_barrier = None
    if fields.get("has_communication"):  # With a `collective_id` it has a barrier of its own.
        is_skipped = fields.get("skip_device_barrier")
        has_entry_barrier = fields.get("collective_id") is None and not is_skipped
    return replace(
        call,
        memory_spaces={
            name: _SPACE_OF_COLOR[color]
            for name, color in colors.items()
            if color in _SPACE_OF_COLOR
        },
        memory_limit=_number(next(sizes, None)),
        checks_bounds=not fields.get("disable_bounds_checks"),
        checks_semaphores=not fields.get("disable_semaphore_checks"),
        has_entry_barrier=has_entry_barrier,
    )


def _output_colors(fields: Config) -> dict[int, int]:
    """Returns the color of each output that has one, from either of the two fields for that."""
    listed = fields.get("output_memory_colors")
    colors = dict(enumerate(map(_number, listed))) if isinstance(listed, list) else {}
    for entry in _entries(fields.get("output_memory_space_colors")):
        index = entry.get("shape_index")
        number = _number(index[0]) if isinstance(index, list) and index else 0
        colors[number or 0] = _number(entry.get("color", _HBM))
    return {number: color for number, color in colors.items() if color is not None and color >= 0}


# Writing.


def fit_config(kernel: Kernel, release: str | None, warn: Callable[[str], None]) -> Config:
    """Returns a config with the fields that a kernel needs, and only those that a release knows.

    A field that the release lacks is dropped if the results stay the same, and else refused.
    """
    config = copy.deepcopy(dict(kernel.config)) or _new_config(kernel, warn)
    if communicates(kernel) and not _inner(config).get("has_communication"):
        _inner(config)["has_communication"] = True
    if release is not None:
        for field in _drop_newer_fields(config, kernel, release):
            warn(f"JAX {release} has no {field}, so that is dropped from the config")
    return config


def _new_config(kernel: Kernel, warn: Callable[[str], None]) -> dict[str, Any]:
    names = {op.name for op in nested_ops(kernel.module)}
    is_lowered = not names.isdisjoint(("tpu.load", "tpu.store"))
    fields = {"body": "", "serialization_format": 1, "needs_layout_passes": not is_lowered}
    if "tpu.sem_barrier" in names:
        fields |= {"has_communication": True, "collective_id": 0}
        warn(
            "the kernel takes the barrier semaphore, so it gets the collective_id 0; "
            "kernels that meet different devices need different ids"
        )
    core_types = set(map(stated_core_type, functions(kernel.module).values())) - {None}
    if core_types and CoreType.TENSOR_CORE not in core_types:
        return {KEY: fields, "device_type": "DEVICE_TYPE_SPARSECORE"}
    return {KEY: fields}


def communicates(kernel: Kernel) -> bool:
    """Says whether a kernel copies to, or signals, another device."""
    ops = (
        op for op in nested_ops(kernel.module) if op.name in ("tpu.enqueue_dma", "tpu.sem_signal")
    )
    views: Iterator[tpu.EnqueueDMAOp | tpu.SemaphoreSignalOp] = (op.opview for op in ops)  # type: ignore[misc]
    return any(view.device_id is not None for view in views)


_FIRST_WRITTEN_BY = {
    "internal_scratch_in_bytes": "0.4.31",
    "output_memory_colors": "0.4.33",
    "disable_bounds_checks": "0.6.0",
    "megachip_parallelism_config": "0.6.1",
    "input_memory_space_colors": "0.6.2",
    "skip_device_barrier": "0.7.1",
    "remote_bytes_transferred": "0.8.0",
    "shape_invariant_numerics": "0.8.0",
    "sparse_core_config": "0.8.2",
    "disable_semaphore_checks": "0.9.1",
    "output_memory_space_colors": "0.9.1",
    "comp_env": "0.11.0",
    "core_ids": "0.12.0",
}
"""For each field that JAX 0.4.26 lacks, the release from which `tpu_custom_call.py` writes it."""
_HINTS = ("remote_bytes_transferred", "shape_invariant_numerics", "comp_env")
"""These fields only guide or permit optimizations, so they are dropped without a word."""


def _drop_newer_fields(config: dict[str, Any], kernel: Kernel, release: str) -> Iterator[str]:
    """Edits a config for a release, and yields the fields whose loss the user should hear of."""

    def lacks(field: str) -> bool:
        return version_numbers(release) < version_numbers(_FIRST_WRITTEN_BY.get(field, "0"))

    def refuse(field: str) -> MosaicError:
        need = f"the config's {field} needs JAX {_FIRST_WRITTEN_BY[field]} or later"
        return MosaicError.at(kernel.source_name, f"{need}, and the kernel depends on it")

    fields, sparse_core = _inner(config), _inner({KEY: config.get("sparse_core_config")})
    colors = _output_colors(fields)
    if lacks("output_memory_space_colors") and fields.pop("output_memory_space_colors", None):
        count = max(len(kernel.call.names("out")), max(colors, default=0) + 1)
        fields["output_memory_colors"] = [colors.get(number, _NO_COLOR) for number in range(count)]
    if lacks("core_ids") and (cores := sparse_core.pop("core_ids", None)):
        config["megachip_parallelism_config"] = {"cores": cores}

    if lacks("output_memory_colors") and set(colors.values()) - {_HBM, _VMEM}:
        raise refuse("output_memory_colors")
    if lacks("megachip_parallelism_config") and config.get("megachip_parallelism_config"):
        raise refuse("megachip_parallelism_config")
    if lacks("sparse_core_config"):
        if sparse_core.get("tiling", "TILING_COMPACT") != "TILING_COMPACT":
            raise refuse("sparse_core_config")
        config.pop("sparse_core_config", None)
    for holder in fields, _inner({KEY: fields.get("cost_estimate")}), sparse_core:
        for field in list(filter(lacks, holder)):
            if holder.pop(field) and field not in _HINTS:
                yield field
