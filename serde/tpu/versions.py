"""What each wire version changed. A new version is one more step at the end of this file.

Signals and copies, whose steps depend on each other, are in `signals.py`. Changes that came with
no version number are in `drift.py`.

An op with optional operands says how many each of its groups has, in its *segments*. The steps
below count these, of which older versions lack the last:

    sem_signal        semaphore, amount, device_id, core_id, subcore_id
    enqueue_dma       source, source_semaphore, target, target_semaphore, device_id, core_id,
                      subcore_id
    wait_dma2         semaphore, source, target, device_id, core_id
    reinterpret_cast  input, offset, sizes, strides
"""

from mosaic_opt.core.ir import SEGMENTS, is_integer
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework.format import TooNew
from mosaic_opt.serde.framework.serialized_op import (
    SerializedOp,
    boolean,
    i32,
    i32_array,
    i64,
)
from mosaic_opt.serde.tpu import drift, signals  # noqa: F401  # They register their rules.
from mosaic_opt.serde.tpu.drift import older_kind, split_kind
from mosaic_opt.serde.tpu.format import MOSAIC, step


@step("tpu.sem_signal", since=2)
class SignalsReachOtherCores:
    """A signal gains a `core_id`. With two optional operands, it needs segments."""

    def upgrade(self, op: SerializedOp) -> None:
        op.add_segments([1, 1, 0, 0], [1, 1, 1, 0])

    def downgrade(self, op: SerializedOp) -> None:
        *_, core = op.segments(4)
        if core:
            raise TooNew("with a core_id")
        del op.attributes[SEGMENTS]


@step("tpu.enqueue_dma", since=2)
class CopiesReachOtherCores:
    """A copy gains a `core_id`, and segments. Before, it had three operands, or five if remote."""

    def upgrade(self, op: SerializedOp) -> None:
        op.add_segments([1, 0, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0])

    def downgrade(self, op: SerializedOp) -> None:
        """Current JAX refuses any copy at version 1, so one is written only for old releases."""
        _, source_semaphore, _, _, device, core = op.segments(6)
        if not op.route.released_only:
            raise TooNew("in any form")
        if core or bool(source_semaphore) != bool(device):
            raise TooNew("with a core_id, or with only one of a device and a source semaphore")
        del op.attributes[SEGMENTS]


@step("vector.multi_reduction", since=3)
class ReductionDimsAreADenseArray:
    """Upstream MLIR changed `reduction_dims = [0, 1]` to `array<i64: 0, 1>`."""

    def upgrade(self, op: SerializedOp) -> None:
        dims = []
        for dim in op.pop("reduction_dims", ir.ArrayAttr):
            if not isinstance(dim, ir.IntegerAttr) or not is_integer(dim.type, 64):
                raise op.malformed("integers in 'reduction_dims'")
            dims.append(dim.value)
        op["reduction_dims"] = ir.DenseI64ArrayAttr.get(dims)

    def downgrade(self, op: SerializedOp) -> None:
        dims = op.pop("reduction_dims", ir.DenseI64ArrayAttr)
        op["reduction_dims"] = ir.ArrayAttr.get([i64(dim) for dim in dims])


@step("tpu.enqueue_dma", since=4)
class CopiesHaveAPriority:
    """A copy gains a `priority`. It affects only speed, so a downgrade drops it."""

    def upgrade(self, op: SerializedOp) -> None:
        op["priority"] = i32(0)

    def downgrade(self, op: SerializedOp) -> None:
        op.pop_int("priority")


class OneDimensionBecomesMany:
    """The base of the steps that turn an op's `dimension` into a list of `dimensions`."""

    doing: str
    """What the op does along them, for the error."""

    def upgrade(self, op: SerializedOp) -> None:
        op["dimensions"] = i32_array([op.pop_int("dimension")])

    def downgrade(self, op: SerializedOp) -> None:
        axes = list(op.pop("dimensions", ir.DenseI32ArrayAttr))
        if len(axes) != 1:
            raise TooNew(f"{self.doing} along {len(axes)} axes")
        op["dimension"] = i32(axes[0])


@step("tpu.dynamic_gather", since=5)
class GathersAlongManyAxes(OneDimensionBecomesMany):
    """A gather may index several axes at once."""

    doing = "gathering"


@step("tpu.iota", since=6)
class IotaCountsAlongManyAxes(OneDimensionBecomesMany):
    """An iota may count through several axes. One that named none gets them all in `drift.py`."""

    doing = "counting"

    def upgrade(self, op: SerializedOp) -> None:
        if "dimension" in op:
            super().upgrade(op)


@step("tpu.wait_dma2", since=7)
class WaitsNameTheirDevice:
    """A wait gains a `device_id` and a `core_id`, and so segments."""

    def upgrade(self, op: SerializedOp) -> None:
        op.add_segments([1, 1, 1, 0, 0])

    def downgrade(self, op: SerializedOp) -> None:
        *_, device, core = op.segments(5)
        if device or core:
            raise TooNew("with a device_id or core_id")
        del op.attributes[SEGMENTS]


class NewFlag:
    """The base of the steps that add a flag, which is false in every older module."""

    flag: str

    def upgrade(self, op: SerializedOp) -> None:
        op.attributes.setdefault(self.flag, boolean(False))

    def downgrade(self, op: SerializedOp) -> None:
        if op.pop_flag(self.flag):
            raise TooNew(f"with {self.flag}")


@step("tpu.enqueue_dma", "tpu.wait_dma2", since=8)
class CopiesCanBeOrdered(NewFlag):
    """A copy and its wait may ask for strict ordering."""

    flag = "strict_ordering"


MOSAIC.version(9)  # Running out of VMEM no longer falls back to single buffering.
MOSAIC.version(10)  # Newer MLIR stores masks differently; `serde/compat` reads both ways.


@step("tpu.store", since=11)
class StoresCanAdd(NewFlag):
    """A store may add to what the memory holds."""

    flag = "add"


@step("tpu.reinterpret_cast", "tpu.enqueue_dma", since=12)
class OffsetViewsAndCopiesWithoutSemaphores:
    """A view may have an offset, and a copy may lack a target semaphore."""

    def upgrade(self, op: SerializedOp) -> None:
        """Both changes only allow more, so an older op stays as it is."""

    def downgrade(self, op: SerializedOp) -> None:
        if op.name == "tpu.reinterpret_cast" and len(op.operands) > 1:
            raise TooNew("with an offset")
        if op.name == "tpu.enqueue_dma":
            _, _, _, target_semaphore, _, _ = op.segments(6)
            if not target_semaphore:
                raise TooNew("without a target semaphore")


@step("tpu.matmul", since=13)
class MatmulTakesATransposeHint(NewFlag):
    """A matmul gains a hint on transposing its left operand."""

    flag = "transpose_lhs_hint"


@step("tpu.sem_signal", "tpu.enqueue_dma", "tpu.wait_dma", since=14)
class SubcoresHaveTheirOwnId:
    """A vector subcore is named by a `subcore_id`. Before, `core_id` counted the subcores too."""

    def upgrade(self, op: SerializedOp) -> None:
        signals.split_subcore(op)

    def downgrade(self, op: SerializedOp) -> None:
        signals.fold_subcore(op)


@step("tpu.reinterpret_cast", since=15)
class ViewsTakeSizes:
    """A view gains dynamic sizes, and so segments."""

    def upgrade(self, op: SerializedOp) -> None:
        op.add_segments([1, 0, 0], [1, 1, 0])

    def downgrade(self, op: SerializedOp) -> None:
        *_, sizes = op.segments(3)
        if sizes:
            raise TooNew("with dynamic sizes")
        del op.attributes[SEGMENTS]


@step("tpu.reinterpret_cast", since=16)
class ViewsTakeStrides:
    """A view gains dynamic strides."""

    def upgrade(self, op: SerializedOp) -> None:
        op.set_segments(*op.segments(3), [])

    def downgrade(self, op: SerializedOp) -> None:
        *others, strides = op.segments(4)
        if strides:
            raise TooNew("with dynamic strides")
        op.set_segments(*others)


@step("tpu.scan", since=17)
class ScansAlongAnyAxis:
    """A scan gains a `dimension`. Before, it ran along the last one."""

    def upgrade(self, op: SerializedOp) -> None:
        op["dimension"] = i64(op.vector_operand().rank - 1)

    def downgrade(self, op: SerializedOp) -> None:
        if op.pop("dimension", ir.IntegerAttr).value != op.vector_operand().rank - 1:
            raise TooNew("along any axis but the last")


@step("tpu.scan", "tpu.reduce", "tpu.all_reduce", since=18)
class ExtremesNameTheirSignedness:
    """The kinds `max` and `min` split into `maxf`, `maxsi`, `maxui` and the like."""

    def upgrade(self, op: SerializedOp) -> None:
        split_kind(op)

    def downgrade(self, op: SerializedOp) -> None:
        older_kind(op)


MOSAIC.version(19)  # No change to any op is known.


@step("tpu.reduce_index", since=20)
class ReducedAxisStays:
    """The result keeps the reduced axis, with a size of 1. A reshape gives its users the other."""

    def upgrade(self, op: SerializedOp) -> None:
        result, axis = op.vector_result(), op.pop_int("axis")
        if not 0 <= axis <= result.rank:
            raise op.malformed("an axis of its operand")
        self._retype(op, axis, [*result.shape[:axis], 1, *result.shape[axis:]])

    def downgrade(self, op: SerializedOp) -> None:
        shape, axis = op.vector_result().shape, op.pop_int("axis")
        if len(shape) == 1:
            raise TooNew("on a vector of rank 1")
        self._retype(op, axis, shape[:axis] + shape[axis + 1 :])

    def _retype(self, op: SerializedOp, axis: int, shape: list[int]) -> None:
        op["axis"] = i32(axis)
        op.result_types = [ir.VectorType.get(shape, op.vector_result().element_type)]
        op.converts_result = "tpu.reshape"


LATEST_VERSION = MOSAIC.latest
"""The newest wire version, which is what we write unless told otherwise."""
