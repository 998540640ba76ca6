"""What vreg ops cost, for choosing between ways to the same result."""

import math
import re
from typing import Literal, NamedTuple

Unit = Literal["vector", "cross_lane", "load", "store", "matrix"]
_FREE = {"arith.constant", "tpu.bitcast_vreg", "tpu.roll_vectors", "tpu.unroll_vectors"}
_UNITS: dict[str, Unit] = {
    "tpu.load": "load",
    "tpu.shuffled_load": "load",
    "tpu.store": "store",
    "tpu.shuffled_store": "store",
    "tpu.matmul": "matrix",
    "tpu.transpose": "cross_lane",
    "tpu.broadcast_in_sublanes": "cross_lane",
}
_DIMENSION = {
    "tpu.dynamic_rotate": "dimension",
    "tpu.dynamic_gather": "dimensions",
    "tpu.gather": "dimension",
    "tpu.all_reduce": "dim",
}


def unit_of(name: str, attributes: dict[str, str]) -> Unit | None:
    """The unit that runs an op on vregs. Ops that only name or retype vregs have none."""
    if name in _DIMENSION:
        is_lanes = re.match(r"(array<i32: )?1\b", attributes[_DIMENSION[name]])
        return "cross_lane" if is_lanes else "vector"
    return None if name in _FREE else _UNITS.get(name, "vector")


class Costs(NamedTuple):
    """Of one op on one vreg, by its unit."""

    vector: float
    cross_lane: float
    load: float
    store: float
    matrix: float

    @classmethod
    def from_slots(cls, **slots: int) -> "Costs":
        """From how many ops of each unit fit in one bundle, as libtpu's scheduler reports it.

        The cost is the mean of 1, right if no unit is the bottleneck, and of the op's share of a
        bundle beside a vector op's, right if its own unit is.
        """
        return cls(**{unit: (1 + slots["vector"] / count) / 2 for unit, count in slots.items()})

    def of(self, name: str, type: str, attributes: dict[str, str]) -> float:
        """`type` is the result's. A transpose pays for each vreg that goes in or comes out."""
        if not type.startswith("vector<") or (unit := unit_of(name, attributes)) is None:
            return 0
        cost: float = getattr(self, unit)
        if name == "tpu.transpose":
            return cost * 2 * math.prod(map(int, re.findall(r"\d+", type))) / (8 * 128 * 32)
        return cost
