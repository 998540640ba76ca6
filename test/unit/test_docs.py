"""The generated references are current, and their examples are valid IR."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import BUILD, PYTHON_PATH, ROOT

from mosaic_opt.mlir import ir

RECORDS = json.loads((BUILD / "tpu-records.json").read_text())
OPS = [RECORDS[name] for name in RECORDS["!instanceof"]["TPU_Op"]]


def test_the_references_are_current(tmp_path):
    command = [sys.executable, ROOT / "docs" / "generate.py", BUILD / "tpu-records.json", tmp_path]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(PYTHON_PATH)}, check=True)
    assert list(tmp_path.iterdir())
    for page in tmp_path.iterdir():
        assert page.read_text() == (ROOT / "docs" / page.name).read_text(), "run `make docs`"


def in_a_function(example, core_type):
    """Parses an example. The parser's complaints tell which types its free values have."""
    results = example.partition(" = ")[0] if example.startswith("%") else ""
    types = dict.fromkeys(re.findall(r"%\w+", example.removeprefix(results)), "none")
    while True:
        arguments = ", ".join(f"{name}: {type}" for name, type in types.items())
        attributes = f"{{tpu.core_type = #tpu.core_type<{core_type}>}}"
        text = f"func.func @f({arguments}) attributes {attributes} {{\n{example}\nreturn\n}}"
        try:
            return ir.Module.parse(text, ir.Context())
        except ir.MLIRError as error:
            wanted = re.search(r"value '(%\w+)' expects .*: '(.*)' vs 'none'", str(error))
            if not wanted:
                raise
            types[wanted[1]] = wanted[2]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op["opName"])
def test_an_ops_example_round_trips(op):
    example = re.search(r"```mlir\s+(.*?)\s+```", op["description"], re.DOTALL)[1]
    assert f"tpu.{op['opName']}" in example
    module = in_a_function(example, "tc" if op["opName"] == "log" else "sc_vector_subcore")
    generic = module.operation.get_asm(print_generic_op_form=True)
    for text in str(module), generic:
        again = ir.Module.parse(text, module.context).operation
        assert again.get_asm(print_generic_op_form=True) == generic
