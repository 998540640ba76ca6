"""What makes a kernel interesting to `mosaic-reduce`: it still fails in the way that it first did.

Each *test* takes a kernel, and returns how it fails, or None if it does not. Two failures are the
same if those descriptions are equal, so they leave out the numbers and the places.
"""

import math
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mosaic_opt.api.backends import backend_of
from mosaic_opt.api.comparison import Arrays, Tolerance, find_wrong, rounding_of, tolerance_for
from mosaic_opt.api.execution import launch
from mosaic_opt.api.kernels import write_bytecode
from mosaic_opt.core.diagnostics import InternalError, MosaicError
from mosaic_opt.core.findings import Kind
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.mlir import ir
from mosaic_opt.sim.arrays import to_bits
from mosaic_opt.sim.elements import read_builtin_element
from mosaic_opt.sim.interpreter import Compute, Op
from mosaic_opt.sim.observers.observer import Observer

Test = Callable[[Kernel], str | None]

_HARMLESS = Kind.UNDEFINED_OUTPUT, Kind.SEMAPHORE
_SPARE_TRIPS = 50
_PATIENCE, _LEAST_SECONDS = 10, 10
"""A command may take this many times as long as at first, and this much longer."""


def text_of(kernel: Kernel) -> bytes:
    """Returns it with its locations, which messages name."""
    return str(kernel.module.get_asm(enable_debug_info=True)).encode()


def in_kernels_types(kernel: Kernel, operands: Arrays) -> Arrays:
    """Converts the arrays of floats once, and not in each of many runs."""
    converted = dict(operands)
    for operand in backend_of(kernel).signature(kernel).operands:
        if operand.name in operands and isinstance(operand.element_type, ir.FloatType):
            element = read_builtin_element(operand.element_type)
            bits = to_bits(operand.name, np.asarray(operands[operand.name]), element)
            converted[operand.name] = bits.view(element.float_type or bits.dtype)
    return converted


def _gist(text: str) -> str:
    """Returns the first error of some output, or else its last line, without what may vary.

    >>> _gist("warning: slow\\n/tmp/k.mlir:3:7: error: at step (2, 0), 'tt.load' reads byte 12")
    "at step #, 'tt.load' reads byte #"
    """
    found = re.search(r"(?i)error: (.*)", text)
    line = found[1] if found else "".join(text.strip().splitlines()[-1:])
    line = re.sub(r"\S*/\S*|%\w+|<[^ ]*>|0x[0-9a-f]+|-?\d[\d.,]*(?<![.,])", "#", line)
    return re.sub(r"\(#(, #)*\)", "#", line)


@dataclass
class CommandTest:
    """A shell command, which gets the kernel's file in place of `{}`, or else as its last word."""

    command: str
    file: Path
    _limit: float | None = None

    def __call__(self, kernel: Kernel) -> str | None:
        self.file.write_bytes(text_of(kernel))
        line = self.command if "{}" in self.command else f"{self.command} {{}}"
        start = time.monotonic()
        with subprocess.Popen(
            line.replace("{}", shlex.quote(str(self.file))),
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                output, _ = process.communicate(timeout=self._limit)
            except subprocess.TimeoutExpired:
                return None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if self._limit is None:
            self._limit = _PATIENCE * (time.monotonic() - start) + _LEAST_SECONDS
            if process.returncode in (126, 127):  # The shell's own, for what it cannot run.
                raise MosaicError.at("--test", output.decode(errors="replace").strip())
        if not process.returncode:
            return None
        return f"status {process.returncode}: {_gist(output.decode(errors='replace'))}"


class _Budget(Observer):
    """An edit can make a loop endless.

    So a run may take only twice the last failing one's trips.
    """

    def __init__(self) -> None:
        self._trips = 0
        self._limit = math.inf

    def options_for_a_run(self, options: RunOptions) -> RunOptions:
        self._trips = 0
        return replace(options, observers=[self])

    def settle(self) -> None:
        self._limit = 2 * self._trips + _SPARE_TRIPS

    def wrap(self, op: Op, compute: Compute) -> Compute:
        def counted(*arguments: Any) -> Any:
            self._trips += 1
            if self._trips > self._limit:
                raise _TooLongError
            return compute(*arguments)

        return counted if op.name in ("scf.yield", "cf.br", "cf.cond_br") else compute


class _TooLongError(Exception):
    pass


@dataclass(frozen=True)
class FindingTest:
    """The simulator stops at a finding of one kind."""

    kind: Kind
    operands: Arrays
    options: RunOptions
    _budget: _Budget = field(default_factory=_Budget)

    def __call__(self, kernel: Kernel) -> str | None:
        try:
            launch(kernel, self._budget.options_for_a_run(self.options)).run(self.operands)
        except _TooLongError:
            return None
        except MosaicError as error:
            for finding in error.findings[-1:]:
                if finding.kind == self.kind:
                    self._budget.settle()
                    ops = " and ".join(dict.fromkeys(own.op for own in finding.places[:2]))
                    what = _gist(finding.text) if self.kind == Kind.INVALID else self.kind
                    return f"{what} at {ops}"
        return None


@dataclass(frozen=True)
class MiscompileTest:
    """The kernel runs with no finding, and after a pipeline it gives other results, or fails.

    An output may be partly undefined, so that stores can be dropped. Those parts are not compared.
    And a semaphore may be left over, so that the grid can end while a prefetch is in flight.
    """

    pipeline: str
    operands: Arrays
    options: RunOptions
    tolerance: Tolerance | None
    _budget: _Budget = field(default_factory=_Budget)

    def _run(self, kernel: Kernel) -> Results:
        options = replace(self.options, allow=[*self.options.allow, *_HARMLESS])
        return launch(kernel, self._budget.options_for_a_run(options)).run(self.operands)

    def __call__(self, kernel: Kernel) -> str | None:
        try:
            failure = self._compare(kernel)
        except _TooLongError:
            return None
        if failure:
            self._budget.settle()
        return failure

    def _compare(self, kernel: Kernel) -> str | None:
        try:
            other = run_pipeline(kernel, self.pipeline)
            if write_bytecode(other.module) == write_bytecode(kernel.module):
                return None
            before = self._run(kernel)
        except MosaicError:
            return None
        try:
            after = self._run(other)
        except InternalError:
            return None
        except MosaicError as error:
            return f"after the pipeline: {_gist(str(error))}"
        is_partly_undefined = any(own.kind == Kind.UNDEFINED_OUTPUT for own in before.findings)
        for name, want in before.items():
            got = after.get(name)
            if got is None or got.shape != want.shape:
                return "the pipeline changes the outputs"
            changed = np.flatnonzero(got.view(f"u{got.itemsize}") != want.view(f"u{want.itemsize}"))
            got, want = got.ravel()[changed], want.ravel()[changed]
            wrong = find_wrong(
                got, want, self.tolerance or tolerance_for(want, rounding_of(kernel))
            )
            if (wrong & ~np.isnan(want) if is_partly_undefined else wrong).any():
                return "the pipeline changes a result"
        return None

    def explain_refusal(self, kernel: Kernel) -> None:
        """Raises what keeps the first kernel from being compared at all, if anything does."""
        run_pipeline(kernel, self.pipeline)
        self._run(kernel)
