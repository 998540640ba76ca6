"""The generated references are current, and their examples are valid IR."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import BUILD, PYTHON_PATH, ROOT

from mosaic_opt.mlir import ir


def ops_of(folder, dialect):
    records = json.loads((BUILD / f"{folder}-records.json").read_text())
    ops = (records[name] for name in records["!instanceof"]["Op"])
    return {f"{dialect}.{op['opName']}": op for op in ops}


OPS = ops_of("tpu", "tpu") | ops_of("gpu", "mosaic_gpu")
OPS |= ops_of("tt", "tt") | ops_of("ttg", "ttg") | ops_of("ttng", "ttng")
TRITON_ALIASES = """
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#flat = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#smem = #ttg.shared_memory
"""


def test_the_references_are_current(tmp_path):
    command = [sys.executable, ROOT / "docs" / "generate.py", BUILD, tmp_path]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(PYTHON_PATH)}, check=True)
    assert list(tmp_path.iterdir())
    for page in tmp_path.iterdir():
        assert page.read_text() == (ROOT / "docs" / page.name).read_text(), "run `make docs`"


def in_a_function(example, core_type):
    """Parses an example. The parser's complaints tell which types its free values have."""
    if example.startswith("tt.func"):
        return ir.Module.parse(example, ir.Context())
    results = example.partition(" = ")[0] if example.startswith("%") else ""
    inner = re.findall(r"%\w+", " ".join(re.findall(r"\^bb0\(.*|\n *%\w+ =", example)))
    names = re.findall(r"%\w+", example.removeprefix(results))
    types = {name: "none" for name in names if name not in inner}
    while True:
        arguments = ", ".join(f"{name}: {type}" for name, type in types.items())
        attributes = f"{{tpu.core_type = #tpu.core_type<{core_type}>}}"
        text = f"func.func @f({arguments}) attributes {attributes} {{\n{example}\nreturn\n}}"
        text = TRITON_ALIASES + text
        try:
            return ir.Module.parse(text, ir.Context())
        except ir.MLIRError as error:
            wanted = re.search(r"value '(%\w+)' expects .*: '(.*)' vs 'none'", str(error))
            if not wanted:
                raise
            types[wanted[1]] = wanted[2]


@pytest.mark.parametrize("name", OPS)
def test_an_ops_example_round_trips(name):
    op = OPS[name]
    example = re.search(r"```mlir\s+(.*?)\s+```", op["description"], re.DOTALL)[1]
    assert name in example
    module = in_a_function(example, "tc" if op["opName"] == "log" else "sc_vector_subcore")
    generic = module.operation.get_asm(print_generic_op_form=True)
    for text in str(module), generic:
        again = ir.Module.parse(text, module.context).operation
        assert again.get_asm(print_generic_op_form=True) == generic
