"""The JSON of a TPU kernel's report. docs/explain.md says what each field means.

It is public. A field may be added, but none may go or change its meaning within one `SCHEMA`.
"""

from typing import Literal, TypedDict

from mosaic_opt.mlir import ir
from mosaic_opt.reports.schema import PlaceJson, UsageJson, place_of

AdviceKind = Literal[
    "too_large",
    "limit_above_capacity",
    "padding",
    "widened_type",
    "unproven_alignment",
    "hidden_transpose",
    "costly_relayout",
    "unread_operand",
    "unwritten_block",
    "block_out_of_range",
    "revisited_block",
    "parallel_writes",
]
BufferScope = Literal["pipeline", "kernel", "run_scoped", "caller"]


class AdviceJson(PlaceJson):
    """Something to change, and how."""

    kind: AdviceKind
    message: str
    remedy: str


class BufferJson(PlaceJson):
    """One operand or allocation in VMEM or SMEM."""

    name: str
    role: str
    memory: str
    scope: BufferScope
    type: str
    shape: list[int]
    padded_shape: list[int]
    tiling: str
    logical_bytes: int
    padded_bytes: int
    buffers: int
    total_bytes: int
    doubt: str | None


class VmemUsageJson(UsageJson):
    """The usage of VMEM, with the three limits from which its `limit_bytes` follows."""

    capacity_bytes: int
    default_limit_bytes: int
    kernel_limit_bytes: int | None
    placed_bytes: int


class SpillsJson(TypedDict):
    """An estimate of the VMEM that holds the vregs for which there is no register."""

    peak_live_vregs: int
    likely_bytes: int
    least_bytes: int


class MemoryJson(TypedDict):
    """Whether the kernel fits on one chip, and why."""

    verdict: str
    buffers: list[BufferJson]
    vmem: VmemUsageJson
    smem: UsageJson
    spills: SpillsJson | None


class ValueJson(TypedDict):
    """A vector that a line computes."""

    op: str
    type: str
    layout: str
    vregs: int
    padding: float


class LineJson(PlaceJson):
    """The vreg ops of one line of the source, in one grid step."""

    op: str
    ops: dict[str, int]
    total: int
    has_unknown_trips: bool
    padding: float | None
    values: list[ValueJson]
    source: str | None


class RelayoutEndJson(PlaceJson):
    """The op that makes or uses a value, and the layout in which it does."""

    op: str
    layout: str


RelayoutJson = TypedDict(  # It cannot be a class, as `from` is a keyword.
    "RelayoutJson",
    {
        "file": str | None,
        "line": int | None,
        "type": str,
        "ops": int,
        "from": RelayoutEndJson,
        "to": RelayoutEndJson,
    },
)


class FlopsJson(TypedDict):
    """The floating-point operations of one grid step."""

    matrix: int
    vector: int


class TrafficJson(TypedDict):
    """The bytes that an average grid step moves."""

    fetched: int
    written: int
    copied: int


class CostJson(TypedDict):
    """What one grid step costs on one chip."""

    ops: dict[str, int]
    total: int
    flops: FlopsJson
    bytes: TrafficJson
    lines: list[LineJson]
    relayouts: list[RelayoutJson]


class TargetJson(TypedDict):
    """The report for one chip."""

    target: str
    memory: MemoryJson
    cost: CostJson | None
    refusal: str | None
    advice: list[AdviceJson]


class ReportJson(TypedDict):
    """What `mosaic-explain --json` writes, and `mosaic_opt.explain` returns."""

    schema: int
    kernel: str
    grid: list[int | None]
    targets: list[TargetJson]


def make_advice(kind: AdviceKind, at: ir.Location, *, message: str, remedy: str) -> AdviceJson:
    return {"kind": kind, **place_of(at), "message": message, "remedy": remedy}
