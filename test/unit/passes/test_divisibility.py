"""What the analysis proves must hold for the numbers that the ops really compute."""

import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.divisibility import MAX_DEPTH, Divisibility
from mosaic_opt.passes.tpu.queries import proven_divisor

CONTEXT = ir.Context()


def truncated_quotient(x, y):
    quotient = abs(x) // abs(y)
    return quotient if (x < 0) == (y < 0) else -quotient


MEANINGS = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "minsi": min,
    "maxsi": max,
    "divsi": truncated_quotient,
    "remsi": lambda x, y: x - truncated_quotient(x, y) * y,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "ori": operator.or_,
}
NUMBERS = st.sampled_from([0, 1, 2, 3, 4, 6, 8, 12, 24, 128, -1, -4, -6])


def in_a_loop(lines, start=0, step=1):
    """Returns the ops of `lines`, which may use the counter `%i`, `%unknown` and `%flag`."""
    text = f"""
    func.func @f(%unknown: i32, %flag: i1) {{
      %start = arith.constant {start} : i32
      %step = arith.constant {step} : i32
      scf.for %i = %start to %unknown step %step : i32 {{
        {" ".join(lines)}
      }}
      return
    }}"""
    module = ir.Module.parse(text, CONTEXT)
    return module, nested_ops(module.operation)[-2 - len(lines) : -2]


@given(st.data())
def test_the_divisor_divides_the_value(data):
    start, step = data.draw(NUMBERS), abs(data.draw(NUMBERS)) or 1
    flag = data.draw(st.booleans())
    numbers = {
        "%i": start + step * data.draw(st.integers(0, 5)),
        "%unknown": data.draw(st.integers(-50, 50)),
    }
    lines, results = [], []

    def add(text, number):
        if -(1 << 31) <= number < 1 << 31:  # The analysis takes it that nothing overflows.
            name = f"%v{len(lines)}"
            numbers[name] = number
            lines.append(f"{name} = {text} : i32")
            results.append(number)

    for number in data.draw(st.lists(NUMBERS, min_size=2, max_size=4)):
        add(f"arith.constant {number}", number)
    for kind in data.draw(st.lists(st.sampled_from([*MEANINGS, "select"]), min_size=6)):
        lhs, rhs = (data.draw(st.sampled_from(list(numbers))) for _ in range(2))
        x, y = numbers[lhs], numbers[rhs]
        if kind == "select":
            add(f"arith.select %flag, {lhs}, {rhs}", x if flag else y)
        elif kind in ("divsi", "remsi") and y == 0:
            continue
        elif kind not in ("shli", "shrsi") or 0 <= y < 32:
            add(f"arith.{kind} {lhs}, {rhs}", MEANINGS[kind](x, y))

    _module, ops = in_a_loop(lines, start, step)
    analysis = Divisibility()
    for op, number in zip(ops, results, strict=True):
        divisor = analysis.divisor(op.result)
        assert number % divisor == 0 if divisor else number == 0, (str(op), divisor)
        assert divisor == Divisibility().divisor(op.result), "earlier questions changed the answer"


@pytest.mark.parametrize(
    ("op", "divisor"),
    [
        ("arith.addi %i, %c4", 2),
        ("arith.subi %i, %c12", 6),
        ("arith.muli %i, %c4", 24),
        ("arith.muli %unknown, %c0", 0),
        ("arith.minsi %i, %c12", 6),
        ("arith.maxsi %i, %unknown", 1),
        ("arith.remsi %i, %c4", 2),
        ("arith.shli %i, %c4", 96),
        ("arith.shli %i, %unknown", 6),
        ("arith.divsi %c12, %c4", 3),
        ("arith.divsi %i, %c4", 1),
        ("arith.divsi %i, %c0", 1),
        ("arith.select %flag, %i, %c12", 6),
        ("tpu.assume_multiple %i, 4", 12),
    ],
)
def test_what_each_op_proves_of_a_multiple_of_6(op, divisor):
    constants = [f"%c{number} = arith.constant {number} : i32" for number in (0, 4, 12)]
    _module, ops = in_a_loop([*constants, f"%x = {op} : i32"], start=12, step=18)
    assert proven_divisor(ops[-1].result) == divisor


def doublings(count):
    """Returns ops in which `%unknown` reaches the last result along `2 ** count` paths."""
    sums = [f"%v{n + 1} = arith.addi %v{n}, %v{n} : i32" for n in range(count)]
    return in_a_loop(["%v0 = arith.xori %unknown, %i : i32", *sums])


def test_a_value_with_many_paths_to_it_is_looked_at_once():
    _module, ops = doublings(MAX_DEPTH - 1)
    asked = []
    assert Divisibility(read_promise=asked.append).divisor(ops[-1].result) == 1
    assert asked == [ops[0]]


def test_a_long_chain_does_not_exhaust_the_stack():
    _module, ops = doublings(2000)
    assert Divisibility().divisor(ops[-1].result) == 1
