"""The simulator judges our offsets and barriers."""

import os
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BUILD, parse_trusted
from triton_cases import FOLDER, NAMES, assert_right, load
from triton_text import kernel_text

import mosaic_opt

BARRIER = "ttg.local_barrier"
PASSES = ["ttg-allocate-shared-memory", "ttg-membar", "ttg-print-membar", "tt-print-axis-info"]
PASSES += ["tt-convert-to-ttg", "ttg-coalesce", "ttg-lay-out-dots", "ttg-choose-layouts"]
PASSES += ["ttg-pipeline", "ttg-buffer-dot-operands", "ttg-split-copies", "triton-optimize"]
OPERANDS = {"in0": np.arange(256, dtype=np.int32), "in1": np.zeros(256, np.int32), "in2": 2}


def with_barriers(kernel):
    return mosaic_opt.run_pipeline(kernel, "ttg-membar")


@pytest.mark.parametrize("name", NAMES)
def test_our_barriers_leave_no_race_and_need_no_more(name):
    kernel = with_barriers(load(name))
    assert_right(kernel, name)
    assert str(with_barriers(kernel)) == str(kernel)


@pytest.mark.parametrize(
    ("name", "barriers", "total"),
    [("softmax_f32_2x364", 1, 16), ("matmul_f16_49x80x48_s3_sm80", 3, 4096), ("call_3", 3, 16)],
)
def test_we_need_no_more_than_triton(name, barriers, total):
    text = str(with_barriers(load(name)))
    assert text.count(BARRIER) <= barriers
    assert f"ttg.shared = {total} " in text


def _steps(depth):
    """Lists of accesses to three buffers, among which are loops and branches."""
    access = st.tuples(
        st.sampled_from(["load", "store", "copy"]), st.integers(0, 2), st.sampled_from("ab")
    )
    nested = st.tuples(st.sampled_from(["for", "if"]), _steps(depth - 1)) if depth else st.nothing()
    return st.lists(access | nested, min_size=1, max_size=4)


def _write(steps, lines, allocated):
    for kind, *fields in steps:
        if kind in ("for", "if"):
            loop = f"scf.for %i{len(lines)} = %c0 to %n step %c1 : i32 {{"
            lines.append(loop if kind == "for" else "scf.if %true {")
            _write(fields[0], lines, set(allocated))
            lines.append("}")
            continue
        buffer, layout, value = f"%buffer{fields[0]}", fields[1], f"%v{len(lines)}"
        if buffer not in allocated:
            allocated.add(buffer)
            lines.append(f"{buffer} = ttg.local_alloc %rb : (!b) -> !buffer")
        if kind == "load":
            lines.append(f"{value} = ttg.local_load {buffer} : !buffer -> !{layout}")
            lines.append(
                f"{value}_old = tt.atomic_rmw add, relaxed, gpu, %y{layout}, {value}"
                f" : (!p{layout}, !{layout}) -> !{layout}"
            )
        elif kind == "store":
            lines.append(f"{value} = arith.constant dense<{len(lines)}> : !{layout}")
            lines.append(f"ttg.local_store {value}, {buffer} : !{layout} -> !buffer")
        else:
            lines += [
                f"{value} = ttg.async_copy_global_to_local %x{layout}, {buffer} : !p{layout} -> !buffer",
                f"{value}_group = ttg.async_commit_group",
                f"{value}_done = ttg.async_wait {{num = 0 : i32}}",
            ]
    return lines


@settings(max_examples=60)
@given(_steps(2))
def test_reused_bytes_and_barriers_keep_the_results(steps):
    kernel = parse_trusted(kernel_text("\n".join(_write(steps, [], set()))))
    before, after = (mosaic_opt.run(x, OPERANDS)["out1"] for x in (kernel, with_barriers(kernel)))
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize(
    "steps",
    [
        [("load", 0, "a"), ("store", 0, "b"), ("load", 0, "a")],
        [("load", 0, "a"), ("if", [("store", 0, "b")]), ("load", 0, "a")],
        [("load", 0, "a"), ("load", 1, "a")],
    ],
)
def test_each_barrier_is_needed(steps):
    text = str(with_barriers(parse_trusted(kernel_text("\n".join(_write(steps, [], set()))))))
    barriers = list(re.finditer(BARRIER, text))
    assert len(barriers) == 3
    for barrier in barriers:
        with pytest.raises(mosaic_opt.MosaicError, match="data race"):
            mosaic_opt.run(parse_trusted(text[: barrier.start()] + text[barrier.end() :]), OPERANDS)


def _run_alone(flag, text, hash_seed="0"):
    command, environment = [BUILD / "bin" / "mosaic-opt", flag], {"PYTHONHASHSEED": hash_seed}
    return subprocess.run(
        command, input=text, env=os.environ | environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize("attributes", ["", '"ttg.num-warps" = 4 : i32'])
def test_a_pass_alone_runs_or_says_why_not(name, attributes):
    done = _run_alone(
        f"--{name}", f"module attributes {{{attributes}}} {{ tt.func @f() {{ tt.return }} }}"
    )
    assert done.returncode == 0 or re.search("error: .*(TTGIR|ttg.target)", done.stderr)


def test_the_output_does_not_depend_on_hashing():
    text = (FOLDER / "attention_f16_128x16_causal_s3_sm90.ttir").read_text()
    flag = "--pass-pipeline=builtin.module(triton-compile,ttg-membar)"
    first, second = (_run_alone(flag, text, seed).stdout for seed in "12")
    assert BARRIER in first
    assert first == second
