"""The rule driver and the op writer, on upstream ops alone."""

import pytest

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir, rewrite
from mosaic_opt.mlir.dialects import arith
from mosaic_opt.passes.rewrite import OpWriter, RuleSet, apply_rules

SUM = """
func.func @f(%a: i32, %b: i32) -> i32 {
  %unused = arith.xori %a, %b : i32
  %sum = arith.addi %a, %b : i32 loc("kernel.py":3:1)
  return %sum : i32
}
"""


@pytest.fixture
def module():
    with ir.Context(), ir.Location.unknown():
        yield ir.Operation.parse(f"module {{ {SUM} }}").operation


def body(module):
    """Returns the names of the ops between the function and its return."""
    return [op.name for op in nested_ops(module)[1:-1]]


def becomes(name):
    return lambda op, w: w.same(name, op.lhs, op.rhs)


def rule_set(*rules):
    found = RuleSet()
    for name, rule in rules:
        found.add(name)(rule)
    return found


def test_new_ops_are_rewritten_in_turn_and_keep_the_location(module):
    rules = rule_set(("arith.addi", becomes("arith.subi")), ("arith.subi", becomes("arith.muli")))
    apply_rules(module, rules, OpWriter)
    assert body(module) == ["arith.xori", "arith.muli"]
    assert nested_ops(module)[2].location == ir.Location.file("kernel.py", 3, 1)
    assert module.verify()


def test_the_first_rule_that_accepts_wins(module):
    first = rule_set(("arith.addi", lambda op, w: None), ("arith.addi", becomes("arith.ori")))
    second = rule_set(("arith.addi", becomes("arith.andi")))
    apply_rules(module, RuleSet(first, second), OpWriter)
    assert body(module) == ["arith.xori", "arith.ori"]


def test_an_op_without_a_writer_is_exempt(module):
    apply_rules(module, rule_set(("arith.addi", becomes("arith.ori"))), lambda op: None)
    assert body(module) == ["arith.xori", "arith.addi"]


def test_a_rule_cannot_be_added_twice():
    rule = becomes("arith.ori")
    rules = rule_set(("arith.addi", rule))
    with pytest.raises(ValueError, match=r"'arith\.addi' has the rule .* already"):
        rules.add("arith.addi")(rule)
    with pytest.raises(ValueError, match="already"):
        RuleSet(rules, rules)


@pytest.mark.parametrize(
    ("type", "number", "text"),
    [
        ("i1", True, "true"),
        ("i32", 0xFFFFFFFF, "-1 : i32"),
        ("index", 3, "3 : index"),
        ("f32", float("-inf"), "0xFF800000 : f32"),
        ("vector<2xi1>", True, "dense<true> : vector<2xi1>"),
        ("vector<2x3xbf16>", 1, "dense<1.0> : vector<2x3xbf16>"),
    ],
)
def test_constants_equal_those_that_mlir_parses(module, type, number, text):
    value = OpWriter(nested_ops(module)[1]).constant(ir.Type.parse(type), number)
    assert value.owner.attributes["value"] == ir.Attribute.parse(text)


@pytest.mark.parametrize(
    ("source", "result", "signed", "names"),
    [
        ("i8", "i8", True, []),
        ("i1", "i32", True, ["arith.extsi"]),
        ("i8", "i32", False, ["arith.extui"]),
        ("i32", "i1", True, ["arith.trunci"]),
        ("index", "i32", True, ["arith.index_cast"]),
        ("bf16", "f32", True, ["arith.extf"]),
        ("f32", "f8E5M2", True, ["arith.truncf"]),
    ],
)
def test_resize_picks_a_valid_op(module, source, result, signed, names):
    w = OpWriter(nested_ops(module)[1])
    value = w.constant(ir.Type.parse(f"vector<4x{source}>"), 1)
    resized = w.resize(value, ir.Type.parse(result), signed=signed)
    assert [op.name for op in w.created[1:]] == names
    assert resized.type == ir.Type.parse(f"vector<4x{result}>")
    assert module.verify()


def two_steps_as_mlir_patterns():
    def pattern(build):
        def replace(op, rewriter):
            with rewriter.ip:
                new = build(op.lhs, op.rhs)
            rewriter.replace_op(op, new)

        return replace

    patterns = rewrite.RewritePatternSet()
    patterns.add(arith.AddIOp, pattern(arith.SubIOp))
    patterns.add(arith.SubIOp, pattern(arith.MulIOp))
    return patterns.freeze()


def test_mlirs_walk_driver_takes_only_one_step(module):
    """When this fails, `apply_rules` can give way to MLIR's driver."""
    rewrite.walk_and_apply_patterns(module, two_steps_as_mlir_patterns())
    assert body(module) == ["arith.xori", "arith.subi"]


def test_mlirs_greedy_driver_erases_ops_that_no_pattern_matched(module):
    """When this fails, `apply_rules` can give way to MLIR's driver."""
    config = rewrite.GreedyRewriteConfig()
    config.enable_folding = config.enable_constant_cse = False
    rewrite.apply_patterns_and_fold_greedily(module, two_steps_as_mlir_patterns(), config)
    assert body(module) == ["arith.muli"]
