"""`--tpu-compile` beside the last open C++ passes, and its output beside libtpu's own lowering."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, Command, ask_libtpu, in_turn, peer_python, program, row

import mosaic_opt

KERNELS = HERE / "kernels"
OPERANDS = json.loads((KERNELS / "operands.json").read_text())
FREE = (
    "constant",
    "roll_vectors",
    "unroll_vectors",
    "bitcast_vreg",
    "yield",
    "return",
    "condition",
)


def _commands(kernel: Path) -> tuple[Command, Command]:
    ours = [program("mosaic-opt", "run `make bench`"), kernel, "--mosaic-serde", "--tpu-compile"]
    return ours, [peer_python("jaxlib==0.8.1"), HERE / "peers" / "open_passes.py", kernel]


def speed_rows(work: Path) -> Iterator[str]:
    for name in OPERANDS:
        us, them = in_turn(*_commands(KERNELS / f"{name}.v9.mlirbc"))
        yield row(f"Lower `{name}`, beside the C++ passes", us.seconds, them.seconds, "s")


def scaling_rows(work: Path) -> Iterator[str]:
    commands: list[Command] = []
    for rows in 2048, 20480:
        text = (KERNELS / "scaling.mlir").read_text()
        kernel = mosaic_opt.parse(text.replace("ROWS", str(rows)).replace("REST", str(rows - 3)))
        file = work / f"{rows}.mlirbc"
        file.write_bytes(mosaic_opt.serialize(kernel, version=9))
        commands += _commands(file)
    small, _, large, theirs = in_turn(*commands, rounds=3)
    yield row("Lower blocks of 20,480 rows, beside 2,048", large.seconds, small.seconds, "s")
    yield row("The same, peak memory", large.megabytes, small.megabytes, "MB")
    yield row(
        "Lower blocks of 20,480 rows, beside the C++ passes", large.seconds, theirs.seconds, "s"
    )
    yield row("The same, peak memory", large.megabytes, theirs.megabytes, "MB")


def vreg_ops(text: str) -> int:
    """One for each op. A matmul or transpose counts the vregs that go in and come out."""
    total = 0
    for line in text.splitlines():
        found = re.match(r'\s*(?:%[^=]*= )?"?\w+\.([\w.]+)', line)
        if not found or "vector<" not in line or found[1] in FREE or line.endswith("{"):
            continue
        types = re.findall(r"vector<((?:\d+x)*)[a-z]+(\d+)", line)
        moved = {"matmul": types[:2] + types[-1:], "transpose": types}.get(found[1], [])
        bits = (math.prod(map(int, re.findall(r"\d+", dims))) * int(n) for dims, n in moved)
        total += sum(-(-each // 32768) for each in bits) or 1
    return total


def _bundles(folder: Path) -> int:
    """Of the kernel, which is the largest program that libtpu scheduled."""
    reports = (each.read_text() for each in folder.glob("*schedule-analysis_final_bundles.txt"))
    return max(int(re.findall(r"total scheduled bundles:\s*(\d+)", each)[0]) for each in reports)


def code_rows(work: Path) -> Iterator[str]:
    for name, operands in OPERANDS.items():
        if name == "matmul":  # Its blocks do not fit in the VMEM that v5e gives a kernel.
            continue
        file, lowered = KERNELS / f"{name}.v9.mlirbc", work / f"{name}.mlirbc"
        ours = mosaic_opt.run_pipeline(mosaic_opt.load(file), "tpu-compile{target=v5e}")
        lowered.write_bytes(mosaic_opt.serialize(ours))
        folders = work / f"{name}.ours", work / f"{name}.theirs"
        for kernel, folder in zip((lowered, file), folders, strict=True):
            job = {"chip": "v5e", "file": str(kernel), "is_lowered": kernel == lowered, **operands}
            flags = (
                f"--xla_mosaic_dump_to={folder} --xla_jf_dump_to={folder} --xla_jf_dump_llo_text"
            )
            if (verdicts := ask_libtpu("libtpu_compiles.py", [job], flags)) != ["ok"]:
                raise SystemExit(f"libtpu refused {kernel}: {verdicts}")
        (theirs,) = folders[1].glob("*post-apply-vector-layout-simplify*")
        counts = vreg_ops(str(ours)), vreg_ops(theirs.read_text())
        yield row(f"Vreg ops of `{name}`, beside libtpu's lowering", *counts, "ops")
        yield row("The same, as libtpu schedules both", *map(_bundles, folders), "bundles")
