"""Changing the kernels of a file, and writing them back into it or out of it."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mosaic_opt.api.backends import backend_of, backend_of_stored
from mosaic_opt.api.kernels import as_kernel, deserialize, write_bytecode
from mosaic_opt.api.retargeting import find_release, readers_of, retarget_to_first
from mosaic_opt.core.backend import Retargeted, resolve_target
from mosaic_opt.core.call import Aliases
from mosaic_opt.core.code import CodeForm, CodeOptions
from mosaic_opt.core.diagnostics import MosaicError
from mosaic_opt.core.ir import functions, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import run_pipeline
from mosaic_opt.core.version import version_numbers
from mosaic_opt.serde.framework.payload import Replacement
from mosaic_opt.serde.hosts.host import Host
from mosaic_opt.serde.hosts.stored_kernel import StoredKernel, open_kernels

OutputForm = Literal["text", "bytecode", "base64", "json", "ptx", "cubin"]
"""The forms in which one kernel is written alone."""


@dataclass(frozen=True, kw_only=True)
class Translation:
    """What to do to each kernel, in the order of the fields. docs/translate.md has the flags."""

    edit: Callable[[Kernel], Kernel] | None = None
    pipeline: str | None = None
    """Passes to run, written as for `--pass-pipeline`."""
    compile_for: str | None = None
    """The name of the chip to lower for."""
    entry_name: str | None = None
    """The kernel's name in the PTX."""
    alias: Aliases = ()
    """The operands and results that a launcher makes one buffer, besides those of the call."""
    strip_locations: bool = False
    for_jax: str | None = None
    """The name of the release of JAX that is to read the result."""
    version: int | None = None
    """The wire version to write."""
    warn: Callable[[str], None] = print

    @property
    def retargets(self) -> bool:
        return bool(self.for_jax or self.version)

    @property
    def changes(self) -> bool:
        """Whether there is anything to do."""
        steps = self.edit, self.pipeline, self.compile_for, self.strip_locations
        return self.retargets or any(steps)

    def rewrite(self, host: Host, choice: str | None = None) -> bytes:
        """Returns the file with the chosen kernels translated, each in the form that it had.

        With nothing to do, the kernels are read all the same, which checks them.
        """
        replacements = {}
        for stored in open_kernels(host, choice):
            if self.changes:
                replacements[stored.number - 1] = self._translate(
                    stored,
                    as_text=stored.is_text,
                    serializes=stored.version is not None,
                    has_config=stored.wire is not None and stored.payload.config is not None,
                )
            else:
                _read_kernel(stored)
        self._warn_of_newer_program(host)
        return host.rewrite(replacements)

    def emit(self, stored: StoredKernel, form: OutputForm) -> bytes:
        """Returns one translated kernel alone. Only text can be left deserialized."""
        if form == "ptx" or form == "cubin":
            (code,) = self.generate_code(stored, form).values()
            return code
        new = self._translate(
            stored, as_text=form == "text", serializes=form != "text", has_config=form == "json"
        )
        if form == "json":
            codec = backend_of_stored(stored).wire.codec
            return codec.write_json(new) + b"\n"
        if form == "base64":
            return base64.b64encode(new.body) + b"\n"
        return new.body

    def generate_code(self, stored: StoredKernel, form: CodeForm) -> Mapping[str, bytes]:
        """Returns the files that one kernel compiles to, by their names."""
        assert self.compile_for, "the command has checked it"
        kernel = _read_kernel(stored, with_call=form == "launcher")
        kernel, _ = replace(self, compile_for=None)._run_passes(kernel)
        options = CodeOptions(
            form=form, architecture=self.compile_for, entry_name=self.entry_name, warn=self.warn
        )
        return backend_of(kernel).generate_code(as_kernel(kernel, self.alias, ()), options)

    def _translate(
        self, stored: StoredKernel, *, as_text: bool, serializes: bool, has_config: bool
    ) -> Replacement:
        kernel = _read_kernel(stored, with_call=has_config and self.retargets)
        changed, is_lowered = self._run_passes(kernel)
        kernel, release, bytecode, config = changed, None, None, None
        if self.retargets:
            kernel, release, bytecode = self._retarget(changed)
        elif serializes:
            kernel, bytecode = _serialize_as_before(changed, stored, is_lowered)
        if has_config:
            config = backend_of(changed).wire.codec.fit_config(
                changed,
                release.name if release else None,
                lambda text: self.warn(f"{stored.where}: warning: {text}"),
            )
        if not as_text:
            return Replacement(bytecode or write_bytecode(kernel.module), is_lowered, config)
        with_locations = not self.strip_locations and stored.states_locations()
        text = str(kernel.module.get_asm(enable_debug_info=with_locations))
        return Replacement(text.encode(), is_lowered)

    def _run_passes(self, kernel: Kernel) -> tuple[Kernel, bool]:
        """Returns the changed kernel, and whether it has been lowered."""
        if self.edit:
            kernel = self.edit(kernel)
        if self.pipeline:
            kernel = run_pipeline(kernel, self.pipeline)
        is_lowered = False
        if self.compile_for:
            backend = backend_of(kernel)
            target = resolve_target(backend.targets.values(), self.compile_for)
            if lowered := backend.compile(kernel, target):
                kernel, is_lowered = lowered, True
        if self.strip_locations:
            kernel = run_pipeline(kernel, "strip-debuginfo")
        return kernel, is_lowered

    def _retarget(self, kernel: Kernel) -> Retargeted:
        """Serializes a kernel for the release, or else the wire version, that was asked for."""
        backend = backend_of(kernel)
        version = self.version or backend.wire.latest_version
        if self.for_jax:
            try:
                release = backend.releases.named(self.for_jax)
            except ValueError as error:
                raise MosaicError.at(kernel.source_name, str(error)) from None
            return retarget_to_first(kernel, [release], version)
        candidates = backend.releases.stopping_at(version)
        if not candidates:
            raise MosaicError.at(kernel.source_name, f"no release of JAX reads version {version}")
        retargeted = retarget_to_first(kernel, candidates, version)
        if retargeted.release != candidates[0]:
            self.warn(
                f"{kernel.source_name}: warning: not every reader of version {version} reads "
                f"'{kernel.name}': it needs JAX {retargeted.release.name} or later"
            )
        return retargeted

    def _warn_of_newer_program(self, host: Host) -> None:
        """Warns if the release that was asked for cannot read the program around the kernels."""
        if not (self.for_jax and host.stablehlo):
            return
        release = find_release(self.for_jax)
        if version_numbers(host.stablehlo) > version_numbers(release.stablehlo):
            self.warn(
                f"{host.file.name}: warning: the program itself is StableHLO {host.stablehlo}, "
                f"but JAX {release.name} reads up to {release.stablehlo}; only the kernels were "
                "retargeted, so export the program with that release"
            )


def _read_kernel(stored: StoredKernel, with_call: bool = False) -> Kernel:
    """Deserializes a module, and refuses valid MLIR that is no kernel, such as an empty file."""
    kernel = deserialize(stored, with_call=with_call)
    if not nested_ops(kernel.module):
        raise MosaicError.at(
            stored.where, "there is no kernel here: the input is empty, or its module is"
        )
    if not functions(kernel.module):
        raise MosaicError.at(stored.where, "there is no kernel here: this is MLIR with no function")
    return kernel


def _serialize_as_before(
    kernel: Kernel, stored: StoredKernel, is_lowered: bool
) -> tuple[Kernel, bytes | None]:
    """Serializes a changed kernel at the stored one's version, keeping what readers it can.

    Beside the kernel it returns its bytecode, if that was written for a particular release.
    """
    backend = backend_of(kernel)
    if is_lowered or stored.version is None:  # A compiler takes lowered ops only in today's forms.
        return backend.wire.serialize(kernel, backend.wire.latest_version), None
    readers = readers_of(stored)
    if not readers:
        return backend.wire.serialize(kernel, stored.version), None
    retargeted = retarget_to_first(kernel, backend.releases.since(readers[0]), stored.version)
    return retargeted.kernel, retargeted.bytecode
