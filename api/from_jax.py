"""Kernels straight from JAX, which is imported only here and only on first use."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mosaic_opt.api.kernels import chip_named, deserialized
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.serde.hosts import programs
from mosaic_opt.serde.hosts.held import joined, opened, the_one
from mosaic_opt.serde.hosts.recognition import recognize

HOOKED_RELEASES = ("0.10.2", "0.12.1")
"""The first and last in which the private class that we hook into has been tried."""


def _jax(caller: str, module: str = "jax") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        message = f"this needs JAX ({error}); install this package with its `jax` extra"
        raise MosaicError.at(caller, message) from None


def jax_kernels(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[Kernel]:
    """The Pallas kernels that a function calls, in order. It needs no TPU, and runs nothing.

    The function may be jitted already. Arguments may be `jax.ShapeDtypeStruct`s.
    """
    jax, name = _jax("jax_kernels"), f"<{getattr(function, '__name__', 'function')}>"
    jitted = function if hasattr(function, "trace") else jax.jit(function)
    text = jitted.trace(*args, **kwargs).lower(lowering_platforms=("tpu",)).as_text()
    errors: list[MosaicError] = []
    host = programs.in_text(text.encode(), name, "StableHLO text")
    kernels = [deserialized(each) for each in opened(host, None, errors)]
    if errors:
        raise joined(errors)
    return kernels


@contextmanager
def experimental_lowering(target: str) -> Iterator[None]:
    """Pallas kernels that JAX lowers inside the block get our lowering, in place of libtpu's.

    Experimental: the output is simulated and compiled by libtpu, but has never run on a TPU.
    It affects every thread, and clears JAX's caches on the way in and out.
    """
    from mosaic_opt.api.translation import Translation
    from mosaic_opt.serde.framework.releases import numbers, release_named

    caller = "experimental_lowering"
    chip_named(target)
    jax, (first, last) = _jax(caller), HOOKED_RELEASES
    if not numbers(first) <= numbers(jax.__version__) <= numbers(last):
        raise MosaicError.at(
            caller,
            f"this knows JAX {first} to {last}, and not {jax.__version__}; "
            "lower the program, and give it to `mosaic-translate --compile`",
        )
    translation = Translation(compile_for=target, release=release_named(jax.__version__))
    config = _jax(caller, "jax._src.tpu_custom_call").CustomCallBackendConfig
    original = config.to_json

    def to_json(self: Any, *args: Any, **kwargs: Any) -> bytes:
        host = recognize(original(self, *args, **kwargs), "<pallas_call>")
        new = translation.in_place(the_one(host, None, "<pallas_call>"))
        return host.rewritten({0: new} if new else {})

    jax.clear_caches()
    config.to_json = to_json
    try:
        yield
    finally:
        config.to_json = original
        jax.clear_caches()
