"""Paths and helpers that the unit tests share."""

import functools
import re
from pathlib import Path

import numpy as np

import mosaic_opt
from mosaic_opt.mlir import ir

ROOT = Path(__file__).parents[2]
KERNELS = sorted((ROOT / "test" / "kernels").glob("*.mlirbc"))
SOFTMAX = ROOT / "examples" / "softmax.mlirbc"
PYTHON_PATH = Path(mosaic_opt.__file__).parents[1]
BUILD = PYTHON_PATH.parent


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


def simulate(body, inputs=(), results=(), core_type="tc", first_contents=(), **options):
    """Runs ops on `%a0`, `%a1`, ... and returns `%r0`, `%r1`, ...

    Inputs are pairs of an element type and an array, and results of a type and a shape. Each is
    also there as the memref `%inN` or `%outN`; a result that the body does not define is read there.
    """

    def types(element, shape):
        dims = "".join(f"{size}x" for size in shape)
        return (
            f"memref<{dims}{element}>",
            f"vector<{dims}{element}>",
            ", ".join(["%zero"] * len(shape)),
        )

    arguments, before, after, operands = [], [], [], {}
    for n, (element, array) in enumerate(inputs):
        memref, vector, start = types(element, np.shape(array))
        arguments.append(f"%in{n}: {memref}")
        before.append(f"%a{n} = vector.load %in{n}[{start}] : {memref}, {vector}")
        operands[f"in{n}"] = array
    for n, (element, shape) in enumerate(results):
        memref, vector, start = types(element, shape)
        arguments.append(f"%out{n}: {memref}")
        if re.search(rf"%r{n}\b", body):
            after.append(f"vector.store %r{n}, %out{n}[{start}] : {memref}, {vector}")
        operands[f"out{n}"] = np.zeros(shape, np.float32 if "f" in element else np.int32)
    operands |= {f"out{n}": array for n, array in enumerate(first_contents)}
    head = f"func.func @main({', '.join(arguments)}) attributes {{tpu.core_type = #tpu.core_type<{core_type}>}} {{"
    text = "\n".join([head, "%zero = arith.constant 0 : index", *before, body, *after, "return }"])
    outputs = list(mosaic_opt.run(mosaic_opt.parse(text), operands, **options).values())
    return outputs[0] if len(outputs) == 1 else outputs
