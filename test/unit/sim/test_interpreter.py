"""Rule sets, the way that a compute is called, and whose fault an error is."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest
from support import PYTHON_PATH, simulate

import mosaic_opt
from mosaic_opt import MosaicError
from mosaic_opt.core.diagnostics import InternalError
from mosaic_opt.mlir import ir
from mosaic_opt.sim import ops as upstream
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.errors import Fault
from mosaic_opt.sim.interpreter import MAX_REGION_DEPTH, Interpreter, RuleSet
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.tpu import ops as tpu
from mosaic_opt.sim.values import Value


def start(text, rules, *arguments):
    """Returns the interpreter, and the generator that runs `@f` on integers."""
    module = ir.Module.parse(text, ir.Context()).operation
    interpreter = Interpreter(module, rules, Poison(tracks=True, seed=0), source_name="k.mlir")
    values = [Value(I32.bits(number)) for number in arguments]
    return interpreter, interpreter.function("f").call(Agent(), values)


def finish(run):
    with np.errstate(all="ignore"), pytest.raises(StopIteration) as end:
        next(run)
    return end.value.value


def call(text, rules, *arguments):
    _, run = start(text, rules, *arguments)
    return [int(result.bits) for result in finish(run)]


def with_subtraction(rule):
    """Returns the upstream rules, with this one for `arith.subi`."""
    own = RuleSet()
    own.override("arith.subi")(rule)
    return RuleSet(upstream.RULES, own)


SUBTRACT = """func.func @f(%a: i32, %b: i32) -> i32 {
  %c = arith.subi %a, %b : i32 loc("kernel.py":7:3)
  return %c : i32
}"""


# Rule sets.


def first_rule(op): ...


def second_rule(op): ...


def test_an_op_has_one_rule_in_a_set():
    rules = RuleSet()
    rules.add("x.a")(first_rule)
    for register in rules.add, rules.override:
        with pytest.raises(ValueError, match=r"'x\.a' already has a rule"):
            register("x.a")(second_rule)
    assert rules["x.a"] is first_rule


def test_combined_sets_share_an_op_only_by_an_override():
    base, clash, replacement = RuleSet(), RuleSet(), RuleSet()
    base.add("x.b", "x.a")(first_rule)
    clash.add("x.a")(second_rule)
    replacement.override("x.a")(second_rule)
    with pytest.raises(ValueError, match=r"'x\.a' already has a rule"):
        RuleSet(base, clash)
    assert dict(RuleSet(base, replacement)) == {"x.a": second_rule, "x.b": first_rule}
    assert base["x.a"] is first_rule and base.names == ["x.a", "x.b"]


def test_an_override_needs_a_rule_to_replace():
    replacement = RuleSet()
    replacement.override("arith.mistyped")(first_rule)
    with pytest.raises(ValueError, match="has no rule to override"):
        RuleSet(upstream.RULES, replacement)


def test_every_rule_is_for_an_op_that_exists():
    context = mosaic_opt.parse("module {}").module.context
    context.load_all_available_dialects()
    assert [name for name in tpu.RULES.names if not context.is_registered_operation(name)] == []


def test_the_tpu_overrides_only_what_the_docs_list():
    changed = [name for name in upstream.RULES.names if tpu.RULES[name] is not upstream.RULES[name]]
    assert changed == [
        *("arith.cmpf", "arith.fptosi", "arith.fptoui", "arith.shli", "arith.shrsi", "arith.shrui"),
        *("memref.alloc", "memref.alloca"),
    ]


# The calling convention.


def difference(a, b):
    return Value(a.bits - b.bits)


def blocking(frame, a, b):
    yield from ()
    return difference(a, b)


@pytest.mark.parametrize(
    "compute",
    [
        lambda frame, a, b: difference(a, b),
        lambda anything, core, frame: difference(core, frame),
        lambda *arguments: difference(*arguments[1:]),
        functools.partial(lambda extra, frame, a, b: difference(a, b), None),
        lambda frame, a, b: [difference(a, b)],
        blocking,
        lambda *arguments: blocking(*arguments),
    ],
)
def test_a_compute_is_called_the_same_way_whatever_it_looks_like(compute):
    assert call(SUBTRACT, with_subtraction(lambda op: compute), 9, 2) == [7]


def test_a_wait_passes_out_through_the_enclosing_ops():
    def compute(frame, a, b):
        yield int(a.bits), frame.agent.site.name
        return difference(a, b)

    text = """func.func @f(%zero: i32, %two: i32, %one: i32) -> i32 {
      %r = scf.for %i = %zero to %two step %one iter_args(%x = %two) -> i32 : i32 {
        %y = arith.subi %x, %one : i32
        scf.yield %y : i32
      }
      return %r : i32
    }"""
    _, run = start(text, with_subtraction(lambda op: compute), 0, 2, 1)
    assert [next(run), next(run)] == [(2, "arith.subi"), (1, "arith.subi")]
    assert int(finish(run)[0].bits) == 0


def test_operands_can_be_taken_by_name():
    seen = []

    def rule(op):
        def compute(frame, right, absent, none, one, both):
            groups = [[int(value.bits) for value in group] for group in (none, one, both)]
            seen.append((absent, *groups))
            return right

        lhs, rhs = op.view.lhs, op.view.rhs
        return op.bind(compute, rhs, None, [], [lhs], [rhs, lhs])

    assert call(SUBTRACT, with_subtraction(rule), 9, 2) == [2]
    assert seen == [(None, [], [9], [2, 9])]


# The upstream rules alone.

SUM_OF_SQUARES = """func.func @f(%n: i32) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %buffer = memref.alloca() : memref<4xf32>
  scf.for %i = %zero to %four step %one {
    %small = arith.index_cast %i : index to i32
    %sum = arith.addi %small, %n : i32
    %x = arith.sitofp %sum : i32 to f32
    memref.store %x, %buffer[%i] : memref<4xf32>
  }
  %v = vector.load %buffer[%zero] : memref<4xf32>, vector<4xf32>
  %squares = math.fma %v, %v, %v : vector<4xf32>
  %total = vector.reduction <add>, %squares : vector<4xf32> into f32
  cf.br ^end(%total : f32)
^end(%t: f32):
  %r = arith.fptosi %t : f32 to i32
  return %r : i32
}"""

ALONE = """
import sys
from mosaic_opt.mlir import ir
from mosaic_opt.sim.concurrency.agent import Agent
from mosaic_opt.sim.elements import I32
from mosaic_opt.sim.interpreter import Interpreter
from mosaic_opt.sim.ops import RULES
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.values import Value

module = ir.Module.parse(sys.stdin.read(), ir.Context()).operation
function = Interpreter(module, RULES, Poison(tracks=True, seed=0)).function("f")
try:
    next(function.call(Agent(), [Value(I32.bits(1))]))
except StopIteration as end:
    print(end.value[0].bits)
print([name for name in sys.modules if name.startswith("mosaic_opt.sim.tpu")])
"""


def test_upstream_ops_run_with_no_module_of_the_tpu_simulator():
    ran = subprocess.run(
        [sys.executable, "-c", ALONE],
        input=SUM_OF_SQUARES,
        env=os.environ | {"PYTHONPATH": str(PYTHON_PATH)},
        capture_output=True,
        text=True,
    )
    assert ran.stdout.split() == [str(sum(x * x + x for x in range(1, 5))), "[]"], ran.stderr
    assert not [name for name in upstream.RULES.names if name.startswith("tpu.")]


def scalar_function(body):
    return f"func.func @f(%a: i32) -> i32 {{\n{body}\nreturn %r : i32 }}"


def test_not_equal_is_ordered_upstream_and_unordered_on_a_tpu():
    text = scalar_function("""%x = arith.bitcast %a : i32 to f32
      %flag = arith.cmpf one, %x, %x : f32
      %r = arith.extui %flag : i1 to i32""")
    nan = 0x7FC00000
    assert (call(text, upstream.RULES, nan), call(text, tpu.RULES, nan)) == ([0], [1])


TO_FLOAT = "%x = arith.sitofp %a : i32 to f32\n"
WIDEN = "\n%r = arith.extui %y : i8 to i32"


@pytest.mark.parametrize(
    ("body", "last_valid", "result", "invalid", "on_a_tpu", "origin"),
    [
        ("%r = arith.shli %a, %a : i32", 31, 1 << 31, 32, 0, "a shift by the width or more"),
        ("%r = arith.shrui %a, %a : i32", 31, 0, -1, 0, "a shift by the width or more"),
        (f"{TO_FLOAT}%y = arith.fptosi %x : f32 to i8{WIDEN}", 127, 127, 128, 127, "not fit"),
        (f"{TO_FLOAT}%y = arith.fptoui %x : f32 to i8{WIDEN}", 255, 255, -1, 0, "not fit"),
    ],
)
def test_poison_in_mlir_has_a_value_on_a_tpu(body, last_valid, result, invalid, on_a_tpu, origin):
    text = scalar_function(body)
    (valid,) = finish(start(text, upstream.RULES, last_valid)[1])
    assert (int(valid.bits), valid.shadow) == (result, None)
    interpreter, run = start(text, upstream.RULES, invalid)
    (undefined,) = finish(run)
    assert origin in interpreter.poison.note(undefined.shadow)[1]
    (defined,) = finish(start(text, tpu.RULES, invalid)[1])
    assert (int(defined.bits), defined.shadow) == (on_a_tpu, None)


def test_a_new_buffer_is_undefined():
    text = scalar_function("%m = memref.alloc() : memref<i32>\n%r = memref.load %m[] : memref<i32>")
    interpreter, run = start(text, upstream.RULES, 0)
    _, note = interpreter.poison.note(finish(run)[0].shadow)
    assert note.endswith("the buffer of 'memref.alloc', where nothing has been stored")


def test_a_backends_types_need_its_reader():
    text = "func.func @f() { %m = memref.alloca() : memref<8xi32, #tpu.tiled<(8),[1]>>\nreturn }"
    with pytest.raises(Fault, match=r"uses the layout #tpu\.tiled.*cannot be simulated"):
        start(text, upstream.RULES)


# Whose fault it is.


@pytest.mark.parametrize("in_compute", [False, True])
@pytest.mark.parametrize(
    "bug", [IndexError, KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError]
)
def test_an_exception_in_a_rule_is_an_internal_error_at_the_op(bug, in_compute):
    def fail(*arguments):
        raise bug()

    rules = with_subtraction((lambda op: fail) if in_compute else fail)
    with pytest.raises(InternalError) as caught:
        call(SUBTRACT, rules, 1, 1)
    first, *notes = str(caught.value).splitlines()
    assert first.startswith(
        f"kernel.py:7:3: error: internal error while simulating 'arith.subi': {bug.__name__}"
    )
    assert "this is a bug in mosaic-opt" in notes[-1]


def test_a_bug_inside_a_region_names_the_inner_op_and_the_kernel():
    text = """func.func @f(%a: i32) -> i32 {
      %r = scf.execute_region -> i32 {
        %c = arith.subi %a, %a : i32 loc(unknown)
        scf.yield %c : i32
      }
      return %r : i32
    }"""
    too_many_results = with_subtraction(lambda op: lambda frame, a, b: [a, b])
    with pytest.raises(InternalError, match=r"^k\.mlir: error: [^\n]* simulating 'arith\.subi'"):
        call(text, too_many_results, 1)


def test_the_callers_own_exception_passes_through():
    def log(text):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        simulate('"tpu.log"() {tag = "x"} : () -> ()', log=log)


def generic(name, operands=(), results=(), attributes=""):
    """Returns an op in the generic form, after ops that make operands of these types."""
    lines, prefix = [], f"%{name.replace('.', '_')}"
    for number, type in enumerate(operands):
        maker = "memref.alloca()" if type.startswith("memref") else "ub.poison"
        lines.append(f"{prefix}{number} = {maker} : {type}")
    values = ", ".join(f"{prefix}{number}" for number in range(len(operands)))
    signature = f"({', '.join(operands)}) -> ({', '.join(results)})"
    return "\n".join([*lines, f'"{name}"({values}) {{{attributes}}} : {signature}\n'])


PUSH = generic("tpu.matmul_push_rhs", ["vector<4x4xf32>"], attributes="mxu_index = 0 : i32")
LOAD = "mxu_index = 0 : i32, load_staged_rhs = 0 : i32"
QUEUE = generic("tpu.matmul_lhs_fifo", ["vector<2x4xf32>"], attributes=LOAD)
ONE_SUBLANE = "sublane_mask = array<i1: true>"
STORE = f"{ONE_SUBLANE}, operandSegmentSizes = array<i32: 1, 1, 1, 1>"
UNCHECKED_BY_VERIFIERS = {
    "the contracting dimensions differ in size: 3 and 2": generic(
        "tpu.matmul", ["vector<2x3xf32>"] * 3, ["vector<2x3xf32>"]
    ),
    "the contracting dimensions differ in size: 3 and 4": PUSH
    + generic("tpu.matmul_lhs_fifo", ["vector<2x3xf32>"], attributes=LOAD),
    "the rows in the queue differ in length": PUSH
    + QUEUE
    + QUEUE.replace("2x4x", "4x").replace("%tpu", "%again")
    + generic("tpu.matmul_pop_fifo", [], ["vector<2x4xf32>"], "mxu_index = 0 : i32"),
    "it reduces to 4x1, which does not broadcast to 2x8": generic(
        "tpu.all_reduce",
        ["vector<4x8xi1>"],
        ["vector<2x8xi32>"],
        "dim = 1, kind = #tpu.reduction_kind<sum>",
    ),
    "a mask of 12 flags cannot give 2 to each of 4 words": generic(
        "tpu.mask_cast", ["vector<4x3xi1>"], ["vector<4x2xi1>"]
    ),
    "a mask of 3 flags cannot give 1 to each of 1x128 words": generic(
        "tpu.store", ["vector<1x128xf32>", "memref<128xf32>", "index", "vector<3xi1>"], [], STORE
    ),
    "needs a mask of i1 elements": generic(
        "tpu.store", ["vector<1x8xf32>", "memref<8xf32>", "index", "vector<1x8xi32>"], [], STORE
    ),
    "needs a memref of rank 1 or more": generic(
        "tpu.load", ["memref<f32>"], ["vector<1x128xf32>"], ONE_SUBLANE
    ),
    "the last dimension of 2x3 does not split into 2 slots": generic(
        "tpu.unpack_subelements", ["vector<2x3xi16>"], ["vector<3xi32>"], "index = 0 : i32"
    ),
    "needs widths of which one divides the other": generic(
        "tpu.reinterpret_cast",
        ["memref<6xi16>"],
        ["memref<4xi24>"],
        "operandSegmentSizes = array<i32: 1, 0, 0, 0>",
    ),
    "must keep the element type": generic(
        "tpu.gather",
        ["vector<2xi8>"],
        ["vector<1xi32>"],
        "dimension = 0 : i32, indices = array<i32: 0>",
    ),
    "needs integers for the kind xor": generic(
        "vector.multi_reduction",
        ["vector<2xf32>", "f32"],
        ["f32"],
        "kind = #vector.kind<xor>, reduction_dims = array<i64: 0>",
    ),
    "must keep its type": generic("tpu.assume_layout", ["memref<2xi32>"], ["vector<2xi32>"]),
    "has a negative size in its shape": generic(
        "tpu.log_buffer", ["memref<2x2xi32>"], [], 'tag = "t", shape = array<i64: 1, -2>'
    ),
    "of a memref cannot be simulated": generic(
        "arith.index_cast", ["memref<2xi32>"], ["memref<2xindex>"]
    ),
    "it yields index for a result of vector<2xi32>": """"tpu.region"() ({
        "tpu.yield"(%zero) : (index) -> ()
      }) : () -> vector<2xi32>""",
}


@pytest.mark.parametrize("problem", UNCHECKED_BY_VERIFIERS)
def test_a_kernel_that_verifies_but_makes_no_sense_is_at_fault(problem):
    with pytest.raises(MosaicError, match=rf":\d+:\d+: error: '\w+\.\w+' .*{problem}$") as caught:
        simulate(UNCHECKED_BY_VERIFIERS[problem])
    assert not isinstance(caught.value, InternalError)


def test_regions_nest_as_deep_as_the_limit_and_no_deeper():
    def nest(count):
        return '"tpu.region"() ({\n' * count + "tpu.yield }) : () -> ()\n" * count

    assert simulate(nest(MAX_REGION_DEPTH - 1)) == []  # The function's body is one level.
    with pytest.raises(MosaicError, match=f"nested more than {MAX_REGION_DEPTH} regions deep"):
        simulate(nest(MAX_REGION_DEPTH))
