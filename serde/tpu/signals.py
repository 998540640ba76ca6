"""How each version says whom a signal or a copy is for, and how it waits for a copy.

In memory, the target's core type is the `core_type` attribute or the owner in the semaphore's
type. On the wire:

    versions 1, 2     the issuer, always
    versions 3 to 9   the attribute
    versions 10, 11   both, since some of their readers know only one
    from version 12   the owner

A vector subcore is `core_id * 16 + subcore_id` below version 14. Version 4 also has a form with
a fifth segment for the subcore, which no JAX release reads.
"""

from mosaic_opt.core.ir import SEGMENTS, element_type, enclosing_op
from mosaic_opt.dialects.tpu.attributes import (
    CoreType,
    MemorySpace,
    dimension_semantics,
    issuer,
    owner,
)
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.serde.framework.format import TooNew
from mosaic_opt.serde.framework.serialized_op import SerializedOp, boolean
from mosaic_opt.serde.tpu.format import respell, step

SUBCORES_PER_CORE = 16
FIVE_SEGMENT_VERSION = 4
_WITH_CORE_TYPE = range(3, 12)
_FIRST_WITH_WAIT_IDS = 7
_FIRST_WITH_OWNERS = 10
_FIRST_WITH_SUBCORES = 14
_TARGETED = ("tpu.sem_signal", "tpu.enqueue_dma", "tpu.fetch_and_add_sync")
"""The ops that can be aimed at a core of another type."""


def _owned_operand(op: SerializedOp) -> int | None:
    """Returns the position of the memref whose owner is the op's target, if it has one."""
    if op.name in ("tpu.sem_signal", "tpu.fetch_and_add_sync"):
        return 0 if op.operands else None
    *before, semaphore = op.segments(max(op.segment_count(), 6))[:4]
    return sum(map(len, before)) if semaphore else None


def _target(op: SerializedOp) -> CoreType:
    """Returns the type of core that the op is aimed at, however it says so."""
    position = _owned_operand(op)
    owned = None if position is None else owner(op.operands[position].type)
    return CoreType.of(op.attributes.get("core_type")) or owned or issuer(op.original)


def _move_target_into_type(op: SerializedOp) -> None:
    """Casts the op's semaphore to a type that names the target, unless it already implies it."""
    target, position = _target(op), _owned_operand(op)
    memref = None if position is None else op.operands[position].type
    if position is None or not isinstance(memref, ir.MemRefType):
        raise op.error(f"has no semaphore whose type could name the core type {target}")
    if target != (owner(memref) or issuer(op.original)):
        default = "smem" if op.name == "tpu.fetch_and_add_sync" else "semaphore_mem"
        name = space.name if (space := MemorySpace.of(memref)) else default
        if name not in ("semaphore_mem", "smem"):
            raise op.error(f"cannot name the core type {target} in the memory space {name}")
        owned = MemorySpace(name, target).attribute
        type = ir.MemRefType.get(memref.shape, memref.element_type, memref.layout, owned)
        op.operands[position] = op.emit("memref.memory_space_cast", type, op.operands[position])


def _core_index(op: SerializedOp) -> ir.Value | None:
    """Returns the function argument that is the `core_parallel` grid index, if there is one."""
    function = enclosing_op(op.original, "dimension_semantics")
    if function is None or "core_parallel" not in (semantics := dimension_semantics(function)):
        return None
    arguments = function.regions[0].blocks[0].arguments
    position = semantics.index("core_parallel")
    return arguments[position] if position < len(arguments) else None


def _is_own_core(op: SerializedOp, core: ir.Value) -> bool:
    """Says whether a core id is plainly the issuer's own."""
    index = _core_index(op)
    return op.producer(core, "tpu.core_id") is not None or (index is not None and core == index)


def _own_core(op: SerializedOp) -> ir.Value | None:
    """Returns a value that holds the issuer's core id, if its function can know that."""
    if enclosing_op(op.original, "dimension_semantics") is not None:
        return _core_index(op)
    if issuer(op.original) == CoreType.TENSOR_CORE:
        return None
    return op.emit("tpu.core_id", ir.IntegerType.get_signless(32))


@respell("tpu.sem_signal", having="core_type", reading=False)
def name_the_own_core(op: SerializedOp) -> None:
    """Gives a signal to a subcore the issuer's `core_id`, which a `core_type` once implied."""
    semaphore, amount, device, core, subcore = op.segments(5)
    crosses = _target(op) != issuer(op.original)
    if core or not (subcore and crosses) or op.route.target < _FIRST_WITH_SUBCORES:
        return
    if (own := _own_core(op)) is not None:
        op.set_segments(semaphore, amount, device, [own], subcore)
    elif not device:
        raise op.error(
            f"must name its core at version {op.route.target}, but the function has no way to "
            "know its own; give the signal a core_id, or the grid a core_parallel dimension"
        )


@respell(*_TARGETED, having="core_type", reading=False)
def name_the_target_in_the_type(op: SerializedOp) -> None:
    """Says the target as the version that is written does; see the table above."""
    if op.route.target >= _FIRST_WITH_OWNERS:
        _move_target_into_type(op)
    if op.route.target > _WITH_CORE_TYPE[-1]:
        del op.attributes["core_type"]


@respell("tpu.sem_signal", having="core_type", writing=False)
def vector_subcore_without_a_subcore_id(op: SerializedOp) -> None:
    """Moves the target of such a signal into the type, since only that form is valid today."""
    *_, device, core, subcore = op.segments(5)
    crosses = _target(op) == CoreType.VECTOR_SUBCORE != issuer(op.original)
    if crosses and (device or core) and not subcore:
        _move_target_into_type(op)
        del op.attributes["core_type"]


@step(*_TARGETED, since=_WITH_CORE_TYPE.stop)
class CoreTypeLeavesTheOp:
    """From this version on, only the owner in the semaphore's type names the target."""

    def upgrade(self, op: SerializedOp) -> None:
        """Our dialect keeps the attribute."""

    def downgrade(self, op: SerializedOp) -> None:
        if _target(op) != issuer(op.original):
            op["core_type"] = _target(op).attribute


@step(*_TARGETED, since=_FIRST_WITH_OWNERS)
class MemoryHasOwners:
    """A memory space can name the type of core that owns it."""

    def upgrade(self, op: SerializedOp) -> None:
        """Older types stay valid."""

    def downgrade(self, op: SerializedOp) -> None:
        target, position = _target(op), _owned_operand(op)
        if position is None or target == issuer(op.original):
            return
        if op.name != "tpu.sem_signal":
            raise TooNew(f"aimed at another core type, {target},")
        cast = op.producer(op.operands[position], "memref.memory_space_cast")
        if cast is not None and owner(cast.operands[0].type) in (None, issuer(op.original)):
            op.operands[position] = cast.operands[0]
        # Only we read five segments, and we read any type.
        if owner(op.operands[position].type) == target and op.segment_count() != 5:
            raise TooNew(f"on a semaphore whose type gives it to {target}")


@step("tpu.sem_signal", since=_WITH_CORE_TYPE.start)
class SignalsCrossCoreTypes:
    """A signal can be aimed at another type of core, with `core_type`."""

    def upgrade(self, op: SerializedOp) -> None:
        """The target is the issuer by default."""

    def downgrade(self, op: SerializedOp) -> None:
        if _target(op) != issuer(op.original):
            raise TooNew(f"aimed at another core type, {_target(op)},")
        op.attributes.pop("core_type", None)


def _has_flat_ids(op: SerializedOp) -> bool:
    """Says whether the op's `core_id` counts subcores, below version 14."""
    return issuer(op.original) == _target(op) == CoreType.VECTOR_SUBCORE


def _arith(op: SerializedOp, name: str, *operands: ir.Value) -> ir.Value:
    """Adds an `i32` op of the arith dialect before this op."""
    return op.emit(f"arith.{name}", ir.IntegerType.get_signless(32), *operands)


def split_subcore(op: SerializedOp) -> None:
    """Upgrades to version 14, by splitting a flat id into a core and a subcore."""
    is_signal = op.name == "tpu.sem_signal"
    if is_signal and op.segment_count() == 5 and op.route.source == FIVE_SEGMENT_VERSION:
        return
    *others, core = op.segments(4 if is_signal else 6)
    subcore = []
    if core and _has_flat_ids(op):
        count = op.constant(SUBCORES_PER_CORE)
        core, subcore = [_arith(op, "divui", *core, count)], [_arith(op, "remui", *core, count)]
    op.set_segments(*others, core, subcore)


def fold_subcore(op: SerializedOp) -> None:
    """Downgrades from version 14, by folding the subcore into the core where that is possible."""
    is_signal = op.name == "tpu.sem_signal"
    *others, core, subcore = op.segments(5 if is_signal else 7)
    flat = _has_flat_ids(op)
    if flat and core and subcore:
        first = _arith(op, "muli", *core, op.constant(SUBCORES_PER_CORE))
        op.set_segments(*others, [_arith(op, "addi", first, *subcore)])
    elif not subcore and not (flat and core and op.name != "tpu.wait_dma"):
        op.set_segments(*others, core)
    elif is_signal and op.route.target == FIVE_SEGMENT_VERSION and not op.route.released_only:
        if core and subcore and _is_own_core(op, core[0]):
            core = []
        op["core_type"] = _target(op).attribute
        op.set_segments(*others, core, subcore)
    else:
        if flat:
            what = "with a subcore_id but no core_id" if subcore else "with a core_id alone"
            remedy = "older versions hold both in one number, so give both"
        else:
            what, remedy = f"from {issuer(op.original)} to one vector subcore", ""
        if is_signal and not op.route.released_only and not remedy:
            remedy = f"version {FIVE_SEGMENT_VERSION} can also hold it, but only for mosaic-opt"
        raise TooNew(what, remedy)


@step("tpu.wait_dma", since=13)
class WaitsRepeatTheCopy:
    """The name `wait_dma` has had two ops, with `wait_dma2` in the years between.

    Modules of version 11 may hold the new one, but not every reader of that version knows it.
    """

    def upgrade(self, op: SerializedOp) -> None:
        if SEGMENTS not in op:
            if len(op.operands) != 2:
                raise op.malformed("a semaphore and a memref, or operand segments")
            semaphore, ref = op.operands
            op.name = "tpu.wait_dma2"
            op.set_segments([semaphore], [ref], [ref], [], [])

    def downgrade(self, op: SerializedOp) -> None:
        source, source_semaphore, target, target_semaphore, device, core = op.segments(6)
        if op.pop_flag("wait_target"):
            semaphore = target_semaphore
        else:
            semaphore, source, target = source_semaphore, target, source
        if not semaphore or not isinstance(element_type(semaphore[0]), tpu.DMASemaphoreType):
            raise TooNew("without a DMA semaphore to wait on")
        if op.route.target < _FIRST_WITH_WAIT_IDS and issuer(op.original) == CoreType.TENSOR_CORE:
            device = core = []  # Older waits have no ids, and a TensorCore waits alike without.
        op.pop_int("priority")
        op.name = "tpu.wait_dma2"
        op.attributes.setdefault("strict_ordering", boolean(False))
        op.set_segments(semaphore, source, target, device, core)


@step("tpu.wait_dma2", since=3)
class WaitsNameBothSides:
    """Releases that read version 2 at most know only the first `wait_dma`.

    Current JAX cannot read that op, so it is written only when they are the readers.
    """

    def upgrade(self, op: SerializedOp) -> None:
        """`WaitsRepeatTheCopy` meets the old op, at whichever version it appears."""

    def downgrade(self, op: SerializedOp) -> None:
        if op.route.released_only:
            as_the_first_wait(op)


def as_the_first_wait(op: SerializedOp) -> None:
    """Turns a `wait_dma2` of version 6 or below into the `wait_dma` that came before it."""
    semaphore, source, target = op.operands
    in_smem = (space := MemorySpace.of(source.type)) and space.name == "smem"
    op.name, op.operands = "tpu.wait_dma", [semaphore, source if in_smem else target]
