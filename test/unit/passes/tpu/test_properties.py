import random
import re

import numpy as np
import views
from copies import random_copy
from hypothesis import given
from hypothesis import strategies as st
from programs import TARGETS, Program, random_chain, random_relayout

import mosaic_opt
from mosaic_opt.api.retargeting import for_the_first_of
from mosaic_opt.serde.framework.releases import release_named, releases
from mosaic_opt.serde.tpu.older_forms import write

seeds, targets = st.integers(0, 2**32), st.sampled_from(TARGETS)


@given(seeds, targets)
def test_any_layout_can_become_any_other(seed, target):
    random_relayout(random.Random(seed)).check(target)


@given(seeds, targets)
def test_a_chain_of_ops_computes_the_same_after_lowering(seed, target):
    random_chain(random.Random(seed), most_vregs=12).check(target)


def right_or_refused(program, target):
    try:
        program.check(target)
    except mosaic_opt.MosaicError as error:
        assert re.search("misaligned: |unproven: |would cut across the tiles", str(error))


@given(seeds, targets)
def test_a_reshaped_or_bitcast_ref_is_right_unless_it_splits_a_tile(seed, target):
    right_or_refused(random_chain(random.Random(seed), 3, views.ALL), target)


@given(seeds, targets)
def test_a_copy_is_right_unless_it_splits_a_tile(seed, target):
    right_or_refused(random_copy(random.Random(seed)), target)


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


@given(seeds, st.sampled_from(["0.4.31", "0.4.38", "0.6.2", "0.8.1"]))
def test_older_ops_compute_the_same(seed, name):
    program, release = random_chain(random.Random(seed), most_vregs=6), release_named(name)
    kernel = mosaic_opt.parse(program.text())
    older, _ = for_the_first_of(kernel, releases()[releases().index(release) :], release.version)
    older = mosaic_opt.load(write(older.module, release))
    operands = program.operands()
    np.testing.assert_equal(mosaic_opt.run(older, operands), mosaic_opt.run(kernel, operands))
