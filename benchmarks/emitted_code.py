"""The code that `--tpu-compile` emits, beside libtpu's own lowering. It needs libtpu."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from lowering import OPERANDS, kernel_file
from measure import ask_libtpu, format_row

import mosaic_opt

VREG_BITS = 8 * 128 * 32
FREE_OPS = (
    "constant",
    "roll_vectors",
    "unroll_vectors",
    "bitcast_vreg",
    "yield",
    "return",
    "condition",
)
_OP = re.compile(r'\s*(?:%[^=]*= )?"?\w+\.(?P<mnemonic>[\w.]+)')
_VECTOR_TYPE = re.compile(r"vector<(?P<sizes>(?:\d+x)*)[a-z]+(?P<bitwidth>\d+)")


def count_vreg_ops(module_text: str) -> int:
    """Counts one for each op on vectors, or the vregs into and out of a matmul or transpose.

    It reads text, as libtpu dumps, so that one rule counts both lowerings.
    """
    total = 0
    for line in module_text.splitlines():
        op = _OP.match(line)
        opens_a_region = line.endswith("{")
        if not op or "vector<" not in line or op["mnemonic"] in FREE_OPS or opens_a_region:
            continue
        vreg_counts = [_count_vregs(type) for type in _VECTOR_TYPE.finditer(line)]
        if op["mnemonic"] == "matmul":
            lhs, rhs, *_, result = vreg_counts
            total += lhs + rhs + result
        elif op["mnemonic"] == "transpose":
            total += sum(vreg_counts)
        else:
            total += 1
    return total


def _count_vregs(type: re.Match[str]) -> int:
    element_count = math.prod(int(size) for size in type["sizes"].split("x")[:-1])
    return -(-element_count * int(type["bitwidth"]) // VREG_BITS)


def _count_bundles(dumps: Path) -> int:
    """Returns the bundles of the kernel, which is the largest program that libtpu scheduled."""
    reports = (file.read_text() for file in dumps.glob("*schedule-analysis_final_bundles.txt"))
    return max(int(re.findall(r"total scheduled bundles:\s*(\d+)", text)[0]) for text in reports)


def _compile_with_libtpu(name: str, file: Path, dumps: Path, *, is_lowered: bool) -> None:
    """Has libtpu compile a kernel for v5e, and leave what each of its stages made in `dumps`."""
    job = {"chip": "v5e", "file": str(file), "is_lowered": is_lowered, **OPERANDS[name]}
    flags = f"--xla_mosaic_dump_to={dumps} --xla_jf_dump_to={dumps} --xla_jf_dump_llo_text"
    answers = ask_libtpu("libtpu_compiles.py", [job], flags)
    if answers != ["ok"]:
        raise SystemExit(f"libtpu refused {file}: {answers}")


def rows(work: Path) -> Iterator[str]:
    for name in OPERANDS:
        if name == "matmul":  # Its blocks do not fit in the VMEM that v5e gives a kernel.
            continue
        source, lowered_file = kernel_file(name), work / f"{name}.mlirbc"
        lowered = mosaic_opt.run_pipeline(mosaic_opt.load(source), "tpu-compile{target=v5e}")
        lowered_file.write_bytes(mosaic_opt.serialize(lowered))
        our_dumps, their_dumps = work / f"{name}.ours", work / f"{name}.theirs"
        _compile_with_libtpu(name, lowered_file, our_dumps, is_lowered=True)
        _compile_with_libtpu(name, source, their_dumps, is_lowered=False)

        (their_lowering,) = their_dumps.glob("*post-apply-vector-layout-simplify*")
        ours, theirs = count_vreg_ops(str(lowered)), count_vreg_ops(their_lowering.read_text())
        yield format_row(f"Vreg ops of `{name}`, beside libtpu's lowering", ours, theirs, "ops")
        ours, theirs = _count_bundles(our_dumps), _count_bundles(their_dumps)
        yield format_row("The same, as libtpu schedules both", ours, theirs, "bundles")
