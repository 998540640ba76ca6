"""What a simulated run has executed, by line and in all, and the floor under its time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, TypedDict

from mosaic_opt.core.locations import source_line
from mosaic_opt.core.peaks import Bound, Peaks
from mosaic_opt.core.report import Report
from mosaic_opt.core.sections import Listing, Section
from mosaic_opt.mlir import ir
from mosaic_opt.reports.formatting import format_bytes, format_seconds
from mosaic_opt.reports.schema import PlaceJson
from mosaic_opt.reports.source import read_source_line
from mosaic_opt.sim.interpreter import Op
from mosaic_opt.sim.observers.profile import Profile

Counts = Counter[str]
"""Units, `bytes`, `matrix_flopsN` for operands of N bits, and the others of `_read_work`."""
Line = tuple[str, int]

GPU_UNITS = ("matrix", "vector", "load", "store")
_WARP = 32
_FLOAT_ARITHMETIC = (
    *("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.max", "arith.min", "math."),
    *("llvm.fadd", "llvm.fsub", "llvm.fmul", "llvm.fdiv", "llvm.intr.fma"),
    *("tt.precise_", "tt.extern_elementwise", "tt.clampf"),
)


class FlopsJson(TypedDict):
    """Two for each product that a matmul adds, and one for each element of other float ops."""

    matrix: int
    vector: int


class WorkJson(TypedDict):
    """The last three are for a GPU, and 0 for a TPU."""

    ops: dict[str, int]
    flops: FlopsJson
    bytes: int
    bank_conflicts: int
    sectors: int
    wasted_sectors: int


class LineJson(PlaceJson, WorkJson):
    """The work of one line of the source."""

    op: str | None
    """The name of its ops, if they have no line."""
    source: str | None


class ProfileJson(WorkJson):
    """The work of one call on one chip. It is public, and docs/profile.md describes it."""

    hbm_bytes: int
    seconds: dict[Bound, float]
    floor_seconds: float
    bound: Bound
    lines: list[LineJson]


def line_of(op: ir.Operation, name: str | None = None) -> Line:
    """Ops with no location are grouped by their name, as line 0."""
    return source_line(op.location) or (name or op.name, 0)


def vector_flops(op: Op, elements: int) -> Counts:
    """Returns those of an op that works on some elements of its first operand's type."""
    element = op.operands[0].element
    if not element.float_type:
        return Counter()
    return Counter(
        {"vector_flops": elements, "narrow_flops": elements if element.width < 32 else 0}
    )


def weigh_gpu_arithmetic(op: Op) -> Counts:
    """Counts an instruction for each 32 elements of any arithmetic."""
    is_float = op.name.startswith(_FLOAT_ARITHMETIC)
    if not (is_float or op.name.startswith("arith.")) or not op.has_numbers or not op.operands:
        return Counter()
    size = math.prod(op.result.shape)
    return Counter(vector=-(-size // _WARP)) + (vector_flops(op, size) if is_float else Counter())


def count_by_line(profile: Profile, weigh: Callable[[Op], Counts]) -> dict[Line, Counts]:
    """`weigh` gives the work of one run of an op, as far as its types say."""
    lines: dict[Line, Counts] = defaultdict(Counter)
    for op in profile.ops:
        if (runs := profile.runs_of(op.source.block)) and (counts := weigh(op)):
            lines[line_of(op.source, op.name)].update(
                {name: runs * n for name, n in counts.items()}
            )
    for site, counts in profile.counts.items():
        lines[line_of(site.op, site.name) if site else ("the launch", 0)].update(counts)
    return lines


def _matrix_flops(counts: Counts) -> dict[int, int]:
    prefix = "matrix_flops"
    return {int(name[len(prefix) :]): n for name, n in counts.items() if name.startswith(prefix)}


def _read_work(counts: Counts, units: Sequence[str]) -> WorkJson:
    return {
        "ops": {unit: counts[unit] for unit in units},
        "flops": {"matrix": sum(_matrix_flops(counts).values()), "vector": counts["vector_flops"]},
        "bytes": counts["bytes"],
        "bank_conflicts": counts["bank_conflicts"],
        "sectors": counts["sectors"],
        "wasted_sectors": counts["wasted_sectors"],
    }


def summarize(
    lines: Mapping[Line, Counts],
    peaks: Peaks,
    *,
    units: Sequence[str],
    hbm_bytes: int | None = None,
    devices: int = 1,
    source_folder: Path | None,
) -> ProfileJson:
    """With no `hbm_bytes`, all bytes count. Several devices are taken to share the work evenly."""
    total: Counts = sum(lines.values(), Counter())
    hbm_bytes = total["bytes"] if hbm_bytes is None else hbm_bytes
    seconds = peaks.seconds(
        matrix_flops=_matrix_flops(total),
        vector_flops=total["vector_flops"] - total["narrow_flops"] / 2,
        memory_bytes=hbm_bytes,
    )
    seconds = {bound: time / devices for bound, time in seconds.items()}
    return {
        **_read_work(total, units),
        "hbm_bytes": hbm_bytes,
        "seconds": seconds,
        "floor_seconds": max(seconds.values()),
        "bound": max(seconds, key=seconds.__getitem__),
        "lines": [
            {
                "file": file if number else None,
                "line": number or None,
                "op": None if number else file,
                "source": read_source_line(file, number, source_folder) if source_folder else None,
                **_read_work(counts, units),
            }
            for (file, number), counts in sorted(lines.items())
            if counts.total()
        ],
    }


def chips_of(report: Report) -> list[dict[str, Any]]:
    """Returns the JSON of each chip of a report."""
    chips = report.json["targets"]
    assert isinstance(chips, list), "every backend's report has that"
    return chips


def with_profiles(report: Report, profiles: Mapping[str, ProfileJson]) -> Report:
    """Adds to a report the profile of each of its chips."""
    targets = [chip | {"profile": profiles[chip["target"]]} for chip in chips_of(report)]

    def make_sections() -> list[Section]:
        return [_add_to_section(own, profiles[own.target]) for own in report.make_sections()]

    return replace(report, json={**report.json, "targets": targets}, make_sections=make_sections)


def _add_to_section(section: Section, profile: ProfileJson) -> Section:
    """The counts of the run take the place of the static ones."""
    summary = {
        label: text for label, text in section.summary.items() if not label.endswith("a step")
    }
    summary |= {
        "floor on the time": format_seconds(profile["floor_seconds"]),
        "bound by": profile["bound"],
    }
    summary |= {f"{unit} FLOPs": f"{profile['flops'][unit]:,}" for unit in ("matrix", "vector")}
    summary["bytes moved"] = format_bytes(profile["bytes"])
    op_count = sum(profile["ops"].values())
    if tuple(profile["ops"]) == GPU_UNITS:
        summary["of those, from HBM"] = format_bytes(min(profile["hbm_bytes"], profile["bytes"]))
        summary["ops run"] = f"{op_count:,}"
        summary["bank conflicts"] = f"{profile['bank_conflicts']:,}"
        summary["wasted sectors"] = f"{profile['wasted_sectors']:,} of {profile['sectors']:,}"
    elif op_count:  # A TPU's kernel that cannot be lowered has none.
        summary["ops run"] = f"{op_count:,}"
    listings = [_list_lines(section.target, profile), *section.listings]
    return section._replace(summary=summary, cost=None, listings=listings)


def _list_lines(target: str, profile: ProfileJson) -> Listing:
    """Has only the columns in which something was counted."""
    columns: dict[str, list[int]] = defaultdict(list)
    for line in profile["lines"]:
        flops = line["flops"]["matrix"] + line["flops"]["vector"]
        own = {"matrix": 0, **line["ops"], "FLOPs": flops, "bytes": line["bytes"]}
        own |= {"conflicts": line["bank_conflicts"], "wasted": line["wasted_sectors"]}
        for heading, count in own.items():
            columns[heading.replace("cross_lane", "x-lane")].append(count)
    columns = {heading: counts for heading, counts in columns.items() if any(counts)}
    rows, shares = [], []
    for number, line in enumerate(profile["lines"]):
        cells = (f"{own[number]:,}" if own[number] else "" for own in columns.values())
        name = f"{PurePath(line['file']).name}:{line['line']}" if line["file"] else line["op"]
        rows.append([name or "", *cells])
        shares.append(max((own[number] / sum(own) for own in columns.values()), default=0))
    headings = ["line", *columns]
    if any(sources := [(line["source"] or "").strip() for line in profile["lines"]]):
        headings.append("source")
        rows = [[*row, source] for row, source in zip(rows, sources, strict=True)]
    return Listing(
        f"What ran in the whole call, on {target}", headings, rows, list(columns), shares
    )
