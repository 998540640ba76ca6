"""A chip's published peaks, and the floor that they put under the time of some work."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Bound = Literal["matrix", "vector", "memory"]
_TERA, _GIGA = 1e12, 1e9


class Peaks(NamedTuple):
    """What one device can do at most. Where a figure is in doubt, it is the higher one."""

    matrix_teraflops: Mapping[int, float]
    """By the bits of an operand.

    A width that is missing has the next narrower one's, or the best.
    """
    vector_teraflops: float
    """For 32-bit numbers. Narrower ones are taken to be twice as fast."""
    memory_gigabytes: float
    """Each second, from and to HBM."""

    def seconds(
        self, *, matrix_flops: Mapping[int, int], vector_flops: float, memory_bytes: int
    ) -> dict[Bound, float]:
        """Returns how long each unit takes at least. They work side by side.

        >>> peaks = Peaks({16: 100, 8: 200}, vector_teraflops=10, memory_gigabytes=1000)
        >>> peaks.seconds(matrix_flops={32: 10**14}, vector_flops=0, memory_bytes=2 * 10**12)
        {'matrix': 1.0, 'vector': 0.0, 'memory': 2.0}
        """
        rates, matrix = self.matrix_teraflops, 0.0
        for width, flops in matrix_flops.items():
            known = max((bits for bits in rates if bits <= width), default=min(rates))
            matrix += flops / (rates[known] * _TERA)
        return {
            "matrix": matrix,
            "vector": vector_flops / (self.vector_teraflops * _TERA),
            "memory": memory_bytes / (self.memory_gigabytes * _GIGA),
        }
