"""A config that we write has the fields that its kernel needs, and that its release knows."""

from dataclasses import replace

import pytest
from support import ROOT, SOFTMAX

import mosaic_opt
from mosaic_opt.core.call import Call
from mosaic_opt.serde.tpu.config_fields import KEY, describe_call, fit_config


def fitted(fields, release, **outer):
    """Returns the inner fields of a config that was fitted to a release, and the warnings."""
    kernel, warnings = replace(mosaic_opt.load(SOFTMAX), config={KEY: fields, **outer}), []
    return fit_config(kernel, release, warnings.append)[KEY], warnings


def test_a_new_config_says_that_the_kernel_communicates():
    remote = mosaic_opt.load(ROOT / "test" / "kernels" / "dma_remote.jax-0.12.1.mlirbc")
    assert fit_config(remote, None, print)[KEY]["has_communication"]
    assert "has_communication" not in fit_config(mosaic_opt.load(SOFTMAX), None, print)[KEY]


def test_a_newer_hint_is_dropped_silently():
    fields = {"cost_estimate": {"flops": 1, "remote_bytes_transferred": 2}}
    assert fitted(fields, "0.6.2") == ({"cost_estimate": {"flops": 1}}, [])
    assert fitted(fields, "0.8.0") == (fields, [])


def test_a_newer_flag_is_dropped_with_a_warning():
    fields, (warning,) = fitted({"disable_bounds_checks": True}, "0.5.0")
    assert fields == {}
    assert "JAX 0.5.0 has no disable_bounds_checks" in warning


def test_a_newer_field_takes_its_older_form():
    fields = {"output_memory_space_colors": [{"shape_index": [1], "color": 1}]}
    older, _ = fitted(fields, "0.6.2")
    assert older == {"output_memory_colors": [-1, 1]}
    for form in fields, older:
        assert describe_call(form, Call()).memory_spaces == {"out1": "vmem"}


def test_a_field_that_the_kernel_depends_on_is_refused():
    with pytest.raises(mosaic_opt.MosaicError, match=r"sparse_core_config needs JAX 0\.8\.2"):
        fitted({}, "0.7.0", sparse_core_config={"tiling": "TILING_SPARSE_CORE"})


def test_an_operand_that_is_placed_in_vmem_is_outside_the_limit():
    kernel = mosaic_opt.parse("""
    func.func @main(%x: memref<8192x1024xf32, #tpu.memory_space<vmem>>, %out: memref<8x128xf32>) {
      return
    }""")
    placed = replace(kernel, call=Call(memory_spaces={"in0": "vmem"}))
    scoped, outside = (
        mosaic_opt.explain(each, "v5e", memory_only=True)["targets"][0]["memory"]["vmem"]
        for each in (kernel, placed)
    )
    assert (scoped["verdict"], scoped["placed_bytes"]) == ("cannot fit", 0)
    assert (outside["verdict"], outside["placed_bytes"]) == ("fits", 32 << 20)
