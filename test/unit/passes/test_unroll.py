"""Unrolling keeps the iterations of nested loops and their order, whatever the bounds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import op_names, parse_trusted

import mosaic_opt

BOUNDS = st.integers(-9, 14)


@given(BOUNDS, BOUNDS, st.integers(1, 4), st.integers(0, 5), st.booleans())
def test_the_result_stays(start, end, step, factor, is_known):
    bound = f"arith.constant {end} : i32" if is_known else "memref.load %x[%at] : memref<1xi32>"
    kernel = parse_trusted(f"""
    func.func @main(%x: memref<1xi32>, %out: memref<1xi32>) {{
      %at = arith.constant 0 : index
      %start = arith.constant {start} : i32
      %step = arith.constant {step} : i32
      %base = arith.constant 31 : i32
      %end = {bound}
      %hash = scf.for %i = %start to %end step %step iter_args(%outer = %base) -> i32 : i32 {{
        %row = scf.for %j = %i to %end step %step iter_args(%inner = %outer) -> i32 : i32 {{
          %shifted = arith.muli %inner, %base : i32
          %next = arith.addi %shifted, %j : i32
          scf.yield %next : i32
        }}
        scf.yield %row : i32
      }}
      memref.store %hash, %out[%at] : memref<1xi32>
      return
    }}""")
    expected = 31
    for i in range(start, end, step):
        for j in range(i, end, step):
            expected = (expected * 31 + j) % 2**32
    unrolled = mosaic_opt.run_pipeline(kernel, f"func.func(loop-unroll{{factor={factor}}})")
    operands = {"in0": np.int32([end]), "out0": np.uint32([0])}
    assert mosaic_opt.run(unrolled, operands)["out0"][0] == expected
    if factor == 0 and is_known:
        assert "scf.for" not in op_names(unrolled)
