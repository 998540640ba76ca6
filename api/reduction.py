"""What makes a kernel interesting to `mosaic-reduce`: it still fails in the way that it first did.

Each *test* takes a kernel, and returns how it fails, or None if it does not. Two failures are the
same if those descriptions are equal, so they leave out the numbers and the places.
"""

import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mosaic_opt.api.comparison import Arrays, Tolerance, find_changes, rounding_of
from mosaic_opt.api.execution import launch
from mosaic_opt.core.diagnostics import InternalError, MosaicError
from mosaic_opt.core.findings import Kind
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.core.pipelines import run_pipeline

Test = Callable[[Kernel], str | None]

_PATIENCE, _LEAST_SECONDS = 10, 10
"""A command may take this many times as long as at first, and this much longer."""


def text_of(kernel: Kernel) -> bytes:
    """Returns it with its locations, which messages name."""
    return str(kernel.module.get_asm(enable_debug_info=True)).encode()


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


@dataclass(frozen=True)
class FindingTest:
    """The simulator stops at a finding of one kind."""

    kind: Kind
    operands: Arrays
    options: RunOptions

    def __call__(self, kernel: Kernel) -> str | None:
        try:
            launch(kernel, self.options).run(self.operands)
        except MosaicError as error:
            for finding in error.findings[-1:]:
                if finding.kind == self.kind:
                    ops = " and ".join(dict.fromkeys(own.op for own in finding.places[:2]))
                    what = _gist(finding.text) if self.kind == Kind.INVALID else self.kind
                    return f"{what} at {ops}"
        return None


@dataclass(frozen=True)
class MiscompileTest:
    """The kernel runs with no finding, and after a pipeline it gives other results, or fails.

    An output may be partly undefined, so that stores can be dropped. Those parts are not compared.
    """

    pipeline: str
    operands: Arrays
    options: RunOptions
    tolerance: Tolerance | None

    def _run(self, kernel: Kernel) -> Results:
        allowed = [*self.options.allow, Kind.UNDEFINED_OUTPUT]
        return launch(kernel, replace(self.options, allow=allowed)).run(self.operands)

    def __call__(self, kernel: Kernel) -> str | None:
        try:
            changed = run_pipeline(kernel, self.pipeline)
            if str(changed) == str(kernel):
                return None
            before = self._run(kernel)
        except MosaicError:
            return None
        try:
            after = self._run(changed)
        except InternalError:
            return None
        except MosaicError as error:
            return f"after the pipeline: {_gist(str(error))}"
        if any(own.kind == Kind.UNDEFINED_OUTPUT for own in before.findings):
            for name, want in before.items():
                if name in after and after[name].shape == want.shape:
                    after[name] = np.where(want != want, want, after[name])
        changes = find_changes(
            after, before, tolerance=self.tolerance, rounding=rounding_of(kernel)
        )
        return "the pipeline changes a result" if any(changes) else None

    def explain_refusal(self, kernel: Kernel) -> None:
        """Raises what keeps the first kernel from being compared at all, if anything does."""
        run_pipeline(kernel, self.pipeline)
        self._run(kernel)
