"""The chips that we lower for."""

from dataclasses import dataclass

_V5_BF16 = frozenset({"arith.divf"})
_V6_BF16 = _V5_BF16 | {
    *(f"arith.{name}f" for name in ("add", "sub", "mul", "minimum", "maximum")),
    *(f"math.{name}" for name in ("powf", "tanh", "exp", "exp2", "log")),
}


@dataclass(frozen=True)
class Target:
    name: str
    generation: int
    mxu_size: int
    bf16_ops: frozenset[str]
    """The arithmetic that needs no widening."""
    matmul_floats: frozenset[str]
    """The float types of which the matrix unit takes any two."""
    multiplies_i8: bool


_WIDE = frozenset({"f32", "bf16"})
_V5_FLOATS = _WIDE | {"f8E5M2", "f8E4M3B11FNUZ"}
TARGETS = {
    target.name: target
    for target in (
        Target("v4", 4, 128, _V5_BF16, _WIDE, False),
        Target("v5e", 5, 128, _V5_BF16, _V5_FLOATS, True),
        Target("v5p", 5, 128, _V5_BF16, _V5_FLOATS, True),
        Target("v6e", 6, 256, _V6_BF16, _V5_FLOATS, True),
        Target("7x", 7, 256, _V6_BF16, _WIDE, False),
    )
}
GENERATIONS = {target.generation: target for target in reversed(TARGETS.values())}
