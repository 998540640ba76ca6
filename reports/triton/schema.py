"""The JSON of a Triton kernel's report. docs/triton.md says what each field means.

It is public. A field may be added, but none may go or change its meaning within one `SCHEMA`.
"""

from typing import Literal, TypedDict

from mosaic_opt.reports.schema import PlaceJson, UsageJson


class AdviceJson(PlaceJson):
    """Something to change, and how."""

    kind: Literal["too_large"]
    message: str
    remedy: str


class BufferJson(PlaceJson):
    """A buffer in shared memory, an op's scratch, or a callee's frame."""

    op: str
    type: str
    offset: int
    total_bytes: int


class AnchorJson(PlaceJson):
    """An op that has its own reason for a layout."""

    op: str


class ConversionJson(PlaceJson):
    """A `ttg.convert_layout`."""

    type: str
    cost: str
    scratch_bytes: int
    producer: AnchorJson
    consumer: AnchorJson


class AccessJson(PlaceJson):
    """A load or a store of a tensor in global memory."""

    op: str
    type: str
    bits: int
    limit: Literal["hardware", "layout", "contiguity", "alignment", "mask", "swizzle"]
    reason: str


class MemoryJson(TypedDict):
    """Whether the kernel fits on one card."""

    verdict: str
    smem: UsageJson


class TargetJson(TypedDict):
    """All that is said of one card."""

    target: str
    card: str
    memory: MemoryJson
    advice: list[AdviceJson]


class ReportJson(TypedDict):
    """What `mosaic-explain --json` writes, and `mosaic_opt.explain` returns."""

    schema: int
    kernel: str
    num_warps: int
    num_stages: int | None
    buffers: list[BufferJson]
    conversions: list[ConversionJson]
    accesses: list[AccessJson]
    targets: list[TargetJson]
