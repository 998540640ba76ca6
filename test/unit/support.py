"""Paths and helpers that the unit tests share."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import mosaic_opt
from mosaic_opt.mlir import ir

ROOT = Path(__file__).parents[2]
KERNELS = sorted((ROOT / "test" / "kernels").glob("*.mlirbc"))
SOFTMAX = ROOT / "examples" / "softmax.mlirbc"
PYTHON_PATH = Path(mosaic_opt.__file__).parents[1]
BUILD = PYTHON_PATH.parent


def run_python(code):
    """Runs code in a new process, which must succeed silently, and returns what it prints."""
    environment = os.environ | {"PYTHONPATH": str(PYTHON_PATH), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@functools.cache
def _context():
    return ir.Context()


def parse_trusted(text):
    """Returns the kernel of text that a test wrote, without `parse`'s trial in another process."""
    return mosaic_opt.Kernel(ir.Module.parse(text, _context()).operation, "<test>")


def all_ops(kernel):
    """Returns the ops of a kernel, at any depth."""
    ops = []

    def visit(op):
        ops.append(op)
        return ir.WalkResult.ADVANCE

    kernel.module.walk(visit)
    return ops


def op_names(kernel):
    return {op.name for op in all_ops(kernel)}


def _whole_access(memref, element, shape):
    """Returns a memref's type, and the last part of a load or store of all of it."""
    shaped = "".join(f"{size}x" for size in shape) + element
    start = ", ".join(["%zero"] * len(shape))
    return f"memref<{shaped}>", f"{memref}[{start}] : memref<{shaped}>, vector<{shaped}>"


def simulate(body, inputs=(), results=(), core_type="tc", first_contents=(), **options):
    """Runs ops on `%a0`, `%a1`, ... and returns `%r0`, `%r1`, ..., or the only result.

    An input is a pair of an element type and an array, and a result of an element type and a shape.
    Each is also there as the memref `%inN` or `%outN`. A result that the body does not define is
    read from its memref, which starts as zeros or as `first_contents`. `options` go to `run`.
    """
    arguments, loads, stores, operands = [], [], [], {}
    for n, (element, array) in enumerate(inputs):
        type, access = _whole_access(f"%in{n}", element, np.shape(array))
        arguments.append(f"%in{n}: {type}")
        loads.append(f"%a{n} = vector.load {access}")
        operands[f"in{n}"] = array
    for n, (element, shape) in enumerate(results):
        type, access = _whole_access(f"%out{n}", element, shape)
        arguments.append(f"%out{n}: {type}")
        if re.search(rf"%r{n}\b", body):
            stores.append(f"vector.store %r{n}, {access}")
        operands[f"out{n}"] = np.zeros(shape, np.float32 if "f" in element else np.int32)
    operands |= {f"out{n}": array for n, array in enumerate(first_contents)}
    head = f"func.func @main({', '.join(arguments)}) attributes {{tpu.core_type = #tpu.core_type<{core_type}>}} {{"
    text = "\n".join([head, "%zero = arith.constant 0 : index", *loads, body, *stores, "return }"])
    outputs = list(mosaic_opt.run(mosaic_opt.parse(text), operands, **options).values())
    return outputs[0] if len(outputs) == 1 else outputs
