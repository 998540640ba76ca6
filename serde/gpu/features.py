"""The features of Mosaic GPU modules, and the table of the JAX releases that know them.

`serde/framework/features.py` says what a feature is.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from mosaic_opt.dialects.gpu.host_calls import stated_widths
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.tokens import STRING
from mosaic_opt.serde.framework import features
from mosaic_opt.serde.framework.features import SMALL_FLOATS, FeatureUse
from mosaic_opt.serde.framework.releases import ReleaseTable
from mosaic_opt.serde.gpu.versions import ENVELOPE, SHARED_SINCE

COMMIT_INTRINSIC = "llvm.nvvm.tcgen05.commit"
"""How the names of these intrinsics begin. A release checks a name only when it compiles."""
COMMITS_BY_INTRINSIC = f"{COMMIT_INTRINSIC} on a shared address"
NEWER_REDUCTION_KIND = "#nvvm.reduction_kind"
NEWER_BARRIER_FORMS = "a test of a parity, or an arrival with a count or no result"
"""Before MLIR 22 the ops of the same names took only a state, and always gave one."""

DEFAULTS = {
    "isCTAOnly": ("false",),
    "mode": ("#nvvm.tma_load_mode<tile>", "#nvvm.tma_store_mode<tile>"),
    "relaxed": ("false",),
    "scope": ("#nvvm.mem_scope<cta>",),
    "shape": ("#nvvm.ld_st_matrix_shape<m = 8, n = 8>",),
    "eltType": ("#nvvm.ld_st_matrix_elt_type<b16>",),
    "abs": ("false",),
    "nan": ("false",),
}
"""What `nvvm` ops did before they had each of these attributes."""
_UPGRADED = {
    *("vector.extractelement", "vector.insertelement", "vector.splat"),
    *(f"{name}.shared" for name in SHARED_SINCE),
}
"""The releases that no longer have these ops still read them, by upgrading them."""

_TOKEN = re.compile(
    rf"{STRING}"  # Matched only to be skipped.
    r"|(?P<name>[#!]mosaic_gpu\.\w+)(?P<orders><orders_tensor_core)?"
    rf"|(?<![\w@.])(?:[\d?]+x)*(?P<small_float>{'|'.join(SMALL_FLOATS)})\b"
)


def of_text(text: str) -> set[str]:
    """Returns the features of a printed type or attribute.

    >>> sorted(of_text("memref<8xf8E5M2, #mosaic_gpu.tmem>"))
    ['#mosaic_gpu.tmem', 'f8E5M2']
    """
    return {
        token[0] if token["name"] else token["small_float"] for token in _TOKEN.finditer(text)
    } - {None}


def is_commit_intrinsic(op: ir.Operation) -> bool:
    name = op.attributes.get("intrin")
    return isinstance(name, ir.StringAttr) and name.value.startswith(COMMIT_INTRINSIC)


def is_newer_barrier_form(op: ir.Operation, name: str) -> bool:
    if name == "nvvm.mbarrier.test.wait":
        parity = ir.IntegerType.get_signless(32, op.context)
        return any(operand.type == parity for operand in op.operands)
    return name == "nvvm.mbarrier.arrive" and (len(op.operands) > 1 or not op.results)


def _of_op(op: ir.Operation, name: str) -> Iterator[str]:
    yield name
    if is_newer_barrier_form(op, name):
        yield NEWER_BARRIER_FORMS
    if name == "llvm.call_intrinsic" and is_commit_intrinsic(op):
        yield COMMITS_BY_INTRINSIC


def of_ops(module: ir.Operation) -> Iterator[FeatureUse]:
    """Yields every use of a feature in a serialized module."""
    return features.of_module(module, ENVELOPE, _of_op, of_text)


def needs(module: ir.Operation) -> Iterator[tuple[ir.Operation, str]]:
    """Yields each feature that a module's reader has to know, after the first op that needs it."""
    for call, _ in stated_widths(module)[:1]:
        yield call, "a width as the type of a TMA descriptor"
    seen = set(_UPGRADED)
    for op, feature, key in of_ops(module):
        is_discardable = key and feature not in RELEASES.known_to_any
        if feature not in seen and not is_discardable:
            seen.add(feature)
            yield op, feature


RELEASES = ReleaseTable(Path(__file__).with_name("releases.json"), needs)
"""What each release of JAX reads. `scripts/survey_gpu_releases.py` writes the file."""
