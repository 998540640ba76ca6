"""What holds for NVIDIA's cards, on either backend: their peaks, and their memory."""

from collections.abc import Iterable

from mosaic_opt.core.peaks import Peaks

PEAKS = {
    "A100": Peaks({64: 19.5, 32: 156, 16: 312, 8: 624, 4: 1248}, 39, 2039),
    "A10": Peaks({32: 62.5, 16: 125, 8: 250, 4: 500}, 31.2, 600),
    "L4": Peaks({32: 60, 16: 121, 8: 242.5}, 30.3, 300),
    "H100": Peaks({64: 67, 32: 495, 16: 989, 8: 1979}, 67, 3350),
    "B200": Peaks({32: 1125, 16: 2250, 8: 4500, 4: 9000}, 80, 8000),
    "RTX5090": Peaks({32: 104.8, 16: 419, 8: 838, 4: 1676}, 104.8, 1792),
}
"""From the data sheets, without sparsity. The A100 adds 16-bit numbers four times as fast as 32-bit
ones, so its vector peak is doubled here."""

SECTOR_BYTES, LINE_BYTES = 32, 128
"""Global memory moves sectors, and the cache keeps them in lines."""
BANKS, _BANK_BYTES = 32, 4
BANKS_BYTES = BANKS * _BANK_BYTES
"""Shared memory serves this many in one pass."""


def count_bank_conflicts(offsets: Iterable[tuple[int, int]], size: int) -> int:
    """Returns the extra passes of one instruction, given the lane and the offset of each access.

    Shared memory serves 128 bytes in a pass, so lanes that move 16 bytes each go 8 at a time. Lanes
    of one pass conflict if they need different words of one bank:

    >>> count_bank_conflicts([(lane, 4 * lane) for lane in range(32)], 4)
    0
    >>> count_bank_conflicts([(lane, 128 * lane) for lane in range(32)], 4)
    31
    >>> count_bank_conflicts([(lane, 32 * lane) for lane in range(32)], 16)
    4
    """
    unit = max(size, _BANK_BYTES)
    lanes_at_once = BANKS_BYTES // unit
    passes: dict[int, dict[int, set[int]]] = {}
    for lane, offset in offsets:
        banks = passes.setdefault(lane // lanes_at_once, {})
        banks.setdefault(offset // unit % lanes_at_once, set()).add(offset // unit)
    return sum(max(map(len, banks.values())) - 1 for banks in passes.values())


def count_sectors(offsets: Iterable[int], size: int) -> tuple[int, int]:
    """Returns the sectors that one instruction touches, and how many more that is than it needs.

    >>> count_sectors(range(0, 256, 8), 4)
    (8, 4)
    """
    distinct = set(offsets)
    touched = len({offset // SECTOR_BYTES for offset in distinct})
    return touched, touched - -(-len(distinct) * size // SECTOR_BYTES)
