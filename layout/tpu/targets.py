"""The chips that we lower for, and what each can do."""

from dataclasses import dataclass

from mosaic_opt.layout.tpu.costs import Costs

SMEM_BYTES = 1 << 20
"""The scalar memory of a TensorCore."""
VREG_BYTES = 4096
"""One vreg: 8 sublanes by 128 lanes of 32-bit words."""
REGISTERS = 64
"""The vregs that a TensorCore holds at once. Any more are spilled to VMEM."""
SUBCORES = 16
"""The vector subcores of a SparseCore."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """One chip. There is one object for each, in `TARGETS`, so they compare by identity."""

    name: str
    generation: int
    mxu_size: int
    """The side of the square that the matrix unit multiplies by."""
    bf16_ops: frozenset[str]
    """The arithmetic that it does on bf16 vectors without widening them to f32."""
    matmul_floats: frozenset[str]
    """The float types of which the matrix unit takes any two."""
    multiplies_i8: bool
    """Whether the matrix unit takes 8-bit integers."""
    costs: Costs
    vmem_mib: int
    """The vector memory of one TensorCore."""
    tensor_cores: int
    sparse_cores: int

    @property
    def is_megacore(self) -> bool:
        """Whether its two TensorCores share a `parallel` grid."""
        return self.tensor_cores == 2 and self.generation <= 5

    @property
    def scoped_vmem_mib(self) -> int:
        """The VMEM that libtpu allows a kernel that asks for no other limit."""
        return 32 if self.generation >= 6 else 16

    @property
    def gathers_sublanes(self) -> bool:
        """Whether one op lets each lane take a sublane of its own choice."""
        return self.generation >= 5

    @property
    def flags_per_word(self) -> int:
        """The most parts of a 32-bit word that a mask can select separately."""
        return 4 if self.generation >= 5 else 2


_V4_BF16_OPS = frozenset({"arith.divf"})
_V6_BF16_OPS = _V4_BF16_OPS | {
    *("arith.addf", "arith.subf", "arith.mulf", "arith.minimumf", "arith.maximumf"),
    *("math.powf", "math.tanh", "math.exp", "math.exp2", "math.log"),
}
_WIDE_FLOATS = frozenset({"f32", "bf16"})
_V5_FLOATS = _WIDE_FLOATS | {"f8E5M2", "f8E4M3B11FNUZ"}

# "Costs" in docs/lowering.md says where these numbers come from.
_V4_COSTS = Costs.from_slots(vector=2, cross_lane=2, load=1, store=1, matrix=4)
_V5_COSTS = Costs.from_slots(vector=4, cross_lane=3, load=3, store=1, matrix=4)
_V6_COSTS = Costs.from_slots(vector=4, cross_lane=2, load=3, store=2, matrix=2)

_CHIPS = (
    Target(
        name="v4",
        generation=4,
        mxu_size=128,
        bf16_ops=_V4_BF16_OPS,
        matmul_floats=_WIDE_FLOATS,
        multiplies_i8=False,
        costs=_V4_COSTS,
        vmem_mib=16,
        tensor_cores=2,
        sparse_cores=0,
    ),
    Target(
        name="v5e",
        generation=5,
        mxu_size=128,
        bf16_ops=_V4_BF16_OPS,
        matmul_floats=_V5_FLOATS,
        multiplies_i8=True,
        costs=_V5_COSTS,
        vmem_mib=128,
        tensor_cores=1,
        sparse_cores=0,
    ),
    Target(
        name="v5p",
        generation=5,
        mxu_size=128,
        bf16_ops=_V4_BF16_OPS,
        matmul_floats=_V5_FLOATS,
        multiplies_i8=True,
        costs=_V5_COSTS,
        vmem_mib=64,
        tensor_cores=2,
        sparse_cores=4,
    ),
    Target(
        name="v6e",
        generation=6,
        mxu_size=256,
        bf16_ops=_V6_BF16_OPS,
        matmul_floats=_V5_FLOATS,
        multiplies_i8=True,
        costs=_V6_COSTS,
        vmem_mib=128,
        tensor_cores=1,
        sparse_cores=2,
    ),
    Target(
        name="7x",
        generation=7,
        mxu_size=256,
        bf16_ops=_V6_BF16_OPS,
        matmul_floats=_WIDE_FLOATS,
        multiplies_i8=False,
        costs=_V6_COSTS,
        vmem_mib=64,
        tensor_cores=2,
        sparse_cores=2,
    ),
)
TARGETS = {target.name: target for target in _CHIPS}
GENERATIONS = {target.generation: target for target in reversed(_CHIPS)}
"""The first chip of each generation. The passes get only a generation, so v5p lowers as v5e."""
