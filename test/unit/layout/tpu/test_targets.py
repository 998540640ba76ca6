"""The table of chips agrees with that of the installed JAX, for the chips that it knows."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from mosaic_opt.core.backend import resolve_target
from mosaic_opt.layout.tpu.targets import TARGETS

jax = pytest.importorskip("jax")
tpu_info = pytest.importorskip("jax._src.pallas.mosaic.tpu_info")

CHIPS = {str(chip.value): chip for chip in tpu_info.ChipVersion}
TYPES = {
    "f32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "i8": np.int8,
    "i4": ml_dtypes.int4,
}


@pytest.mark.parametrize("name", CHIPS)
def test_sizes_and_types(name):
    ours = TARGETS[resolve_target(TARGETS.values(), name)]
    theirs = tpu_info.get_tpu_info_for_chip(CHIPS[name], ours.tensor_cores)
    assert (ours.generation, ours.sublanes, ours.mxu_size) == (
        theirs.generation,
        theirs.num_sublanes,
        theirs.mxu_column_size,
    )
    assert (ours.vmem_mib << 20, ours.smem_bytes) == (
        theirs.vmem_capacity_bytes,
        theirs.smem_capacity_bytes,
    )
    sparse = theirs.sparse_core
    assert (ours.sparse_cores and ours.sparse_cores[:2]) == (
        sparse and (sparse.num_cores, sparse.num_subcores)
    )
    if ours.generation == 8 and jax.__version_info__ < (0, 12):
        return  # Its types were completed in a later release.
    for left, right in itertools.product(TYPES, TYPES):
        is_supported = theirs.is_matmul_supported(TYPES[left], TYPES[right])
        assert ours.multiplies(left, right) == is_supported, (left, right)


@pytest.mark.parametrize(
    ("name", "ours"), [("TPU v5 lite", "v5e"), ("v7x", "7x"), ("TPU v5", "v5p")]
)
def test_jax_s_names(name, ours):
    assert resolve_target(TARGETS.values(), name) == ours
