"""Static counts and profiles agree with counting by hand, whatever the branches and the loops."""

import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import parse_trusted

import mosaic_opt

STEPS, VREG = 6, 8 * 128
TESTS = {"eq": operator.eq, "ne": operator.ne, "slt": operator.lt, "sge": operator.ge}


def work(count):
    """Returns ops with this many FLOPs for each element of one vreg."""
    lines = ["%v0 = vector.load %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>"]
    lines += [f"%v{n + 1} = math.exp %v{n} : vector<8x128xf32>" for n in range(count)]
    lines.append(f"vector.store %v{count}, %out[%c0, %c0] : memref<8x128xf32>, vector<8x128xf32>")
    return "\n".join(lines)


def explain(body, lengths):
    text = f"""func.func @main(%step: i32, %lengths: memref<{STEPS}xi32, #tpu.memory_space<smem>>,
        %out: memref<8x128xf32>) attributes {{iteration_bounds = array<i64: {STEPS}>,
        scalar_prefetch = 1 : i64}} {{
      %c0 = arith.constant 0 : index
      {body}
      return }}"""
    operands = {"in0": np.int32(lengths), "out0": np.zeros((8, 128), np.float32)}
    report = mosaic_opt.explain(parse_trusted(text), "v5e", operands=operands, profile=True)
    (chip,) = report["targets"]
    return chip["cost"]["flops"]["vector"], chip["profile"]["flops"]["vector"]


branches = st.tuples(st.sampled_from(list(TESTS)), st.integers(0, STEPS), st.integers(1, 4))


@settings(max_examples=40)
@given(st.lists(branches, min_size=1, max_size=4))
def test_a_step_costs_its_worst_branches_and_a_call_those_that_it_takes(branches):
    """Each branch does the same work besides, so the counts are scaled to outweigh that."""
    body = "\n".join(
        f"""%bound{n} = arith.constant {bound} : i32
        %flag{n} = arith.cmpi {test}, %step, %bound{n} : i32
        scf.if %flag{n} {{ {work(8 * count)} }}"""
        for n, (test, bound, count) in enumerate(branches)
    )
    by_step = [
        sum(8 * count * VREG for test, bound, count in branches if TESTS[test](step, bound))
        for step in range(STEPS)
    ]
    assert explain(body, [0] * STEPS) == (max(by_step), sum(by_step))


@settings(max_examples=20)
@given(st.lists(st.integers(-2, 9), min_size=STEPS, max_size=STEPS))
def test_a_loop_has_the_length_that_the_arguments_give_it(lengths):
    body = f"""%place = arith.index_cast %step : i32 to index
      %length = memref.load %lengths[%place] : memref<{STEPS}xi32, #tpu.memory_space<smem>>
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      scf.for %trip = %zero to %length step %one : i32 {{ {work(1)} }}"""
    trips = np.maximum(lengths, 0)
    assert explain(body, lengths) == (np.ceil(trips.mean()) * VREG, trips.sum() * VREG)
