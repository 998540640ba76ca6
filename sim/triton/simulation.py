"""The Triton simulator's front door, which runs the programs of a grid."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.findings import Kind
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.dialects.triton.convention import KernelFunction
from mosaic_opt.dialects.triton.encodings import element_bytes
from mosaic_opt.dialects.triton.scratch import TOTAL, number_of
from mosaic_opt.mlir.dialects import ttg
from mosaic_opt.sim.errors import Fault, Report, expect
from mosaic_opt.sim.findings import FindingLog
from mosaic_opt.sim.interpreter import Function, Interpreter, RuleSet
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.sessions import Arrays, as_errors, warning_once
from mosaic_opt.sim.triton import ops
from mosaic_opt.sim.triton.arguments import Arguments
from mosaic_opt.sim.triton.program import Machine, Program
from mosaic_opt.sim.triton.types import read_type

_MAX_SHARED_BYTES = 1 << 26
_HOPELESS_POLLS = 1000
"""A program counts as stuck when it has found the same this often, and so has every other."""


class Simulation:
    """The `Launch` of a Triton kernel."""

    def __init__(self, kernel: Kernel, options: RunOptions, rules: RuleSet = ops.RULES) -> None:
        if options.devices is not None or options.blocks or options.trace:
            message = "--devices, --blocks and --trace are not for Triton; --grid gives its grid"
            raise MosaicError.at(kernel.source_name, message)
        self._kernel, self._options, self._rules = kernel, warning_once(options), rules

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> Arrays:
        with self._begin(given) as (arguments, _):
            return arguments.with_random(seed)

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        kernel, options = self._kernel, self._options
        with self._begin(operands) as (arguments, log):
            grid = _Grid(log.add)
            poison = Poison(options.track_poison, options.seed, grid.report)
            interpreter = Interpreter(
                kernel.module,
                self._rules,
                poison,
                read_type=read_type,
                source_name=kernel.source_name,
                report=grid.report,
                observers=options.observers,
            )
            function = interpreter.function(self._function.name)
            shared_bytes = number_of(kernel.module, TOTAL)
            expect((shared_bytes or 0) <= _MAX_SHARED_BYTES, f"{TOTAL} is over 64 MiB")
            machine = Machine(
                grid=arguments.grid,
                options=options,
                report=grid.report,
                shared_bytes=shared_bytes,
                shared_unit=self._narrowest_in_shared_memory,
            )
            grid.run(machine, function, arguments.bind(machine))
            results = Results(arguments.take_results(machine, poison))
        log.raise_errors()
        results.findings = tuple(log.findings)
        return results

    @cached_property
    def _function(self) -> KernelFunction:
        return KernelFunction(self._kernel.module, self._options.function)

    @cached_property
    def _narrowest_in_shared_memory(self) -> int:
        types = (result.type for op in nested_ops(self._kernel.module) for result in op.results)
        return min(
            (element_bytes(x.view) for x in types if isinstance(x, ttg.MemDescType)), default=1
        )

    @contextmanager
    def _begin(self, given: Mapping[str, ArrayLike]) -> Iterator[tuple[Arguments, FindingLog]]:
        log = FindingLog(self._kernel.source_name, self._options)
        with as_errors(self._kernel, log, lambda: self._kernel.module):
            yield Arguments(self._kernel, self._function, given, self._options), log


class _Grid:
    """Runs programs one after another. One that spins on global memory lets the others go first."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._running: Program | None = None

    def report(self, fault: Fault) -> None:
        if self._running:
            fault.site = fault.site or self._running.site
            fault.moment = fault.moment or self._running.moment()
        self._report(fault)

    def run(self, machine: Machine, function: Function, arguments: Sequence[Any]) -> None:
        indices: Any = (index[::-1] for index in itertools.product(*map(range, machine.grid[::-1])))
        if machine.options.progress:
            indices = machine.options.progress(indices, math.prod(machine.grid))
        spinning: deque[tuple[Program, Iterator[object]]] = deque()
        for number, index in enumerate(indices):
            program = Program(machine, number, index)
            work = function.call(program, arguments)
            if self._resume(program, work):
                spinning.append((program, work))
        while spinning:
            program, rest = spinning.popleft()
            if self._resume(program, rest):
                spinning.append((program, rest))
                if all(other.fruitless_polls[2] > _HOPELESS_POLLS for other, _ in spinning):
                    message = "spins on global memory that no program is left to change"
                    raise program.moment().fault(message, [], Kind.DEADLOCK)
        self._running = None

    def _resume(self, program: Program, work: Iterator[object]) -> bool:
        """Runs a program until it ends or spins, and says whether it spins."""
        self._running = program
        with program.locating_faults():
            return any(True for _ in work)
