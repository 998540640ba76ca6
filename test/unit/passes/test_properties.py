import random

from hypothesis import given
from hypothesis import strategies as st
from programs import TARGETS, Program, random_chain, random_relayout

import mosaic_opt

seeds, targets = st.integers(0, 2**32), st.sampled_from(TARGETS)


@given(seeds, targets)
def test_any_layout_can_become_any_other(seed, target):
    random_relayout(random.Random(seed)).check(target)


@given(seeds, targets)
def test_a_chain_of_ops_computes_the_same_after_lowering(seed, target):
    random_chain(random.Random(seed), most_vregs=12).check(target)


def test_lowering_is_repeatable():
    kernel = mosaic_opt.parse(random_chain(random.Random(1)).text())
    first, second = (
        mosaic_opt.serialize(mosaic_opt.run_pipeline(kernel, "tpu-compile")) for _ in range(2)
    )
    assert first == second


def test_a_long_chain_of_moves_needs_no_deep_stack():
    program = Program()
    value = program.load((8, 16), "f32")
    for _ in range(300):
        shape = value[1][::-1]
        value = program.op(
            f"tpu.transpose {value[0]}, [1, 0] : {program.type(value)} -> {{}}", shape, "f32"
        )
        value = program.op(
            f"arith.truncf {value[0]} : {program.type(value)} to {{}}", shape, "bf16"
        )
        value = program.op(f"arith.extf {value[0]} : {program.type(value)} to {{}}", shape, "f32")
    program.store(value)
    program.check("v5e")
