"""Small tools for the arrays of integers that maps and patterns are made of.

They stand in for `np.unique`, which takes longer on arrays this small and imports `numpy.ma`.
"""

from functools import lru_cache

import numpy as np

memoize = lru_cache(maxsize=512)
"""Caches a function of immutable values. Maps and patterns are keys by identity."""


def distinct(values: np.ndarray) -> list[int]:
    """Returns the numbers that occur in an array of any shape, once each and in rising order."""
    ordered = np.sort(values, axis=None)
    is_new = ordered[1:] != ordered[:-1]
    return [*ordered[:1].tolist(), *ordered[1:][is_new].tolist()]


def group_equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the different rows of a matrix, in the order in which they first appear.

    For `rows` of shape (n, width), this returns the group of each row, of shape (n,), and the row
    of each group, of shape (groups, width).

    >>> groups, group_rows = group_equal_rows(np.array([[7, 7], [1, 2], [7, 7]]))
    >>> groups.tolist(), group_rows.tolist()
    ([0, 1, 0], [[7, 7], [1, 2]])
    """
    if (rows == rows[0]).all():
        return np.zeros(len(rows), np.int64), rows[:1]
    group_of: dict[bytes, int] = {}
    groups = [group_of.setdefault(row.tobytes(), len(group_of)) for row in rows]
    group_rows = np.frombuffer(b"".join(group_of), rows.dtype).reshape(len(group_of), -1)
    return np.array(groups), group_rows
