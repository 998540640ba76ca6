"""Every form of a program tells the same call, and the commands act on it."""

import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mosaic_opt
from mosaic_opt import MosaicError, MosaicWarning

jax = pytest.importorskip("jax")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")

X = np.arange(16 * 128, dtype=np.float32).reshape(16, 128)
FIRST_BLOCK = pl.BlockSpec((8, 128), lambda step: (0, 0))


def add_one(x_ref, out_ref):
    out_ref[...] = x_ref[...] + 1


def half_written(**options):
    """Returns a call that writes only the first 8 of its 16 rows."""
    return pl.pallas_call(
        add_one, out_shape=X, grid=(1,), in_specs=[FIRST_BLOCK], out_specs=FIRST_BLOCK, **options
    )


def export(function, *arguments):
    return jax.export.export(jax.jit(function), platforms=["tpu"])(*arguments)


def hlo_text(function, *arguments):
    lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("tpu",))
    return lowered.as_text("hlo")


FORMS = {
    "jax": lambda *call: mosaic_opt.jax_kernels(*call)[0],
    "stablehlo text": lambda *call: mosaic_opt.parse(export(*call).mlir_module()),
    "stablehlo bytecode": lambda *call: mosaic_opt.load(export(*call).mlir_module_serialized),
    "export": lambda *call: mosaic_opt.load(export(*call).serialize()),
    "hlo text": lambda *call: mosaic_opt.parse(hlo_text(*call)),
}
every_form = pytest.mark.parametrize("load", FORMS.values(), ids=FORMS)


def bare(kernel):
    return mosaic_opt.load(mosaic_opt.serialize(kernel))


@every_form
def test_an_aliased_output_starts_as_its_input(load):
    kernel = load(half_written(input_output_aliases={0: 0}), X)
    out = mosaic_opt.run(kernel, {"in0": X})["out0"]
    np.testing.assert_array_equal(out, np.concatenate([X[:8] + 1, X[8:]]))


@every_form
def test_a_block_that_is_never_touched_comes_back_as_zeros_with_a_warning(load):
    with pytest.warns(MosaicWarning, match="out0"):
        out = mosaic_opt.run(load(half_written(), X), {"in0": X})["out0"]
    np.testing.assert_array_equal(out, np.concatenate([X[:8] + 1, np.zeros((8, 128))]))


@every_form
def test_an_operand_from_lax_empty_is_undefined(load):
    def function(x):
        def add(x_ref, y_ref, out_ref):
            out_ref[...] = x_ref[...] + y_ref[...]

        return pl.pallas_call(add, out_shape=x)(x, jax.lax.empty(x.shape, x.dtype))

    kernel = load(function, X)
    with pytest.raises(MosaicError, match=r"(?s)undefined data that reaches out0.*in1"):
        mosaic_opt.run(kernel, mosaic_opt.random_operands(kernel))
    np.testing.assert_array_equal(mosaic_opt.run(kernel, {"in0": X, "in1": X})["out0"], 2 * X)


def write_through_the_input(x_ref, out_ref):
    x_ref[...] += 1


def test_a_bare_module_takes_its_aliases_from_the_keyword():
    in_vmem = pl.BlockSpec(memory_space=pltpu.VMEM)
    call = pl.pallas_call(
        write_through_the_input,
        out_shape=X,
        in_specs=[in_vmem],
        out_specs=in_vmem,
        input_output_aliases={0: 0},
    )
    kernel, operands = bare(FORMS["jax"](call, X)), {"in0": X, "out0": X}
    np.testing.assert_array_equal(mosaic_opt.run(kernel, operands, alias="in0=out0")["out0"], X + 1)
    with pytest.warns(MosaicWarning, match="writes to the input in0.*--alias in0=outN"):
        np.testing.assert_array_equal(mosaic_opt.run(kernel, operands)["out0"], X)


def test_other_contents_for_an_aliased_output_get_a_note():
    kernel = FORMS["jax"](half_written(input_output_aliases={0: 0}), X)
    with pytest.warns(MosaicWarning, match="out0 is an alias of in0"):
        out = mosaic_opt.run(kernel, {"in0": X, "out0": -X})["out0"]
    np.testing.assert_array_equal(out[8:], X[8:])


def test_an_aliased_pair_is_one_buffer_for_races():
    def kernel(x_ref, out_ref, scratch, semaphores):
        read = pltpu.async_copy(x_ref, scratch.at[0], semaphores.at[0])
        write = pltpu.async_copy(scratch.at[1], out_ref, semaphores.at[1])
        read.wait()
        write.wait()

    def run(aliases):
        anywhere = pl.BlockSpec(memory_space=pl.ANY)
        scratch = pltpu.VMEM((2, *X.shape), X.dtype), pltpu.SemaphoreType.DMA((2,))
        call = pl.pallas_call(
            kernel,
            out_shape=X,
            in_specs=[anywhere],
            out_specs=anywhere,
            scratch_shapes=scratch,
            input_output_aliases=aliases,
        )
        with pytest.raises(MosaicError) as raised:
            mosaic_opt.run(FORMS["jax"](call, X), {"in0": X})
        return [finding.kind for finding in raised.value.findings]

    assert run({0: 0}) == ["race"]
    assert run({}) == ["undefined-output"]


def export_symbolically(function, shape):
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
    with pl.pallas_export_experimental(dynamic_shapes=True):
        return FORMS["export"](function, argument)


def test_a_symbolic_grid_bound_is_an_operand():
    def function(x):
        block = pl.BlockSpec((8, 128), lambda step: (step, 0))
        grid = (pl.cdiv(x.shape[0] + 1, 8) - 1,)
        return pl.pallas_call(add_one, out_shape=x, grid=grid, in_specs=[block], out_specs=block)(x)

    kernel = export_symbolically(function, "8 * rows, 128")
    np.testing.assert_array_equal(mosaic_opt.run(kernel, {"in0": 2, "in1": X})["out0"], X + 1)


def test_a_symbolic_block_takes_its_size_from_the_arguments():
    kernel = export_symbolically(lambda x: pl.pallas_call(add_one, out_shape=x)(x), "rows, 128")
    np.testing.assert_array_equal(mosaic_opt.run(kernel, {"in0": X})["out0"], X + 1)
    report = mosaic_opt.explain(kernel, "v5e", operands={"in0": X})["targets"][0]
    assert report["memory"]["vmem"]["total_bytes"] == 2 * X.nbytes


def test_the_kernels_of_a_nested_vjp_are_found_and_retargeted(tmp_path):
    from mosaic_opt.api.kernels import open_bytes
    from mosaic_opt.api.listing import list_kernels
    from mosaic_opt.tools.translate import command

    @jax.custom_vjp
    def function(x):
        return pl.pallas_call(add_one, out_shape=x, name="forward")(x)

    def backward(_, slope):
        return (pl.pallas_call(add_one, out_shape=slope, name="backward")(slope),)

    function.defvjp(lambda x: (function(x), None), backward)
    file = tmp_path / "program.export"
    file.write_bytes(export(function, X).serialize(vjp_order=1))

    def listed(field):
        return [entry[field] for entry in list_kernels(open_bytes(file.read_bytes(), "")).entries]

    assert set(listed("name")) == {"forward", "backward"}
    command([str(file), "--target-version", "7", "-i"], standalone_mode=False)
    assert set(listed("version")) == {7}
    assert "backward" in jax.export.deserialize(bytearray(file.read_bytes())).vjp().mlir_module()


@every_form
def test_a_limit_above_the_capacity_cannot_fit(load):
    limit = pltpu.CompilerParams(vmem_limit_bytes=100 << 20)
    kernel = load(half_written(compiler_params=limit), X)
    small, large = (
        mosaic_opt.explain(kernel, chip, memory_only=True)["targets"][0] for chip in ("v5p", "v5e")
    )
    assert (small["memory"]["verdict"], large["memory"]["verdict"]) == ("cannot fit", "fits")
    assert "limit_above_capacity" in [advice["kind"] for advice in small["advice"]]


def test_a_pickled_kernel_keeps_its_call():
    kernel = FORMS["jax"](half_written(input_output_aliases={0: 0}), X)
    copy = pickle.loads(pickle.dumps(kernel))
    assert (str(copy), json.dumps(copy.config)) == (str(kernel), json.dumps(kernel.config))
    np.testing.assert_array_equal(mosaic_opt.run(copy, {"in0": X})["out0"][8:], X[8:])


def test_threads_share_a_kernel_and_keep_their_own_errors():
    kernel = FORMS["jax"](half_written(input_output_aliases={0: 0}), X)

    def job(number):
        if number % 2:
            with pytest.raises(MosaicError, match=f"chip{number}"):
                mosaic_opt.run_pipeline(kernel, f"tpu-compile{{target=chip{number}}}")
            return 1
        lowered = mosaic_opt.run_pipeline(kernel, "tpu-compile")
        return mosaic_opt.run(lowered, {"in0": X})["out0"][0, 0]

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(16))) == [1] * 16
