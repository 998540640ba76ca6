"""Mosaic TPU as a backend.

Every command imports this module as it starts. So the simulator, the reports and all that
retargeting needs are imported on first use.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mosaic_opt.core.backend import Retargeted
from mosaic_opt.core.diagnostics import MosaicError, locating_errors
from mosaic_opt.core.ir import functions, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.core.pipelines import copy_kernel, run_pipeline
from mosaic_opt.core.version import version_numbers
from mosaic_opt.dialects.tpu.attributes import CoreType, stated_core_type
from mosaic_opt.dialects.tpu.convention import (
    KernelFunction,
    Signature,
    count_inputs,
    find_kernels,
)
from mosaic_opt.dialects.tpu.symbolic import hide_placeholders, placeholders
from mosaic_opt.layout.tpu.targets import (
    TARGETS,
    Target,
    describe_lack_of_sparse_cores,
    describe_other_vregs,
)
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu import passes  # noqa: F401  # It registers the passes.
from mosaic_opt.serde.tpu import config_fields
from mosaic_opt.serde.tpu.wire import WIRE_FORMAT

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from mosaic_opt.core.code import CodeOptions
    from mosaic_opt.core.launch import Launch, RunOptions
    from mosaic_opt.core.report import ExplainOptions, ProfileOptions, Report
    from mosaic_opt.core.sections import Picture
    from mosaic_opt.reports.profile import ProfileJson
    from mosaic_opt.serde.framework.releases import Release, ReleaseTable


class TpuBackend:
    """The `Backend` of kernels in the `tpu` dialect."""

    name = "tpu"
    wire = WIRE_FORMAT
    targets: Mapping[str, Target] = TARGETS

    @property
    def releases(self) -> ReleaseTable:
        from mosaic_opt.serde.tpu.features import RELEASES

        return RELEASES

    def owns(self, module: ir.Operation) -> bool:
        """A TPU kernel may have no `tpu` op at all, so this backend takes what no other does."""
        return True

    def signature(self, kernel: Kernel) -> Signature:
        with locating_errors(kernel.module, kernel.source_name):
            found = list(map(KernelFunction.of, find_kernels(kernel.module)))
            signature = found[0].signature(count_inputs(found, kernel.call))
        return hide_placeholders(signature, placeholders(kernel.module))

    def spans_devices(self, kernel: Kernel) -> bool:
        asks_for_its_id = any(op.name == "tpu.device_id" for op in nested_ops(kernel.module))
        return asks_for_its_id or config_fields.communicates(kernel)

    def with_sizes_of(
        self, kernel: Kernel, operands: Mapping[str, ArrayLike], devices: int | None = None
    ) -> Kernel:
        from mosaic_opt.sim.tpu.sizes import with_sizes_of

        return with_sizes_of(kernel, operands, devices)

    def lower(self, kernel: Kernel, target: str) -> Kernel:
        """Lowers the TensorCore's function. One whose config turns the passes off stays."""
        if not config_fields.needs_layout_passes(kernel.config):
            return kernel
        if not TARGETS[target].can_be_lowered_for:
            raise MosaicError.at(kernel.source_name, describe_other_vregs(TARGETS[target]))
        return run_pipeline(kernel, f"tpu-compile{{target={target}}}")

    def compile(self, kernel: Kernel, target: str) -> Kernel | None:
        """Lowers a TensorCore's kernel to vreg ops. A SparseCore's is left to libtpu."""
        chip = TARGETS[target]
        core_types = set(map(stated_core_type, functions(kernel.module).values()))
        has_sparse_cores = bool(core_types - {None, CoreType.TENSOR_CORE})
        if has_sparse_cores and chip.sparse_cores is None:
            raise MosaicError.at(kernel.source_name, describe_lack_of_sparse_cores(chip))
        if has_sparse_cores and CoreType.TENSOR_CORE in core_types:
            # One flag turns libtpu's layout passes off for all of a module, the SparseCore's too.
            raise MosaicError.at(
                kernel.source_name,
                "a module for both a TensorCore and a SparseCore cannot be compiled in place; "
                "choose the other kernels with --kernel",
            )
        if has_sparse_cores or not config_fields.needs_layout_passes(kernel.config):
            return None
        return self.lower(kernel, target)

    def retarget(self, kernel: Kernel, release: Release, version: int) -> Retargeted:
        """Rewrites the ops that the release lacks, downgrades, and undoes unversioned changes."""
        from mosaic_opt.passes.tpu.older_ops import rewrite_for
        from mosaic_opt.serde.tpu import older_forms

        kernel = copy_kernel(kernel)
        with locating_errors(kernel.module, kernel.source_name):
            rewrite_for(kernel.module, release.knows, version_numbers(release.name))
        kernel = self.wire.serialize(kernel, version, released_only=True)
        with locating_errors(kernel.module, kernel.source_name):
            older_forms.fit(kernel.module, release)
        return Retargeted(kernel, release, older_forms.write(kernel.module, release))

    def find_lost_precision(self, before: Kernel, after: Kernel) -> list[str]:
        from mosaic_opt.dialects.tpu.precision import find_lost_precision

        return find_lost_precision(before.module, after.module)

    def launch(self, kernel: Kernel, options: RunOptions) -> Launch:
        from mosaic_opt.sim.tpu.simulation import Simulation

        return Simulation(kernel, options)

    def launch_on_chip(self, kernel: Kernel, options: RunOptions) -> Launch:
        raise MosaicError.at(kernel.source_name, "this kernel is for a TPU, and not for a GPU")

    def generate_code(self, kernel: Kernel, options: CodeOptions) -> Mapping[str, bytes]:
        message = f"--emit={options.form} is for a GPU's kernel, and this one is for a TPU"
        raise MosaicError.at(kernel.source_name, message)

    def explain(self, kernel: Kernel, options: ExplainOptions) -> Report:
        from mosaic_opt.reports.tpu.explanation import explain

        return explain(kernel, options)

    def profile(
        self, kernel: Kernel, targets: Sequence[str], options: ProfileOptions
    ) -> Mapping[str, ProfileJson]:
        from mosaic_opt.reports.tpu.profile import profile

        return profile(kernel, targets, options)

    def draw_layout(self, layout: str, shape: str, max_panels: int) -> Picture | None:
        from mosaic_opt.reports.tpu.layouts import draw_from_text

        return draw_from_text(layout, shape, max_panels)
