"""`mosaic-lsp-server`, over its protocol, as an editor uses it."""

import json
import subprocess

import pytest
from support import BUILD

URI = "file:///kernel.mlir"
DOCUMENT = {"textDocument": {"uri": URI}}
TPU = """func.func @main() -> vector<8x128xi32> {
  %iota = tpu.iota {dimensions = array<i32: 1>} : vector<8x128xi32>
  return %iota : vector<8x128xi32>
}"""
GPU = """func.func @main(%tmem: memref<128x64xf32, #mosaic_gpu.tmem>) {
  mosaic_gpu.tmem_dealloc tmem_ref(%tmem : memref<128x64xf32, #mosaic_gpu.tmem>)
  return
}"""
TRITON = """tt.func @main() {
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  tt.return
}"""


class Editor:
    def __init__(self, server):
        self._server, self._id = server, 0

    def notify(self, method, **message):
        body = json.dumps({"jsonrpc": "2.0", "method": method, **message}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._server.stdin.flush()

    def _receive(self):
        length = int(self._server.stdout.readline().split()[1])
        self._server.stdout.readline()
        return json.loads(self._server.stdout.read(length))

    def ask(self, method, **params):
        self._id += 1
        self.notify(method, id=self._id, params=params or None)
        return self._receive()["result"]

    def ask_at(self, method, line, character, **params):
        position = {"line": line, "character": character}
        return self.ask(f"textDocument/{method}", **DOCUMENT, position=position, **params)

    def open(self, text):
        document = {"uri": URI, "languageId": "mlir", "version": 1, "text": text}
        self.notify("textDocument/didOpen", params={"textDocument": document})
        return self._receive()["params"]["diagnostics"]

    def change(self, text):
        params = {"textDocument": {"uri": URI, "version": 2}, "contentChanges": [{"text": text}]}
        self.notify("textDocument/didChange", params=params)
        return self._receive()["params"]["diagnostics"]


@pytest.fixture
def editor():
    command = ["timeout", "60", BUILD / "bin" / "mosaic-lsp-server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        editor = Editor(server)
        assert editor.ask("initialize", capabilities={})["capabilities"]["hoverProvider"]
        yield editor
        editor.ask("shutdown")
        editor.notify("exit")
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("text", "right", "wrong", "op"),
    [
        (TPU, "i32: 1", "i32: 2", "tpu.iota"),
        (GPU, ", #mosaic_gpu.tmem", "", "mosaic_gpu.tmem_dealloc"),
        (TRITON, "end = 16", "end = 8", "tt.make_range"),
    ],
)
def test_a_verifier_speaks_at_its_line_until_the_fault_is_fixed(editor, text, right, wrong, op):
    (error,) = editor.open(text.replace(right, wrong))
    assert error["range"]["start"]["line"] == 1
    assert error["message"].startswith(f"'{op}' op")
    assert editor.change(text) == []


def test_a_value_has_a_type_a_definition_and_references(editor):
    assert editor.open(TPU) == []
    hover = editor.ask_at("hover", 2, 11)["contents"]["value"]
    assert "tpu.iota" in hover and "vector<8x128xi32>" in hover
    (definition,) = editor.ask_at("definition", 2, 11)
    assert definition["range"]["start"] == {"line": 1, "character": 2}
    references = editor.ask_at("references", 1, 4, context={"includeDeclaration": True})
    assert [place["range"]["start"]["line"] for place in references] == [1, 2]


def test_the_ops_of_a_dialect_are_completed(editor):
    editor.open("func.func @main() {\n  tpu.\n}")
    labels = {item["label"] for item in editor.ask_at("completion", 1, 6)["items"]}
    assert {"matmul", "enqueue_dma"} <= labels
