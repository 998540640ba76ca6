"""Kernels straight from JAX, which is imported only here and only on first use."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mosaic_opt.api.backends import TPU, WIRE_FORMATS
from mosaic_opt.api.kernels import deserialize, open_bytes
from mosaic_opt.core.backend import resolve_target
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.version import version_numbers
from mosaic_opt.serde.hosts.host import InputFile
from mosaic_opt.serde.hosts.programs import STABLEHLO_TEXT, TextProgram, find_configs
from mosaic_opt.serde.hosts.stored_kernel import open_kernels

HOOKED_RELEASES = ("0.10.2", "0.12.1")
"""The first and last release in which we have tried the private names that we hook into."""


def jax_kernels(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Kernel]:
    """Returns the Pallas kernels that a function calls, in order.

    It runs nothing, and needs no chip. The function may be jitted already, and the arguments may be
    `jax.ShapeDtypeStruct`s.
    """
    jax = _import_jax("jax_kernels")
    # Jitting a jitted function again would trace its static arguments.
    jitted = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)
    traced = jitted.trace(*args, **kwargs)
    platform = "cuda" if _has_gpu_kernel(traced.jaxpr) else "tpu"
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    file = InputFile(text.encode(), f"<{getattr(function, '__name__', 'function')}>", WIRE_FORMATS)
    program = TextProgram(file, STABLEHLO_TEXT, find_configs(file))  # It may have no kernel.
    return [deserialize(stored) for stored in open_kernels(program)]


def _has_gpu_kernel(jaxpr: Any) -> bool:
    """Says whether a program calls Mosaic GPU, directly or by a Pallas kernel's settings."""
    inner_programs = _import_jax("jax_kernels", "jax.extend.core").jaxprs_in_params
    for equation in jaxpr.eqns:
        params = equation.params
        settings = [params.get("compiler_params"), params.get("mesh"), *params.get("meshes", ())]
        names = [equation.primitive.name, *(type(setting).__module__ for setting in settings)]
        if any("mosaic_gpu" in name for name in names):
            return True
        if any(map(_has_gpu_kernel, inner_programs(params))):
            return True
    return False


@contextmanager
def experimental_lowering(target: str) -> Iterator[None]:
    """Gives the Pallas kernels that JAX lowers inside the block our lowering, in place of libtpu's.

    Experimental: the output is simulated and compiled by libtpu, but has never run on a TPU.
    It affects every thread, and clears JAX's caches on the way in and out.
    """
    from mosaic_opt.api.translation import Translation  # Few commands need it as they start.

    caller = "experimental_lowering"
    target = resolve_target(TPU.targets.values(), target)
    jax = require_hooked_jax(caller, "lower the program, and use `mosaic-translate --compile`")
    translation = Translation(compile_for=target, for_jax=jax.__version__)
    config_class = _import_jax(caller, "jax._src.tpu_custom_call").CustomCallBackendConfig
    original = config_class.to_json

    def to_json(self: Any, *args: Any, **kwargs: Any) -> bytes:
        return translation.rewrite(open_bytes(original(self, *args, **kwargs), "<pallas_call>"))

    jax.clear_caches()
    config_class.to_json = to_json
    try:
        yield
    finally:
        config_class.to_json = original
        jax.clear_caches()


def require_hooked_jax(caller: str, remedy: str = "install one of those") -> ModuleType:
    """Returns JAX, if it is a release whose private names we know. The error is at `caller`."""

    jax = _import_jax(caller)
    first, last = HOOKED_RELEASES
    if not version_numbers(first) <= version_numbers(jax.__version__) <= version_numbers(last):
        message = f"this knows JAX {first} to {last}, and not {jax.__version__}"
        raise MosaicError.at(caller, f"{message}; {remedy}")
    return jax


def _import_jax(caller: str, module: str = "jax") -> ModuleType:
    """Imports a module of JAX. If it is missing, the error is at `caller`, and names the extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs JAX ({error}); install this package with its `jax` extra"
        raise MosaicError.at(caller, message) from None
