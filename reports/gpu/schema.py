"""The JSON of a GPU kernel's report. docs/gpu.md says what each field means.

It is public. A field may be added, but none may go or change its meaning within one `SCHEMA`.
"""

from typing import Literal, TypedDict

from mosaic_opt.reports.schema import PlaceJson, UsageJson


class AdviceJson(PlaceJson):
    """Something to change, and how."""

    kind: Literal["too_large", "non_portable_cluster", "spills", "ptxas", "not_compiled"]
    message: str
    remedy: str


class BufferJson(PlaceJson):
    """A buffer in shared memory, or an allocation of tensor memory."""

    memory: Literal["smem", "tmem"]
    type: str
    offset: int | None
    total_bytes: int


class DescriptorJson(PlaceJson):
    """A TMA descriptor. Its dimensions are major first, and count elements."""

    operand: str
    type: str
    sizes: list[int]
    strides: list[int]
    box: list[int]
    box_bytes: int
    swizzle: int | None
    is_im2col: bool


class MulticastJson(PlaceJson):
    """An instruction that reaches several blocks. The lists have an item for each rank."""

    instruction: str
    masks: list[int | None]
    bytes: list[int | None]


class TensorUsageJson(UsageJson):
    """The usage of tensor memory, which is allocated by the column."""

    columns: int
    limit_columns: int


class MemoryJson(TypedDict):
    """Whether the kernel fits on one card, and why."""

    verdict: str
    buffers: list[BufferJson]
    smem: UsageJson
    tmem: TensorUsageJson | None


class RegistersJson(TypedDict):
    """What ptxas gives each thread."""

    count: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int


class TargetJson(TypedDict):
    """All that is said of one architecture."""

    target: str
    card: str
    memory: MemoryJson
    registers: RegistersJson | None
    blocks_per_sm: int
    waves: int | None
    refusal: str | None
    advice: list[AdviceJson]


class ReportJson(TypedDict):
    """What `mosaic-explain --json` writes, and `mosaic_opt.explain` returns."""

    schema: int
    kernel: str
    grid: list[int]
    cluster: list[int]
    block: list[int]
    descriptors: list[DescriptorJson]
    multicasts: list[MulticastJson]
    targets: list[TargetJson]
