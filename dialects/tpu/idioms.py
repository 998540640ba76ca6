"""Uses of ops that some JAX release refuses although it has the op.

`scripts/idioms.mlir` has an example of each, by which the releases are surveyed. The ops may be
serialized, and then have no classes, so their operands are taken by position.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import mul

from mosaic_opt.core.ir import SEGMENTS, element_type, shape_of
from mosaic_opt.dialects.tpu.attributes import CoreType, issuer, tiled_layout
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu

REGROUPING = "vector.shape_cast that both splits and joins dimensions"
UNEVEN_PRODUCT = "tpu.matmul without exactly one free dimension on each side"
RESIZING_GATHER = "tpu.dynamic_gather that changes the shape"
NARROW_RECIPROCAL = "tpu.reciprocal of another type than f32"
STRIDED_SLICE = "tpu.memref_slice with a strided layout"


# The positions of the optional operand segments of `tpu.enqueue_dma` and `tpu.wait_dma`.
_SOURCE_SEMAPHORE = 1
_TARGET_SEMAPHORE = 3
_DEVICE_ID = 4
_CORE_ID = 5
_SUBCORE_ID = 6


def _source_shape(op: ir.Operation) -> tuple[int, ...]:
    return shape_of(op.operands[0])


def _regroups(op: ir.Operation) -> bool:
    """Says whether a reshape both splits and joins dimensions, as 6x4 to 2x2x6 does.

    Old MLIR wants each dimension of the lower rank to be a run of those of the higher.
    """
    low, high = sorted((_source_shape(op), shape_of(op.result)), key=len)
    return len(low) < len(high) and not {*accumulate(low, mul)} <= {1, *accumulate(high, mul)}


def _is_uneven(op: ir.Operation) -> bool:
    """Says whether a side of a matmul has other than one free and one contracting dimension."""
    numbers = op.attributes.get("dimension_numbers")
    if not isinstance(numbers, tpu.DotDimensionNumbersAttr):
        return False
    groups = (numbers.lhs_contracting, numbers.rhs_contracting, numbers.lhs_free, numbers.rhs_free)
    return any(len(dims) != 1 for dims in groups)


def _segment_size(op: ir.Operation, position: int) -> int | None:
    """Returns how many operands a segment has, or None if the op has no such segment."""
    sizes = op.attributes.get(SEGMENTS)
    if isinstance(sizes, ir.DenseI32ArrayAttr) and position < len(sizes):
        return sizes[position]
    return None


def _has_elements(op: ir.Operation, kind: type[ir.Type]) -> bool:
    """Says whether an operand or a result has elements of this class."""
    return any(isinstance(element_type(value), kind) for value in (*op.operands, *op.results))


def _memref_types(op: ir.Operation) -> list[ir.MemRefType]:
    types = (value.type for value in (*op.operands, *op.results))
    return [type for type in types if isinstance(type, ir.MemRefType)]


def _is_strided(op: ir.Operation) -> bool:
    return any(isinstance(type.layout, ir.StridedLayoutAttr) for type in _memref_types(op))


def _squeezes_tiles_to_a_row(op: ir.Operation) -> bool:
    layouts = map(tiled_layout, _memref_types(op))
    return len(shape_of(op.result)) == 1 and any(layout and layout.tiles for layout in layouts)


def _is_local_with_source_semaphore(op: ir.Operation) -> bool:
    is_remote = _segment_size(op, _DEVICE_ID) or _segment_size(op, _CORE_ID)
    return bool(_segment_size(op, _SOURCE_SEMAPHORE)) and not is_remote


def _scatters_to_a_higher_rank(op: ir.Operation) -> bool:
    value, memory, *_ = op.operands
    return len(shape_of(memory)) > len(shape_of(value))


_IDIOMS: dict[str, Callable[[ir.Operation], bool]] = {
    REGROUPING: _regroups,
    UNEVEN_PRODUCT: _is_uneven,
    RESIZING_GATHER: lambda op: _source_shape(op) != shape_of(op.result),
    NARROW_RECIPROCAL: lambda op: not _has_elements(op, ir.F32Type),
    STRIDED_SLICE: _is_strided,
    "tpu.strided_load with a stride of 0": lambda op: (
        0 in ir.DenseI32ArrayAttr(op.attributes["strides"])
    ),
    "tpu.memref_reshape to or from one dimension": lambda op: (
        min(len(_source_shape(op)), len(shape_of(op.result))) < 2
    ),
    "tpu.memref_squeeze of tiled memory to one dimension": _squeezes_tiles_to_a_row,
    "tpu.sem_read of a DMA semaphore": lambda op: _has_elements(op, tpu.DMASemaphoreType),
    "tpu.log on a vector subcore": lambda op: issuer(op) == CoreType.VECTOR_SUBCORE,
    "tpu.enqueue_dma with a regular semaphore": lambda op: _has_elements(op, tpu.SemaphoreType),
    "tpu.enqueue_dma without a target semaphore": lambda op: (
        _segment_size(op, _TARGET_SEMAPHORE) == 0
    ),
    "tpu.enqueue_dma with a source semaphore, but no device or core": (
        _is_local_with_source_semaphore
    ),
    "tpu.wait_dma with a subcore_id on another core type": lambda op: (
        bool(_segment_size(op, _SUBCORE_ID)) and issuer(op) != CoreType.VECTOR_SUBCORE
    ),
    "tpu.vector_store_idx to memory of higher rank": _scatters_to_a_higher_rank,
}
"""The test for each idiom. An idiom's name starts with the name of its op."""

_IDIOMS_BY_OP: dict[str, list[str]] = {}
for _idiom in _IDIOMS:
    _IDIOMS_BY_OP.setdefault(_idiom.split()[0], []).append(_idiom)


def idioms_of(op: ir.Operation, name: str) -> Iterator[str]:
    """Yields the idioms that an op uses. `name` is its name without an envelope's prefix.

    The op must be one that passes the verifier once it is deserialized.
    """
    return (idiom for idiom in _IDIOMS_BY_OP.get(name, ()) if _IDIOMS[idiom](op))
