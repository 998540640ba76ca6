"""Pallas's GPU kernels, as JAX lowers them: simulated, explained, and rewritten in programs."""

import functools
import importlib
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BUILD

import mosaic_opt
from mosaic_opt import MosaicError

jax = pytest.importorskip("jax")
pytest.importorskip("absl")
kernels = importlib.import_module("pallas_gpu_kernels")

ROWS = np.arange(6 * 256, dtype=np.float32).reshape(6, 256)


def small_integers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float16)


def command(*words):
    done = subprocess.run(
        [BUILD / "bin" / words[0], *map(os.fspath, words[1:])], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def place_of(comment):
    """Returns the file and the line of a kernel that end with this comment."""
    lines = Path(kernels.__file__).read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return f"pallas_gpu_kernels.py:{number}:"


@pytest.mark.parametrize(("target", "capability"), [("sm_90a", "9.0"), ("b200", "10.0")])
def test_jax_has_the_gpu_only_inside_the_block(target, capability):
    with mosaic_opt.simulate(target, devices=1, warn=pytest.fail) as simulated:
        assert (jax.default_backend(), jax.devices()[0].compute_capability) == ("gpu", capability)
        np.testing.assert_array_equal(jax.vmap(kernels.add_one)(ROWS[None]), ROWS[None] + 1)
    assert simulated.calls.total() == 1
    assert jax.devices()[0].platform == "cpu"
    assert "cuda" not in jax.devices()[0].client.platform_version


@pytest.mark.parametrize("seed", range(3))
def test_a_pipelined_wgmma(seed):
    a, b = small_integers(128, 320), small_integers(320, 64)
    with mosaic_opt.simulate("sm_90a", devices=1, seed=seed, warn=pytest.fail):
        np.testing.assert_array_equal(kernels.hopper_matmul(a, b), np.float32(a) @ b)


def test_a_pair_must_free_its_tensor_memory_together():
    a, b = small_integers(256, 64), small_integers(64, 128)
    with mosaic_opt.simulate("sm_100a", devices=1, warn=pytest.fail):
        np.testing.assert_array_equal(kernels.pair_matmul(a, b), [np.float32(a) @ b] * 2)
        (kernel,) = mosaic_opt.jax_kernels(
            functools.partial(kernels.pair_matmul, frees_locally=True), a, b
        )
    for seed in range(3):
        with pytest.raises(MosaicError) as caught:
            mosaic_opt.run(kernel, mosaic_opt.random_operands(kernel), seed=seed, keep_going=True)
        assert "the tensor memory of block (1, 0, 0) in a data race" in str(caught.value)
        assert place_of("The read.") in str(caught.value)


def test_a_work_index_must_be_read_before_the_next_is_asked_for():
    with mosaic_opt.simulate("sm_100a", devices=1, warn=pytest.fail):
        np.testing.assert_array_equal(kernels.steal_rows(ROWS), ROWS + 1)
        with pytest.raises(MosaicError, match=r"shared memory .* in a data race") as caught:
            kernels.steal_rows(ROWS, waits_for_readers=False)
    assert place_of("The overwriting.") in str(caught.value)
    assert place_of("The index.") in str(caught.value)


def test_a_kernel_has_the_name_of_its_function():
    (kernel,) = mosaic_opt.jax_kernels(kernels.add_one, ROWS)
    assert kernel.name == "add_one"
    assert "@add_one_mosaic_gpu(" in str(kernel.module)


def test_a_tiled_descriptor_is_recovered():
    x = small_integers(256, 512)
    (kernel,) = mosaic_opt.jax_kernels(kernels.copy_tile, x)
    (descriptor,) = mosaic_opt.explain(kernel)["descriptors"]
    found = [descriptor[key] for key in ("operand", "type", "sizes", "strides", "box", "swizzle")]
    assert found == ["in0", "f16", [32, 8, 8, 64], [4096, 64, 512, 1], [8, 1, 8, 64], 128]
    results = mosaic_opt.run(kernel, mosaic_opt.random_operands(kernel, given={"in0": x}))
    np.testing.assert_array_equal(results["out0"], x[64:128, 128:192])


@pytest.mark.parametrize(
    ("cluster", "axis", "rows", "masks", "size"),
    [
        ((4,), "a", 8, [0xF] * 4, 512),
        ((16,), "a", 16, [0xFFFF] * 16, 256),
        ((2, 2), "b", 8, [0x3, 0x3, 0xC, 0xC], 1024),  # Pallas's last axis is the GPU's x.
        ((2, 2), "a", 8, [0x5, 0xA, 0x5, 0xA], 1024),
        ((2, 1), "b", 8, None, None),
    ],
)
def test_each_block_of_a_multicast_loads_a_share_for_all(cluster, axis, rows, masks, size):
    x = ROWS.reshape(-1, 64)[:rows]
    function = functools.partial(kernels.multicast, cluster=cluster, axis=axis)
    (kernel,) = mosaic_opt.jax_kernels(function, x)
    found = [(own["masks"], set(own["bytes"])) for own in mosaic_opt.explain(kernel)["multicasts"]]
    assert found == ([(masks, {size})] if masks else [])
    results = mosaic_opt.run(kernel, mosaic_opt.random_operands(kernel, given={"in0": x}))
    np.testing.assert_array_equal(results["out0"], np.broadcast_to(x, (*cluster, *x.shape)))


@pytest.fixture(scope="module")
def exported():
    check = jax.export.DisabledSafetyCheck.custom_call("mosaic_gpu_v2")
    function = jax.jit(lambda x: 2 * kernels.add_one(x))
    return jax.export.export(function, platforms=["cuda"], disabled_checks=[check])(ROWS)


FORMS = {
    "export": lambda exported: exported.serialize(),
    "bytecode": lambda exported: exported.mlir_module_serialized,
    "text": lambda exported: exported.mlir_module().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_of_a_program_runs(exported, form, tmp_path):
    program, edited, arrays = tmp_path / "program", tmp_path / "edited", tmp_path / "arrays.npz"
    program.write_bytes(FORMS[form](exported))
    assert [
        x["name"]
        for x in json.loads(command("mosaic-translate", program, "--list", "--json"))["kernels"]
    ] == ["add_one"]
    (tmp_path / "passes.py").write_text(ADD_TEN)
    passes = ["--load-python-passes", tmp_path / "passes.py", "--pass-pipeline=add-ten"]
    command("mosaic-translate", program, *passes, "-o", edited)
    np.savez(arrays, in0=ROWS)
    command("mosaic-run", edited, "--program", "--args", arrays, "-o", arrays)
    np.testing.assert_array_equal(np.load(arrays)["out0"], 2 * (ROWS + 10))
    if form == "text":  # JAX would run the old kernel if it saw the old hash.
        old, new = (re.search('kernel_hash = "[^"]*"', x.read_text())[0] for x in (program, edited))
        assert old != new


ADD_TEN = """
from mosaic_opt import register_pass
from mosaic_opt.mlir import ir


@register_pass("add-ten", on="builtin.module")
class AddTen:
    "Turn each float constant into 10."

    def run(self, module):
        def visit(op):
            if op.name == "arith.constant" and "f32" in str(type := op.result.type):
                ten = ir.FloatAttr.get(ir.F32Type.get(), 10)
                is_vector = isinstance(type, ir.VectorType)
                op.attributes["value"] = ir.DenseElementsAttr.get_splat(type, ten) if is_vector else ten
            return ir.WalkResult.ADVANCE

        module.operation.walk(visit)
"""
