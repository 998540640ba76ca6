"""A kernel's PTX, with all that a launcher has to know of it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mosaic_opt.core.code import CodeOptions
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.core.signature import Operand, Role
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu.launch import Descriptor, LaunchPlan
from mosaic_opt.layout.gpu.targets import Architecture, check_entry_name
from mosaic_opt.passes.gpu.pipelines import compile_to_ptx
from mosaic_opt.passes.gpu.toolkit import assemble
from mosaic_opt.runtime.gpu import launch
from mosaic_opt.sim.elements import read_builtin_element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.gpu.program import Host
from mosaic_opt.sim.sessions import as_errors

_DATA_TYPES = {
    **dict.fromkeys(("b2", "b4", "u8"), "UINT8"),
    "u16": "UINT16",
    "u32": "UINT32",
    "u64": "UINT64",
    "s32": "INT32",
    "s64": "INT64",
    "f16": "FLOAT16",
    "bf16": "BFLOAT16",
    "f32": "FLOAT32",
}
"""The driver's name for each type of a TMA descriptor."""
_SWIZZLES = {16: "NONE", 32: "32B", 64: "64B", 128: "128B"}


@dataclass(frozen=True)
class Compiled:
    """A kernel of single threads, and the PTX that it has become."""

    kernel: Kernel
    architecture: Architecture
    plan: LaunchPlan
    entry: str
    ptx: bytes

    @cached_property
    def description(self) -> launch.Description:
        kernel, plan = self.kernel, self.plan
        with as_errors(kernel, FindingLog(kernel.source_name, RunOptions()), lambda: kernel.module):
            host = HostFunction(kernel.module)
            operands = host.signature(kernel.call).operands
            return {
                "schema": launch.SCHEMA,
                "entry": self.entry,
                "architecture": self.architecture.name,
                "grid": list(plan.grid),
                "cluster": list(plan.cluster),
                "block": list(plan.block),
                "shared_bytes": plan.shared_bytes,
                "buffers": [self._describe_buffer(operand) for operand in operands],
                "input_count": sum(operand.role == Role.INPUT for operand in operands),
                "is_call_known": kernel.call.arrays is not None,
                "aliases": dict(kernel.call.aliases),
                "pointer_count": host.pointer_count,
                "descriptor_bytes": host.descriptor_bytes,
                "descriptors": list(map(_describe_descriptor, plan.descriptors)),
            }

    def launcher_files(self) -> dict[str, bytes]:
        """Returns the contents of each file of a launcher's folder, by its name."""
        return {
            "kernel.ptx": self.ptx,
            "launch.json": f"{json.dumps(self.description, indent=2)}\n".encode(),
            "launch.py": Path(launch.__file__).read_bytes(),
        }

    def warnings(self) -> list[str]:
        """Returns a warning for each operand that is written, though no result is its alias."""
        written = HostFunction(self.kernel.module).written_buffers
        names = (f"in{n}" for n in sorted(written) if n < self.description["input_count"])
        return [
            f"the kernel writes to the input {name}, which no result will show; "
            f"if the call aliases it to an output, say so with --alias {name}=outN"
            for name in names
            if name not in self.kernel.call.aliases.values()
        ]

    def _describe_buffer(self, operand: Operand) -> launch.Buffer:
        if operand.value is None:
            return {"shape": None, "type": None, "bits": 8}
        element = read_builtin_element(operand.element_type)
        expect(element.width != 6, "has a buffer of 6-bit elements, which cannot be launched")
        stated = (self.kernel.call.arrays or {}).get(operand.name)
        if element.float_type:
            type = np.dtype(element.float_type).name
        elif element.width == 1:
            type = "bool"
        else:
            is_unsigned = element.is_unsigned or (stated is not None and stated.is_unsigned)
            type = f"{'uint' if is_unsigned else 'int'}{element.width}"
        shape = [size or 0 for size in operand.shape]
        return {"shape": shape, "type": type, "bits": 8 if type == "bool" else element.width}


def _describe_descriptor(descriptor: Descriptor) -> launch.Descriptor:
    """Puts a descriptor in the driver's terms: minor first, and with strides in bytes."""
    windows, rank = descriptor.windows, len(descriptor.sizes)
    strides = [stride * descriptor.element_bytes for stride in descriptor.strides[:-1]]
    return {
        "position": descriptor.position,
        "buffer": descriptor.buffer,
        "start": descriptor.start,
        "data_type": f"CU_TENSOR_MAP_DATA_TYPE_{_DATA_TYPES[descriptor.type]}",
        "sizes": list(reversed(descriptor.sizes)),
        "byte_strides": strides[::-1],
        "element_strides": [1, *reversed(windows.steps), 1] if windows else [1] * rank,
        "box": list(reversed(descriptor.box)),
        "swizzle": f"CU_TENSOR_MAP_SWIZZLE_{_SWIZZLES[descriptor.swizzle]}",
        "lower_corner": list(reversed(windows.lower)) if windows else None,
        "upper_corner": list(reversed(windows.upper)) if windows else None,
    }


def compile_kernel(
    kernel: Kernel, architecture: Architecture, entry: str | None = None
) -> Compiled:
    """Compiles a kernel of single threads. One that the driver would refuse is an error."""
    entry, ptx = compile_to_ptx(kernel, architecture.name, entry)
    log = FindingLog(kernel.source_name, RunOptions())
    with as_errors(kernel, log, lambda: kernel.module):
        host = Host(kernel, RunOptions())
        log.fail_with_any(host.broken_rules())
    return Compiled(kernel, architecture, host.plan, entry, ptx)


def generate_files(kernel: Kernel, options: CodeOptions) -> dict[str, bytes]:
    """Returns the contents of each file of the form that is asked for, by its name."""
    try:
        architecture = Architecture.parse(options.architecture)
    except ValueError as error:
        raise MosaicError.at(kernel.source_name, f"for a GPU's kernel, --compile {error}") from None
    try:
        check_entry_name(options.entry_name)
    except ValueError as error:
        raise MosaicError.at(kernel.source_name, f"--kernel-name {error}") from None
    compiled = compile_kernel(kernel, architecture, options.entry_name)
    if options.form == "ptx":
        return {"kernel.ptx": compiled.ptx}
    if options.form == "cubin":
        assembled = assemble(compiled.ptx, architecture.name, kernel.source_name)
        for remark in assembled.remarks:
            options.warn(f"{kernel.source_name}: warning: ptxas says: {remark}")
        return {"kernel.cubin": assembled.cubin}
    for caveat in kernel.call.caveats:
        options.warn(f"{kernel.source_name}: note: {caveat}")
    for warning in compiled.warnings():
        options.warn(f"{kernel.source_name}: warning: {warning}")
    return compiled.launcher_files()
