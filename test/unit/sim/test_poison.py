"""Whatever the tracker calls defined must not depend on the undefined bits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import simulate

from mosaic_opt import MosaicError

V = "vector<2x4xi32>"
FRESH = f"""%scratch = memref.alloca() : memref<2x4xi32>
  %fresh = vector.load %scratch[%zero, %zero] : memref<2x4xi32>, {V}"""
masks = st.sampled_from([0, 1, 5, 16, 31, 0xFF, 0xFF00, 0xFFFF, -0x10000, -256, -1])
steps = st.tuples(
    st.sampled_from(["andi", "andi", "ori", "xori", "addi", "muli", "shli", "shrui", "shrsi"]),
    masks,
)


def chain(ops):
    """Returns a body that applies ops with constants to undefined data, and then adds `%a0`."""
    lines, last = [FRESH], "%fresh"
    for n, (name, number) in enumerate(ops):
        lines.append(
            f"%c{n} = arith.constant dense<{number % 32 if 'sh' in name else number}> : {V}"
        )
        lines.append(f"%v{n} = arith.{name} {last}, %c{n} : {V}")
        last = f"%v{n}"
    return "\n".join([*lines, f"%r0 = arith.addi {last}, %a0 : {V}"])


def run_on_a_range(body, result=("i32", (2, 4)), **options):
    return simulate(body, [("i32", np.arange(8).reshape(2, 4))], [result], **options)


@given(st.lists(steps, min_size=1, max_size=4))
def test_a_defined_result_is_the_same_for_any_garbage(ops):
    guesses = [run_on_a_range(chain(ops), track_poison=False, seed=seed) for seed in range(3)]
    try:
        result = run_on_a_range(chain(ops))
    except MosaicError as error:
        assert "the buffer of 'memref.alloca', where nothing has been stored" in str(error)
    else:
        assert all((guess == result).all() for guess in guesses)


@pytest.mark.parametrize(
    ("ops", "want"),
    [
        ([("andi", 0)], 0),
        ([("ori", -1)], -1),
        ([("muli", 0)], 0),
        ([("andi", 0xFF00), ("andi", 0xFF)], 0),
        ([("shli", 16), ("addi", 5), ("andi", 0xFFFF)], 5),
        ([("andi", 0xFFFF), ("shrsi", 16)], 0),
    ],
)
def test_single_bits_can_be_cleared(ops, want):
    assert run_on_a_range(chain(ops))[0, 0] == want


def test_half_a_word_stays_defined_through_a_bitcast():
    body = f"""{FRESH}
      %high = arith.constant dense<-65536> : {V}
      %garbage = arith.andi %fresh, %high : {V}
      %words = arith.ori %garbage, %a0 : {V}
      %rows = tpu.bitcast %words : {V} -> vector<4x4xi16>
      %r0 = tpu.gather %rows[[ROWS]] in 0 : vector<4x4xi16> -> vector<2x4xi16>"""
    assert run_on_a_range(body.replace("ROWS", "0, 2"), ("i16", (2, 4))).ravel().tolist() == list(
        range(8)
    )
    with pytest.raises(MosaicError, match=r"4 of 8 elements, first at \(1, 0\)"):
        run_on_a_range(body.replace("ROWS", "0, 1"), ("i16", (2, 4)))


@pytest.mark.parametrize(("element", "clears"), [("i32", True), ("f32", False)])
def test_a_zero_cancels_garbage_in_a_matmul_of_integers_only(element, clears):
    left, square = f"vector<2x4x{element}>", f"vector<4x4x{element}>"
    zero = "dense<0>" if clears else "dense<0.0>"
    body = f"""{FRESH}
      %lhs = tpu.bitcast %fresh : {V} -> {left}
      %rhs = arith.constant {zero} : {square}
      %acc = arith.constant {zero} : {left}
      %r0 = tpu.matmul %lhs, %rhs, %acc : {left}, {square}, {left} -> {left}"""
    if clears:
        assert not run_on_a_range(body).any()
    else:
        with pytest.raises(MosaicError, match="undefined data that reaches out0: 8 of 8"):
            run_on_a_range(body, (element, (2, 4)))


def test_without_tracking_garbage_is_seeded_and_not_zero():
    first, again, other = (
        run_on_a_range(chain([]), track_poison=False, seed=seed) for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all()


def test_a_reduction_of_rank_0_keeps_its_element_undefined():
    body = """%lone = ub.poison : vector<i32>
      %sum = vector.reduction <add>, %lone : vector<i32> into i32
      %r0 = vector.broadcast %sum : i32 to vector<2x4xi32>"""
    with pytest.raises(MosaicError, match=r"comes from the result of 'ub\.poison'"):
        run_on_a_range(body)
