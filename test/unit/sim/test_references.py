"""Runs the table of numpy references in `references/`, as written and after lowering."""

import numpy as np
import pytest
from references import TABLE
from support import op_names, parse_trusted

import mosaic_opt
from mosaic_opt.passes.tpu.apply.driver import lowered_op_names
from mosaic_opt.passes.tpu.legalize.driver import RULES as LEGALIZATIONS
from mosaic_opt.sim.tpu.ops import RULES

ROWS = list(dict.fromkeys(row for rows in TABLE.values() for row in rows))


def check(row, kernel):
    """Fails unless the kernel gives what the row says."""
    if row.error:
        with pytest.raises(mosaic_opt.MosaicError, match=row.error):
            mosaic_opt.run(kernel, row.operands(), **row.options)
        return
    # Undefined data may not reach an output while it is tracked, so such rows run without that.
    printed = []
    results = mosaic_opt.run(
        kernel,
        row.operands(),
        track_poison=not has_undefined_output(row),
        log=printed.append,
        **row.options,
    )
    assert printed == list(row.prints)
    for output, result in zip(row.outputs, results.values(), strict=True):
        if output.accepts:
            assert output.accepts(result), result
            continue
        expected = row.in_memory(output, output.values)
        result = np.where(output.undefined, expected, result)
        np.testing.assert_allclose(result, expected, rtol=row.rtol, strict=True)
        if row.signed_zeros:
            zeros = expected == 0
            np.testing.assert_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


def has_undefined_output(row):
    return any(np.any(output.undefined) for output in row.outputs)


def test_every_rule_has_a_row():
    assert not set(RULES.names) - TABLE.keys()


def test_every_row_has_a_rule():
    assert not TABLE.keys() - set(RULES.names)


def test_every_op_with_a_lowering_rule_has_a_row_that_is_lowered():
    lowered = {name for row in ROWS if row.lowers for name in row.ops.split()}
    lowered.add("func.return")  # A kernel returns nothing. The lit tests lower functions that do.
    assert not {*lowered_op_names(), *LEGALIZATIONS} - lowered


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_simulated(row):
    kernel = parse_trusted(row.text())
    assert set(row.ops.split()) <= op_names(kernel)
    check(row, kernel)


@pytest.mark.parametrize("row", list(filter(has_undefined_output, ROWS)), ids=str)
def test_undefined_elements_are_tracked(row):
    first = next(output for output in row.outputs if np.any(output.undefined))
    count = f"undefined data .*: {first.undefined.sum()} of {first.values.size} elements"
    with pytest.raises(mosaic_opt.MosaicError, match=count):
        mosaic_opt.run(parse_trusted(row.text()), row.operands(), **row.options)


@pytest.mark.parametrize("row", [row for row in ROWS if row.lowers], ids=str)
def test_lowered(row):
    check(row, mosaic_opt.run_pipeline(parse_trusted(row.text()), "tpu-compile{target=v5e}"))
