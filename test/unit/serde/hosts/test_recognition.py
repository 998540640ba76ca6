"""The table of forms: each row has a file, and the order decides where two rows would fit."""

import base64
import json

import pytest
from support import ROOT, SOFTMAX

from mosaic_opt import MosaicError
from mosaic_opt.api.kernels import open_bytes
from mosaic_opt.api.listing import list_kernels
from mosaic_opt.serde.hosts.recognition import FORMS

HOSTS = ROOT / "test" / "kernels" / "hosts"
BODY = base64.b64encode(SOFTMAX.read_bytes())
CONFIG = json.dumps({"custom_call_config": {"body": BODY.decode()}}).encode()
CALL = b"%c = custom-call(), backend_config=" + CONFIG + b"\n"
MODULE = b"module {\n  func.func @main() {\n    return\n  }\n}\n"
HEADING = b"The Mosaic module for pallas_call main:\n"

READ = [
    ("StableHLO bytecode", (HOSTS / "two_calls.portable.mlirbc").read_bytes()),
    ("bytecode", SOFTMAX.read_bytes()),
    ("a jax.export artifact", (HOSTS / "two_calls.jaxexport").read_bytes()),
    ("a jax.export artifact", (HOSTS / "two_calls.jax-0.4.38.jaxexport").read_bytes()),
    ("a log of printed modules", b'{"step": 1}\n' + HEADING + MODULE),  # And not JSON.
    ("base64", b'"' + BODY + b'"'),  # And not a generic op.
    ("json", json.dumps(CONFIG.decode()).encode()),  # Likewise.
    ("HLO text", (HOSTS / "two_calls.hlo_module.txt").read_bytes()),
    ("StableHLO text", (HOSTS / "two_calls.stablehlo.mlir").read_bytes()),
    ("a log", b"Failed:\nmodule {\n" + CALL + b"}\n"),  # And not a printed module.
    ("a log of printed modules", b"import jax\n" + MODULE),  # And not Python source.
    ("text", b"// As in xir.add, but open.\n" + MODULE),
]
REFUSED = [
    ("a late stage of a compiler's dump", b"Dump:\nmodule {\n  llo.nop\n}\n", "file:3:3: .* llo"),
    ("the text of an error from JAX", b"MosaicError: Mosaic failed to compile", "debug=True"),
    ("another kind of file", b"PK\x03\x04\0" + CONFIG, "a zip archive"),  # And not binary HLO.
    (
        "a binary HLO module or executable, or a damaged jax.export artifact",
        b"\n\x05jit_f\0" + CONFIG,
        "a binary HLO module",
    ),
]


@pytest.mark.parametrize(("form", "data"), READ, ids=[form for form, _ in READ])
def test_a_file_has_its_form_and_comes_back_unchanged(form, data):
    host = open_bytes(data, "file")
    assert host.form == form
    assert host.rewrite({}) == data


@pytest.mark.parametrize(("form", "data", "message"), REFUSED, ids=[row[0] for row in REFUSED])
def test_a_file_that_we_cannot_read_is_named(form, data, message):
    with pytest.raises(MosaicError, match=message):
        open_bytes(data, "file")


PASTES = {
    "lines of JSON": CONFIG + b"\n" + CONFIG + b"\n",
    "modules in a row": MODULE + MODULE,
    "two Markdown fences": (b"See:\n```json\n" + CONFIG + b"\n```\n") * 2,
    "a Python file": b'import jax\nFIRST = "' + BODY + b'"\nSECOND = b"' + BODY + b'"\n',
    "body fields": (b'"body": "' + BODY + b'",\n') * 2,
    "a debug log and then a program": HEADING + MODULE + CALL,
    "a line after the modules": MODULE + MODULE + b"Process finished with exit code 0\n",
    "a timestamp on each line": b"".join(
        b"2026-01-05 10:00:00,123 INFO " + line for line in (MODULE * 2).splitlines(keepends=True)
    ),
}


@pytest.mark.parametrize("data", PASTES.values(), ids=PASTES)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_both_kernels_of_a_paste_are_found(data, newline):
    listing = list_kernels(open_bytes(data.replace(b"\n", newline), "file"))
    assert [entry["number"] for entry in listing.entries] == [1, 2]


def test_every_form_has_a_file():
    assert {row[0] for row in [*READ, *REFUSED]} == {form.name for form in FORMS}
