"""A toy backend beside the TPU's, to show that hosts, framework and API assume nothing of either.

Its wire format has the shape of Mosaic GPU's: raw bytecode and its hash in a dictionary attribute,
inside an envelope of its own. Its one step renames an attribute of a constant.
"""

import base64
import hashlib
import io
import json
import re
from types import MappingProxyType, SimpleNamespace

import pytest
from support import SOFTMAX

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.api import backends
from mosaic_opt.api.kernels import open_bytes
from mosaic_opt.api.listing import list_kernels
from mosaic_opt.api.translation import Translation
from mosaic_opt.core.backend import Retargeted
from mosaic_opt.core.signature import Signature
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat.container import MAGIC
from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import Rules
from mosaic_opt.serde.framework.envelope import Envelope
from mosaic_opt.serde.framework.format import Format, TooNew
from mosaic_opt.serde.framework.payload import Payload
from mosaic_opt.serde.framework.releases import ReleaseTable
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.hosts.programs import escape_for_mlir, unescape
from mosaic_opt.serde.hosts.stored_kernel import open_kernels

ENVELOPE = Envelope("stable_toy", "stable_toy.version")
FORMAT = Format(ENVELOPE)
TEXT_RULES = Rules()


@FORMAT.step("arith.constant", since=2)
class ThreadsHaveAName:
    def upgrade(self, op):
        op["toy.threads"] = op.pop("toy.n", ir.IntegerAttr)

    def downgrade(self, op):
        op["toy.n"] = op.pop("toy.threads", ir.IntegerAttr)
        if op.attributes["toy.n"].value > 32:
            raise TooNew("with more than 32 threads")


@TEXT_RULES("arith.constant", if_any=("toy.old_threads",))
def old_name_in_text(op):
    if entry := op.attribute("toy.old_threads"):
        op.replace(entry[0], entry[0], "toy.threads")


@mosaic_opt.register_pass("toy-serde")
class ToySerde:
    serialize: bool = mosaic_opt.option(False, "Write")
    target_version: int = mosaic_opt.option(2, "The version to write")
    keep_version_attr: bool = mosaic_opt.option(True, "Keep the version")
    released_only: bool = mosaic_opt.option(False, "Unused")

    def run(self, op):
        if self.serialize:
            FORMAT.serialize(op, self.target_version, self.released_only)
        else:
            FORMAT.deserialize(op)
            del op.attributes[ENVELOPE.version_attribute]


def sha256(data):
    return hashlib.sha256(data).digest()


class DictionaryCodec:
    marker = b"kernel_hash"
    _FIELDS = re.compile(rb'\{kernel_hash = "(?:[^"\\]|\\.)*", module = "((?:[^"\\]|\\.)*)"')

    def holds_kernel(self, data, start, end):
        return self._FIELDS.match(data, start, end) is not None

    def read_config(self, config, where):
        return Payload(unescape(self._FIELDS.match(config)[1]))

    def describe_call(self, config, call):
        return call

    def fit_config(self, kernel, release, warn):
        return kernel.config

    def rewrite_config(self, config, new):
        fields = escape_for_mlir(sha256(new.body)), escape_for_mlir(new.body)
        rest = config[self._FIELDS.match(config).end() :]
        return b'{kernel_hash = "%b", module = "%b"' % fields + rest

    def find_strings(self, strings):
        return [index for index, string in enumerate(strings) if string.startswith(MAGIC)]

    def read_strings(self, strings, index, where):
        return Payload(strings[index])

    def rewrite_strings(self, strings, index, new):
        return {index: new.body, strings.index(sha256(strings[index])): sha256(new.body)}


WIRE_FORMAT = WireFormat(
    call_targets=("toy_v2", "toy"),
    codec=DictionaryCodec(),
    quirks=Quirks(dialect="toy", envelope_dialect=ENVELOPE.dialect, text_rules=TEXT_RULES),
    format=FORMAT,
    serde_pass="toy-serde",
    debug_heading=b"The toy module for pallas_call ",
)


class ToyBackend:
    name = "toy"
    wire = WIRE_FORMAT
    targets = MappingProxyType({"abacus": SimpleNamespace(name="abacus", other_names=())})

    def __init__(self, releases):
        self.releases = releases

    def owns(self, module):
        return "toy.kernel" in module.attributes

    def signature(self, kernel):
        return Signature(grid=(7,), operands=())

    def retarget(self, kernel, release, version):
        kernel = self.wire.serialize(kernel, version)
        return Retargeted(kernel, release, bytecode_of(kernel.module))


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    """Puts the toy in front of the TPU. No C++ registers its envelope, so contexts take any op."""
    table = {"releases": {"0.6.2": [1, "1.11.0"], "0.8.1": [2, "1.13.3"]}, "known": {}}
    (tmp_path / "releases.json").write_text(json.dumps(table))
    backend = ToyBackend(ReleaseTable(tmp_path / "releases.json", needs=lambda module: ()))
    monkeypatch.setattr(backends, "BACKENDS", (backend, backends.TPU))
    monkeypatch.setattr("mosaic_opt.api.kernels.WIRE_FORMATS", (WIRE_FORMAT, backends.TPU.wire))
    make_context = ir.Context

    def make_lenient_context():
        context = make_context()
        context.allow_unregistered_dialects = True
        return context

    monkeypatch.setattr(ir, "Context", make_lenient_context)
    return backend


def bytecode_of(module):
    module.write_bytecode(file := io.BytesIO(), 0)
    return file.getvalue()


def toy_text(attribute="toy.threads = 32"):
    return f"""module @count attributes {{toy.kernel}} {{
  func.func @main() {{
    %0 = arith.constant {{{attribute}}} 1 : i32
    return
  }}
}}
"""


def program(form, attribute="toy.threads = 32"):
    """Returns a program that calls a toy kernel of version 2, and then a TPU kernel."""
    body = mosaic_opt.serialize(mosaic_opt.parse(toy_text(attribute)))
    tpu_config = {"custom_call_config": {"body": base64.b64encode(SOFTMAX.read_bytes()).decode()}}
    fields = map(escape_for_mlir, (sha256(body), body, json.dumps(tpu_config).encode()))
    text = b"""module @program {
  %%0 = "stablehlo.custom_call"() {backend_config = "", call_target_name = "toy_v2", mhlo.backend_config = {kernel_hash = "%b", module = "%b", use_custom_barrier = false}} : () -> tensor<8xf32>
  %%1 = "stablehlo.custom_call"() {backend_config = "%b", call_target_name = "tpu_custom_call"} : () -> tensor<8xf32>
}
""" % tuple(fields)
    return text if form == "text" else bytecode_of(ir.Module.parse(text, ir.Context()).operation)


def toy_call_fields(data):
    """Returns the dictionary of the first call, as MLIR itself reads it."""
    module = ir.Module.parse(data, ir.Context())
    return module.body.operations[0].attributes["mhlo.backend_config"]


@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_each_kernel_of_a_program_gets_its_own_backend(toy, form):
    data = program(form)
    count, softmax = (mosaic_opt.load(data, name=name) for name in ("count", "softmax"))
    assert (count.backend, softmax.backend) == (toy, backends.TPU)
    assert str(count) == str(mosaic_opt.parse(toy_text()))
    assert str(softmax) == str(mosaic_opt.load(SOFTMAX))


@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_retargeting_writes_each_backends_version_and_a_new_hash(form):
    old = program(form)
    new = Translation(for_jax="0.6.2").rewrite(open_bytes(old, "file"))
    versions = {stored.name: stored.version for stored in open_kernels(open_bytes(new, "file"))}
    assert versions == {"count": 1, "softmax": 4}
    fields = toy_call_fields(new)
    assert b"toy.n" in fields["module"].value_bytes
    assert fields["kernel_hash"].value_bytes == sha256(fields["module"].value_bytes)
    assert fields["use_custom_barrier"].value is False
    assert str(mosaic_opt.load(new, name="count")) == str(mosaic_opt.load(old, name="count"))


def test_a_refusal_names_the_backends_own_versions_and_releases():
    host = open_bytes(program("text", "toy.threads = 64"), "file")
    with pytest.raises(MosaicError) as raised:
        Translation(for_jax="0.6.2").rewrite(host)
    assert "with more than 32 threads needs version 2, but the target is 1" in str(raised.value)
    assert "the oldest release that would do is JAX 0.8.1, of version 2" in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compile_for": "v5e"}, "there is no chip 'v5e'; there are: abacus"),
        ({"for_jax": "0.4.38"}, "JAX 0.4.38 reads no serialized kernels; the oldest is 0.6.2"),
        ({"version": 9}, "no release of JAX reads version 9"),
    ],
)
def test_what_only_another_backend_has_is_refused(options, message):
    with pytest.raises(MosaicError, match=message):
        Translation(**options).rewrite(open_bytes(program("text"), "file"))


def test_a_listing_asks_each_kernels_backend():
    lines = list_kernels(open_bytes(program("text"), "file")).as_text().splitlines()
    assert lines[:2] == ["1. count: version 2, read by JAX 0.8.1 and later", "   grid      7"]
    assert lines[2].startswith("2. softmax: ")


def test_a_module_with_no_call_is_known_by_its_envelope_or_else_its_ops(toy):
    unmarked = mosaic_opt.parse(toy_text().replace("toy.kernel", ""))
    assert unmarked.backend is backends.TPU
    assert mosaic_opt.parse(toy_text()).backend is toy
    assert mosaic_opt.load(bytecode_of(WIRE_FORMAT.serialize(unmarked, 1).module)).backend is toy


def test_a_backends_heading_and_text_rules_apply():
    log = "{ lambda ; . let in () }\nThe toy module for pallas_call count:\n"
    kernel = mosaic_opt.parse(log + toy_text("toy.old_threads = 32"))
    assert str(kernel) == str(mosaic_opt.parse(toy_text()))


def test_a_program_with_no_kernel_names_the_call_targets():
    with pytest.raises(MosaicError, match="with no toy_v2 or toy or tpu_custom_call"):
        mosaic_opt.parse("HloModule m")
    with pytest.raises(MosaicError, match="but its toy_v2 has no backend_config"):
        mosaic_opt.parse('HloModule m\n%c = f32[] custom-call(), custom_call_target="toy_v2"')
