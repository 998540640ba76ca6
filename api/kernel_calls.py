"""The kernels of a program that XLA runs: each is a function of arrays, which simulates it."""

import re
import shlex
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from jaxlib.mlir import ir

from mosaic_opt.api import npz
from mosaic_opt.api.backends import TPU, WIRE_FORMATS, backend_of
from mosaic_opt.api.debugging import Debugger
from mosaic_opt.api.execution import launch
from mosaic_opt.api.inspection import Inspection
from mosaic_opt.api.kernels import deserialize, open_bytes
from mosaic_opt.api.translation import Translation
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.files import replacing
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Launch, RunOptions
from mosaic_opt.programs import cpu_forms, hlo
from mosaic_opt.programs.callbacks import Callbacks
from mosaic_opt.serde.hosts.host import InputFile
from mosaic_opt.serde.hosts.programs import STABLEHLO_TEXT, TextProgram, find_configs
from mosaic_opt.serde.hosts.stored_kernel import open_kernels
from mosaic_opt.sim.arrays import unfilled

KERNEL_TARGETS = tuple(target for wire in WIRE_FORMATS for target in wire.call_targets)
_LARGEST_PRINTED_CONSTANT = 16


def find_kernel_calls(module: ir.Module) -> list[ir.Operation]:
    calls = hlo.find_ops(module, hlo.CUSTOM_CALL)
    return [call for call in calls if hlo.target_of(call) in KERNEL_TARGETS]


def read_kernels(module: ir.Module, name: str) -> list[Kernel]:
    """Returns the kernel of each of `find_kernel_calls`, with all that the program says of it."""
    text = module.operation.get_asm(large_elements_limit=_LARGEST_PRINTED_CONSTANT, binary=True)
    file = InputFile(text, name, WIRE_FORMATS)
    program = TextProgram(file, STABLEHLO_TEXT, find_configs(file))
    program.positions = [name] * len(program.positions)  # Nobody has seen this text.
    kernels = [deserialize(stored) for stored in open_kernels(program)]
    kernels = [replace(kernel, source_name=f"{name} ({kernel.name})") for kernel in kernels]
    if len(kernels) != len(find_kernel_calls(module)):
        raise MosaicError.at(name, "one of the program's kernel calls has no kernel in its config")
    return kernels


@dataclass(kw_only=True)
class KernelRunner:
    """Says how to simulate the kernels of programs, and counts their calls."""

    options: RunOptions
    lowers: bool = False
    """Whether each kernel is lowered for `options.target` first."""
    save_folder: Path | None = None
    """Where to keep each call that fails, in a folder of its own."""
    calls: Counter[str] = field(default_factory=Counter)
    """How often the kernels of each name have been run."""
    inspection: Inspection = field(default_factory=Inspection)

    def prepare(self, module: ir.Module, callbacks: Callbacks, name: str = "<program>") -> None:
        """Edits a program so that a CPU runs it, with our simulator for its kernels."""
        cpu_forms.unpin_buffers(module)
        if calls := find_kernel_calls(module):
            devices = hlo.count_partitions(module)
            for call, kernel in zip(calls, read_kernels(module, name), strict=True):
                if devices > 1 and backend_of(kernel).spans_devices(kernel):
                    callbacks.replace_on_all(
                        call, _KernelCall(self, kernel, call, devices), devices
                    )
                else:
                    callbacks.replace(call, _KernelCall(self, kernel, call, devices=None))
        cpu_forms.adapt(module, callbacks)


class _KernelCall:
    """One place in a program that calls a kernel. It is readied once, when it is first reached."""

    def __init__(
        self, runner: KernelRunner, kernel: Kernel, call: ir.Operation, devices: int | None
    ) -> None:
        self._runner = runner
        self._kernel = kernel
        self._options = replace(runner.options, devices=devices)
        self._results = list(map(hlo.spec_of, call.results))
        self._text = call.get_asm(use_local_scope=True) if runner.save_folder else ""
        self._launch: Launch | None = None
        self._lock = threading.Lock()

    def __call__(self, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        operands = self._name_operands(arrays)
        with self._lock:
            self._runner.calls[self._kernel.name] += 1
            try:
                self._launch = self._launch or self._ready(operands)
                call = Debugger(self._kernel, operands, self._options)
                self._runner.inspection.before(call)
                results = self._launch.run(operands)
                self._runner.inspection.after(call, results)
                return list(results.values())
            except MosaicError as error:
                if self._runner.save_folder:
                    command = self._save(self._runner.save_folder, operands)
                    error.add_note(f"{self._kernel.name}: note: this repeats the call: {command}")
                raise

    def _name_operands(self, arrays: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        call, devices = self._kernel.call, self._options.devices
        operands = {}
        for number, array in enumerate(arrays):
            is_undefined = f"in{number}" in call.undefined
            operands[f"in{number}"] = unfilled(array.shape, array.dtype) if is_undefined else array
        for number, (shape, dtype) in enumerate(self._results):
            name = f"out{number}"
            if name in call.aliases:
                operands[name] = operands[call.aliases[name]]
            else:
                operands[name] = unfilled((devices, *shape) if devices else shape, dtype)
        return operands

    def _ready(self, operands: Mapping[str, np.ndarray]) -> Launch:
        backend, options = backend_of(self._kernel), self._options
        kernel = backend.with_sizes_of(self._kernel, operands, options.devices)
        if self._runner.lowers and options.target:
            kernel = backend.lower(kernel, options.target)
        return launch(kernel, options)

    def _save(self, root: Path, operands: Mapping[str, np.ndarray]) -> str:
        """Writes the call and its operands, and returns the command that runs them."""
        options = self._options
        folder = _make_new_folder(root, re.sub(r"[^\w-]", "_", self._kernel.name)[:100])
        text = f"{self._text}\n".encode()
        if self._runner.lowers and self._launch and backend_of(self._kernel) is TPU:
            text = Translation(compile_for=options.target).rewrite(open_bytes(text, "<call>"))
        with replacing(str(folder / "call.mlir")) as file:
            file.write(text)
        npz.save(str(folder / "args.npz"), operands)
        words = ["mosaic-run", str(folder / "call.mlir"), "--args", str(folder / "args.npz")]
        words += [f"--target={options.target}", f"--seed={options.seed}"]
        words += [f"--allow={allowed}" for allowed in options.allow]
        words += [f"--undefined={name}" for name in sorted(self._kernel.call.undefined)]
        if options.devices:
            words.append(f"--devices={options.devices}")
        if options.chip_numerics:
            words.append("--chip-numerics")
        if options.strict_ordering:
            words.append("--strict-ordering")
        with replacing(str(folder / "command")) as file:
            file.write(f"{shlex.join(words)}\n".encode())
        return shlex.join(words)


def _make_new_folder(root: Path, name: str) -> Path:
    """Makes `name-1`, or the next that is free. Other processes may be making some too."""
    number = 1
    while True:
        try:
            (folder := root / f"{name}-{number}").mkdir(parents=True)
        except FileExistsError:
            number += 1
        except OSError as error:
            raise MosaicError.at(str(root), f"cannot write there: {error.strerror}") from None
        else:
            return folder
