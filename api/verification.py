"""Finding the first pass that changes what a kernel computes."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mosaic_opt.api.comparison import changes, rounding_of
from mosaic_opt.api.execution import random_operands, run
from mosaic_opt.api.kernels import load
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir

Arrays = Mapping[str, np.ndarray]


@dataclass
class Verifier:
    """Each result is compared with that of the pipeline's input, so small errors cannot add up."""

    source_name: str
    given: Arrays
    seed: int
    rtol: float | None
    atol: float | None
    function: str | None
    devices: int | None
    target: str | None
    _operands: Arrays = field(default_factory=dict)
    _first: Arrays = field(default_factory=dict)
    _rounding: float = 0

    def observe(self, module: ir.Operation, pass_name: str) -> bool:
        """With no name, it is a pipeline's input. Returns false if it has emitted an error."""
        try:
            if not pass_name:
                self._begin(self._opened(module))
                return True
            results = self._run(self._opened(module))
            problems = list(changes(results, self._first, self._rounding, self.rtol, self.atol))
            message = f"the pass {pass_name} changes a result"
        except MosaicError as error:
            problems = str(error).splitlines()
            message = f"after the pass {pass_name}, the kernel fails"
            if not pass_name:
                message = (
                    "cannot verify by execution, as the kernel does not run before any pass; "
                    "--verify-args gives its operands"
                )
        if problems:
            bridge.emit_error(module.location, "\n".join([message, *problems]), [])
        return not problems

    def _opened(self, module: ir.Operation) -> Kernel:
        """A copy in a context of its own, since it may need deserializing while passes run."""
        module.write_bytecode(file := io.BytesIO())
        return replace(load(file.getvalue()), source_name=self.source_name)

    def _begin(self, kernel: Kernel) -> None:
        self._operands = random_operands(
            kernel, self.seed, self.given, function=self.function, devices=self.devices
        )
        self._first, self._rounding = self._run(kernel), rounding_of(kernel)

    def _run(self, kernel: Kernel) -> Arrays:
        return run(
            kernel,
            self._operands,
            function=self.function,
            devices=self.devices,
            target=self.target,
            log=lambda text: None,
        )
