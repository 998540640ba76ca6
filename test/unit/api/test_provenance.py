"""`--why` finds just the elements that a masked sum reads."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted

import mosaic_opt
from mosaic_opt.api.provenance import Element, Provenance
from mosaic_opt.core.launch import RunOptions

MASKED_SUM = """
func.func @main(%x: memref<4x100xf32>, %flags: memref<4x100xi32>, %out: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %none = arith.constant dense<0> : vector<4x100xi32>
  %zeros = arith.constant dense<0.0> : vector<4x100xf32>
  %start = arith.constant dense<0.0> : vector<4xf32>
  %numbers = vector.load %x[%c0, %c0] : memref<4x100xf32>, vector<4x100xf32>
  %words = vector.load %flags[%c0, %c0] : memref<4x100xi32>, vector<4x100xi32>
  %mask = arith.cmpi ne, %words, %none : vector<4x100xi32>
  %kept = arith.select %mask, %numbers, %zeros : vector<4x100xi1>, vector<4x100xf32>
  %sums = vector.multi_reduction <add>, %kept, %start [1] : vector<4x100xf32> to vector<4xf32>
  vector.store %sums, %out[%c0] : memref<4xf32>, vector<4xf32>
  return
}"""


@settings(max_examples=30)
@given(st.integers(0, 3), st.sets(st.integers(0, 99), min_size=1, max_size=20))
def test_each_index_is_a_source_and_each_source_is_covered(row, columns):
    kernel, flags = parse_trusted(MASKED_SUM), np.zeros((4, 100), np.int32)
    flags[:, list(columns)] = 1
    operands = {"in0": np.ones((4, 100)), "in1": flags, "out0": np.zeros(4, np.float32)}
    results, element = mosaic_opt.run(kernel, operands), Element("out0", (row,))
    (numbers, mask), steering = Provenance(
        kernel, operands, RunOptions(), results, element
    ).inputs()
    assert (mask, steering) == (f"in1[{row}, 0:100]", [])
    covered = set()
    for part in numbers.removeprefix(f"in0[{row}, ").removesuffix("]").split("|"):
        first, _, end = part.partition(":")
        indices = range(int(first), int(end or int(first) + 1))
        assert {indices[0], indices[-1]} <= columns
        covered.update(indices)
    assert covered >= columns
