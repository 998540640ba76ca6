"""The chips that we lower for."""

from dataclasses import dataclass

from mosaic_opt.layout.tpu.costs import Costs

SMEM_BYTES, VREG_BYTES, REGISTERS = 1 << 20, 4096, 64
SUBCORES = 16
"""The vector subcores of a SparseCore."""
_V5_BF16 = frozenset({"arith.divf"})
_V6_BF16 = _V5_BF16 | {
    *(f"arith.{name}f" for name in ("add", "sub", "mul", "minimum", "maximum")),
    *(f"math.{name}" for name in ("powf", "tanh", "exp", "exp2", "log")),
}


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    generation: int
    mxu_size: int
    bf16_ops: frozenset[str]
    """The arithmetic that needs no widening."""
    matmul_floats: frozenset[str]
    """The float types of which the matrix unit takes any two."""
    multiplies_i8: bool
    costs: Costs
    vmem_mib: int
    """Of one TensorCore."""
    tensor_cores: int
    sparse_cores: int

    @property
    def is_megacore(self) -> bool:
        """Whether its two TensorCores share a `parallel` grid."""
        return self.tensor_cores == 2 and self.generation <= 5

    @property
    def scoped_vmem_mib(self) -> int:
        """What libtpu allows a kernel that asks for no other limit."""
        return 32 if self.generation >= 6 else 16

    @property
    def gathers_sublanes(self) -> bool:
        """Whether each lane can take a sublane of its own choice."""
        return self.generation >= 5

    @property
    def flags_per_word(self) -> int:
        """How finely a mask can select."""
        return 4 if self.generation >= 5 else 2


_WIDE = frozenset({"f32", "bf16"})
_V5_FLOATS = _WIDE | {"f8E5M2", "f8E4M3B11FNUZ"}
_V4_COSTS = Costs.from_slots(vector=2, cross_lane=2, load=1, store=1, matrix=4)
_V5_COSTS = Costs.from_slots(vector=4, cross_lane=3, load=3, store=1, matrix=4)
_V6_COSTS = Costs.from_slots(vector=4, cross_lane=2, load=3, store=2, matrix=2)
TARGETS = {
    target.name: target
    for target in (
        Target("v4", 4, 128, _V5_BF16, _WIDE, False, _V4_COSTS, 16, 2, 0),
        Target("v5e", 5, 128, _V5_BF16, _V5_FLOATS, True, _V5_COSTS, 128, 1, 0),
        Target("v5p", 5, 128, _V5_BF16, _V5_FLOATS, True, _V5_COSTS, 64, 2, 4),
        Target("v6e", 6, 256, _V6_BF16, _V5_FLOATS, True, _V6_COSTS, 128, 1, 2),
        Target("7x", 7, 256, _V6_BF16, _WIDE, False, _V6_COSTS, 64, 2, 2),
    )
}
GENERATIONS = {target.generation: target for target in reversed(TARGETS.values())}
