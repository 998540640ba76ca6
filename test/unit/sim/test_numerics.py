"""Precision: what `--chip-numerics` rounds, and that lowering and retargeting keep all of it."""

import ml_dtypes
import numpy as np
import pytest
from support import parse_trusted, simulate

import mosaic_opt
from mosaic_opt.layout.tpu.targets import TARGETS

RNG = np.random.default_rng(0)
LEFT, RIGHT = (RNG.standard_normal(shape, np.float32) for shape in ((8, 128), (128, 128)))
HIGHEST = "{precision = #tpu.contract_precision<fp32>}"
ON_THE_CHIP = {"target": "v5e", "chip_numerics": True}
LOWERABLE = [name for name, chip in TARGETS.items() if chip.can_be_lowered_for]


def matmul(left, right, result, attributes=""):
    types = f"vector<32x128x{left}>, vector<128x128x{right}>, vector<32x128x{result}>"
    return parse_trusted(f"""
    func.func @main(%x: memref<32x128x{left}>, %y: memref<128x128x{right}>,
                    %out: memref<32x128x{result}>) {{
      %c0 = arith.constant 0 : index
      %a = vector.load %x[%c0, %c0] : memref<32x128x{left}>, vector<32x128x{left}>
      %b = vector.load %y[%c0, %c0] : memref<128x128x{right}>, vector<128x128x{right}>
      %zero = arith.constant dense<{"0.0" if result == "f32" else "0"}> : vector<32x128x{result}>
      %r = tpu.matmul %a, %b, %zero {attributes} : {types} -> vector<32x128x{result}>
      vector.store %r, %out[%c0, %c0] : memref<32x128x{result}>, vector<32x128x{result}>
      return
    }}""")


def product(kernel, left, right, **options):
    operands = {"in0": left, "in1": right, "out0": np.zeros((32, 128), np.int32)}
    return mosaic_opt.run(kernel, operands, **options)["out0"]


def in_bf16(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float64)


@pytest.mark.parametrize("pipeline", ["cse", "tpu-compile"])
def test_only_a_default_matmul_rounds_its_operands(pipeline):
    left = np.tile(LEFT, (4, 1))
    default, highest = (
        mosaic_opt.run_pipeline(matmul("f32", "f32", "f32", attributes), pipeline)
        for attributes in ("", HIGHEST)
    )
    exact, rounded = left.astype(np.float64) @ RIGHT, in_bf16(left) @ in_bf16(RIGHT)
    np.testing.assert_allclose(product(default, left, RIGHT), exact, atol=1e-4)
    np.testing.assert_allclose(product(default, left, RIGHT, **ON_THE_CHIP), rounded, atol=1e-4)
    np.testing.assert_allclose(product(highest, left, RIGHT, **ON_THE_CHIP), exact, atol=1e-4)


@pytest.mark.parametrize("target", LOWERABLE)
@pytest.mark.parametrize("right", ["f32", "bf16", "i8", "f8E5M2"])
def test_lowering_keeps_the_highest_precision(right, target):
    kernel = matmul("f32", right, "f32", HIGHEST)
    lowered = mosaic_opt.run_pipeline(kernel, f"tpu-compile{{target={target}}}")
    left, integers = np.tile(LEFT, (4, 1)), RNG.integers(-3, 4, (128, 128))
    result = product(lowered, left, integers, **ON_THE_CHIP)
    np.testing.assert_allclose(result, left.astype(np.float64) @ integers, atol=1e-4)


@pytest.mark.parametrize("target", LOWERABLE)
@pytest.mark.parametrize(
    "types",
    [
        "bf16 bf16 f32",
        "bf16 i8 f32",
        "i8 i8 i32",
        "i4 i4 i32",
        "f8E4M3FN f8E5M2 f32",
        "bf16 i4 f32",
    ],
)
def test_every_chip_multiplies_every_type(types, target):
    lowered = mosaic_opt.run_pipeline(matmul(*types.split()), f"tpu-compile{{target={target}}}")
    left, right = RNG.integers(-3, 4, (32, 128)), RNG.integers(-3, 4, (128, 128))
    np.testing.assert_array_equal(product(lowered, left, right), left @ right)


@pytest.mark.parametrize(("options", "expected"), [({}, [2e-40, 5e-39]), (ON_THE_CHIP, [0, 0])])
def test_arithmetic_flushes_subnormals(options, expected):
    inputs = [("f32", np.float32([1e-40, 2e-38])), ("f32", np.float32([2, 0.25]))]
    result = simulate(
        "%r0 = arith.mulf %a0, %a1 : vector<2xf32>", inputs, [("f32", (2,))], **options
    )
    np.testing.assert_allclose(result, expected, rtol=1e-4)
