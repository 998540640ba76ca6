"""Every rule of the GPU's simulator has a row in the table, and gives what numpy does."""

import functools

import numpy as np
import pytest
from gpu_references import ROWS
from gpu_text import gpu_kernel
from support import all_ops, parse_trusted

import mosaic_opt
from mosaic_opt.dialects.gpu.assembly import read_assembly
from mosaic_opt.sim import ops as shared_ops
from mosaic_opt.sim.gpu import ops
from mosaic_opt.sim.gpu.ptx import INSTRUCTIONS


@functools.cache
def kernel_of(number):
    row = ROWS[number]
    threads, type = row.options.get("threads", 32), f"{row.x.size}xi32"
    body = f"""
    ptx mad.lo.s32 %place, %block, {threads}, %tid
    %place_index = arith.index_cast %place : i32 to index
    %x = memref.load %b0[%place_index] : memref<{type}>
    {row.body}
    memref.store %r, %b1[%place_index] : memref<{type}>"""
    return parse_trusted(gpu_kernel(body, (type, type), **row.options))


@pytest.mark.parametrize("number", range(len(ROWS)))
def test_row(number):
    row = ROWS[number]
    operands = {"in0": row.x.view(np.int32), "out0": np.zeros(row.x.size, np.int32)}
    results = mosaic_opt.run(
        kernel_of(number), operands, strict_ordering=True, schedules=3, warn=pytest.fail, log=len
    )
    want = np.broadcast_to(row.want, row.x.size)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(results["out0"].view(np.float32), want, rtol=1e-6, atol=1e-7)
    else:
        np.testing.assert_array_equal(results["out0"], want.astype(np.int32))


def test_every_rule_has_a_row():
    """The rules for `arith` and `math` are the TPU's, whose table has them."""
    used = [op for number in range(len(ROWS)) for op in all_ops(kernel_of(number))]
    assemblies = filter(None, (read_assembly(op.opview) for op in used))
    statements = (statement for assembly in assemblies for statement in assembly.statements)
    opcodes = {INSTRUCTIONS.opcode_of(statement.words) for statement in statements}
    assert not INSTRUCTIONS.rules.keys() - opcodes
    own = {name for name in ops.RULES if ops.RULES[name] is not shared_ops.RULES.get(name)}
    assert not own - {op.name for op in used} - {"arith.select"}
