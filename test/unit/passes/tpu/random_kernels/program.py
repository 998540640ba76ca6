"""A kernel whose shapes, and whose places in memory, are drawn at random."""

import math

from programs import LANES, SUBLANES, Buffer, Program, join

ROW_COUNTS = [1, 1, 2, 3, 5, 8, 8, 11, 16, 17, 24, 35]
COLUMN_COUNTS = [1, 3, 7, 32, 64, 100, 128, 128, 130, 256, 257]
"""Sizes below, at and above the multiples of a vreg's. Those that are listed twice are likelier."""

_MOST_HIDDEN_INDICES = 24  # The rest of the room is for loop bounds and the amounts of rolls.


class RandomProgram(Program):
    """A `Program` that loads and stores at random places, through random views.

    `views` are functions of `views.py`. With none, every block is a whole argument.
    """

    def __init__(self, chance, most_vregs=48, views=()):
        super().__init__()
        self.chance, self.most_vregs, self.views = chance, most_vregs, views
        self.view_chains = []
        """For each memref that is accessed, the views that lead to it from its argument."""
        self.must_lower = True
        """False if the kernel may be past a limit of docs/lowering.md; see `limits.py`."""

    def fits(self, shape):
        """Tells whether a vector of this shape is small enough to keep the test quick."""
        *leading, rows, columns = (1, *shape)
        vregs = math.prod(leading) * math.ceil(rows / SUBLANES) * math.ceil(columns / LANES)
        return len(shape) <= 4 and vregs <= self.most_vregs and columns <= 4096

    def random_shape(self):
        chance = self.chance
        while True:
            rank = chance.choice([1, 2, 2, 2, 3, 3, 4])
            if rank == 1:
                shape = (chance.choice([*COLUMN_COUNTS, 1024, 1030]),)
            else:
                leading = [chance.choice([1, 2, 3]) for _ in range(rank - 2)]
                shape = (*leading, chance.choice(ROW_COUNTS), chance.choice(COLUMN_COUNTS))
            if self.fits(shape):
                return shape

    def can_hide_an_index(self):
        return len(self.hidden_numbers) < _MOST_HIDDEN_INDICES

    def memref(self, side, buffer, depth):
        """Returns a memref of the given type: a new argument, behind up to `depth` views."""
        chain = []
        while len(chain) < depth and (view := self.chance.choice(self.views)(self, buffer)):
            chain.insert(0, view)
            buffer = view.source
        self.view_chains.append(chain)
        name = self.argument(side, buffer)
        for view in chain:
            indices = f"[{join(view.indices)}]" if view.indices else ""
            name = self.op(f"{view.op} {name}{indices} : {view.source} -> {view.result}", None, "")
        return name

    def block(self, side, shape, element):
        chance = self.chance
        if not self.views or chance.random() < 0.4:
            return super().block(side, shape, element)
        start = [chance.choice([0, 0, 1, 3, 8, 2]) for _ in shape[:-1]]
        start.append(chance.choice([0, 0, 1, 3, 8, 130]))
        whole = tuple(
            first + size + chance.choice([0, 0, 1, 9])
            for first, size in zip(start, shape, strict=True)
        )
        hides = chance.random() < 0.25
        indices = [
            self.number(first, hidden=hides and chance.random() < 0.5 and self.can_hide_an_index())
            for first in start
        ]
        buffer = Buffer(whole, element)
        name = self.memref(side, buffer, depth=chance.choice([0, 0, 0, 1, 2, 4]))
        return f"{name}[{join(indices)}]", buffer
