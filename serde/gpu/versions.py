"""What each wire version of Mosaic GPU changed. Changes with no number are in `drift.py`.

A module's number does not settle its forms. An export states an older version than it has, and JAX
never downgraded some of these steps. So each rule goes by the form that it finds.

The newest version is MLIR 24's, and ours is MLIR 22. So three steps lead away from the forms that
we keep in memory, and `drift.py` leads back. An enum that MLIR 22 would print in the older way is
held as an opaque attribute, which prints as it is told.
"""

from mosaic_opt.core.ir import enum_case
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework import upstream_rules
from mosaic_opt.serde.framework.envelope import Envelope
from mosaic_opt.serde.framework.format import Format, TooNew
from mosaic_opt.serde.framework.serialized_op import SerializedOp
from mosaic_opt.serde.gpu.spellings import OLDER_NAMES

ENVELOPE = Envelope(dialect="stable_mosaic_gpu", version_attribute="stable_mosaic_gpu.version")
MOSAIC_GPU = Format(ENVELOPE)
"""The history of the GPU's ops. It is complete once `drift.py` has been imported."""
step = MOSAIC_GPU.step

_ID_OPS = (
    *("thread_id", "block_id", "block_dim", "grid_dim", "global_id"),
    *("cluster_id", "cluster_dim", "cluster_block_id", "cluster_dim_blocks"),
)
GPU_ENUMS = {f"gpu.{name}": ("dimension", "gpu.dim") for name in _ID_OPS}
NVVM_ENUMS = {
    "nvvm.cp.async.shared.global": ("modifier", "nvvm.load_cache_modifier"),
    "nvvm.redux.sync": ("kind", "nvvm.reduction_kind"),
    "nvvm.setmaxregister": ("action", "nvvm.action"),
    "nvvm.shfl.sync": ("kind", "nvvm.shfl_kind"),
    "nvvm.vote.sync": ("kind", "nvvm.vote_sync_kind"),
}
"""For each op with an enum that was respelled, its attribute and the enum's name today."""
_ENUMS = GPU_ENUMS | NVVM_ENUMS

SHARED_SINCE = {
    "nvvm.mbarrier.init": 5,
    "nvvm.mbarrier.try_wait.parity": 6,
    "nvvm.mbarrier.arrive.expect_tx": 6,
}
"""The version from which each of these ops takes a shared address. Before, `NAME.shared` did."""
LAUNCH_SEGMENTS = 11
"""How many `gpu.launch` has in MLIR 22."""


def spell_newer(op: SerializedOp) -> None:
    """Has an op's enum print as `#dialect.name<case>`."""
    key, name = _ENUMS[op.name]
    dialect, _, mnemonic = name.partition(".")
    op[key] = opaque(dialect, f"{mnemonic}<{read_case(op, key)}>")


def spell_older(op: SerializedOp) -> None:
    """Gives an op MLIR 22's own enum, which prints as `#dialect<name case>`."""
    key, name = _ENUMS[op.name]
    if isinstance(op.attributes.get(key), ir.OpaqueAttr):
        dialect = name.partition(".")[0]
        op[key] = ir.Attribute.parse(f"#{dialect}<{OLDER_NAMES[name]} {read_case(op, key)}>")


def opaque(dialect: str, text: str) -> ir.Attribute:
    return ir.OpaqueAttr.get(dialect, text.encode(), ir.NoneType.get())


def read_case(op: SerializedOp, key: str) -> str:
    """Returns the name of the case in an enum, however it is spelled."""
    value = op.attributes.get(key)
    if isinstance(value, ir.OpaqueAttr):
        return value.data.decode().replace("<", " ").removesuffix(">").split()[-1]
    try:
        return enum_case(value or ir.UnitAttr.get())
    except TypeError:
        raise op.malformed(f"an enum as its '{key}'") from None


def drop_default(op: SerializedOp, key: str, default: str) -> None:
    """Removes an attribute that an older op lacks. Raises `TooNew` unless it says nothing."""
    if key in op and op.attributes.pop(key) != ir.Attribute.parse(default):
        raise TooNew(f"with a {key} other than {default}")


def name_shared_memory(op: SerializedOp) -> None:
    """Turns an mbarrier's op into the older one that has `.shared` in its name."""
    drop_default(op, "scope", "#nvvm.mem_scope<cta>")
    drop_default(op, "relaxed", "false")
    if op.name == "nvvm.mbarrier.arrive.expect_tx":
        if any(True for result in op.original.results for _ in result.uses):
            raise TooNew("with a result that is used")
        op.result_types = []
    if op.operands and op.operands[0].type == ir.Type.parse("!llvm.ptr<7>"):
        raise TooNew("on another block's barrier")
    if op.operands and op.operands[0].type == ir.Type.parse("!llvm.ptr<3>"):
        op.name += ".shared"


@step("vector.extractelement", "vector.insertelement", since=2)
class ElementsHavePositions:
    """These became `vector.extract` and `vector.insert`, which older readers have too."""

    def upgrade(self, op: SerializedOp) -> None:
        upstream_rules.elements_by_position(op)

    def downgrade(self, op: SerializedOp) -> None:
        """No module in memory has these ops."""


@step("nvvm.cp.async.bulk.tensor.global.shared.cta", since=3)
class TensorStoresTakeAHint:
    """A store gains a cache hint before its predicate, and a mode."""

    def upgrade(self, op: SerializedOp) -> None:
        if op.segment_count() == 4:
            *first, predicate = op.segments(4)
            op.set_segments(*first, [], predicate)

    def downgrade(self, op: SerializedOp) -> None:
        *first, hint, predicate = op.segments(5)
        if hint:
            raise TooNew("with a cache hint")
        drop_default(op, "mode", "#nvvm.tma_store_mode<tile>")
        op.set_segments(*first, predicate)


@step("vector.splat", since=4)
class SplatsAreBroadcasts:
    """It became `vector.broadcast`, which older readers have too."""

    def upgrade(self, op: SerializedOp) -> None:
        upstream_rules.splat_by_broadcasting(op)

    def downgrade(self, op: SerializedOp) -> None:
        """No module in memory has this op."""


class BarriersTakeAnyAddress:
    """An op on an mbarrier loses the `.shared` in its name."""

    def upgrade(self, op: SerializedOp) -> None:
        op.name = op.name.removesuffix(".shared")

    def downgrade(self, op: SerializedOp) -> None:
        name_shared_memory(op)


for _name, _version in SHARED_SINCE.items():
    step(_name, f"{_name}.shared", since=_version)(BarriersTakeAnyAddress)


@step("gpu.launch", since=7)
class LaunchesTakeAnAsyncObject:
    """A launch gains a last segment, for an object that JAX never passes."""

    def upgrade(self, op: SerializedOp) -> None:
        if op.segment_count() == LAUNCH_SEGMENTS:
            op.set_segments(*op.segments(LAUNCH_SEGMENTS), [])

    def downgrade(self, op: SerializedOp) -> None:
        *kept, async_object = op.segments(LAUNCH_SEGMENTS + 1)
        if async_object:
            raise TooNew("with an async object")
        op.set_segments(*kept)


@step(*GPU_ENUMS, since=9)
@step(*NVVM_ENUMS, since=8)
class EnumsHaveTheirNameOutside:
    """`#nvvm<shfl_kind idx>` becomes `#nvvm.shfl_kind<idx>`, and a version later `#gpu<dim x>`."""

    def upgrade(self, op: SerializedOp) -> None:
        spell_newer(op)

    def downgrade(self, op: SerializedOp) -> None:
        spell_older(op)
