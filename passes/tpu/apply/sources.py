"""Where the cells of a vector are: rows of vregs, which may not have been made yet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mosaic_opt.layout.tpu.cells import Cells
from mosaic_opt.passes.tpu.apply.builder import Node
from mosaic_opt.passes.tpu.ir_views import width_of
from mosaic_opt.passes.tpu.planner.plans import Traits


@dataclass(frozen=True, eq=False)
class Bank:
    """Numbered vregs of any type, made when they are asked for."""

    count: int
    traits: Traits
    vregs: Callable[[Sequence[int]], list[Node]]
    price: float = 0
    """The least that making one of them costs."""
    depth: int = 0
    """How many other banks that has to go through."""


class Run(NamedTuple):
    """Each enabled sublane `s` of a vreg, paired with sublane `first + s * stride` of memory."""

    first: int
    stride: int
    enabled: tuple[bool, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class MemoryBank(Bank):
    """Its vregs are consecutive sublanes of memory, but one load can take any run of them."""

    load: Callable[[Run, Sequence[int]], list[Node]]
    """A vreg for each of these numbers of sublanes to add to the run."""


class Form(NamedTuple):
    """One way to find the elements of a vector."""

    cells: Cells
    banks: tuple[Bank, ...]
    """The cells run through the vregs of one after another."""
    packs: str = ""
    """If the cells are still 32 bits wide: the element type to which packing converts them."""

    @property
    def price(self) -> float:
        """The least that a vreg of it costs, if all of its sources are needed."""
        price = min(each.price for each in self.banks)
        return 1 + price * 32 / width_of(self.packs) if self.packs else price

    @property
    def is_in_memory(self) -> bool:
        return any(isinstance(each, MemoryBank) for each in self.banks)

    def moved(self, arrange: Callable[[Cells], Cells]) -> "Form":
        return Form(arrange(self.cells), self.banks, self.packs)
