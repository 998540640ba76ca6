"""The cards that Triton compiles for, and the shared memory that one program may have on each."""

from typing import NamedTuple

from mosaic_opt.core.backend import JaxDevice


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
