"""Flat bytes, which know which of their bits are undefined and who has touched them.

An access is an array of *starts*, and the size of the *piece* at each. That is a power of two of at
most 16 bytes, and divides every start. So numpy moves a whole piece as one item.

>>> memory = Memory("a buffer", 32, contents=np.arange(32, dtype=np.uint8))
>>> memory.read(np.array([4, 28]), 4).bits.tolist()
[[4, 5, 6, 7], [28, 29, 30, 31]]

Kernels compute with addresses, so each memory has a made-up one:

| Memory | Its first byte |
|---|---|
| Buffer `i` of the call | `(i + 1) << 40` |
| A block's dynamic shared memory | `(rank << 24) + 0x400`, as on the GPU |
| The same, as a generic pointer | That plus `SHARED_WINDOW` |
| A thread's own allocations | `LOCAL_WINDOW` |
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.gpu.races import GpuAccess, GpuHistory, Viewpoint
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.values import SHADOW, TRACKED_WIDTH, Value

BUFFER_SHIFT = 40
RANK_SHIFT = 24
TABLE_WINDOW = 0x7D00 << BUFFER_SHIFT
"""The address of the table of buffers that the host function is given."""
LOCAL_WINDOW = 0x7E00 << BUFFER_SHIFT
SHARED_WINDOW = 0x7F00 << BUFFER_SHIFT

_ITEMS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64, 16: np.complex128}
_ALL_BITS = 0xFF


def buffer_address(number: int) -> int:
    return (number + 1) << BUFFER_SHIFT


class Memory:
    """Some bytes: one buffer, one block's shared or tensor memory, or a warp's local memory.

    Beside each byte it keeps a mask of the undefined bits, and their origin. Both are stored so
    that zeros mean "as at the start". So the system gives them pages only where a kernel writes.
    """

    def __init__(self, name: str, size: int, *, contents: Array | None = None) -> None:
        self.name = name
        self.size = size
        self.history: GpuHistory | None = None
        self.keeps_reads = True
        """Whether reads are recorded. An input's are only checked, until something writes it."""
        self.is_written = False
        padded = -(-size // CHUNK) * CHUNK
        if contents is not None and padded == size:
            self._bytes = contents
        else:
            self._bytes = np.zeros(padded, np.uint8)
            self._bytes[:size] = 0 if contents is None else contents
        self._first_mask = 0
        self._first_origin = 0
        self._masks: Array | None = None
        """Each byte's undefined bits, XOR `_first_mask`."""
        self._origins: Array | None = None
        self._unit = CHUNK
        """The bytes that share one state in the history. It shrinks to the narrowest access."""

    def start_undefined(self, poison: Poison, origin: Origin) -> None:
        if not poison.tracks:
            self._bytes = poison.fill(self._bytes.shape, 8, origin).bits
            return
        self._first_mask = _ALL_BITS
        self._first_origin = int(poison.shadow_of(origin)) >> TRACKED_WIDTH
        self._masks = np.zeros(self._bytes.size, np.uint8)

    def read(self, starts: Array, piece: int) -> Value:
        """Returns the bytes of the pieces: (*starts, piece)."""
        items = starts // piece
        bits = _take(self._bytes, items, piece)
        if self._masks is None:
            return Value(bits)
        masks = _take(self._masks, items, piece) ^ self._first_mask
        if not np.count_nonzero(masks):
            return Value(bits)
        return Value(bits, self._shadow(masks, lambda origins: origins.reshape(-1, piece)[items]))

    def write(self, starts: Array, piece: int, data: Value) -> None:
        """Stores bytes, which have the shape (*starts, piece) or as many."""
        items, self.is_written = starts // piece, True
        if not self._bytes.flags.writeable:
            self._bytes = self._bytes.copy()
        _put(self._bytes, items, piece, data.bits)
        if data.shadow is None:
            if self._masks is not None:
                defined: Array = np.full(piece, self._first_mask, np.uint8).view(_ITEMS[piece])
                self._masks.view(_ITEMS[piece])[items] = defined[0]
            return
        if self._masks is None:
            self._masks = np.zeros(self._bytes.size, np.uint8)
        if self._origins is None:
            self._origins = np.zeros(self._bytes.size, np.uint32)
        _put(self._masks, items, piece, data.shadow.astype(np.uint8) ^ self._first_mask)
        origins = (data.shadow >> TRACKED_WIDTH).reshape(*items.shape, piece)
        self._origins.reshape(-1, piece)[items] = origins

    def note(
        self,
        starts: Array,
        piece: int,
        access: GpuAccess,
        view: Viewpoint,
        data: Callable[[], Value] | None = None,
    ) -> None:
        """Tells the race detector of an access. `data` gives what a write is going to store."""
        self.keeps_reads |= access.writes
        if self.history is None or not self.keeps_reads:
            return
        unit = self._unit = min(self._unit, piece)
        units = starts // unit
        if piece > unit:
            units = units[..., np.newaxis] + np.arange(piece // unit)
        unchanged = data and partial(self._holds, units, data)
        self.history.add(units, self._bytes.size // unit, access, view, unchanged=unchanged)

    def note_whole(self, access: GpuAccess, view: Viewpoint) -> None:
        self.note(np.arange(0, self._bytes.size, self._unit), self._unit, access, view)

    def contents(self) -> tuple[Value, Array | None]:
        """Returns all the bytes, and which were never written, if it started undefined.

        The value has a shadow only for undefined data that was stored.
        """
        bits = self._bytes[: self.size]
        if self._masks is None:
            return Value(bits), None
        masks = self._masks[: self.size] ^ self._first_mask
        unwritten = masks != 0
        if self._origins is not None:
            unwritten &= self._origins[: self.size] == 0
        masks[unwritten] = 0
        shadow = self._shadow(masks, lambda origins: origins[: self.size]) if masks.any() else None
        return Value(bits, shadow), unwritten

    def _shadow(self, masks: Array, select: Callable[[Array], Array]) -> Array:
        origins = 0 if self._origins is None else select(self._origins)
        origins = np.where(origins, origins, self._first_origin).astype(SHADOW)
        return np.where(masks, origins << SHADOW(TRACKED_WIDTH) | masks, SHADOW(0))

    def _holds(self, units: Array, data: Callable[[], Value]) -> Array:
        """Says of each unit whether it has its part of the data. All undefined data is alike."""
        held = self.read(units * self._unit, self._unit)
        new = data().reshape(held.shape)
        is_undefined = held.full_shadow() != 0
        agrees = (is_undefined | (held.bits == new.bits)) & (
            is_undefined == (new.full_shadow() != 0)
        )
        return agrees.all(axis=-1)


def _take(flat: Array, items: Array, piece: int) -> Array:
    return flat.view(_ITEMS[piece]).take(items).view(np.uint8).reshape(*items.shape, piece)


def _put(flat: Array, items: Array, piece: int, data: Array) -> None:
    pieces: Array = np.ascontiguousarray(data).reshape(-1).view(_ITEMS[piece])
    flat.view(_ITEMS[piece])[items] = pieces.reshape(items.shape)
