import importlib.util

import pytest
from support import SOFTMAX, run_python

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, tpu


def test_load_takes_a_path_or_contents():
    text = str(mosaic_opt.load(SOFTMAX))
    assert "func.func @softmax" in text
    assert str(mosaic_opt.load(SOFTMAX.read_bytes())) == str(mosaic_opt.parse(text)) == text


@pytest.mark.parametrize("pipeline", ["canonicalize,cse", "builtin.module(canonicalize,cse)"])
def test_a_pipeline_leaves_its_input_alone(pipeline):
    kernel = mosaic_opt.load(SOFTMAX)
    before = str(kernel)
    assert len(str(mosaic_opt.run_pipeline(kernel, pipeline))) < len(before)
    assert str(kernel) == before


def test_serialize_writes_what_jax_stores():
    data = mosaic_opt.serialize(mosaic_opt.load(SOFTMAX), version=7)
    assert data.startswith(b"ML\xefR\x01")  # Bytecode version 0.
    module = ir.Module.parse(data, ir.Context())
    assert module.operation.attributes["stable_mosaic.version"].value == 7


def test_a_python_pass_runs_from_the_api():
    @mosaic_opt.register_pass("mark-functions", on="func.func")
    class Mark:
        def run(self, function):
            function.attributes["marked"] = ir.UnitAttr.get()

    kernel = mosaic_opt.run_pipeline(mosaic_opt.load(SOFTMAX), "func.func(mark-functions)")
    assert str(kernel).count("marked") == 3


def test_a_pass_builds_ops_with_the_generated_classes():
    @mosaic_opt.register_pass("add-a-delay", on="func.func")
    class AddDelay:
        def run(self, function):
            with ir.InsertionPoint.at_block_begin(function.regions[0].blocks[0]):
                tpu.DelayOp(arith.constant(ir.IntegerType.get_signless(32), 7))

    kernel = mosaic_opt.parse("func.func @main() { return }")
    assert "tpu.delay %c7_i32" in str(mosaic_opt.run_pipeline(kernel, "func.func(add-a-delay)"))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: mosaic_opt.parse("module {\n  tpu.delay %n\n}"), "<text>:2:13: error: use of"),
        (lambda: mosaic_opt.load("missing.mlir"), "missing.mlir: error: cannot read it"),
        (lambda: mosaic_opt.parse(f"#m = affine_map<() -> ({'- ' * 10**6}1)>"), "cannot finish"),
        (lambda: mosaic_opt.run_pipeline(mosaic_opt.parse(""), "polish"), "'polish' does not"),
        (lambda: mosaic_opt.serialize(mosaic_opt.parse(""), 99), "cannot write version 99"),
        (
            lambda: mosaic_opt.serialize(
                mosaic_opt.parse('%0 = tpu.iota : vector<8x128xi32> loc("f"("k.py":3:4))'), 5
            ),
            "k.py:3:4: error: 'tpu.iota' counting along 2 axes needs version 6",
        ),
    ],
)
def test_bad_input_raises_a_located_error(job, message):
    with pytest.raises(MosaicError) as raised:
        job()
    assert message in str(raised.value)


def test_a_tpu_kernel_needs_no_op_class_of_a_gpu():
    code = f"""
import sys, mosaic_opt as m
kernel = m.run_pipeline(m.load({str(SOFTMAX)!r}), "tpu-compile{{target=v5e}}")
m.run(kernel, m.random_operands(kernel))
dialects = "gpu", "llvm", "mosaic_gpu", "nvvm"
print([name for name in dialects if f"mosaic_opt.mlir.dialects.{{name}}" in sys.modules])"""
    assert run_python(code) == "[]"


def test_serde_does_not_import_numpy():
    code = f"import sys, mosaic_opt as m; m.serialize(m.load({str(SOFTMAX)!r}), 3)"
    assert run_python(f"{code}; print('numpy' in sys.modules)") == "False"


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
@pytest.mark.parametrize("imports", ["jax, mosaic_opt", "mosaic_opt, jax"])
def test_works_beside_jax(imports):
    code = f"""
import {imports}
from jax.experimental.pallas import tpu
kernel = mosaic_opt.run_pipeline(mosaic_opt.load({str(SOFTMAX)!r}), "canonicalize")
print(jax.jit(lambda x: x + 1)(1), mosaic_opt.serialize(kernel)[:2])
"""
    assert run_python(code) == "2 b'ML'"
