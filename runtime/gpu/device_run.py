"""Runs a kernel on the GPU of this machine, by the launcher that we hand out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import MosaicWarning
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu.targets import Architecture
from mosaic_opt.runtime.gpu import launch
from mosaic_opt.runtime.gpu.compiled import compile_kernel
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.gpu.arguments import Arguments
from mosaic_opt.sim.sessions import as_errors

_FIRST_WITH_OWN_INSTRUCTIONS = 90
"""From this architecture on, each has a variant with the suffix `a`."""


class DeviceRun:
    """The `Launch` of a kernel on a real GPU. Nothing checks it for races there."""

    def __init__(self, kernel: Kernel, options: RunOptions) -> None:
        self._kernel = kernel
        self._options = options
        with self._naming_errors():
            number = launch.compute_capability()
        self._architecture = Architecture(number, "a" * (number >= _FIRST_WITH_OWN_INSTRUCTIONS))

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> dict[str, np.ndarray]:
        with self._arguments(given) as arguments:
            return arguments.with_random(seed)

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        with self._arguments(operands) as arguments:
            given = arguments.for_run()
            arrays = {op.name: np.asarray(given[op.name]) for op in arguments.signature.passed}
        with self._naming_errors():
            return Results(self._launcher.run(arrays))

    @cached_property
    def _launcher(self) -> launch.Kernel:
        compiled = compile_kernel(self._kernel, self._architecture)
        for warning in compiled.warnings():
            self._options.warn(MosaicWarning.at(self._kernel.source_name, warning))
        return launch.Kernel(compiled.description, compiled.ptx)

    @contextmanager
    def _arguments(self, given: Mapping[str, ArrayLike]) -> Iterator[Arguments]:
        kernel = self._kernel
        with as_errors(
            kernel, FindingLog(kernel.source_name, self._options), lambda: kernel.module
        ):
            yield Arguments(kernel, HostFunction(kernel.module), given, self._options)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except launch.LaunchError as error:
            raise MosaicError.at(self._kernel.source_name, str(error)) from None
