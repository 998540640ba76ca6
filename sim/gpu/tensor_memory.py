"""A Blackwell block's tensor memory: 128 lanes by 512 columns, of 32 bits each.

An address is `lane << 16 | column`. Columns are allocated in all lanes at once.
"""

from typing import NamedTuple

import numpy as np

from mosaic_opt.core.findings import Kind
from mosaic_opt.layout.gpu.targets import MIN_TMEM_COLUMNS, TMEM_COLUMNS, TMEM_LANES
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, Moment, expect
from mosaic_opt.sim.gpu.barriers import Signal
from mosaic_opt.sim.gpu.memory import Memory

CELL = 4
"""The bytes in one cell."""


def split_address(address: int) -> tuple[int, int]:
    """Returns the lane and the column."""
    return divmod(address, 1 << 16)


class Allocation(NamedTuple):
    """Some columns, and the op that took them."""

    columns: int
    moment: Moment


class TensorMemory:
    """The cells, and which columns are allocated."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.allocations: dict[int, Allocation] = {}
        """The live ones, by their first column."""
        self.freed = Signal(memory.name, kind="memory")
        self.relinquished: Moment | None = None
        self._is_allocated = np.zeros(TMEM_COLUMNS, np.bool_)
        self._last_size = TMEM_COLUMNS
        self._group: int | None = None

    def use_group(self, group: int) -> None:
        """Checks that all instructions have one `cta_group`."""
        self._group = self._group or group
        expect(group == self._group, f"has cta_group::{group}, but others have ::{self._group}")

    def check_request(self, columns: int) -> None:
        is_valid = MIN_TMEM_COLUMNS <= columns <= TMEM_COLUMNS and columns.bit_count() == 1
        rule = f"which must be a power of two from {MIN_TMEM_COLUMNS} to {TMEM_COLUMNS}"
        expect(is_valid, f"allocates {columns} columns, {rule}")
        rule = "and an allocation must not be larger than the one before"
        expect(
            columns <= self._last_size,
            f"allocates {columns} columns after {self._last_size}, {rule}",
        )
        if self.relinquished:
            notes = [self.relinquished.note("gave up the right to")]
            raise Fault("allocates tensor memory, which its block may no longer do", notes)

    def find_room(self, columns: int) -> int | None:
        starts = range(0, TMEM_COLUMNS, columns)
        return next((at for at in starts if not self._is_allocated[at : at + columns].any()), None)

    def allocate(self, first: int, columns: int, moment: Moment) -> None:
        self._last_size = columns
        self._is_allocated[first : first + columns] = True
        self.allocations[first] = Allocation(columns, moment)

    def free(self, address: int, columns: int) -> Array:
        """Returns the cells that were freed."""
        if address not in self.allocations or self.allocations[address].columns != columns:
            raise Fault(f"frees {columns} columns at address {address:#x}, which is no allocation")
        cells = self.cells(np.arange(TMEM_LANES)[:, np.newaxis], address + np.arange(columns))
        self._is_allocated[address : address + columns] = False
        del self.allocations[address]
        return cells

    def cells(self, lanes: Array, columns: Array) -> Array:
        """Returns the first byte of each cell, and fails unless all are allocated."""
        first, last = int(columns.min()), int(columns.max())
        if lanes.max() >= TMEM_LANES:
            problem = f"lane {lanes.max()}, of {TMEM_LANES}"
        elif last >= TMEM_COLUMNS or not self._is_allocated[columns].all():
            live = [f"{at} to {at + size - 1}" for at, (size, _) in self.allocations.items()]
            problem = f"columns {first} to {last}, and has allocated {', '.join(live) or 'none'}"
        else:
            return (lanes * TMEM_COLUMNS + columns) * CELL
        message = f"is out of bounds of {self.memory.name}: it uses {problem}"
        raise Fault(message, kind=Kind.BOUNDS)
