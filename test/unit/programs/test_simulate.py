"""JAX code runs unchanged inside `simulate`, and under the pytest plugin."""

import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import BUILD, PYTHON_PATH

import mosaic_opt
from mosaic_opt import MosaicError, MosaicWarning

jax = pytest.importorskip("jax")
jnp = jax.numpy
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
plsc = pytest.importorskip("jax.experimental.pallas.tpu_sc")

X = np.arange(32 * 128, dtype=np.float32).reshape(32, 128)
ANYWHERE = pl.BlockSpec(memory_space=pl.ANY)


def double_kernel(x_ref, out_ref):
    out_ref[...] = 2 * x_ref[...]


def double(x):
    return pl.pallas_call(double_kernel, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)


def forgets_to_wait(x):
    def kernel(x_ref, out_ref, semaphore):
        copy = pltpu.async_copy(x_ref, out_ref, semaphore)
        out_ref[...] += 1  # The racing line.
        copy.wait()

    scratch = [pltpu.SemaphoreType.DMA]
    return pl.pallas_call(kernel, out_shape=x, in_specs=[ANYWHERE], scratch_shapes=scratch)(x)


def pass_to_the_right(x):
    def kernel(x_ref, out_ref, sent, received):
        right = (jax.lax.axis_index("x") + 1) % jax.lax.axis_size("x")
        pltpu.async_remote_copy(x_ref, out_ref, sent, received, (right,)).wait()

    return pl.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype),
        in_specs=[ANYWHERE],
        out_specs=ANYWHERE,
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
    )(x)


def sharded(function):
    mesh, rows = jax.sharding.Mesh(jax.devices(), "x"), jax.P("x")
    return jax.jit(
        jax.shard_map(function, mesh=mesh, in_specs=rows, out_specs=rows, check_vma=False)
    )


@pytest.mark.parametrize("lower", [False, True])
def test_kernels_run_under_transformations(lower):
    @jax.custom_vjp
    def differentiable(x):
        return double(x)

    differentiable.defvjp(lambda x: (double(x), None), lambda _, slope: (double(slope),))
    with mosaic_opt.simulate("v5e", lower=lower) as simulated:
        np.testing.assert_array_equal(double(X), 2 * X)
        np.testing.assert_array_equal(
            jax.vmap(double)(X.reshape(4, 8, 128)).reshape(X.shape), 2 * X
        )
        np.testing.assert_array_equal(jax.grad(lambda x: differentiable(x).sum())(X), 2)
        scanned, _ = jax.lax.scan(lambda x, _: (double(x), None), X, length=3)
        np.testing.assert_array_equal(scanned, 8 * X)
    assert simulated.calls == {"double_kernel": 7}


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "int4", "uint8", "bool"])
def test_narrow_types_pass_through(dtype):
    def kernel(x_ref, out_ref):
        out_ref[...] = x_ref[...]

    x = (X % 7).astype(dtype)
    with mosaic_opt.simulate("v6e"):
        np.testing.assert_array_equal(pl.pallas_call(kernel, out_shape=x)(x), x)


def test_a_kernel_is_translated_once(monkeypatch):
    from mosaic_opt.sim import interpreter

    translate, count = interpreter._Translator.translate_function, []
    monkeypatch.setattr(
        interpreter._Translator,
        "translate_function",
        lambda *arguments: count.append(1) or translate(*arguments),
    )
    with mosaic_opt.simulate("v5e"):
        function = jax.jit(double)
        assert function(function(function(X)))[0, 1] == 8
    assert len(count) == 1


@pytest.mark.parametrize("devices", [2, 4])
def test_kernels_talk_between_devices(devices):
    def twice_and_apart(x):
        step = jax.jit(pass_to_the_right)
        return jax.lax.fori_loop(0, 2, lambda _, y: step(y), x) + step(double(x))

    with mosaic_opt.simulate("v5e", devices=devices):
        result = sharded(twice_and_apart)(X)
    rows = len(X) // devices
    np.testing.assert_array_equal(result, np.roll(X, 2 * rows, 0) + np.roll(2 * X, rows, 0))


def test_a_sparse_core_kernel_runs():
    with mosaic_opt.simulate("v6e"):

        @pl.kernel(out_type=X, mesh=plsc.ScalarSubcoreMesh(axis_name="core", num_cores=2))
        def swap_halves(x_ref, out_ref):
            core = jax.lax.axis_index("core")
            pltpu.sync_copy(x_ref.at[pl.ds(16 * core, 16)], out_ref.at[pl.ds(16 - 16 * core, 16)])

        np.testing.assert_array_equal(swap_halves(X), np.roll(X, 16, 0))


@pytest.mark.filterwarnings("ignore:.*core_map is deprecated")
def test_each_core_of_a_core_map_runs():
    make_mesh = getattr(pltpu, "TensorCoreMesh", None) or pltpu.create_tensorcore_mesh

    @pl.run_state
    def swap_halves(refs):
        x_ref, out_ref = refs

        @pl.core_map(make_mesh(axis_name="core", num_cores=2))
        def _():
            core = jax.lax.axis_index("core")
            pltpu.sync_copy(x_ref.at[pl.ds(16 * core, 16)], out_ref.at[pl.ds(16 - 16 * core, 16)])

    with mosaic_opt.simulate("v5p"):
        _, result = jax.jit(swap_halves)((X, np.zeros_like(X)))
    np.testing.assert_array_equal(result, np.roll(X, 16, 0))


def test_a_finding_is_our_own_error_and_can_be_allowed():
    with mosaic_opt.simulate("v5e"):
        with pytest.raises(
            MosaicError, match=r"test_simulate\.py:\d+:\d+: error: .*race"
        ) as raised:
            jax.jit(forgets_to_wait)(X)
        assert [finding.kind for finding in raised.value.findings] == ["race"]
        assert double(X)[0, 1] == 2  # JAX goes on working.
    with mosaic_opt.simulate("v5e", allow="race"), pytest.warns(MosaicWarning):
        jax.jit(forgets_to_wait)(X)


def test_an_error_on_one_device_does_not_hang_the_others():
    def function(x):
        is_first = jax.lax.axis_index("x") == 0
        return jax.lax.psum(jax.lax.cond(is_first, forgets_to_wait, double, x), "x")

    with mosaic_opt.simulate("v5e"), pytest.raises(MosaicError, match="race"):
        sharded(function)(X)


def test_a_partly_undefined_output_is_nan_with_a_warning():
    def kernel(x_ref, out_ref):
        out_ref[:8] = x_ref[:8]

    with mosaic_opt.simulate("v5e"), pytest.warns(MosaicWarning, match="undefined"):
        result = np.array(pl.pallas_call(kernel, out_shape=X)(X))
    np.testing.assert_array_equal(result, np.where(np.arange(32)[:, None] < 8, X, np.nan))


def test_jax_sees_the_chip_inside_the_block_alone():
    def choose():
        return jax.lax.platform_dependent(tpu=lambda: 1, default=lambda: 0)

    with mosaic_opt.simulate("v6e", devices=2):
        assert [device.device_kind for device in jax.devices()] == ["TPU v6 lite"] * 2
        assert (jax.default_backend(), pltpu.get_tpu_info().generation, choose()) == ("tpu", 6, 1)
        assert jax.make_mesh((2,), ("x",)).size == 2
        (kernel,) = mosaic_opt.jax_kernels(
            lambda x: double(x[: pltpu.get_tpu_info().generation]), X
        )
        assert "memref<6x128xf32" in str(kernel)
    assert (jax.default_backend(), jax.devices()[0].platform, choose()) == ("cpu", "cpu", 0)
    assert jax.device_count() == 4
    with pytest.raises(ValueError, match="Only interpret mode"):
        double(X)


def test_too_few_devices_say_what_to_set():
    jax.devices()
    with (
        pytest.raises(MosaicError, match="set JAX_NUM_CPU_DEVICES=8"),
        mosaic_opt.simulate("v5e", devices=8),
    ):
        pass


SUITE = f"""
import jax
from {__name__} import X, double, forgets_to_wait

def test_passes():
    assert jax.device_count() == 3
    assert double(X)[0, 1] == 2

def test_fails():
    forgets_to_wait(X)
"""


def run_pytest(folder, *flags):
    path = os.pathsep.join(map(str, [PYTHON_PATH, *sys.path]))
    environment = {name: value for name, value in os.environ.items() if "JAX" not in name}
    command = [sys.executable, "-m", "pytest", *flags]
    return subprocess.run(
        command, cwd=folder, env=environment | {"PYTHONPATH": path}, capture_output=True, text=True
    )


@pytest.mark.parametrize("flags", [[], ["--mosaic-lower"]])
def test_the_plugin_saves_a_failing_call_that_mosaic_run_repeats(tmp_path, flags):
    (tmp_path / "test_suite.py").write_text(SUITE)
    done = run_pytest(
        tmp_path, "--mosaic-target=v6e", "--mosaic-devices=3", "--mosaic-save=kept", *flags
    )
    assert "1 failed, 1 passed" in done.stdout
    assert "kernels: 2, calls: 2, warnings: 0" in done.stdout

    program, *arguments = shlex.split((tmp_path / "kept" / "kernel-1" / "command").read_text())
    again = subprocess.run(
        [BUILD / "bin" / program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert again.returncode == 1
    assert "in a data race" in again.stderr


def test_the_plugin_imports_nothing_unless_it_is_asked_for(tmp_path):
    test = "import sys\ndef test_it(): assert not {'mosaic_opt', 'jax', 'numpy'} & set(sys.modules)"
    (tmp_path / "test_suite.py").write_text(test)
    assert "1 passed" in run_pytest(tmp_path, "-p", "no:hypothesispytest").stdout
    assert "need --mosaic-target" in run_pytest(tmp_path, "--mosaic-lower").stderr
    assert "there is no chip 'v9'" in run_pytest(tmp_path, "--mosaic-target=v9").stderr
