"""The cards that Triton compiles for, and the shared memory that one program may have on each."""

import re
from typing import NamedTuple

from mosaic_opt.core.backend import JaxDevice

MAX_STAGES = 32
"""The most stages of a pipelined loop. Each is one more buffer in shared memory."""


class Card(NamedTuple):
    """An architecture. The limits are those of the CUDA programming guide, with the opt-in."""

    name: str
    example: str
    shared_bytes: int

    @property
    def other_names(self) -> tuple[str, ...]:
        return (f"{self.name}a", f"cuda:{self.name[3:]}", self.example)

    @property
    def jax_device(self) -> JaxDevice:
        return JaxDevice("gpu", "cuda", f"NVIDIA {self.example}", {})


CARDS = {
    card.name: card
    for card in (
        Card("sm_80", "A100", 163 << 10),
        Card("sm_86", "A10", 99 << 10),
        Card("sm_89", "L4", 99 << 10),
        Card("sm_90", "H100", 227 << 10),
        Card("sm_100", "B200", 227 << 10),
        Card("sm_120", "RTX5090", 99 << 10),
    )
}


class Architecture(NamedTuple):
    """What TTGIR is compiled for. It prints as a module's `ttg.target`."""

    platform: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Architecture":
        """Takes `sm_90`, `cuda:90`, `gfx1030` or `hip:gfx1030`. Raises `ValueError` for others."""
        if found := re.fullmatch(r"(?:sm_|cuda:)([7-9]\d|1[0-2]\d)a?", text):
            return cls("cuda", found[1])
        if found := re.fullmatch(r"(?:hip:)?(gfx[0-9a-f]{3,4})", text):
            return cls("hip", found[1])
        raise ValueError(f"takes a target from sm_70 on, or one such as gfx1030, not '{text}'")

    def __str__(self) -> str:
        return f"{self.platform}:{self.name}"

    @property
    def lanes(self) -> int:
        return 64 if self.name.startswith("gfx9") else 32

    @property
    def has_ampere_features(self) -> bool:
        """Whether it has `cp.async` and the `mma` instructions that we lay dots out for."""
        return self.platform == "cuda" and int(self.name) >= 80
