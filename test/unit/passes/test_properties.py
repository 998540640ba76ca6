import random

from hypothesis import given
from hypothesis import strategies as st
from programs import TARGETS, random_chain, random_relayout

import mosaic_opt

seeds, targets = st.integers(0, 2**32), st.sampled_from(TARGETS)


@given(seeds, targets)
def test_any_layout_can_become_any_other(seed, target):
    random_relayout(random.Random(seed)).check(target)


@given(seeds, targets)
def test_a_chain_of_ops_computes_the_same_after_lowering(seed, target):
    random_chain(random.Random(seed)).check(target)


def test_lowering_is_repeatable():
    kernel = mosaic_opt.parse(random_chain(random.Random(1)).text())
    first, second = (
        mosaic_opt.serialize(mosaic_opt.run_pipeline(kernel, "tpu-compile")) for _ in range(2)
    )
    assert first == second
