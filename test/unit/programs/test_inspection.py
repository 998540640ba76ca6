"""Profiles, sweeps and questions about values, for Pallas's kernels under `simulate`."""

import importlib
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BUILD

import mosaic_opt

jax = pytest.importorskip("jax")
pytest.importorskip("absl")
jnp = jax.numpy
pl = importlib.import_module("jax.experimental.pallas")
pltpu = importlib.import_module("jax.experimental.pallas.tpu")
attention = importlib.import_module("jax.experimental.pallas.ops.tpu.flash_attention")
megablox = importlib.import_module("jax.experimental.pallas.ops.tpu.megablox")
gpu_kernels = importlib.import_module("pallas_gpu_kernels")

ROWS = np.arange(1, 1 + 16 * 128, dtype=np.float32).reshape(16, 128)


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return f"test_inspection.py:{number}"


def logarithms(x, y):
    ratio = x / y  # divides
    return jnp.log(ratio)  # takes the logarithm


def on_a_tpu(x, y):
    def body(x_ref, y_ref, out_ref):
        out_ref[...] = logarithms(x_ref[...], y_ref[...])

    block = pl.BlockSpec((8, 128), lambda row: (row, 0))
    return pl.pallas_call(body, x, grid=(2,), in_specs=[block] * 2, out_specs=block)(x, y)


def on_a_gpu(x, y):
    def body(x_ref, y_ref, out_ref):
        row = jax.lax.axis_index("row")
        out_ref[row] = logarithms(x_ref[row], y_ref[row])

    return gpu_kernels.kernel(body, x.shape, x.dtype, grid=(16,), grid_names=("row",))(x, y)


both_mosaics = pytest.mark.parametrize(
    ("target", "function"), [("v5e", on_a_tpu), ("sm_90a", on_a_gpu)]
)


@both_mosaics
def test_the_first_infinity_and_the_first_nan_are_named(target, function):
    y, notes = np.ones_like(ROWS), []
    y[9, 3], y[9, 4] = 0, -1
    with mosaic_opt.simulate(target, find_nans=True, warn=lambda note: notes.append(str(note))):
        function(ROWS, y)
    infinity, nan = notes
    assert line_of("divides") in infinity and "makes the first infinity" in infinity
    assert f"from {ROWS[9, 3]:g} and 0" in infinity
    assert line_of("takes the logarithm") in nan and "makes the first NaN" in nan


@both_mosaics
def test_a_line_is_watched_at_one_step(target, function):
    printed, rows = [], ROWS[8:] if target == "v5e" else ROWS[1]
    options = {"watch": line_of("divides"), "watch_steps": [(1,)], "log": printed.append}
    with mosaic_opt.simulate(target, **options) as simulated:
        function(ROWS, np.full_like(ROWS, 2))
    (watched,) = simulated.watched
    seen = np.sort(np.concatenate([array.ravel() for array in watched.values()]))
    np.testing.assert_array_equal(seen, rows.ravel() / 2)
    assert len(printed) == len(watched)


@both_mosaics
def test_an_element_is_traced_to_its_lines_and_inputs(target, function):
    printed = []
    with mosaic_opt.simulate(target, why="out0[11,70]", log=printed.append):
        function(ROWS, ROWS)
    (text,) = printed
    assert line_of("divides") in text and line_of("takes the logarithm") in text
    assert text.endswith("inputs:\n  in0[11, 70]\n  in1[11, 70]")


def test_a_mask_that_is_off_by_one_shows_in_the_range():
    def body(x_ref, out_ref):
        is_used = jax.lax.broadcasted_iota(np.int32, x_ref.shape, 1) <= 100
        out_ref[...] = jnp.where(is_used, x_ref[...], 0).sum(axis=1, keepdims=True)

    printed = []
    with mosaic_opt.simulate("v5e", why="out0[3,0]", log=printed.append):
        pl.pallas_call(body, ROWS[:, :1])(ROWS)
    assert printed[0].endswith("in0[3, 0:101]")


@both_mosaics
def test_an_elementwise_kernel_is_bound_by_its_bytes(target, function):
    with mosaic_opt.simulate(target, profile=True) as simulated:
        function(ROWS, ROWS)
    (profile,) = simulated.profiles
    assert profile["bytes"] == profile["hbm_bytes"] == 3 * ROWS.nbytes
    assert profile["flops"] == {"matrix": 0, "vector": 2 * ROWS.size}
    bandwidth = 820e9 if target == "v5e" else 3350e9
    assert profile["bound"] == "memory"
    assert profile["floor_seconds"] == pytest.approx(3 * ROWS.nbytes / bandwidth)


def causal_attention(blocks):
    block_q, block_k = blocks
    sizes = attention.BlockSizes(block_q=block_q, block_k_major=block_k, block_k=block_k, block_b=1)
    return lambda q, k, v: attention.flash_attention(q, k, v, causal=True, block_sizes=sizes)


def test_causal_attention_multiplies_only_the_blocks_under_the_diagonal():
    q = jnp.ones((1, 2, 512, 128), jnp.bfloat16)
    with mosaic_opt.simulate("v5e", profile=True) as simulated:
        causal_attention((128, 128))(q, q, q)
    heads, blocks, matmuls = 2, 4 + 3 + 2 + 1, 2
    assert simulated.profiles[0]["flops"]["matrix"] == heads * blocks * matmuls * 2 * 128**3


def test_a_grouped_matmul_multiplies_nothing_for_an_empty_group():
    """Rows 0 to 200 lie in two tiles, and rows 200 to 512 in three."""
    lhs, rhs = jnp.ones((512, 256), jnp.bfloat16), jnp.ones((4, 256, 384), jnp.bfloat16)
    with mosaic_opt.simulate("v5e", profile=True) as simulated:
        megablox.gmm(lhs, rhs, jnp.array([0, 200, 0, 312]), tiling=(128, 128, 128))
    assert simulated.profiles[0]["flops"]["matrix"] == (2 + 3) * 2 * 128 * 256 * 384


def test_the_flops_of_the_tensor_cores_are_counted():
    a, b = np.ones((64, 256), np.float16), np.ones((256, 128), np.float16)
    with mosaic_opt.simulate("sm_90a", profile=True) as simulated:
        gpu_kernels.hopper_matmul(a, b)
    (profile,) = simulated.profiles
    assert profile["flops"]["matrix"] == 2 * 64 * 256 * 128
    assert profile["hbm_bytes"] == a.nbytes + b.nbytes + 64 * 128 * 4


def test_a_sweep_ranks_by_the_floor_and_says_why_it_drops_one():
    """Larger blocks of queries fetch the keys less often."""
    q = jnp.ones((1, 1, 512, 128), jnp.bfloat16)
    candidates = [(128, 128), (256, 128), (128, 384)]
    table = mosaic_opt.sweep(causal_attention, candidates, q, q, q, target="v5e")
    assert [own.config for own in table.ranked] == [(256, 128), (128, 128)]
    assert table.ranked[0].bytes < table.ranked[1].bytes
    ((config, reason),) = table.dropped
    assert config == (128, 384) and "divisible" in reason
    assert str(table).endswith(f"(128, 384) is dropped: {reason}")


def test_a_sweep_does_not_run_what_cannot_fit():
    def double_by(rows):
        def double(x_ref, out_ref):
            out_ref[...] = 2 * x_ref[...]

        block = pl.BlockSpec((rows, 1024), lambda row: (row, 0))
        return pl.pallas_call(double, x, grid=(4096 // rows,), in_specs=[block], out_specs=block)

    x = np.ones((4096, 1024), np.float32)
    table = mosaic_opt.sweep(double_by, [2048, 512], x, target="v5e")
    assert [own.config for own in table.ranked] == [512]
    assert table.dropped == [(2048, "it cannot fit on v5e")]


def test_a_nan_of_the_tensor_cores_is_put_on_the_line_of_their_op():
    a, b, notes = np.ones((64, 64), np.float16), np.zeros((64, 64), np.float16), []
    a[5, 7] = np.inf
    with mosaic_opt.simulate("sm_90a", find_nans=True, warn=lambda note: notes.append(str(note))):
        gpu_kernels.hopper_matmul(a, b)
    assert "'wgmma.mma_async.sync.aligned' makes the first NaN" in notes[0]


def test_an_input_that_only_steers_a_loop_is_named():
    def body(count_ref, x_ref, out_ref):
        out_ref[...] = jax.lax.fori_loop(0, count_ref[0], lambda _, x: 2 * x, x_ref[...])

    printed, specs = [], [pl.BlockSpec(memory_space=pltpu.SMEM), pl.BlockSpec()]
    with mosaic_opt.simulate("v5e", why="out0[3,0]", log=printed.append):
        pl.pallas_call(body, ROWS, in_specs=specs)(np.int32([3]), ROWS)
    assert printed[0].endswith(
        "in1[3, 0]\nThese steer a branch or an address, and may count too: in0"
    )


def test_a_constant_infinity_that_comes_back_from_memory_hides_no_real_one():
    def body(x_ref, out_ref):
        out_ref[...] = jnp.full(x_ref.shape, -np.inf)
        large = jnp.exp(x_ref[...] + pl.program_id(0))  # overflows
        out_ref[...] = jnp.maximum(out_ref[...], large)

    notes = []
    with mosaic_opt.simulate("v5e", find_nans=True, warn=lambda note: notes.append(str(note))):
        pl.pallas_call(body, ROWS, grid=(2,))(np.full_like(ROWS, 88))
    (note,) = notes
    assert line_of("overflows") in note and "from 89" in note


def test_a_line_that_no_kernel_has_is_not_watched_in_silence():
    notes = []
    with mosaic_opt.simulate("v5e", watch="misspelt.py:3", warn=notes.append):
        on_a_tpu(ROWS, ROWS)
    assert "no kernel gave a value on the watched lines" in str(*notes)


def test_a_mismatch_of_a_whole_program_names_the_first_nan(tmp_path):
    lowered = jax.jit(on_a_tpu).trace(ROWS, ROWS).lower(lowering_platforms=("tpu",))
    (tmp_path / "program.mlir").write_text(lowered.as_text())
    np.savez(tmp_path / "a.npz", in0=-ROWS, in1=ROWS, want0=ROWS)
    flags = ["program.mlir", "--program", "--args=a.npz", "--expect=a.npz"]
    done = subprocess.run(
        [BUILD / "bin" / "mosaic-run", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert f"{line_of('takes the logarithm')}:" in done.stderr
    assert "'math.log' makes the first NaN at (0, 0), from -1" in done.stderr
