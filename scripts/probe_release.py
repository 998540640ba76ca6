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


def works(action, *arguments):
    try:
        action(*arguments)
    except ir.MLIRError:
        return False
    return True


def deserialize(source):
    module = ir.Module.parse(source)
    PassManager.parse("builtin.module(mosaic-serde{serialize=false})").run(module.operation)
    module.operation.verify()


def attributes():
    """The bindings can set each attribute of an op, and not its operands or results."""
    for view in (*vars(tpu).values(), scf.ForOp, arith.TruncFOp):
        bases = [each for each in getattr(view, "__mro__", ()) if "OPERATION_NAME" in vars(each)]
        for name, member in (item for base in bases for item in vars(base).items()):
            if isinstance(member, property) and member.fset:
                yield f"{view.OPERATION_NAME} {name.rstrip('_')}"


asked = json.load(sys.stdin)
with mlir.make_ir_context() as context, ir.Location.unknown():
    tpu.register_dialect(context)
    context.load_all_available_dialects()
    context.allow_unregistered_dialects = True
    known = [name for name in asked["ops"] if context.is_registered_operation(name)]
    known += [name for name, text in asked["texts"].items() if works(ir.Attribute.parse, text)]
    for name, data in asked["files"].items():
        known += [name] * works(ir.Module.parse, base64.b64decode(data))
    empty = "module attributes {stable_mosaic.version = %d : i64} {}"
    version = max(each for each in asked["versions"] if works(deserialize, empty % each))
    for name, data in asked["idioms"].get(str(version), {}).items():
        known += [name] * works(deserialize, base64.b64decode(data))
    answers = {
        "version": version,
        "stablehlo": stablehlo.get_current_version(),
        "known": [*known, *attributes()],
    }
json.dump(answers, sys.stdout)
