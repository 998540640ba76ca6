"""Plans, carried out by a small model of the vreg ops in numpy, give the patterns that they are for.

The model shares nothing with the simulator. A vreg is an 8x128 array of words, whatever its type.
"""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mosaic_opt.layout.tpu.patterns import PADDING, ZERO, Pattern
from mosaic_opt.layout.tpu.targets import TARGETS
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Alternative, Builder
from mosaic_opt.passes.tpu.planner.planner import make_plan
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS

SUBLANE, LANE = np.indices((8, 128))
WORD = (1 << 32) - 1
ARITHMETIC = {
    "arith.addi": np.add,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.shrui": np.right_shift,
}


def to_rows(words, packing):
    """Returns a row for each subelement of each sublane: (8, 128) -> (8 * packing, 128)."""
    width = 32 // packing
    shifts = np.arange(packing)[:, None] * width
    return (words[:, None] >> shifts & (1 << width) - 1).reshape(-1, 128)


def to_words(rows):
    packing = len(rows) // 8
    width = 32 // packing
    parts = rows.reshape(8, packing, 128) & (1 << width) - 1
    return np.bitwise_or.reduce(parts << np.arange(packing)[:, None] * width, axis=1)


def packing_of(type):
    return int(found[1]) if (found := re.match(r"vector<8x128x(\d+)x", type)) else 1


def slot_rows(slot, packing, pack_format):
    is_interleaved = "interleaved" in pack_format
    return slice(slot, None, packing) if is_interleaved else slice(8 * slot, 8 * slot + 8)


def evaluate(op, inputs, packing):
    """Returns an op's result. A mask is words with all the selected bits set."""
    texts = dict(op.attributes)
    numbers = {
        name: [int(number) for number in re.findall(r"(?<![\w])-?\d+\b", text.partition(" : ")[0])]
        for name, text in texts.items()
    }
    match op.name:
        case "arith.constant":
            value = numbers["value"][0]
            return np.full((8, 128), value & WORD) if op.type.startswith("vector") else value
        case name if name in ARITHMETIC:
            return ARITHMETIC[name](*inputs) & WORD
        case "arith.cmpi":
            return np.where(inputs[0] != inputs[1], WORD, 0)
        case "arith.select":
            return inputs[0] & inputs[1] | ~inputs[0] & inputs[2]
        case "tpu.bitcast_vreg":
            return inputs[0]
        case "tpu.iota":
            return (SUBLANE, LANE)[numbers["dimensions"][0]]
        case "tpu.create_mask":
            top, left, bottom, right = inputs
            mask = np.zeros((8, 128), np.int64)
            mask[top:bottom, left:right] = WORD
            return mask
        case "tpu.create_subelement_mask":
            rows = np.zeros((8 * packing_of(op.type), 128), np.int64)
            rows[numbers["from"][0] : numbers["to"][0]] = WORD
            return to_words(rows)
        case "tpu.dynamic_rotate":
            return np.roll(inputs[0], inputs[1], numbers["dimension"][0])
        case "tpu.gather":
            return inputs[0][numbers["indices"]]
        case "tpu.dynamic_gather":
            (axis,) = numbers["dimensions"]
            return np.take_along_axis(inputs[0], inputs[1] % (8, 128)[axis], axis)
        case "tpu.broadcast_in_sublanes":
            return inputs[0][SUBLANE, (numbers["lane"][0] + SUBLANE) % 128]
        case "transpose":
            return np.concatenate(inputs).T.reshape(16, 8, 128)[numbers["pick"][0]]
        case "tpu.unpack_subelements":
            rows = slot_rows(numbers["index"][0], packing, texts["pack_format"])
            return to_rows(inputs[0], packing)[rows]
        case "tpu.pack_subelements":
            rows = np.zeros((8 * packing, 128), np.int64)
            for slot, words in zip(numbers["positions"], inputs, strict=True):
                rows[slot_rows(slot, packing, texts["pack_format"])] = words
            return to_words(rows)
    raise AssertionError(f"the model has no {op.name}")


def plan_and_check(cells, packing, target):
    """Plans a pattern, checks what the plan gives on random sources, and returns the plan."""
    pattern = Pattern(cells, 128 * packing)
    vregs = np.random.default_rng(0).integers(1 << 32, size=(max(pattern.sources) + 1, 8, 128))
    values, known = list(vregs[pattern.sources]), [Replication()] * len(pattern.sources)
    if pattern.has_zeros:
        values.append(np.zeros((8, 128), np.int64))
        known.append(Replication(True, True, 32 // packing, is_zero=True))
    plan = make_plan(pattern.key, tuple(known), 32 // packing, TARGETS[target])
    for op in plan.ops:
        values.append(evaluate(op, [values[number] for number in op.operands], packing))

    got = to_rows(values[plan.result], packing)
    elements = np.concatenate([to_rows(vreg, packing) for vreg in vregs]).ravel()
    np.testing.assert_array_equal(got[pattern.real], elements[pattern.cells[pattern.real]])
    assert not got[pattern.cells == ZERO].any()
    return plan


def random_cells(rng, packing):
    """Returns a linear map of rows and lanes, or a shuffle of both, with some zeros and padding."""
    row, lane = np.indices((8 * packing, 128))
    source_rows = 8 * packing * rng.choice([1, 2, 16])
    if rng.random() < 0.25:
        cells = rng.integers(source_rows, size=(8 * packing, 1)) * 128 + rng.permutation(128)
    else:
        row_step, lane_step = rng.choice([0, 1, 100, 128, 256], 2)
        cells = (rng.integers(1024) + row * row_step + lane * lane_step) % (source_rows * 128)
    for mark in ZERO, PADDING:
        if rng.random() < 0.4:
            cells[rng.integers(1, 8 * packing) :, rng.integers(128) :] = mark
    return cells


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 4]), st.sampled_from(["v4", "v5e", "v6e"]))
def test_a_plan_gives_its_pattern(seed, packing, target):
    plan_and_check(random_cells(np.random.default_rng(seed), packing), packing, target)


@pytest.mark.parametrize(
    ("cells", "moves"),
    [
        (SUBLANE * 128 + LANE, []),
        (SUBLANE * 128 + (LANE + 5) % 128, ["tpu.dynamic_rotate"]),
        (3 * 128 + LANE, ["tpu.gather"]),
        (LANE * 128 + SUBLANE, ["transpose"]),
    ],
    ids=["in place", "a roll of lanes", "a row in every sublane", "a column block"],
)
def test_a_move_that_the_chip_has_is_one_op(cells, moves):
    plan = plan_and_check(cells, 1, "v5e")
    assert [op.name for op in plan.ops if op.name != "arith.constant"] == moves


def test_an_alternative_gets_no_more_effort_than_it_might_save():
    with ir.Context(), ir.Location.unknown():
        builder = Builder(ir.Module.create().operation, TARGETS["v5e"].costs)
    tried = []

    def alternative(ops, effort):
        def record():
            tried.append(ops)
            add = builder.template("arith.addi", (WORDS,))
            return builder.record_all(add, [()] * ops)

        return Alternative(record, effort)

    ways = [
        alternative(1, effort=10_000),
        alternative(900, effort=300),
        alternative(1000, effort=1),
    ]
    assert len(builder.cheapest(ways, floor=0)) == 900
    assert tried == [1000, 900]
