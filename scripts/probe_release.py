"""Asks the JAX release of this Python what it can read. `survey_releases.py` runs it.

Reads the questions from stdin, and prints the answers; both are JSON.
"""

import base64
import json
import sys

from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, scf, stablehlo
from jaxlib.mlir.passmanager import PassManager
from jaxlib.mosaic.python import tpu


def succeeds(action, *arguments):
    try:
        action(*arguments)
    except ir.MLIRError:
        return False
    return True


def deserialize(source):
    module = ir.Module.parse(source)
    PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
    module.operation.verify()


def known_attributes():
    """Yields `op attribute` pairs. The bindings can set attributes, but no operand or result."""
    for view in (*vars(tpu).values(), scf.ForOp, arith.TruncFOp):
        bases = [base for base in getattr(view, "__mro__", ()) if "OPERATION_NAME" in vars(base)]
        for name, member in (item for base in bases for item in vars(base).items()):
            if isinstance(member, property) and member.fset:
                yield f"{view.OPERATION_NAME} {name.rstrip('_')}"


def names_that_pass(action, files):
    """Returns the names of those files, each in base64, on which the action succeeds."""
    return [name for name, data in files.items() if succeeds(action, base64.b64decode(data))]


def answer(asked, context):
    empty = "module attributes {stable_mosaic.version = %d : i64} {}"
    version = max(number for number in asked["versions"] if succeeds(deserialize, empty % number))
    known = [name for name in asked["ops"] if context.is_registered_operation(name)]
    known += [name for name, text in asked["texts"].items() if succeeds(ir.Attribute.parse, text)]
    known += names_that_pass(ir.Module.parse, asked["files"])
    known += names_that_pass(deserialize, asked["idioms"].get(str(version), {}))
    known += known_attributes()
    return {"version": version, "stablehlo": stablehlo.get_current_version(), "known": known}


with mlir.make_ir_context() as context, ir.Location.unknown():
    tpu.register_dialect(context)
    context.load_all_available_dialects()
    context.allow_unregistered_dialects = True
    json.dump(answer(json.load(sys.stdin), context), sys.stdout)
