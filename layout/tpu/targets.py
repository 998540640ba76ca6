"""The chips, and what each can do. Sizes, cores and matmul types are those of JAX's `tpu_info`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from mosaic_opt.core.backend import JaxDevice
from mosaic_opt.core.peaks import Peaks
from mosaic_opt.layout.tpu.costs import Costs
from mosaic_opt.layout.tpu.vector import SUBLANES

VREG_BYTES = 4096
"""One vreg: 8 sublanes by 128 lanes of 32-bit words."""
REGISTERS = 64
"""The vregs that a TensorCore holds at once. Any more are spilled to VMEM."""

_KIB = 1 << 10
_MIB = 1 << 20


class MatmulTypes(NamedTuple):
    """The matrix unit multiplies any of the `left` types by any of the `right`.

    A target outlives any MLIR context, so it has its types by name.
    """

    left: frozenset[str]
    right: frozenset[str]


class SparseCores(NamedTuple):
    """The SparseCores of one device."""

    cores: int
    subcores: int
    """The vector subcores of each."""
    vmem_bytes: int
    """The memory of each vector subcore."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """One chip. There is one object for each, in `TARGETS`, so they compare by identity."""

    name: str
    device_kinds: tuple[str, ...]
    """What JAX calls its devices, the usual name first."""
    generation: int
    sublanes: int = SUBLANES
    mxu_size: int
    """The side of the square that the matrix unit multiplies by."""
    matmul_types: tuple[MatmulTypes, ...]
    bf16_ops: frozenset[str]
    """The arithmetic that it does on bf16 vectors without widening them to f32."""
    i16_ops: frozenset[str] = frozenset()
    """The arithmetic that it does on i16 vectors without widening them to i32."""
    costs: Costs
    vmem_mib: int
    """The vector memory of one TensorCore."""
    smem_bytes: int = _MIB
    tensor_cores: int = 1
    """The TensorCores of one device. Only v4 and v5p join a chip's two into one device."""
    sparse_cores: SparseCores | None = None

    @property
    def other_names(self) -> tuple[str, ...]:
        """The other names that `--target` takes: JAX's, and `v7x` for `7x`."""
        return (
            (*self.device_kinds, f"v{self.name}") if self.name[0].isdigit() else self.device_kinds
        )

    @property
    def jax_device(self) -> JaxDevice:
        facts = {"num_cores": self.tensor_cores, "core_on_chip": 0}
        return JaxDevice(platform="tpu", compiler="tpu", kind=self.device_kinds[0], facts=facts)

    @property
    def can_be_lowered_for(self) -> bool:
        return self.sublanes == SUBLANES

    @property
    def is_megacore(self) -> bool:
        """Whether its two TensorCores share a `parallel` grid."""
        return self.tensor_cores == 2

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
        if self.generation < 4:
            return 1
        return 4 if self.generation >= 5 else 2

    def multiplies(self, left: str, right: str) -> bool:
        """Says whether the matrix unit takes operands of these types as they are."""
        return any(left in types.left and right in types.right for types in self.matmul_types)


def _multiplies(left: str, right: str) -> MatmulTypes:
    return MatmulTypes(frozenset(left.split()), frozenset(right.split()))


_V5_FLOATS = "f32 bf16 f8E5M2 f8E4M3B11FNUZ"
_FP8 = "f8E5M2 f8E4M3FN"

_V4_BF16_OPS = frozenset({"arith.divf"})
_V6_BF16_OPS = _V4_BF16_OPS | {
    *("arith.addf", "arith.subf", "arith.mulf", "arith.minimumf", "arith.maximumf"),
    *("math.powf", "math.tanh", "math.exp", "math.exp2", "math.log"),
}

# Each chip is given by how it differs from an earlier one. "Costs" in docs/lowering.md says where
# the slots come from. Those of v4, v5e and v6e also stand in for the chips nearest to them.
_V4 = Target(
    name="v4",
    device_kinds=("TPU v4",),
    generation=4,
    mxu_size=128,
    matmul_types=(_multiplies("f32 bf16", "f32 bf16 i8"),),
    bf16_ops=_V4_BF16_OPS,
    costs=Costs.from_slots(vector=2, cross_lane=2, load=1, store=1, matrix=4),
    vmem_mib=16,
    tensor_cores=2,
)
_V4I = replace(_V4, name="v4i", device_kinds=("TPU v4 lite",), tensor_cores=1)
_V3 = replace(
    _V4I,
    name="v3",
    device_kinds=("TPU v3",),
    generation=3,
    matmul_types=(_multiplies("f32", "f32"),),
    bf16_ops=frozenset(),
    smem_bytes=16 * _KIB,
)
_V2 = replace(_V3, name="v2", device_kinds=("TPU v2",), generation=2)
_V5E = replace(
    _V4I,
    name="v5e",
    device_kinds=("TPU v5 lite", "TPU v5e"),
    generation=5,
    matmul_types=(
        _multiplies(_V5_FLOATS, _V5_FLOATS),
        _multiplies("i8", "i8"),
        _multiplies("i4", "i4"),
    ),
    costs=Costs.from_slots(vector=4, cross_lane=3, load=3, store=1, matrix=4),
    vmem_mib=128,
)
_V5P = replace(
    _V5E,
    name="v5p",
    device_kinds=("TPU v5", "TPU v5p"),
    vmem_mib=64,
    tensor_cores=2,
    sparse_cores=SparseCores(cores=4, subcores=16, vmem_bytes=512 * _KIB),
)
_V6E = replace(
    _V5E,
    name="v6e",
    device_kinds=("TPU v6 lite", "TPU v6e"),
    generation=6,
    mxu_size=256,
    bf16_ops=_V6_BF16_OPS,
    i16_ops=frozenset({"arith.addi"}),
    costs=Costs.from_slots(vector=4, cross_lane=2, load=3, store=2, matrix=2),
    sparse_cores=SparseCores(cores=2, subcores=16, vmem_bytes=256 * _KIB),
)
_7X = replace(
    _V6E,
    name="7x",
    device_kinds=("TPU7x",),
    generation=7,
    matmul_types=(_multiplies("f32 bf16", f"f32 bf16 {_FP8}"), _multiplies(_FP8, _FP8)),
    vmem_mib=64,
    sparse_cores=SparseCores(cores=2, subcores=16, vmem_bytes=512 * _KIB),
)
_7 = replace(_7X, name="7", device_kinds=("TPU7",))
_8I = replace(
    _7X,
    name="8i",
    device_kinds=("TPU8i",),
    generation=8,
    matmul_types=(_multiplies("f32 bf16", f"f32 bf16 {_FP8} i4"), _multiplies(_FP8, f"{_FP8} i4")),
    vmem_mib=192,
    sparse_cores=SparseCores(cores=1, subcores=4, vmem_bytes=512 * _KIB),
)
_8T = replace(
    _8I,
    name="8t",
    device_kinds=("TPU8t",),
    sublanes=16,
    vmem_mib=128,
    sparse_cores=SparseCores(cores=2, subcores=16, vmem_bytes=256 * _KIB),
)

TARGETS = {chip.name: chip for chip in (_V2, _V3, _V4, _V4I, _V5E, _V5P, _V6E, _7, _7X, _8I, _8T)}
MAIN_TARGETS = (_V4, _V5E, _V5P, _V6E, _7X)
"""The chips for which libtpu has compiled our lowering. A report with no target shows these."""
GENERATIONS = {chip.generation: chip for chip in (_V2, _V3, _V4, _V5E, _V6E, _7X, _8I)}
"""One chip of each generation. The passes get only a generation, so v5p lowers as v5e."""


def describe_lack_of_sparse_cores(target: Target) -> str:
    others = ", ".join(chip.name for chip in TARGETS.values() if chip.sparse_cores)
    return f"this is a SparseCore kernel, and {target.name} has no SparseCore; these have: {others}"


def describe_other_vregs(target: Target) -> str:
    return (
        f"{target.name} has vregs of {target.sublanes} sublanes, and we lower only for {SUBLANES}"
    )


PEAKS = {
    "v2": Peaks({16: 23}, 3, 358),
    "v3": Peaks({16: 70}, 4, 450),
    "v4i": Peaks({16: 138}, 4.3, 614),
    "v4": Peaks({16: 275}, 8.6, 1230),
    "v5e": Peaks({16: 197, 8: 394, 4: 788}, 6.2, 820),
    "v5p": Peaks({16: 459, 8: 918, 4: 1840}, 14.4, 2765),
    "v6e": Peaks({16: 920, 8: 1840, 4: 3680}, 7.2, 1640),
    "7": Peaks({16: 1155, 8: 2307}, 9, 3700),
    "7x": Peaks({16: 1155, 8: 2307}, 9, 3700),
    "8i": Peaks({16: 551, 8: 4404}, 9, 4300),
    "8t": Peaks({16: 997, 8: 5977, 4: 11954}, 18, 6400),
}
"""Those of one device. The matrix units' and the memory's are JAX's `tpu_info`, or Google's tables
where those are higher. No vector peak is published, so it is four ops on a whole vreg in each cycle
of each core, at the clock that the matrix peak implies. 8i and 8t are taken to have that of 7x."""
