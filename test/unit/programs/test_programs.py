"""Exported programs run on the CPU whatever they were exported for, and can be narrowed."""

import json
import re

import numpy as np
import pytest

from mosaic_opt import MosaicError
from mosaic_opt.api.kernels import open_bytes
from mosaic_opt.api.listing import list_kernels
from mosaic_opt.api.program_edits import ProgramEdit, parse_sizes
from mosaic_opt.core.launch import RunOptions

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax
pl = pytest.importorskip("jax.experimental.pallas")
ProgramLaunch = pytest.importorskip("mosaic_opt.api.program_runs").ProgramLaunch

RNG = np.random.default_rng(0)
X = RNG.standard_normal((16, 128), np.float32)
FORMS = {
    "export": lambda exported: bytes(exported.serialize()),
    "bytecode": lambda exported: exported.mlir_module_serialized,
    "text": lambda exported: exported.mlir_module().encode(),
}
every_form = pytest.mark.parametrize("form", FORMS)


def export(function, *arguments, platforms=("tpu",), form="export"):
    jitted = jax.jit(function)
    lowered = jitted.trace(*arguments).lower(lowering_platforms=platforms).as_text()
    targets = set(re.findall(r"custom_call @([\w.]+)", lowered))
    unchecked = list(map(jax.export.DisabledSafetyCheck.custom_call, targets))
    return FORMS[form](
        jax.export.export(jitted, platforms=platforms, disabled_checks=unchecked)(*arguments)
    )


def export_symbolic(function, shape, constraints=(), platforms=("tpu",), form="export"):
    spec = jax.ShapeDtypeStruct(
        jax.export.symbolic_shape(shape, constraints=constraints), np.float32
    )
    with pl.pallas_export_experimental(dynamic_shapes=True):
        return FORMS[form](jax.export.export(jax.jit(function), platforms=platforms)(spec))


def host(data):
    return open_bytes(data, "program", may_have_none=True)


def run(data, *arguments, platform=None):
    operands = {f"in{number}": array for number, array in enumerate(arguments)}
    return list(ProgramLaunch(host(data), platform, RunOptions()).run(operands).values())


def double(x):
    def double_kernel(x_ref, out_ref):
        out_ref[...] = 2 * x_ref[...]

    return pl.pallas_call(double_kernel, out_shape=x)(x)


def double_on_a_tpu(x):
    """JAX 0.10 lowers each branch for every platform, so this has the kernel already lowered."""
    config = host(export(double, X, form="text")).config(0).decode()
    kernel = jax.ffi.ffi_call(
        "tpu_custom_call", x, custom_call_api_version=1, legacy_backend_config=config
    )
    return lax.platform_dependent(x, tpu=kernel, default=lambda x: 3 * x)


@every_form
def test_the_host_and_the_kernels_run(form):
    (result,) = run(export(lambda x: double(x + 1).T, X, form=form), X)
    np.testing.assert_array_equal(result, 2 * (X + 1).T)


def test_a_program_runs_on_as_many_devices_as_it_was_exported_for():
    mesh, rows = jax.sharding.Mesh(jax.devices()[:2], "x"), jax.P("x")
    function = jax.shard_map(
        lambda x: lax.psum(double(x), "x"),
        mesh=mesh,
        in_specs=rows,
        out_specs=rows,
        check_vma=False,
    )
    (result,) = run(export(function, X), X)
    np.testing.assert_array_equal(result, np.tile(2 * X[:8] + 2 * X[8:], (2, 1)))


def reconstructed_by_svd(a):
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    return u * s[..., None, :] @ vt


def reconstructed_by_eigh(a):
    values, vectors = jnp.linalg.eigh(a @ a.mT.conj())
    return values, vectors * values[..., None, :] @ vectors.mT.conj()


def residual_of_eig(a):
    values, vectors = jnp.linalg.eig(a)
    return jnp.sort(abs(values)), a @ vectors - vectors * values[..., None, :]


def svd_by_qr(a):
    u, s, vt = lax.linalg.svd(a, full_matrices=False, algorithm=lax.linalg.SvdAlgorithm.QR)
    return u * s[..., None, :] @ vt


BOTH = {
    "lu": lax.linalg.lu,
    "solve": lambda a: jnp.linalg.solve(a, a[0]),
    "cholesky": lambda a: jnp.linalg.cholesky(a @ a.mT.conj() + jnp.eye(5)),
    "qr": lambda a: tuple(jnp.linalg.qr(a[..., :3])),
    "eigh": reconstructed_by_eigh,
    "svd": lambda a: (reconstructed_by_svd(a[..., :3]), jnp.linalg.svdvals(a)),
    "cumulative": lambda a: (jnp.cumsum(a, 1), jnp.cumprod(a, 2)),
    "random": lambda a: jax.random.normal(jax.random.key(a.size), (7,)),
    "top k": lambda a: lax.approx_max_k(a.real, 2),
    "f16 dot": lambda a: a.real.round().astype("float16") @ a.real.round().astype("float16"),
    "empty": lambda a: lax.empty(a.shape, a.dtype).at[:].set(a),
}
ONLY_ON_A_GPU = {
    "eig": residual_of_eig,
    "wide svd": lambda a: svd_by_qr(a[:, :3]),
    "tall svd": lambda a: svd_by_qr(a[..., :3]),
    "pivoted qr": lambda a: lax.linalg.qr(a, pivoting=True),
    "tridiagonal": lambda a: lax.linalg.tridiagonal(a + a.mT.conj())[1:3],
    "tridiagonal solve": lambda a: lax.linalg.tridiagonal_solve(a[:, 0], a[:, 1] + 9, a[:, 2], a),
}


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize(
    ("platform", "name"),
    [*(("tpu", name) for name in BOTH), *(("cuda", name) for name in BOTH | ONLY_ON_A_GPU)],
)
def test_another_platforms_ops_agree_with_the_cpus(platform, name, dtype, monkeypatch):
    monkeypatch.setattr("jaxlib.gpu_solver.initialize_hybrid_kernels", lambda: None)
    parts = np.random.default_rng(1).standard_normal((2, 2, 5, 5))
    a = (parts[0] + 1j * parts[1] if dtype is np.complex64 else parts[0]).astype(dtype)
    function = (BOTH | ONLY_ON_A_GPU)[name]
    results = run(export(function, a, platforms=(platform,)), a)
    for result, expected in zip(results, jax.tree.leaves(jax.jit(function)(a)), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3)


def test_a_custom_call_that_we_cannot_run_is_named():
    data = export(lambda x: jax.ffi.ffi_call("my_library", x)(x), X)
    with pytest.raises(MosaicError, match="we cannot run the custom call my_library"):
        run(data, X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "the arguments lack in0"),
        ([X.T], "in0 has shape 128x16, but the program takes tensor<16x128xi8>"),
        ([X], "in0 holds float32"),
        ([np.full(X.shape, 300)], "in0 holds numbers that do not fit"),
        ([X.astype(int)] * 2, "the program has no argument in1"),
    ],
)
def test_arguments_that_do_not_suit_are_refused(arguments, message):
    with pytest.raises(MosaicError, match=message):
        run(export(jnp.negative, X.astype(np.int8)), *arguments)


@every_form
@pytest.mark.parametrize(("platform", "factor"), [("cpu", 3), ("tpu", 2)])
def test_one_platform_is_kept(form, platform, factor):
    data = export(double_on_a_tpu, X, platforms=("cpu", "tpu"), form=form)
    choice = platform if form == "export" else str(int(platform == "tpu"))
    narrowed = ProgramEdit(platform=choice).rewrite(host(data))
    assert host(narrowed).form == host(data).form
    assert len(host(narrowed).positions) == (platform == "tpu")
    assert b"_platform_index" not in narrowed
    for result in *run(narrowed, X), *run(data, X, platform=choice):
        np.testing.assert_array_equal(result, factor * X)


def test_a_narrowed_export_keeps_its_derivative():
    def function(x):
        return lax.platform_dependent(x, tpu=jnp.cos, default=jnp.sin).sum()

    data = jax.export.export(jax.jit(function), platforms=("tpu", "cpu"))(X).serialize(vjp_order=1)
    narrowed = jax.export.deserialize(
        bytearray(ProgramEdit(platform="cpu").rewrite(host(bytes(data))))
    )
    assert narrowed.platforms == narrowed.vjp().platforms == ("cpu",)
    np.testing.assert_allclose(jax.grad(narrowed.call)(X), np.cos(X), atol=1e-6)


@every_form
def test_sizes_are_fixed_in_kernels_too(form):
    data = export_symbolic(double, "b, 128", form=form)
    fixed = ProgramEdit(sizes={"b": 16}).rewrite(host(data))
    assert list_kernels(host(fixed)).entries[0]["operands"][0]["shape"] == [16, 128]
    for result in *run(fixed, X), *run(data, X):
        np.testing.assert_array_equal(result, 2 * X)


def test_a_module_has_its_sizes_after_static_arguments():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2 * b, 128"), np.float32)
    text = jax.export.export(jax.jit(jnp.add))(X[0], rows).mlir_module().encode()
    assert b"tensor<6x128xf32>" in ProgramEdit(sizes={"b": 3}).rewrite(host(text))


def test_sizes_are_fixed_for_several_platforms_at_once():
    def function(x):
        return lax.platform_dependent(x, tpu=lambda x: 2 * x, default=lambda x: 3 * x)

    data = export_symbolic(function, "b, 128", platforms=("cpu", "tpu"))
    fixed = ProgramEdit(sizes={"b": 16}).rewrite(host(data))
    np.testing.assert_array_equal(jax.export.deserialize(bytearray(fixed)).call(X), 3 * X)
    np.testing.assert_array_equal(run(fixed, X)[0], 2 * X)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("a=2,b=3", "the sizes do not match the symbolic shape constraint b <= a"),
        ("a=2", "there is no value for 'b'; give --sizes=a=2,b=N"),
        ("a=2,b=1,c=1", "there is no symbolic size c; there are: a, b"),
        ("a=2,b=0", "Expected value >= 1 for dimension variable 'b'"),
        ("a=2,a=3", "'a' is given twice"),
        ("a=-2", "give sizes as in b=64,k=8, not 'a=-2'"),
    ],
)
def test_bad_sizes_are_refused(sizes, message):
    data = export_symbolic(jnp.sum, "a, b", constraints=["b <= a"])
    with pytest.raises(MosaicError, match=message):
        ProgramEdit(sizes=parse_sizes(sizes)).rewrite(host(data))


def test_a_trailing_device_put_gives_the_result_its_memory_kind():
    def function(x):
        return jax.jit(lambda y: jax.device_put(y, jax.memory.Space.Host))(x + 1), x - 1

    text = re.sub(rb', mhlo.memory_kind = "\w+"', b"", export(function, X, form="text"))
    placed = ProgramEdit(propagates_memory_kinds=True).rewrite(host(text))
    assert re.findall(rb'mhlo.memory_kind = "(\w+)"', placed) == [b"pinned_host", b"device"]
    np.testing.assert_array_equal(run(placed, X), [X + 1, X - 1])


def test_a_listing_shows_the_program_even_with_no_kernel():
    def function(x):
        return jax.ffi.ffi_call("solver", x)(x, magma="on")

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4"), np.float32)
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("solver")]
    exported = jax.export.export(
        jax.jit(function), platforms=("cuda", "tpu"), disabled_checks=unchecked
    )(spec)
    listing = list_kernels(host(bytes(exported.serialize())))
    assert listing.as_text().splitlines() == [
        "platforms: cuda, tpu",
        "symbolic sizes: b",
        'custom call: solver (magma = "on")',
    ]
    assert json.loads(listing.as_json())["custom_calls"][0]["settings"] == 'magma = "on"'
