"""Kernels in the files that hold them."""

import base64
import importlib.util
import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BUILD, ROOT, SOFTMAX

import mosaic_opt
from mosaic_opt.api.kernels import open_bytes
from mosaic_opt.api.retargeting import readers_of
from mosaic_opt.api.translation import Translation
from mosaic_opt.serde.framework.payload import Replacement
from mosaic_opt.serde.hosts.stored_kernel import open_kernels
from mosaic_opt.serde.tpu.features import RELEASES
from mosaic_opt.serde.tpu.payload import JsonCodec

HOSTS = ROOT / "test" / "kernels" / "hosts"
BODY = base64.b64encode(SOFTMAX.read_bytes()).decode()
CONFIG = json.dumps({"custom_call_config": {"body": BODY, "needs_layout_passes": True}})
needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")


def kernels(data):
    return list(open_kernels(open_bytes(data, "file")))


def translate(data, **options):
    return Translation(**options).rewrite(open_bytes(data, "file"))


@pytest.mark.parametrize("path", sorted(HOSTS.iterdir()), ids=lambda path: path.name)
def test_a_retargeted_file_has_the_same_form_and_results(path):
    old, release = path.read_bytes(), RELEASES.named("0.4.33")
    new = translate(old, for_jax=release.name)
    assert open_bytes(new, "file").form == open_bytes(old, "file").form
    for stored in kernels(new):
        assert release in readers_of(stored)
        before, after = (mosaic_opt.load(data, name=stored.name) for data in (old, new))
        operands = mosaic_opt.random_operands(before)
        np.testing.assert_equal(mosaic_opt.run(after, operands), mosaic_opt.run(before, operands))


@pytest.mark.parametrize("name", ["two_calls.stablehlo.mlir", "two_calls.hlo_module.txt"])
def test_only_the_bodies_and_their_locations_change(name):
    def rest(data):
        data = re.sub(rb', (\\22|")debug_locations\1: \1[\w+/=]+\1', b"", data)
        return re.sub(rb"TUzvU[\w+/=]+", b"", data)

    old = (HOSTS / name).read_bytes()
    new = translate(old, version=7)
    assert b"debug_locations" not in new
    assert rest(new) == rest(old)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        f'"{BODY}"\n',
        re.sub("(.{76})", "\\1\r\n", BODY),
        f"\ufeff\r\n{json.dumps(json.loads(CONFIG), indent=chr(9))}\r\n",
        json.dumps(json.loads(CONFIG)["custom_call_config"]),
        json.dumps(CONFIG),
        CONFIG.replace('"', "\\22"),
        f"E1225 failed: %c = custom-call(), backend_config={json.dumps(CONFIG)}, more\n",
        f"I1225 caf\udce9\r\n%c = custom-call(), backend_config={CONFIG}\r\n",
        f"The module:\r\n\r\n{mosaic_opt.load(SOFTMAX).module.get_asm(enable_debug_info=True)}\nThe end.",
    ],
    ids=range(10),
)
def test_a_kernel_is_found_as_users_save_it(text):
    data = text.encode(errors="surrogateescape")
    assert str(mosaic_opt.load(data)) == str(mosaic_opt.load(SOFTMAX))
    assert [stored.version for stored in kernels(translate(data, version=9))] == [9]


values = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.dictionaries(st.sampled_from(["body", "a", '"']), inner),
    max_leaves=4,
)


@given(values, st.permutations(["body", "debug_locations", "other"]), st.sampled_from([None, 2]))
def test_a_config_keeps_its_other_fields(other, order, indent):
    call = {key: other if key == "other" else "old" for key in order}
    old = json.dumps({"before": other, "custom_call_config": call, "body": other}, indent=indent)
    new = json.loads(JsonCodec().rewrite_config(old.encode(), Replacement(b"new", is_lowered=True)))
    call = {"body": "bmV3", "other": other, "needs_layout_passes": False}
    assert new == {"before": other, "custom_call_config": call, "body": other}


def test_locations_of_another_kernel_are_refused():
    first, second = (
        stored.payload.config
        for stored in kernels((HOSTS / "two_calls.stablehlo.mlir").read_bytes())
    )
    first["custom_call_config"]["debug_locations"] = second["custom_call_config"]["debug_locations"]
    with pytest.raises(
        mosaic_opt.MosaicError,
        match=r"debug_locations does not suit the kernel: it has \d+ locations",
    ):
        mosaic_opt.parse(json.dumps(first))


def test_a_table_of_other_things_than_locations_is_refused():
    kernel = mosaic_opt.parse("func.func private @f()")
    table = mosaic_opt.parse("module attributes {tpu.locs = [loc(unknown), 7]} {}")
    fields = {"body": mosaic_opt.serialize(kernel), "debug_locations": mosaic_opt.serialize(table)}
    config = {key: base64.b64encode(data).decode() for key, data in fields.items()}
    with pytest.raises(mosaic_opt.MosaicError, match="it holds 7 : i64, which is no location"):
        mosaic_opt.parse(json.dumps(config))


@pytest.mark.parametrize(
    ("rest_of_line", "has_locations"),
    [("", False), (' // loc("k.py":3:4)', False), (' loc("k.py":3:4)', True)],
)
def test_text_gets_locations_only_if_it_had_some(rest_of_line, has_locations):
    text = (
        f"func.func @main() {{\n  %0 = memref.alloc() : memref<8xf32>{rest_of_line}\n  return\n}}"
    )
    new = translate(text.encode(), version=9)
    assert (b" loc(" in new) == has_locations


def test_an_ops_name_that_is_not_utf_8_is_an_error():
    data = mosaic_opt.serialize(mosaic_opt.load(ROOT / "examples" / "softmax.mlirbc"))
    with pytest.raises(mosaic_opt.MosaicError, match="e\ufffdp"):
        mosaic_opt.load(data.replace(b"math.exp", b"math.e\xffp"))


@settings(max_examples=60)
@given(st.sampled_from(sorted(HOSTS.iterdir())), st.integers(0, 2**32))
def test_damage_gives_a_kernel_or_an_error(path, seed):
    rng, data = random.Random(seed), bytearray(path.read_bytes())
    at = rng.randrange(len(data))
    data[at : at + rng.choice([1, 1, 40, len(data)])] = rng.randbytes(rng.randrange(2))
    try:
        outcome = str(mosaic_opt.load(bytes(data), name="add_grid"))
    except mosaic_opt.MosaicError as error:
        outcome = str(error)
    assert "func.func" in outcome or ": error: " in outcome


def test_a_name_never_leaves_the_folder(tmp_path):
    module = 'module @"{}" {{\n  func.func @main() {{\n    return\n  }}\n}}\n'
    (tmp_path / "log").write_text(
        "Dump:\n" + "".join(map(module.format, ["../up", "/../up", "a", "A", "a"]))
    )
    (folder := tmp_path / "out").mkdir()
    (folder / "a.mlir").symlink_to(tmp_path / "outside")
    command = [BUILD / "bin" / "mosaic-translate", tmp_path / "log", "--extract", folder]
    subprocess.run(command, check=True, capture_output=True)
    assert {path.name for path in tmp_path.iterdir()} == {"log", "out"}
    assert {path.name for path in folder.iterdir()} == {
        "___up.mlir",
        "____up.mlir",
        "a.mlir",
        "A.4.mlir",
        "a.5.mlir",
    }


def test_a_release_without_its_own_jaxlib_reads_what_the_one_before_does():
    assert RELEASES.named("0.4.37").name == "0.4.36"
    assert RELEASES.named("0.9.0.1").name == "0.9.0"
    versions = [release.version for release in RELEASES.all]
    assert versions == sorted(versions)


def pallas_program():
    import jax
    from jax.experimental import pallas as pl

    def double(x_ref, out_ref):
        out_ref[...] = x_ref[...] * 2

    def program(x):
        return pl.pallas_call(double, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    return jax.jit(program), np.arange(1024, dtype=np.float32).reshape(8, 128)


@needs_jax
def test_a_function_gives_its_kernels_lowered_only_inside_the_block():
    program, x = pallas_program()
    (before,) = mosaic_opt.jax_kernels(program, x)
    with mosaic_opt.experimental_lowering("v6e"):
        (inside,) = mosaic_opt.jax_kernels(program, x)
    (after,) = mosaic_opt.jax_kernels(program, x)
    assert before.name == "double"
    assert "tpu.store" in str(inside) and "tpu.store" not in str(before) + str(after)
    assert inside.config["custom_call_config"]["needs_layout_passes"] is False
    np.testing.assert_equal(mosaic_opt.run(inside, {"in0": x, "out0": x})["out0"], 2 * x)


@needs_jax
def test_a_function_may_be_plain_or_have_static_arguments():
    import jax

    program, x = pallas_program()

    def maybe(x, calls):
        return program(x) if calls else x

    with_static_flag = jax.jit(maybe, static_argnums=1)
    assert len(mosaic_opt.jax_kernels(with_static_flag, x, True)) == 1
    assert mosaic_opt.jax_kernels(with_static_flag, x, False) == []
    assert len(mosaic_opt.jax_kernels(lambda x: maybe(x, True), x)) == 1


@needs_jax
def test_the_hook_refuses_a_release_that_it_does_not_know(monkeypatch):
    monkeypatch.setattr("jax.__version__", "0.99.0")
    with (
        pytest.raises(mosaic_opt.MosaicError, match=r"not 0\.99\.0; lower the program"),
        mosaic_opt.experimental_lowering("v5e"),
    ):
        pytest.fail("the block ran")


def test_without_jax_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(mosaic_opt.MosaicError, match="its `jax` extra"):
        mosaic_opt.jax_kernels(print)


@needs_jax
def test_jax_loads_an_artifact_that_was_rewritten_twice():
    import jax

    program, x = pallas_program()
    data = bytes(jax.export.export(program, platforms=["tpu"])(x).serialize())
    for options, version in ({"compile_for": "v5e"}, 20), ({"strip_locations": True}, 20):
        data = translate(data, **options)
        text = jax.export.deserialize(bytearray(data)).mlir_module()
        assert [stored.version for stored in kernels(text.encode())] == [version]
