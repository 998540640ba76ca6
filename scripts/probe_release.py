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

asked = json.load(sys.stdin)
if asked["backend"] == "tpu":
    from jaxlib.mosaic.python import tpu as dialect

    SERDE, ENVELOPE = "mosaic-serde", "stable_mosaic"
    VIEWS = (*vars(dialect).values(), scf.ForOp, arith.TruncFOp)
else:
    import jax.experimental.mosaic.gpu  # noqa: F401  # It registers the pass.
    from jax._src.lib import mosaic_gpu_dialect as dialect
    from jaxlib.mlir.dialects import nvvm

    SERDE, ENVELOPE = "mosaic_gpu-serde", "stable_mosaic_gpu"
    VIEWS = (*vars(nvvm).values(), arith.TruncFOp)


def succeeds(action, *arguments):
    try:
        action(*arguments)
    except ir.MLIRError:
        return False
    return True


def deserialize(source):
    module = ir.Module.parse(source)
    PassManager.parse(f"builtin.module({SERDE}{{serialize=false}})").run(module.operation)
    module.operation.verify()


def known_attributes():
    """Yields `op attribute` pairs. The bindings can set attributes, but no operand or result."""
    for view in VIEWS:
        bases = [base for base in getattr(view, "__mro__", ()) if "OPERATION_NAME" in vars(base)]
        for name, member in (item for base in bases for item in vars(base).items()):
            if isinstance(member, property) and member.fset:
                yield f"{view.OPERATION_NAME} {name.rstrip('_')}"


def names_that_pass(action, files):
    """Returns the names of those files, each in base64, on which the action succeeds."""
    return [name for name, data in files.items() if succeeds(action, base64.b64decode(data))]


def answer(context):
    empty = f"module attributes {{{ENVELOPE}.version = %d : i64}} {{}}"
    version = max(number for number in asked["versions"] if succeeds(deserialize, empty % number))
    known = [name for name in asked["ops"] if context.is_registered_operation(name)]
    known += [name for name, text in asked["texts"].items() if succeeds(ir.Attribute.parse, text)]
    known += names_that_pass(ir.Module.parse, asked["files"])
    known += names_that_pass(deserialize, asked["idioms"].get(str(version), {}))
    known += known_attributes()
    return {"version": version, "stablehlo": stablehlo.get_current_version(), "known": known}


with mlir.make_ir_context() as context, ir.Location.unknown():
    dialect.register_dialect(context)
    context.load_all_available_dialects()
    context.allow_unregistered_dialects = True
    json.dump(answer(context), sys.stdout)
