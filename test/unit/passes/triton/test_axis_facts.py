"""Every claim of the axis analysis holds for the values that the simulator sees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import all_ops, parse_trusted
from triton_cases import NAMES, load, operands_of

from mosaic_opt.core.ir import element_type
from mosaic_opt.core.launch import RunOptions
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.sim.interpreter import RuleSet
from mosaic_opt.sim.triton import ops
from mosaic_opt.sim.triton.simulation import Simulation


def assert_facts_hold(facts, bits, description):
    numbers = np.atleast_1d(bits)
    for dim, (contiguity, divisibility, constancy) in enumerate(facts.axes):
        lines = np.moveaxis(numbers, dim, -1)
        runs, spans = lines.reshape(-1, contiguity), lines.reshape(-1, constancy)
        assert (np.diff(runs) == facts.step).all(), description
        assert not (runs[:, 0].astype(np.uint64) % np.uint64(divisibility)).any(), description
        assert (spans == spans[:, :1]).all(), description


def check_while_running(kernel, operands):
    """Returns how many values were checked."""
    analysis, rules, checked = AxisAnalysis(kernel.module), RuleSet(), []

    def checking(op):
        compute, results = ops.RULES[op.source.name](op), list(op.source.results)
        is_scalar_code = op.source.parent.name in ("tt.reduce", "tt.scan")
        if is_scalar_code or not isinstance(
            element_type(results[0]), ir.IntegerType | tt.PointerType
        ):
            return compute

        def check(*arguments):
            value = compute(*arguments)
            if value.shadow is None:
                assert_facts_hold(analysis.of(results[0]), value.bits, str(op.source))
                checked.append(op)
            return value

        return check

    watched = {
        op.name
        for op in all_ops(kernel)
        if len(op.results) == 1 and not op.regions and op.name.startswith(("arith.", "tt."))
    } - {"tt.call", "tt.atomic_cas", "tt.atomic_rmw", "tt.load"}
    for name in ops.RULES:
        rules.add(name)(checking if name in watched else ops.RULES[name])
    Simulation(kernel, RunOptions(), rules).run(operands)
    return len(checked)


@pytest.mark.parametrize("name", NAMES)
def test_the_facts_of_a_kernel_hold(name):
    assert check_while_running(load(name, ".ttir"), operands_of(name))


BINARY = ["addi", "subi", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui"]
BY_CONSTANT = ["addi", "muli", "andi", "divsi", "divui", "remsi", "remui", "shli", "shrsi", "shrui"]
PREDICATES = ["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", "eq"]


@st.composite
def expressions(draw):
    """Lines that compute with a range, two splats and each other."""
    names, lines = ["%r", "%r", "%n", "%u"], []
    for number in range(draw(st.integers(1, 6))):
        a, b, c, d = (draw(st.sampled_from(names)) for _ in range(4))
        name, kind = f"%v{number}", draw(st.integers(0, 3))
        if kind == 0:
            lines.append(f"{name} = arith.{draw(st.sampled_from(BINARY))} {a}, {b} : !t")
        elif kind == 1:
            op = draw(st.sampled_from(BY_CONSTANT))
            constant = draw(st.sampled_from([1, 2, 3] if "sh" in op else [1, 4, 7, 8, 15, 24]))
            lines.append(f"{name}_by = arith.constant dense<{constant}> : !t")
            lines.append(f"{name} = arith.{op} {a}, {name}_by : !t")
        elif kind == 2:
            lines.append(
                f"{name}_if = arith.cmpi {draw(st.sampled_from(PREDICATES))}, {a}, {b} : !t"
            )
            lines.append(f"{name} = arith.select {name}_if, {c}, {d} : tensor<128xi1>, !t")
        else:
            lines.append(f"{name}_narrow = arith.trunci {a} : !t to tensor<128xi8>")
            extension = draw(st.sampled_from(["extsi", "extui"]))
            lines.append(f"{name} = arith.{extension} {name}_narrow : tensor<128xi8> to !t")
        names += [name] * 2
    return "\n".join(lines)


@given(expressions(), st.integers(-9, 9), st.integers(-130, 130))
def test_the_facts_of_an_expression_hold(body, sixteens, unaligned):
    kernel = parse_trusted(f"""
        !t = tensor<128xi32>
        tt.func @f(%aligned: i32 {{tt.divisibility = 16 : i32}}, %any: i32) {{
          %r = tt.make_range {{start = 0 : i32, end = 128 : i32}} : !t
          %n = tt.splat %aligned : i32 -> !t
          %u = tt.splat %any : i32 -> !t
          {body}
          tt.return
        }}""")
    assert check_while_running(kernel, {"in0": 16 * sixteens, "in1": unaligned})
