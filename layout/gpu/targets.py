"""The GPUs that we simulate, with the limits that NVIDIA's programming guide gives for them."""

import re
from typing import NamedTuple, Self

from mosaic_opt.core.backend import JaxDevice

LANES = 32
"""The threads of a warp."""
WARPGROUP = 4
"""The warps of a warpgroup."""
MAX_THREADS = 1024
"""The most threads in a block."""

MAX_SHARED_BYTES = 232_448
"""The most dynamic shared memory of a block, on both architectures."""
SHARED_BYTES_PER_SM = 233_472
RESERVED_SHARED_BYTES = 1024
"""What the driver keeps at the start of each block's shared memory."""
THREADS_PER_SM = 2048
BLOCKS_PER_SM = 32
REGISTERS_PER_SM = 65_536

TMEM_LANES = 128
TMEM_COLUMNS = 512
"""Each cell of tensor memory has 32 bits."""
TMEM_COLUMN_BYTES = 4 * TMEM_LANES
MIN_TMEM_COLUMNS = 32


class Target(NamedTuple):
    """One architecture, as its best-known card has it."""

    name: str
    other_names: tuple[str, ...]
    card: str
    compute_capability: str
    sm_count: int
    has_tensor_memory: bool

    @property
    def jax_device(self) -> JaxDevice:
        facts = {
            "compute_capability": self.compute_capability,
            "core_count": self.sm_count,
            "shared_memory_per_block_optin": MAX_SHARED_BYTES,
            "device_vendor": "NVIDIA Corporation",
        }
        return JaxDevice(platform="gpu", compiler="cuda", kind=self.card, facts=facts)


HOPPER = Target(
    name="sm_90a",
    other_names=("sm_90", "hopper", "h100"),
    card="NVIDIA H100 80GB HBM3",
    compute_capability="9.0",
    sm_count=132,
    has_tensor_memory=False,
)
BLACKWELL = Target(
    name="sm_100a",
    other_names=("sm_100", "blackwell", "b200"),
    card="NVIDIA B200",
    compute_capability="10.0",
    sm_count=148,
    has_tensor_memory=True,
)
TARGETS = {target.name: target for target in (HOPPER, BLACKWELL)}


class Architecture(NamedTuple):
    """What PTX is compiled for. There are many more of these than of targets that we simulate."""

    number: int
    """Ten times the compute capability."""
    suffix: str
    """`a` adds the instructions of this very chip, and `f` those of its family."""

    @classmethod
    def parse(cls, name: str) -> Self:
        """Reads `sm_90a`, or a target's other name. Raises `ValueError` for anything else.

        >>> Architecture.parse("sm_120f"), Architecture.parse("H100").name
        (Architecture(number=120, suffix='f'), 'sm_90a')
        """
        if found := re.fullmatch(r"sm_([1-9][0-9]{1,2})([af]?)", name.lower()):
            return cls(int(found[1]), found[2])
        for target in TARGETS.values():
            if name.lower() in target.other_names:
                return cls.parse(target.name)
        raise ValueError(f"takes an architecture such as sm_90a or sm_100a, not '{name}'")

    @property
    def name(self) -> str:
        return f"sm_{self.number}{self.suffix}"


def check_entry_name(name: str | None) -> None:
    """Raises `ValueError` for a kernel's name that PTX does not take."""
    if name is not None and not re.fullmatch(r"[A-Za-z]\w*|_\w+", name, re.ASCII):
        rule = "letters, digits and underscores, and starts with no digit"
        raise ValueError(f"takes a kernel's name that has only {rule}, unlike {name!r}")


def blocks_per_sm(threads: int, shared_bytes: int) -> int:
    """Returns the most blocks that one SM holds at once. Their registers may allow fewer.

    >>> blocks_per_sm(threads=128, shared_bytes=100_000), blocks_per_sm(threads=512, shared_bytes=0)
    (2, 4)
    """
    by_memory = SHARED_BYTES_PER_SM // (shared_bytes + RESERVED_SHARED_BYTES)
    return min(BLOCKS_PER_SM, THREADS_PER_SM // threads, by_memory)


def tensor_memory_columns(needed: int) -> int:
    """Returns the columns that have to be allocated to have this many.

    >>> [tensor_memory_columns(needed) for needed in (1, 100, 512)]
    [32, 128, 512]
    """
    return max(MIN_TMEM_COLUMNS, 1 << (needed - 1).bit_length())
