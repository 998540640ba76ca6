"""Helpers for arrays of integers."""

from functools import lru_cache

import numpy as np

memoize = lru_cache(maxsize=512)


def distinct(values: np.ndarray) -> list[int]:
    """In rising order."""
    ordered = np.sort(values, None)
    return [*ordered[:1].tolist(), *ordered[1:][ordered[1:] != ordered[:-1]].tolist()]


def group_equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row that equal rows share, and the row that each number stands for."""
    if (rows == rows[0]).all():
        return np.zeros(len(rows), np.int64), rows[:1]
    seen: dict[bytes, int] = {}
    numbers = [seen.setdefault(row.tobytes(), len(seen)) for row in rows]
    return np.array(numbers), np.frombuffer(b"".join(seen), rows.dtype).reshape(len(seen), -1)
