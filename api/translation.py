"""Changing the kernels of a file, and writing them back or out."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mosaic_opt.api import retargeting
from mosaic_opt.api.kernels import deserialized, serialized
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import functions
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.dialects.tpu.attributes import CoreType
from mosaic_opt.serde.framework import releases
from mosaic_opt.serde.framework.releases import Release
from mosaic_opt.serde.hosts import recognition
from mosaic_opt.serde.hosts.held import Held
from mosaic_opt.serde.hosts.host import Host, Replacement
from mosaic_opt.serde.tpu import older_forms
from mosaic_opt.serde.tpu import payload as config
from mosaic_opt.serde.tpu.versions import LATEST_VERSION

Form = Literal["text", "bytecode", "base64", "json"]


@dataclass(frozen=True)
class Translation:
    """What to do to each kernel, in this order."""

    pipeline: str | None = None
    compile_for: str | None = None
    strip_locations: bool = False
    release: Release | None = None
    version: int | None = None
    warn: Callable[[str], None] = print

    @property
    def retargets(self) -> bool:
        return bool(self.release or self.version)

    @property
    def changes(self) -> bool:
        return bool(self.retargets or self.pipeline or self.compile_for or self.strip_locations)

    def check_program(self, host: Host, name: str) -> None:
        needed = releases.numbers(host.stablehlo or "")
        if self.release and needed > releases.numbers(self.release.stablehlo):
            self.warn(
                f"{name}: warning: the program itself is StableHLO {host.stablehlo}, "
                f"but JAX {self.release.name} reads up to {self.release.stablehlo}; only the "
                "kernels were retargeted, so export the program with that release"
            )

    def in_place(self, held: Held) -> Replacement | None:
        """None if the kernel is to stay as it is. It is read all the same."""
        if not self.changes:
            _kernel_in(held)
            return None
        return self._of(held, held.is_text, serializes=held.version is not None)

    def written(self, held: Held, form: Form) -> bytes:
        """One kernel, with nothing around it."""
        new = self._of(held, form == recognition.TEXT, serializes=form != recognition.TEXT)
        if form == recognition.JSON:
            old = held.stored.config
            text = config.rewritten(json.dumps(old), new) if old else config.new_config(new)
            return f"{text}\n".encode()
        return base64.b64encode(new.body) + b"\n" if form == recognition.BASE64 else new.body

    def _of(self, held: Held, as_text: bool, serializes: bool) -> Replacement:
        kernel = _kernel_in(held)
        if self.pipeline:
            kernel = run_pipeline(kernel, self.pipeline)
        is_lowered = bool(self.compile_for) and _needs_lowering(kernel)
        if is_lowered:
            kernel = run_pipeline(kernel, f"tpu-compile{{target={self.compile_for}}}")
        if self.strip_locations:
            kernel = run_pipeline(kernel, "strip-debuginfo")

        release = None
        if self.retargets or serializes:
            kernel, release = self._serialized(held, kernel, is_lowered)
        if not as_text:
            return Replacement(older_forms.write(kernel.module, release), is_lowered)
        has_locations = not self.strip_locations and (
            not held.is_text or b"loc(" in held.stored.body
        )
        text = str(kernel.module.get_asm(enable_debug_info=has_locations))
        return Replacement(text.encode(), is_lowered)

    def _serialized(
        self, held: Held, kernel: Kernel, is_lowered: bool
    ) -> tuple[Kernel, Release | None]:
        """Unless told otherwise it keeps its version, and its readers as far as it can."""
        version = self.version or LATEST_VERSION
        if self.release:
            return retargeting.for_the_first_of(kernel, [self.release], version)
        if self.version:
            candidates = retargeting.readers_of_version(version)
            kernel, release = retargeting.for_the_first_of(kernel, candidates, version)
            if release != candidates[0]:
                self.warn(
                    f"{kernel.source_name}: warning: not every reader of version {version} reads "
                    f"'{held.name}': it needs JAX {release.name} or later"
                )
            return kernel, release
        if is_lowered or not held.version:  # libtpu takes vreg ops only in today's forms.
            return serialized(kernel), None
        if not (readers := releases.readers(held)):
            return serialized(kernel, held.version), None
        later = releases.releases()[releases.releases().index(readers[0]) :]
        return retargeting.for_the_first_of(kernel, later, held.version)


def _kernel_in(held: Held) -> Kernel:
    if not functions((kernel := deserialized(held)).module):
        raise MosaicError.at(held.where, "there is no kernel here: this is MLIR with no function")
    return kernel


def _needs_lowering(kernel: Kernel) -> bool:
    """One flag turns libtpu's layout passes off for all of a module, a SparseCore's too."""
    types = {
        CoreType.of(each.attributes.get("tpu.core_type"))
        for each in functions(kernel.module).values()
    }
    has_sparse_cores = bool(types - {None, CoreType.TENSOR_CORE})
    if has_sparse_cores and CoreType.TENSOR_CORE in types:
        message = "a module for both a TensorCore and a SparseCore cannot be compiled in place"
        raise MosaicError.at(
            kernel.source_name, f"{message}; choose the other kernels with --kernel"
        )
    call = kernel.config.get(config.KEY, {})
    return not has_sparse_cores and call.get("needs_layout_passes") is not False
