"""Running a whole exported program: XLA's CPU runs the host's part, and we run the kernels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import ArrayLike

from mosaic_opt.api.backends import TARGETS
from mosaic_opt.api.inspection import Inspection
from mosaic_opt.api.kernel_calls import KERNEL_TARGETS, KernelRunner
from mosaic_opt.api.simulation import ALLOWED_IN_PROGRAMS
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.launch import Results, RunOptions
from mosaic_opt.programs import cpu_forms, hlo, jax_internals, narrowing
from mosaic_opt.programs.callbacks import Callbacks
from mosaic_opt.programs.stored import Program, open_program, takes_platform_index
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.sim.errors import format_shape

_USUAL_PLATFORM = "tpu"
_RANDOM_INTEGER_LIMIT = 8


class ProgramLaunch:
    """The `Launch` of a program. It takes `in0`, `in1`, ..., and gives `out0`, `out1`, ..."""

    def __init__(self, host: Host, platform: str | None, options: RunOptions) -> None:
        self._host = host
        self._platform = platform
        target = options.target and resolve_target(TARGETS, options.target)
        allowed = [*options.allow, *ALLOWED_IN_PROGRAMS]
        self._options = replace(options, target=target, allow=allowed, progress=None)

    def random_operands(self, given: Mapping[str, ArrayLike], seed: int) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(array) for name, array in given.items()}
        with open_program(self._host) as program:
            for number, argument in _array_arguments(program).items():
                if f"in{number}" in arrays:
                    continue
                if not argument.type.has_static_shape:
                    raise program.error(f"in{number} has a symbolic size; give it with --args")
                shape, dtype = hlo.spec_of(argument)
                rng = np.random.default_rng([seed, number])
                if isinstance(argument.type.element_type, ir.IntegerType):
                    limit = min(
                        _RANDOM_INTEGER_LIMIT, 1 << max(argument.type.element_type.width - 1, 1)
                    )
                    arrays[f"in{number}"] = np.asarray(rng.integers(limit, size=shape), dtype)
                else:
                    arrays[f"in{number}"] = np.asarray(rng.standard_normal(shape), dtype)
        return arrays

    def run(self, operands: Mapping[str, ArrayLike]) -> Results:
        return self._run(operands, KernelRunner(options=self._options))

    def find_trouble(self, operands: Mapping[str, ArrayLike]) -> list[str]:
        """Runs it again, and returns the notes of the first call that has a NaN or the like."""
        quiet = replace(self._options, log=lambda text: None, warn=lambda warning: None)
        inspection = Inspection(find_nans=True)
        self._run(operands, KernelRunner(options=quiet, inspection=inspection))
        return next(iter(inspection.troubles), [])

    def _run(self, operands: Mapping[str, ArrayLike], runner: KernelRunner) -> Results:
        with open_program(self._host) as program:
            narrowing.keep_platform(program, self._choose_platform(program))
            arrays = _match_arguments(program, operands)
            if hlo.has_dynamic_shapes(program.module):
                narrowing.fix_shapes(program, {n: array.shape for n, array in arrays.items()})
            module, callbacks = program.module, Callbacks()
            if foreign := cpu_forms.find_foreign_calls(module, KERNEL_TARGETS):
                raise program.error(f"we cannot run the custom call {', '.join(foreign)}")
            cpu_forms.drop_placements(module)
            runner.prepare(module, callbacks, program.name)
            devices = jax_internals.cpu_devices(hlo.count_partitions(module), program.name)
            try:
                results = jax_internals.run_module(module, callbacks, [*arrays.values()], devices)
            except jax_internals.XlaError as error:
                raise program.error(f"XLA cannot run the program on a CPU: {error}") from None
        return Results({f"out{number}": result for number, result in enumerate(results)})

    def _choose_platform(self, program: Program) -> str:
        if self._platform is not None:
            return self._platform
        if _USUAL_PLATFORM in program.platforms:
            return _USUAL_PLATFORM
        if takes_platform_index(hlo.main_function(program.module)):
            listed = f": {', '.join(program.platforms)}" if program.platforms else ""
            raise program.error(f"choose one of the program's platforms with --platform{listed}")
        return next(iter(program.platforms), "")


def _array_arguments(program: Program) -> dict[int, ir.BlockArgument]:
    arguments = program.arguments
    if not all(isinstance(argument.type, ir.RankedTensorType) for argument in arguments.values()):
        raise program.error("the program takes a token, for effects that only its caller has")
    return arguments


def _match_arguments(program: Program, given: Mapping[str, ArrayLike]) -> dict[int, np.ndarray]:
    """Returns an array of the right type for each argument that the module takes."""
    arguments = _array_arguments(program)
    names = {f"in{number}" for number in (*arguments, *program.shapes)}
    if strays := [name for name in given if name.startswith("in") and name not in names]:
        raise program.error(f"the program has no argument {', '.join(strays)}")
    if missing := [f"in{n} ({arguments[n].type})" for n in arguments if f"in{n}" not in given]:
        remedy = "give them with --args, or have them made up with --random"
        raise program.error(f"the arguments lack {', '.join(missing)}; {remedy}")
    return {
        number: _convert(program, f"in{number}", np.asarray(given[f"in{number}"]), argument)
        for number, argument in arguments.items()
    }


def _convert(program: Program, name: str, array: np.ndarray, argument: ir.Value) -> np.ndarray:
    """Floats are rounded to the argument's type, but integers must fit."""
    shape, dtype = hlo.spec_of(argument)
    expected = f"but the program takes {argument.type}"
    if len(shape) != array.ndim or any(
        0 <= a != b for a, b in zip(shape, array.shape, strict=True)
    ):
        raise program.error(f"{name} has shape {format_shape(array.shape)}, {expected}")
    if array.dtype.type is np.void and array.itemsize == dtype.itemsize and not array.dtype.names:
        return array.view(dtype)  # This is how `np.savez` stores bfloat16.
    is_integer = isinstance(argument.type.element_type, ir.IntegerType)
    kinds = "biu" if is_integer else "biufc" if dtype.kind == "c" else "biuf"
    if array.dtype != dtype and array.dtype.kind not in kinds:
        raise program.error(f"{name} holds {array.dtype}, {expected}")
    converted = array.astype(dtype)
    if is_integer and (converted.astype(array.dtype) != array).any():
        raise program.error(f"{name} holds numbers that do not fit, {expected}")
    return converted
