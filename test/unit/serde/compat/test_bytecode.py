import io
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BUILD, KERNELS, SOFTMAX

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import bytecode
from mosaic_opt.serde.compat.container import Container, CorruptError, Reader, varint
from mosaic_opt.serde.tpu.wire import QUIRKS

SAMPLES = [path.read_bytes() for path in [*KERNELS, SOFTMAX]]


def written(text, version=0):
    file = io.BytesIO()
    mosaic_opt.parse(text).module.write_bytecode(file, version)
    return Container.read(file.getvalue())


def with_attribute(*numbers):
    """A module whose one affine map, which MLIR 22 stores as text, has this binary form instead."""
    container = written("module attributes {test.it = affine_map<(d0) -> (d0 + 99)>} {}")
    attributes, types = container.entries()
    data = b"".join(map(varint, numbers))
    attributes = [
        entry._replace(is_binary=True, data=data) if b"99" in entry.data else entry
        for entry in attributes
    ]
    container.set_entries(attributes, types)
    return container.write()


def mutant(seed):
    chance = random.Random(seed)
    data = bytearray(chance.choice(SAMPLES))
    for _ in range(chance.choice([1, 1, 1, 2, 8])):
        at = chance.randrange(4, len(data))
        data[at] = chance.choice([0, 1, 255, data[at] ^ 1 << chance.randrange(8), data[at] ^ 2])
    return bytes(data)


@given(st.integers(0, 2**64 - 1))
def test_varints_round_trip(value):
    reader = Reader(varint(value), "a test")
    assert (reader.varint(), reader.left) == (value, 0)


@pytest.mark.parametrize("version", range(7))
def test_a_container_is_written_as_it_was_read(version):
    text = """module attributes {test.blob = dense_resource<b> : tensor<1xi64>} {}
      {-# dialect_resources: {builtin: {b: "0x080000000100000000000000"}} #-}"""
    file = io.BytesIO()
    mosaic_opt.parse(text).module.write_bytecode(file, version)
    container = Container.read(file.getvalue())
    container.set_strings(container.strings())
    container.set_entries(*container.entries())
    assert container.names() == ([b"builtin"], [(b"builtin", b"module")])
    assert container.write() == file.getvalue()


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((23, 2 << 2), "affine_map<(d0, d1) -> (d0, d1)>"),
        ((23, 2 << 2 | 1, 1, 0), "affine_map<(d0, d1) -> (d1, d0)>"),
        ((23, 3 << 2 | 2, 1, 2), "affine_map<(d0, d1, d2) -> (d2)>"),
        ((23, 1 << 2 | 3, 1, 1, 3, 4, 0, 0, 2, 5, 1, 0), "affine_map<(d0)[s0] -> (d0 * -3 + s0)>"),
        ((23, 1 << 2 | 3, 0, 1, 6, 0, 0, 2, 16), "affine_map<(d0) -> (d0 floordiv 8)>"),
        ((25, 2**64 - 1, 2, 256, 2), "strided<[128, 1], offset: ?>"),
    ],
)
def test_newer_attributes_are_read(numbers, text):
    module = mosaic_opt.load(with_attribute(*numbers)).module
    assert str(module.attributes["test.it"]) == text


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ((23, 2**50), "an affine map has"),
        ((23, 1 << 2 | 3, 0, 1, *[3] * 100_000), "nested too deeply"),
        ((26,), "MLIR 22 has no builtin attribute with code 26"),
    ],
)
def test_attributes_that_cannot_be_read_are_named(numbers, message):
    with pytest.raises(MosaicError, match=message):
        mosaic_opt.load(with_attribute(*numbers))


@pytest.mark.parametrize(("size", "expected"), [(16, "dense<true>"), (2, "dense<[true, false]>")])
def test_a_mask_stored_as_one_bit_is_all_true_if_it_cannot_be_a_list(size, expected):
    container = written(f"module attributes {{test.it = dense<true> : vector<{size}xi1>}} {{}}")
    data = container.write().replace(varint(1) + b"\xff", varint(1) + b"\x01")
    assert str(mosaic_opt.load(data).module.attributes["test.it"]).startswith(expected)


def test_properties_from_another_build_are_refused():
    container = written("%0 = tpu.iota <dimensions = [1]> : vector<8x128xi32>", version=6)
    assert "tpu.iota" in str(mosaic_opt.load(container.write()))
    container.producer = b"MLIR24.0.0git"
    with pytest.raises(MosaicError, match="only the same build reads; save it as text"):
        mosaic_opt.load(container.write())


def test_regions_nested_past_the_limit_are_refused():
    with ir.Context(), ir.Location.unknown():
        inner = top = ir.Module.create().operation
        for _ in range(1001):
            at = ir.InsertionPoint(inner.regions[0].blocks[0])
            inner = ir.Operation.create("builtin.module", regions=1, ip=at)
            inner.regions[0].blocks.append()
        top.write_bytecode(file := io.BytesIO())
    with pytest.raises(MosaicError, match="nests more than 1000 levels"):
        mosaic_opt.load(file.getvalue())


def test_every_truncation_is_refused():
    data = SOFTMAX.read_bytes()
    for size in range(4, len(data), 7):
        with pytest.raises(MosaicError, match="error: "):
            mosaic_opt.load(data[:size])


def test_the_rewriter_gives_a_sound_container_or_its_own_error():
    rewritten = 0
    for seed in range(3000):
        try:
            data = bytecode.to_mlir_22(mutant(seed), [QUIRKS])
        except (CorruptError, bytecode.UnreadableError):
            continue
        rewritten += 1
        assert bytecode.to_mlir_22(data, [QUIRKS]) == data, seed
    assert 300 < rewritten < 3000


@pytest.mark.parametrize("seed", range(60))
def test_the_command_survives_mutants(seed):
    command = [BUILD / "bin" / "mosaic-opt", "--mosaic-serde", "--canonicalize"]
    done = subprocess.run(command, input=mutant(seed), capture_output=True, timeout=60)
    assert done.returncode == 0 or (done.returncode == 1 and b"error: " in done.stderr)
    assert b"Traceback" not in done.stderr and b"Assertion" not in done.stderr
