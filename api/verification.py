"""Finding the first pass that changes what a kernel computes."""

import io
from dataclasses import dataclass, replace
from typing import NamedTuple

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.comparison import Arrays, Tolerance, find_changes, rounding_of
from mosaic_opt.api.execution import launch
from mosaic_opt.api.kernels import load
from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import bridge
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.mlir import ir


class _Baseline(NamedTuple):
    """What the pipeline's input computes."""

    kernel: Kernel
    operands: Arrays
    results: Arrays
    rounding: float


@dataclass(kw_only=True)
class Verifier:
    """Simulates a kernel after each pass that changes it.

    Each result is compared with that of the pipeline's input, so small errors cannot add up.
    """

    source_name: str
    call: Call
    given: Arrays
    seed: int
    """The seed for the operands that are not given."""
    tolerance: Tolerance | None
    options: RunOptions
    _baseline: _Baseline | None = None

    def observe(self, module: ir.Operation, pass_name: str) -> bool:
        """Checks a pass's output, or takes a pipeline's input if there is no `pass_name`.

        It returns false if it has emitted an error.
        """
        problems = self._check_pass(module, pass_name) if pass_name else self._begin(module)
        if problems:
            bridge.emit_error(module.location, "\n".join(problems), [])
        return not problems

    def _begin(self, module: ir.Operation) -> list[str]:
        try:
            kernel = self._open_copy(module)
            simulation = launch(kernel, self.options)
            operands = simulation.random_operands(self.given, self.seed)
            self._baseline = _Baseline(
                kernel, operands, simulation.run(operands), rounding_of(kernel)
            )
        except MosaicError as error:
            problem = "cannot verify by execution, as the kernel does not run before any pass"
            return [f"{problem}; --verify-args gives its operands", str(error)]
        return []

    def _check_pass(self, module: ir.Operation, pass_name: str) -> list[str]:
        assert self._baseline, "the driver shows a pipeline's input first"
        original, operands, before, rounding = self._baseline
        try:
            kernel = self._open_copy(module)
            results = launch(kernel, self.options).run(operands)
        except MosaicError as error:
            return [f"after the pass {pass_name}, the kernel fails", str(error)]
        changes = list(find_changes(results, before, tolerance=self.tolerance, rounding=rounding))
        changes += backend_of(kernel).find_lost_precision(original, kernel)
        return [f"the pass {pass_name} changes a result", *changes] if changes else []

    def _open_copy(self, module: ir.Operation) -> Kernel:
        """Returns a copy in a context of its own, where it can be deserialized while passes run."""
        file = io.BytesIO()
        module.write_bytecode(file)
        return replace(load(file.getvalue()), source_name=self.source_name, call=self.call)
