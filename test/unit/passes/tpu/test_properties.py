"""Random kernels compute the same after lowering, on every chip."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import TARGETS, Program
from random_kernels import random_chain, random_copy, random_relayout, views
from support import PYTHON_PATH, ROOT, parse_trusted

import mosaic_opt
from mosaic_opt.api.retargeting import retarget_to_first
from mosaic_opt.serde.tpu.features import RELEASES

seeds, targets = st.integers(0, 2**32), st.sampled_from(TARGETS)
SPLITS_A_TILE = "misaligned: |unproven: |would cut across the tiles"


def chain_through_any_views(chance):
    return random_chain(chance, most_vregs=3, views=views.ALL)


def check_unless_past_a_limit(program, target):
    """Checks a kernel. It may be refused only if its generator allows that, and for a tile."""
    try:
        program.check(target)
    except mosaic_opt.MosaicError as error:
        if program.must_lower or not re.search(SPLITS_A_TILE, str(error)):
            raise


@given(seeds, targets)
def test_any_layout_can_become_any_other(seed, target):
    random_relayout(random.Random(seed)).check(target)


@given(seeds, targets)
def test_a_chain_of_ops_computes_the_same_after_lowering(seed, target):
    random_chain(random.Random(seed), most_vregs=12).check(target)


@given(seeds, targets)
def test_a_reshaped_or_bitcast_ref_is_right_unless_it_splits_a_tile(seed, target):
    program = chain_through_any_views(random.Random(seed))
    check_unless_past_a_limit(program, target)


@given(seeds, targets)
def test_a_copy_is_right_unless_it_splits_a_tile(seed, target):
    check_unless_past_a_limit(random_copy(random.Random(seed)), target)


@pytest.mark.parametrize(
    ("generate", "op"),
    [
        (random_copy, "tpu.memref_slice"),
        (random_copy, "tpu.memref_squeeze"),
        (chain_through_any_views, "tpu.memref_reshape"),
        (chain_through_any_views, "tpu.memref_bitcast"),
    ],
)
def test_the_generators_demand_that_views_lower(generate, op):
    """Without kernels that must lower, the two tests above would pass if everything were refused."""
    programs = [generate(random.Random(seed)) for seed in range(1000)]
    demanded = [program for program in programs if program.must_lower and op in program.text()]
    assert len(demanded) >= 10
    for program, target in zip(demanded, TARGETS, strict=False):
        program.check(target)


def test_lowering_is_the_same_in_another_process():
    """The processes differ in their hash seeds, and in what their caches hold at each kernel."""

    def digests(hash_seed, kernel_seeds):
        paths = os.pathsep.join([str(PYTHON_PATH), str(ROOT / "test" / "unit")])
        script = Path(__file__).with_name("digests.py")
        printed = subprocess.check_output(
            [sys.executable, script, *map(str, kernel_seeds)],
            env=os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": paths},
            text=True,
        )
        return dict(zip(kernel_seeds, printed.split(), strict=True))

    kernel_seeds = range(10)
    assert digests(1, kernel_seeds) == digests(2, kernel_seeds[::-1])


def test_a_long_chain_of_moves_needs_no_deep_stack():
    p = Program()
    value = p.load((8, 16), "f32")
    for _ in range(300):
        shape = value.shape[::-1]
        value = p.op(f"tpu.transpose {value}, [1, 0] : {value.type} -> {{}}", shape, "f32")
        value = p.op(f"arith.truncf {value} : {value.type} to {{}}", shape, "bf16")
        value = p.op(f"arith.extf {value} : {value.type} to {{}}", shape, "f32")
    p.store(value)
    p.check("v5e")


@given(seeds, st.sampled_from(["0.4.31", "0.4.38", "0.6.2", "0.8.1"]))
def test_older_ops_compute_the_same(seed, name):
    program, release = random_chain(random.Random(seed), most_vregs=6), RELEASES.named(name)
    kernel = parse_trusted(program.text())
    retargeted = retarget_to_first(kernel, RELEASES.since(release), release.version)
    older = mosaic_opt.load(retargeted.bytecode)
    operands = program.operands()
    np.testing.assert_equal(mosaic_opt.run(older, operands), mosaic_opt.run(kernel, operands))
