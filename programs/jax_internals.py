"""All that touches JAX's private names. It has been tried with 0.10.2, 0.11.1 and 0.12.1.

To stand in for a chip, three things are changed:

- The CPU's devices answer as the chip's do.
- Pallas's calls lower on the CPU as they do for the chip, to a custom call with a Mosaic module.
- Just before XLA compiles a program, those custom calls become callbacks.

So a program's text is what the chip would get, and a program that was exported runs too.
"""

import dataclasses
import inspect
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax._src import compiler, config, debugging, lib, tpu_custom_call, xla_bridge
from jax._src.export import _export
from jax._src.interpreters import mlir, pxla
from jax._src.lax import lax
from jax._src.lax.control_flow import conditionals
from jax._src.lib import _jax, lapack, xla_client
from jax._src.pallas import mpmd, pallas_call
from jax._src.sharding_impls import GSPMDSharding
from jaxlib.mlir import ir

from mosaic_opt.core.backend import JaxDevice
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.programs import hlo
from mosaic_opt.programs.callbacks import Callbacks

Prepare = Callable[[ir.Module, Callbacks], None]
"""Edits a program in place so that a CPU can run it, and adds the callbacks that it then needs."""
Rule = Callable[..., Any]
XlaError = jax.errors.JaxRuntimeError

_FLAGS_OF_LIBTPU = ("xla_tpu_", "xla_jf_", "xla_mosaic_", "xla_sc_", "xla_msa_", "xla_xprof_")
_CUDA_VERSION = 13_000
_A_DAY = 24 * 60 * 60
_PATIENT_COLLECTIVES = {
    "xla_cpu_collective_call_warn_stuck_seconds": _A_DAY,
    "xla_cpu_collective_call_terminate_timeout_seconds": _A_DAY,
}
"""XLA would end the process if a device came 40 s late, which a simulated kernel can make it."""


# Programs.


def make_context() -> ir.Context:
    """Returns a context with the dialects of a JAX program."""
    return mlir.make_ir_context()


def read_portable(artifact: bytes) -> ir.Module:
    """Reads StableHLO's versioned bytecode, into the current context."""
    return _jax.mlir.deserialize_portable_artifact(artifact)


def write_portable(module: ir.Module, version: str) -> bytes:
    return bytes(_jax.mlir.serialize_portable_artifact(module, version, True))


def with_vjp(exported: Any, vjp: Any) -> Any:
    """Returns an export with this one as its derivative, or with none for None."""
    return dataclasses.replace(exported, _get_vjp=vjp and (lambda _: vjp))


def refine_shapes(module: ir.Module) -> ir.Module:
    """Runs StableHLO's refinement, which also checks the constraints. Raises `ValueError`."""
    try:
        refined = mlir.refine_polymorphic_shapes(module)
    except ValueError as error:
        raise ValueError(str(error.__cause__)) from None
    return ir.Module.parse(mlir.module_to_bytecode(refined), module.context)


def evaluate_size(size: Any, sizes: Mapping[str, int]) -> int:
    """Returns an entry of a symbolic shape, at some values of its variables."""
    return size if isinstance(size, int) else int(size._evaluate(sizes))


def cpu_devices(count: int | None, caller: str) -> Sequence[Any]:
    """Starts JAX with this many CPU devices, unless it has started, and returns that many."""
    if count is not None and not xla_bridge.backends_are_initialized():
        jax.config.update("jax_num_cpu_devices", max(count, xla_bridge.num_cpu_devices.value))
    devices = jax.devices("cpu")
    if count is not None and len(devices) < count:
        raise MosaicError.at(
            caller,
            f"this needs {count} CPU devices, but JAX has already started with {len(devices)}; "
            f"set JAX_NUM_CPU_DEVICES={count}, or call "
            f"jax.config.update('jax_num_cpu_devices', {count}) before JAX first computes",
        )
    return list(devices[:count])


def run_module(
    module: ir.Module, callbacks: Callbacks, arguments: Sequence[np.ndarray], devices: Sequence[Any]
) -> list[np.ndarray]:
    """Compiles and runs a program. The arguments and the results are whole arrays."""
    lapack._lapack.initialize()  # Lowering for the CPU would have.
    assignment = np.array(devices).reshape(1, -1)
    options = compiler.get_compile_options(
        1, len(devices), assignment, env_options_overrides=_PATIENT_COLLECTIVES
    )
    options.executable_build_options.use_shardy_partitioner = bool(hlo.find_ops(module, "sdy.mesh"))
    executable = devices[0].client.compile_and_load(
        module, xla_client.DeviceList(tuple(devices)), options, callbacks.functions
    )

    def shardings(chosen: Sequence[Any] | None, count: int) -> list[Any]:
        if len(devices) == 1 or not chosen:
            return [GSPMDSharding.get_replicated(devices)] * count
        return [GSPMDSharding(devices, sharding) for sharding in chosen]

    inputs = shardings(executable.get_parameter_shardings(), len(arguments))
    shapes = [type.shape for type in hlo.result_types(module)]
    outputs = shardings(executable.get_output_shardings(), len(shapes))
    with callbacks.running(), jax.enable_x64(True):
        placed = jax.device_put(list(arguments), inputs)
        shards = executable.execute_sharded(placed).disassemble_into_single_device_arrays()
        results = map(jax.make_array_from_single_device_arrays, map(tuple, shapes), outputs, shards)
        return list(map(np.array, results))


# Standing in for a chip.


@contextmanager
def standing_in_for(
    chip: JaxDevice, devices: Sequence[Any], prepare: Prepare, after_run: Callable[[], None]
) -> Iterator[None]:
    """Has these CPU devices behave as a chip's, in every thread. It clears JAX's caches twice.

    `after_run` is called in the caller's thread, each time that a program with callbacks has ended.
    """
    with ExitStack() as undo:
        undo.callback(jax.clear_caches)
        for patch in (
            *_device_patches(chip, devices),
            mock.patch.dict(mlir._platform_specific_lowerings["cpu"], _lowering_rules(chip)),
            mock.patch.object(
                pxla.UnloadedMeshExecutable, "from_hlo", _compiler(prepare, after_run)
            ),
        ):
            undo.enter_context(patch)
        undo.enter_context(_device_under_test(chip.platform))
        if chip.compiler == "cuda":
            undo.enter_context(_cuda_libraries())
            undo.enter_context(_callbacks_on_the_cpu())
        jax.clear_caches()
        yield


def _device_patches(chip: JaxDevice, devices: Sequence[Any]) -> Iterator[Any]:
    """The devices form a mesh that is as square as their number allows."""
    client, count = devices[0].client, len(devices)
    width = max(size for size in range(1, math.isqrt(count) + 1) if count % size == 0)
    facts = {
        "platform": chip.platform,
        "device_kind": chip.kind,
        **chip.facts,
        "coords": property(lambda device: [device.id % width, device.id // width, 0]),
    }
    for name, value in facts.items():
        yield mock.patch.object(xla_client.Device, name, value, create=True)
    for name in "devices", "local_devices":
        yield mock.patch.object(type(client), name, lambda self: list(devices))
    for name in "device_count", "local_device_count":
        yield mock.patch.object(type(client), name, lambda self: count)
    yield mock.patch.object(jax, "default_backend", lambda: chip.platform)
    yield mock.patch.object(xla_bridge, "_default_backend", client)
    yield mock.patch.dict(xla_bridge._backends, {chip.compiler: client})
    if chip.compiler == "cuda":
        yield mock.patch.object(type(client), "platform_version", f"cuda {_CUDA_VERSION}")


def _callbacks_on_the_cpu() -> Any:
    """Returns a patch for the callback that Mosaic GPU's profiler puts after its kernel."""
    primitive, tables = debugging.debug_callback_p, mlir._platform_specific_lowerings
    entry = tables["cpu"][primitive]

    def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
        module_context = ctx.module_context.replace(platforms=("cpu",))
        return entry.rule(ctx.replace(module_context=module_context), *operands, **params)

    return mock.patch.dict(tables["cuda"], {primitive: type(entry)(lower, entry.inline)})


@contextmanager
def _cuda_libraries() -> Iterator[None]:
    """Stands in for the module of which JAX's own kernels ask the version of CUDA.

    JAX's modules import it by name, some of them inside the block, so each has to be changed.
    """
    real, stand_in = lib.cuda_versions, SimpleNamespace()
    stand_in.cuda_runtime_get_version = stand_in.cuda_driver_get_version = lambda: _CUDA_VERSION

    def replace(old: object, new: object) -> None:
        for name, module in list(sys.modules.items()):
            if name.startswith("jax.") and vars(module).get("cuda_versions", ...) is old:
                vars(module)["cuda_versions"] = new

    replace(real, stand_in)
    try:
        yield
    finally:
        replace(stand_in, real)


@contextmanager
def _device_under_test(platform: str) -> Iterator[None]:
    """Tells JAX's own test utilities, which many suites use, which platform this is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            from jax._src import test_util
    except ImportError:  # They need absl, so no test can be using them.
        yield
        return
    before = test_util._TEST_DUT.value
    config.update("jax_test_dut", platform)
    try:
        yield
    finally:
        config.update("jax_test_dut", before)


def _lowering_rules(chip: JaxDevice) -> dict[Any, Any]:
    """Returns the CPU's new entries in JAX's table of lowering rules."""
    platform = chip.compiler

    def on_the_chip(rule: Rule, applies: Callable[[dict[str, Any]], bool]) -> Rule:
        def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
            if tuple(ctx.module_context.platforms) == ("cpu",) and applies(params):
                module_context = ctx.module_context.replace(platforms=(platform,))
                ctx = ctx.replace(module_context=module_context, platforms=None)
            return rule(ctx, *operands, **params)

        return lower

    def taking_its_branch(rule: Rule, key: str) -> Rule:
        """`lax.platform_dependent` takes the chip's branch, if there is one."""

        def lower(ctx: Any, *operands: Any, **params: Any) -> Any:
            branches = params.get(key) or ()
            is_for_the_cpu = tuple(ctx.module_context.platforms) == ("cpu",)
            if is_for_the_cpu and any(platform in (names or ()) for names in branches):
                params[key] = tuple(
                    names and (("cpu",) if platform in names else (platform,)) for names in branches
                )
            return rule(ctx, *operands, **params)

        return lower

    def is_compiled(params: dict[str, Any]) -> bool:
        return not params["interpret"]

    def is_exported_for_it(params: dict[str, Any]) -> bool:
        return platform in params["exported"].platforms

    wrappers: dict[Any, tuple[Callable[[Rule, Any], Rule], Any]] = {
        pallas_call.pallas_call_p: (on_the_chip, is_compiled),
        mpmd.mpmd_map_p: (on_the_chip, is_compiled),
        _export.call_exported_p: (on_the_chip, is_exported_for_it),
        conditionals.platform_index_p: (taking_its_branch, "platforms"),
        conditionals.cond_p: (taking_its_branch, "branches_platforms"),
    }
    entries = {}
    for primitive, (wrap, argument) in wrappers.items():
        entry = mlir._lowerings[primitive]
        entries[primitive] = type(entry)(wrap(entry.rule, argument), entry.inline)
    chips_own = mlir._platform_specific_lowerings[platform]
    for primitive in _kernel_primitive(platform), lax.empty_p:
        if primitive in chips_own:
            entries[primitive] = chips_own[primitive]
    return entries


def _kernel_primitive(platform: str) -> Any:
    """Returns the primitive that lowers to a platform's custom call."""
    if platform == "tpu":
        return tpu_custom_call.tpu_custom_call_p
    try:
        from jax.experimental.mosaic.gpu import core
    except ImportError as error:
        message = f"JAX's Mosaic GPU cannot be imported ({error}); install our `jax` extra"
        raise MosaicError.at("simulate", message) from None
    return core.mosaic_gpu_p


def _compiler(prepare: Prepare, after_run: Callable[[], None]) -> Any:
    """Returns a replacement for the function through which JAX compiles every program."""
    original = pxla.UnloadedMeshExecutable.from_hlo
    signature = inspect.signature(original)

    def from_hlo(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        module, shapes = given["hlo"], given.get("shape_poly_state")
        if shapes is not None and shapes.uses_dim_vars:
            module, given["shape_poly_state"] = mlir.refine_polymorphic_shapes(module), None
        with module.context, ir.Location.unknown():
            # JAX keeps the module, to show it and to compile it again.
            given["hlo"] = ir.Module.parse(mlir.module_to_bytecode(module))
            callbacks = Callbacks(first_index=len(given["host_callbacks"]))
            prepare(given["hlo"], callbacks)
        flags = dict(given["compiler_options_kvs"])
        flags = {name: flags[name] for name in flags if not name.startswith(_FLAGS_OF_LIBTPU)}
        if callbacks.functions:
            given["host_callbacks"] = [*given["host_callbacks"], *callbacks.functions]
            flags |= _PATIENT_COLLECTIVES
        given["compiler_options_kvs"] = tuple(flags.items())
        executable = original(**given)
        if callbacks.functions:
            executable._unsafe_call = _Runner(executable.unsafe_call, callbacks, after_run)
        return executable

    return staticmethod(from_hlo)


class _Runner:
    """Runs a compiled program to its end, so that its errors are raised where it was called.

    JAX's fast paths in C++ would go around this, but they are only for runners of JAX's own class.
    """

    def __init__(self, run: Any, callbacks: Callbacks, after_run: Callable[[], None]) -> None:
        self._run = run
        self._callbacks = callbacks
        self._after_run = after_run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def __call__(self, *arguments: Any) -> Any:
        with self._callbacks.running():
            results = jax.block_until_ready(self._run(*arguments))
            jax.effects_barrier()
        self._after_run()
        return results
