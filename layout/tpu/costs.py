"""What vreg ops cost, for choosing between ways to the same result.

An op is described as the lowering records it: by its name, and by its type and attributes as text.
"""

import math
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

Unit = Literal["vector", "cross_lane", "load", "store", "matrix"]
"""The parts of a TensorCore that run vreg ops side by side."""

_VREG_BITS = SUBLANES * LANES * 32
_FREE_OPS = {"arith.constant", "tpu.bitcast_vreg", "tpu.roll_vectors", "tpu.unroll_vectors"}
_UNITS: dict[str, Unit] = {
    "tpu.load": "load",
    "tpu.shuffled_load": "load",
    "tpu.store": "store",
    "tpu.shuffled_store": "store",
    "tpu.matmul": "matrix",
    "tpu.transpose": "cross_lane",
    "tpu.broadcast_in_sublanes": "cross_lane",
}
_DIMENSION_ATTRIBUTES = {
    "tpu.dynamic_rotate": "dimension",
    "tpu.dynamic_gather": "dimensions",
    "tpu.gather": "dimension",
    "tpu.all_reduce": "dim",
}
"""The ops that work along sublanes (0) or along lanes (1), and the attribute that says which."""


def unit_of(name: str, attributes: Mapping[str, str]) -> Unit | None:
    """Returns the unit that runs an op on vregs. Ops that only name or retype vregs have none.

    >>> unit_of("tpu.dynamic_rotate", {"dimension": "1 : si32"})
    'cross_lane'
    >>> unit_of("tpu.dynamic_rotate", {"dimension": "0 : si32"})
    'vector'
    """
    if name in _DIMENSION_ATTRIBUTES:
        is_along_lanes = re.match(r"(array<i32: )?1\b", attributes[_DIMENSION_ATTRIBUTES[name]])
        return "cross_lane" if is_along_lanes else "vector"
    if name in _FREE_OPS:
        return None
    return _UNITS.get(name, "vector")


class Costs(NamedTuple):
    """The cost of one op on one vreg in each unit of a chip. A vector op costs 1."""

    vector: float
    cross_lane: float
    load: float
    store: float
    matrix: float

    @classmethod
    def from_slots(cls, **slots: int) -> "Costs":
        """Derives the costs from how many ops of each unit fit in one instruction bundle.

        If no unit is the bottleneck, every op costs the same, 1. If an op's own unit is, it costs
        its share of a bundle, relative to a vector op's share. We take the mean of the two.

        >>> Costs.from_slots(vector=4, cross_lane=2, load=4, store=1, matrix=4)
        Costs(vector=1.0, cross_lane=1.5, load=1.0, store=2.5, matrix=1.0)
        """
        return cls(**{unit: (1 + slots["vector"] / count) / 2 for unit, count in slots.items()})

    def of(self, name: str, type: str, attributes: Mapping[str, str]) -> float:
        """Returns the cost of an op whose result has this type. Scalar ops are free.

        A transpose pays for each vreg that goes in, and for each that comes out.
        """
        if not type.startswith("vector<"):
            return 0
        unit = unit_of(name, attributes)
        if unit is None:
            return 0
        cost: float = getattr(self, unit)
        if name == "tpu.transpose":
            bits = math.prod(map(int, re.findall(r"\d+", type)))  # The shape and the element width.
            return cost * 2 * bits / _VREG_BITS
        return cost
