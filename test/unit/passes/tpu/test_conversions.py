"""Lowered conversions from integers round as they are told to, into every narrow float type."""

import numpy as np
import pytest

import mosaic_opt

KERNEL = """
func.func @main(%in: memref<8x128xi32>, %out: memref<8x128xf32>) {{
  %c0 = arith.constant 0 : index
  %x = vector.load %in[%c0, %c0] : memref<8x128xi32>, vector<8x128xi32>
  %y = {op} %x {{rounding_mode = #tpu.rounding_mode<towards_zero>}} : vector<8x128xi32> -> vector<8x128x{element}>
  %z = tpu.extf %y : vector<8x128x{element}> -> vector<8x128xf32>
  vector.store %z, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>
  return
}}
"""


@pytest.mark.parametrize("op", ["tpu.sitofp", "tpu.uitofp"])
@pytest.mark.parametrize(
    ("element", "of_15", "of_259"),
    [
        ("f32", 15, 259),
        ("bf16", 15, 258),
        ("f16", 15, 259),
        ("f8E5M2", 14, 256),
        ("!tpu.float8_exmy<f6E3M2FN>", 14, 28),
    ],
)
def test_towards_zero(op, element, of_15, of_259):
    rng = np.random.default_rng(0)
    words = rng.integers(-(2**31), 2**31, (8, 128)) >> rng.integers(0, 32, (8, 128))
    words[0, :3] = 15, 259, -1
    operands = {"in0": words.astype(np.int32), "out0": np.zeros((8, 128), np.float32)}
    kernel = mosaic_opt.parse(KERNEL.format(op=op, element=element))

    lowered = mosaic_opt.run(mosaic_opt.run_pipeline(kernel, "tpu-compile"), operands)["out0"]

    assert lowered[0, :2].tolist() == [of_15, of_259]
    np.testing.assert_array_equal(lowered, mosaic_opt.run(kernel, operands)["out0"])
